"""The files that the jobs work on, made when first asked for."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np
import soundfile

import samevoice as sv


class Inputs:
    def __init__(self, sets: Path, folder: Path) -> None:
        self.sets, self.folder = sets, folder

    def __getitem__(self, name: str) -> object:
        """For `str.format_map`. A recipe's name stands for its trained system."""
        return self._system(name) if "-" in name else getattr(self, name)

    @cache  # noqa: B019
    def _system(self, recipe: str) -> Path:
        band = self.sets / recipe.partition("-")[0]
        sv.train(band / "train", recipe, cohort=band / "cohort").save(self.folder / f"{recipe}.system")
        return self.folder / f"{recipe}.system"

    def _clip(self, seconds: int, number: int = 0, band: str = "wideband") -> Path:
        audio = sv.Audio.read(sv.Dataset.read(self.sets / band / "enroll")[number].audio.path)
        path, length = self.folder / f"{band}-{number}-{seconds}.wav", seconds * audio.rate
        with soundfile.SoundFile(path, "w", audio.rate, 1) as file:
            for first in range(0, length, len(audio.samples)):
                file.write(audio.samples[: length - first])
        return path

    three_seconds = cached_property(lambda self: self._clip(3))
    ten_seconds = cached_property(lambda self: self._clip(10))
    ten_more_seconds = cached_property(lambda self: self._clip(10, 1))
    one_minute = cached_property(lambda self: self._clip(60))
    one_hour = cached_property(lambda self: self._clip(3600))
    ten_hours = cached_property(lambda self: self._clip(36000))

    @cached_property
    def voiceprint(self) -> Path:
        sv.enroll(self.ten_seconds).save(self.folder / "one.voiceprint")
        return self.folder / "one.voiceprint"

    @cached_property
    def crowd(self) -> Path:
        """10,000 files, which are links to the voiceprints of the enrollment set."""
        (folder := self.folder / "crowd").mkdir()
        enrollments = sv.Dataset.read(self.sets / "wideband/enroll")
        for number in range(10_000):
            if number < len(enrollments):
                sv.enroll(enrollments[number].audio).save(folder / f"{number}.voiceprint")
            else:
                (folder / f"{number}.voiceprint").hardlink_to(folder / f"{number % len(enrollments)}.voiceprint")
        return folder

    @cached_property
    def tenfold(self) -> Path:
        """The wideband training set, listed ten times."""
        utterances = sv.Dataset.read(self.sets / "wideband/train")
        lines = [f"{each.id}-{copy},{each.speaker},{each.audio.name}\n" for copy in range(10) for each in utterances]
        (self.folder / "tenfold.csv").write_text("id,speaker,path\n" + "".join(lines))
        return self.folder / "tenfold.csv"

    @cached_property
    def lists(self) -> Path:
        """A folder with ten million `trials` and their `scores`, in different orders."""
        rng = np.random.default_rng(0)
        with (self.folder / "trials").open("w") as trials, (self.folder / "scores").open("w") as scores:
            for model, other in enumerate(rng.permutation(1000).tolist()):
                values = (rng.normal(size=10_000) + 3 * (np.arange(10_000) % 1000 == other)).tolist()
                trials.writelines(
                    f"m{model} t{test} {'non' * (test % 1000 != model)}target\n" for test in range(10_000)
                )
                scores.writelines(f"m{other} t{test} {value:.5f}\n" for test, value in enumerate(values))
        return self.folder
