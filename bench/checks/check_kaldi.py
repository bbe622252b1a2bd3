"""Check our Kaldi files, likelihoods and fMLLR against Kaldi's own programs.

    python bench/checks/check_kaldi.py --kaldi BIN_DIR

Prints the largest difference in each check, and exits 1 if one is over its limit.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samevoice import fmllr, kaldi
from samevoice.arrays import Floats
from samevoice.gmm import Gmm
from samevoice.io.datasets.dataset import Dataset

COMPONENTS, DIMS, FRAMES = 64, 24, 20_000
FORMS = {"binary": True, "text": False}


class Check(NamedTuple):
    name: str
    difference: float
    limit: float


class Programs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def __call__(self, command: str) -> None:
        program, *arguments = command.split()
        result = subprocess.run([self._folder / program, *arguments], capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{command} failed:\n{result.stderr}")


def difference(ours: ArrayLike, theirs: ArrayLike) -> float:
    first, second = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    return float(np.abs(first - second).max()) if first.shape == second.shape else np.inf


def only_array(path: str) -> ArrayLike:
    ((_, array),) = kaldi.read_archive(path)
    return array


def make_data(seed: int) -> tuple[Gmm, Floats]:
    """Return a mixture whose components overlap, and its frames after an affine distortion."""
    random = np.random.default_rng(seed)
    shape = (COMPONENTS, DIMS)
    weights = random.dirichlet(np.full(COMPONENTS, 5))
    model = Gmm(weights, random.normal(0, 0.7, shape), random.uniform(0.5, 2, shape))
    drawn = random.choice(COMPONENTS, FRAMES, p=weights)
    frames = random.normal(model.means[drawn], np.sqrt(model.variances[drawn]))
    return model, fmllr.Transform(np.eye(DIMS, DIMS + 1) + random.normal(0, 0.05, (DIMS, DIMS + 1)))(frames)


def check_archives(run: Programs, frames: Floats) -> Iterator[Check]:
    kaldi.write_archive("vectors.ark", {"u": frames[0]})
    for program, name, array in [("copy-feats", "frames", frames), ("copy-vector", "vectors", frames[0])]:
        for form, is_binary in FORMS.items():
            source = f"scp:{name}.scp" if is_binary else f"ark:{name}.ark"
            run(f"{program} {source} ark,scp,{form[0]}:copy.ark,copy.scp")
            worst = max(difference(only_array(copy), array) for copy in ["copy.ark", "copy.scp"])
            yield Check(f"{name} through {program}, {form}", worst, 0 if is_binary else 1e-5)
    for method, form in [(2, "CM"), (3, "CM2"), (5, "CM3")]:
        run(f"copy-feats --compress --compression-method={method} ark:frames.ark ark:packed.ark")
        run("copy-feats ark:packed.ark ark:copy.ark")
        worst = difference(only_array("packed.ark"), only_array("copy.ark"))
        yield Check(f"compressed frames, {form}", worst, 1e-5)

    Path("utt2spk").write_text("u speaker\n")
    run("copy-feats ark:frames.ark ark,scp:feats.ark,feats.scp")
    run("compute-vad --vad-energy-threshold=0 scp:feats.scp ark,scp:vad.ark,vad.scp")
    run("select-voiced-frames scp:feats.scp scp:vad.scp ark:copy.ark")
    stored = Dataset.read(".")[0].audio
    assert isinstance(stored, kaldi.StoredFeatures)
    yield Check("vad.scp against select-voiced-frames", difference(stored.read(), only_array("copy.ark")), 0)


def check_mixtures(run: Programs, model: Gmm, frames: Floats) -> Iterator[Check]:
    for form, is_binary in FORMS.items():
        flag = f"--binary={str(is_binary).lower()}"
        kaldi.write_gmm("ours.dubm", model, binary=is_binary)
        run(f"gmm-global-copy {flag} ours.dubm copy.dubm")
        copy = kaldi.read_gmm("copy.dubm")
        parts = ["weights", "means", "variances"]
        worst = max(difference(getattr(copy, part), getattr(model, part)) for part in parts)
        yield Check(f"mixture through gmm-global-copy, {form}", worst, 1e-4)

        run(f"gmm-global-init-from-feats {flag} --num-gauss=16 --num-iters=4 ark:frames.ark theirs.dubm")
        for owner, mixture in [("ours", model), ("theirs", kaldi.read_gmm("theirs.dubm"))]:
            run(f"gmm-global-get-frame-likes {owner}.dubm ark:frames.ark ark:likes.ark")
            worst = difference(mixture.log_likelihood(frames), only_array("likes.ark"))
            yield Check(f"frame log-likelihoods, {owner}.dubm, {form}", worst, 1e-3)


def check_transforms(run: Programs, model: Gmm, frames: Floats) -> Iterator[Check]:
    kaldi.write_gmm("ours.dubm", model)
    kinds: dict[fmllr.Kind, str] = {"offset": "offset", "diagonal": "diag", "full": "full"}
    for kind, their_kind in kinds.items():
        run(f"gmm-global-est-fmllr --fmllr-update-type={their_kind} ours.dubm ark:frames.ark ark:fmllr.ark")
        transform = fmllr.estimate(model, frames, iterations=1, kind=kind)
        worst = difference(transform.matrix, only_array("fmllr.ark"))
        yield Check(f"{kind} fMLLR against gmm-global-est-fmllr", worst, 1e-3)
    for form, is_binary in FORMS.items():
        kaldi.write_transform("ours.mat", transform, binary=is_binary)
        run(f"copy-matrix --binary={str(is_binary).lower()} ours.mat copy.mat")
        worst = difference(kaldi.read_transform("copy.mat").matrix, transform.matrix)
        yield Check(f"transform through copy-matrix, {form}", worst, 1e-5)
        run("transform-feats ours.mat ark:frames.ark ark:copy.ark")
        worst = difference(transform(frames), only_array("copy.ark"))
        yield Check(f"frames after transform-feats, {form}", worst, 1e-4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kaldi", type=Path, required=True, metavar="BIN_DIR", help="Kaldi's programs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not (arguments.kaldi / "copy-feats").exists():
        parser.error(f"{arguments.kaldi} has no copy-feats; name the folder of Kaldi's programs")
    run = Programs(arguments.kaldi)
    model, frames = make_data(arguments.seed)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        kaldi.write_archive("frames.ark", {"u": frames})
        checks = [
            *check_archives(run, frames),
            *check_mixtures(run, model, frames),
            *check_transforms(run, model, frames),
        ]
    failed = [check for check in checks if not check.difference <= check.limit]
    for check in checks:
        verdict = "FAILED" if check in failed else "ok"
        print(f"{check.name:48} {check.difference:8.1e}  limit {check.limit:7.0e}  {verdict}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
