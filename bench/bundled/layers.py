"""The two networks in PyTorch, made of the one kind of layer that the core runs."""

import torch
from torch import nn

from samevoice import network


class Layer(nn.Module):
    """A convolution over time and frequency, batch norm and ReLU, on (batch, channels, bands, frames).

    A layer of no `bands` takes all bands of its input as channels. A `residual` one adds its input to its output.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        frames: int = 3,
        bands: int = 0,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        residual: bool = False,
    ) -> None:
        super().__init__()
        size, padding = (bands or 1, frames), (bands // 2, frames // 2 * dilation)
        self.convolution = nn.Conv2d(inputs, outputs, size, stride[::-1], padding, (1, dilation), bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.bands, self.residual = bands, residual
        if residual:
            nn.init.constant_(self.norm.weight, 0.5)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.bands:
            values = values.permute(0, 3, 2, 1).flatten(2)[:, None].permute(0, 3, 1, 2)
        outputs = torch.relu(self.norm(self.convolution(values)))
        return values + outputs if self.residual else outputs

    def for_the_core(self) -> network.Layer:
        """With the batch norm folded in, and weights of 16 bits, which halves the file and changes no error rate."""
        scale = self.norm.weight / torch.sqrt(self.norm.running_var + self.norm.eps)
        weights = (self.convolution.weight.permute(3, 2, 1, 0) * scale).detach().half().contiguous().numpy()
        biases = (self.norm.bias - scale * self.norm.running_mean).detach().numpy()
        return network.Layer(
            weights, biases, *self.convolution.stride[::-1], self.convolution.dilation[1], self.residual
        )


def _time_layers(inputs: int, width: int, dilations: tuple[int, ...], outputs: int, frames: int = 1) -> list[Layer]:
    residual = [Layer(width, width, dilation=dilation, residual=True) for dilation in dilations]
    return [Layer(inputs, width, frames, stride=(2 if frames > 1 else 1, 1)), *residual, Layer(width, outputs, 1)]


DESIGNS = {
    "time": lambda: _time_layers(64, 256, (1, 2, 3), 768, frames=5),
    "image": lambda: [
        Layer(1, 32, 5, 5, stride=(2, 2)),
        Layer(32, 32, 3, 3, stride=(1, 2)),
        Layer(32, 32, 3, 3, residual=True),
        *_time_layers(512, 192, (1, 2, 3), 640),
    ],
    "slow-image": lambda: [
        Layer(1, 32, 5, 5, stride=(2, 2)),
        Layer(32, 48, 3, 3, stride=(2, 2)),
        Layer(48, 48, 3, 3, residual=True),
        Layer(48, 48, 3, 3, residual=True),
        *_time_layers(768, 256, (1, 2), 768),
    ],
}
EMBEDDING_DIMS = 192
VARIANCE_FLOOR = 1e-4


class Embedder(nn.Module):
    """(batch, frames, bands) -> (batch, EMBEDDING_DIMS), through the mean and deviation of the last layer."""

    def __init__(self, design: str) -> None:
        super().__init__()
        self.layers = nn.Sequential(*DESIGNS[design]())
        pooled = 2 * self.layers[-1].norm.num_features
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled), nn.Linear(pooled, EMBEDDING_DIMS, bias=False), nn.BatchNorm1d(EMBEDDING_DIMS)
        )

    def moments(self, features: torch.Tensor) -> torch.Tensor:
        outputs = self.layers(features.mT[:, None])[:, :, 0].float()
        mean = outputs.mean(2)
        deviation = ((outputs * outputs).mean(2) - mean * mean).clamp(min=0).add(VARIANCE_FLOOR).sqrt()
        return torch.cat([mean, deviation], 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        moments = self.moments(features)
        with torch.autocast("cpu", enabled=False):
            return self.head(moments)


class Detector(nn.Module):
    """(batch, frames, bands) -> (batch, frames / 4): the log odds of speech."""

    def __init__(self) -> None:
        super().__init__()
        image = [Layer(1, 16, 5, 5, stride=(2, 2)), Layer(16, 16, 3, 3, stride=(2, 2))]
        self.layers = nn.Sequential(*image, *_time_layers(128, 64, (1, 2, 4, 8), 32))
        self.head = nn.Linear(32, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(features.mT[:, None])[:, :, 0].mT)[..., 0]
