"""The training loop of both networks."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

CENTER_RATE = 2.0


class Muon(torch.optim.Optimizer):
    """Momentum whose steps are made orthogonal by a Newton-Schulz iteration (Jordan et al., 2024), for convolutions."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weights in group["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            update = weights.grad.lerp(momentum.lerp_(weights.grad, 0.05), 0.95).flatten(1).bfloat16()
            is_tall = update.shape[0] > update.shape[1]
            update = (update.T if is_tall else update) / (update.norm() + 1e-7)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            size = 0.2 * max(update.shape) ** 0.5  # That of an AdamW step, so that both take one learning rate.
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.sub_((update.T if is_tall else update).reshape(weights.shape), alpha=group["lr"] * size)


def fit(
    model: nn.Module, batch: Callable[[int], tuple], checkpoint: Path, steps: int, rate: float, decay: float
) -> Iterator[int]:
    """Lower the loss that `model` gives for each step's batch, and yield the step of each checkpoint.

    A batch depends on its step alone, so a run that is resumed ends where an unbroken one does.
    """
    model.to(memory_format=torch.channels_last)
    kernels = [each for each in model.parameters() if each.dim() == 4]
    centers = [each for name, each in model.named_parameters() if name == "centers"]
    others = [each for name, each in model.named_parameters() if each.dim() != 4 and name != "centers"]
    optimizers = [Muon(kernels, rate, decay), torch.optim.AdamW(others, rate, weight_decay=0.02, fused=True)]
    # Adam would blow up the faint gradients of the many speakers who are not in a batch.
    optimizers += [torch.optim.SGD(centers, CENTER_RATE)] if centers else []
    rates = [optimizer.defaults["lr"] for optimizer in optimizers]
    parts, first = [model, *optimizers], 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        first = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
    compiled, losses, started = torch.compile(model), [], time.monotonic()
    for step in range(first, steps):
        for optimizer, highest in zip(optimizers, rates, strict=True):
            optimizer.param_groups[0]["lr"] = highest * min((step + 1) / 60, 1, 0.01 + (1 - step / steps) / 0.6)
        loss = compiled.train()(*batch(step))
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        model.zero_grad()
        losses.append(loss.item())
        if (done := step + 1) % 250 == 0 or done == steps:
            print(
                f"step {done}: loss {np.mean(losses[-250:]):.3f} after {time.monotonic() - started:.0f} s", flush=True
            )
            torch.save({"step": done, "states": [part.state_dict() for part in parts]}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            yield done
