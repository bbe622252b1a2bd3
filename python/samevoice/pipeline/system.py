"""A trained system, and all that can be done with it.

Modules for data sets and long jobs are imported where they are used, since `compare` must start fast.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np

from samevoice import fmllr
from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm
from samevoice.io.audio.audio import AudioSource, Recording, as_recording
from samevoice.io.datasets.utterance import Sex
from samevoice.pipeline.model import storage, voiceprint
from samevoice.pipeline.model.recipe import Recipe, RecipeSource
from samevoice.pipeline.model.system_model import Parts
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.options import BatchOptions, DecisionOptions, JobOptions, job_options
from samevoice.pipeline.scoring import identify as identification
from samevoice.pipeline.scoring import track as tracking
from samevoice.pipeline.scoring.candidates import Panel
from samevoice.pipeline.scoring.decision import Result, Rule, decide
from samevoice.pipeline.scoring.identify import Identification, People
from samevoice.pipeline.scoring.recording import hear, match
from samevoice.pipeline.scoring.stream import Stream
from samevoice.pipeline.speech_reader import hear_each, hear_one

if TYPE_CHECKING:
    from samevoice.io.datasets.dataset import DatasetSource
    from samevoice.io.lists.scores import Scores
    from samevoice.pipeline.batch.plan import TrialsSource


class System:
    """Immutable, and safe to use from several threads. Made by `load` or `train`."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @property
    def name(self) -> str:
        return self._parts.name

    @property
    def recipe(self) -> Recipe:
        return self._parts.recipe

    @property
    def fingerprint(self) -> str:
        """Systems with the same fingerprint can use each other's voiceprints."""
        return self._parts.fingerprint

    @property
    def transforms(self) -> Mapping[str, fmllr.Transform]:
        return {name: adaptation.transform for name, adaptation in self._parts.transforms.items()}

    @property
    def ubm(self) -> Gmm | None:
        """The first branch's UBM, unless that is rotated or one of several."""
        return self._parts.branches[0].scorer.ubm

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.save_system(self._parts, path)

    def enroll(self, audio: AudioSource | Iterable[AudioSource], *, sex: Sex | None = None) -> Voiceprint:
        """Make a voiceprint from one or more recordings of one person. `sex` picks among UBMs for each sex."""
        hearings = (hear_one(recording, self._parts.front_end) for recording in as_recordings(audio))
        return voiceprint.enroll(self._parts, hearings, sex)

    def verify(
        self,
        person: VoiceprintSource,
        audio: AudioSource,
        *,
        two_speaker: bool = False,
        **options: Unpack[DecisionOptions],
    ) -> Result:
        """Is this the enrolled person? With `two_speaker`, they may be one of two people."""
        rule, method = Rule(options), self._parts.method(options, two_speaker)
        panel = Panel(self._parts, [as_voiceprint(person)], method.task)
        heard = hear(panel, method.transform, hear_each(as_recording(audio), self._parts.front_end))
        return decide(panel, match(panel, [heard], [None])[0], rule)[0]

    def compare(
        self, first: AudioSource, second: AudioSource, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Result:
        """Are these the same person? The first recording is the enrollment."""
        return self.verify(self.enroll(first), second, two_speaker=two_speaker, **options)

    def identify(
        self, people: People, audio: AudioSource, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Identification:
        """Which of these people is it, if any? The false-accept rate is that of naming anyone for a stranger."""
        rule, method = Rule(options), self._parts.method(options, two_speaker)
        known, hearings = (identification.as_people(people), hear_each(as_recording(audio), self._parts.front_end))
        candidates = []
        for group in identification.in_groups(known):
            candidates += identification.judge(self._parts, method, rule, group, hearings, len(known))
        return identification.conclude(candidates)

    def track(self, person: VoiceprintSource, audio: AudioSource, **options: Unpack[DecisionOptions]) -> tracking.Track:
        """When does the enrolled person speak, among any number of others?"""
        rule, method = Rule(options), self._parts.method(options)
        panel = Panel(self._parts, [as_voiceprint(person)], method.task)
        return tracking.track(panel, method.transform, rule, hear_each(as_recording(audio), self._parts.front_end))

    def stream(self, person: VoiceprintSource, rate: int, **options: Unpack[DecisionOptions]) -> Stream:
        """Verify audio at this sample rate as it arrives."""
        rule, method = Rule(options), self._parts.method(options)
        return Stream(Panel(self._parts, [as_voiceprint(person)], method.task), method.transform, rule, rate)

    def speech_regions(self, audio: AudioSource) -> list[tracking.Segment]:
        """The start and end, in seconds, of each stretch that is taken as speech, on any channel."""
        return tracking.speech_regions(hear_each(as_recording(audio), self._parts.front_end), self._parts.front_end)

    def score(
        self,
        enrollments: "DatasetSource",
        tests: "DatasetSource",
        trials: "TrialsSource | None" = None,
        *,
        two_speaker: bool = False,
        llr: bool = False,
        **options: Unpack[BatchOptions],
    ) -> "Scores":
        """Score a trial list: by default the file `trials` among the tests or, without one, all pairs."""
        from samevoice.pipeline.batch import score as batch
        from samevoice.pipeline.batch.plan import plan
        from samevoice.pipeline.jobs import job

        method = self._parts.method(options, two_speaker)
        with job.Job(job_options(options)) as running:
            return batch.score(self._parts, method, plan(running, enrollments, tests, trials), running, llr)

    def calibrate(
        self,
        enrollments: "DatasetSource",
        tests: "DatasetSource",
        trials: "TrialsSource | None" = None,
        *,
        two_speaker: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Self:
        """Return the system with likelihood ratios and decisions, learned from trials like those it will meet."""
        from samevoice.pipeline.batch.plan import plan
        from samevoice.pipeline.jobs import job
        from samevoice.pipeline.training import adapt as refinement

        method = self._parts.method(options, two_speaker)
        with job.Job(job_options(options)) as running:
            work = plan(running, enrollments, tests, trials)
            return type(self)(refinement.calibrate(self._parts, method, work, running))

    def adapt(
        self,
        data: "DatasetSource",
        name: str,
        reference: "DatasetSource | None" = None,
        *,
        kind: fmllr.Kind = "full",
        **options: Unpack[JobOptions],
    ) -> Self:
        """Return the system with an fMLLR transform from this kind of speech to the `reference` kind."""
        from samevoice.pipeline.jobs import job
        from samevoice.pipeline.training import adapt as refinement

        with job.Job(options) as running:
            return type(self)(refinement.adapt(self._parts, name, data, reference, kind, running))

    def with_transform(self, name: str, source: "fmllr.Transform | System") -> Self:
        """Return the system with this transform, or with the one of this name in another system."""
        from samevoice.pipeline.training import adapt as refinement

        if isinstance(source, System):
            if source.recipe.front_end != self.recipe.front_end:
                raise SamevoiceError(f"{source.name}: has another front end than {self.name}; run adapt on the data")
            if name not in source.transforms:
                raise SamevoiceError(f"{source.name}: has no transform {name!r}; `samevoice info` lists its own")
            adaptation = source._parts.transforms[name]
        else:
            adaptation = refinement.with_usual_rival(self._parts, source)
        return type(self)(refinement.with_adaptation(self._parts, name, adaptation))

    def embed(self, data: "DatasetSource", **options: Unpack[JobOptions]) -> Iterator[tuple[str, Floats]]:
        """Yield each utterance's id and its embedding, such as an i-vector."""
        from samevoice.pipeline.batch import export

        return export.embeddings(self._parts, data, options)

    def describe(self) -> dict[str, Any]:
        """What `samevoice info` shows, as plain values."""
        parts, cohort = self._parts, self._parts.branches[0].cohort
        return {
            "name": parts.name,
            "fingerprint": parts.fingerprint,
            "sample_rate": parts.front_end.sample_rate,
            "speakers": {role: len(names) for role, names in parts.speakers.items()},
            "cohort_recordings": len(cohort.lengths) if cohort else 0,
            "handsets": list(parts.handsets),
            "transforms": {name: {"gain": round(transform.gain, 4)} for name, transform in self.transforms.items()},
            "calibrations": {
                "-".join(filter(None, [task.norm, task.backend, "two-speaker" * task.two_speaker])): {
                    "llr_bounds": np.round(calibration.bounds, 2).tolist()
                }
                for task, calibration in parts.calibrations.items()
            },
            "notes": list(parts.notes),
            "recipe": parts.recipe.table(),
        }

    def __repr__(self) -> str:
        return f"<System {self.name!r}: {self.fingerprint}>"


def train(
    data: "DatasetSource",
    recipe: RecipeSource,
    *,
    cohort: "DatasetSource | None" = None,
    backend_data: "DatasetSource | None" = None,
    settings: Mapping[str, Any] | None = None,
    ubm: Gmm | None = None,
    **options: Unpack[JobOptions],
) -> System:
    """Train a system. What the data does not allow is left out, with a `SamevoiceWarning`.

    Args:
        recipe: a built-in recipe's name, or a TOML file.
        cohort: other speakers, for score normalization.
        backend_data: speakers with several recordings each, for PLDA; by default `data`.
        settings: changes to the recipe, such as {"num_components": 64}.
        ubm: a UBM for these features, such as Kaldi's, in place of training one.
    """
    from samevoice.pipeline.jobs import job
    from samevoice.pipeline.training import train as training

    chosen = Recipe.load(recipe, settings)
    with job.Job(options) as running:
        return System(training.train(chosen, data, cohort, backend_data, ubm, running))


def as_recordings(audio: AudioSource | Iterable[AudioSource]) -> Sequence[Recording]:
    is_one = isinstance(
        audio, str | bytes | bytearray | memoryview | dict | os.PathLike | Recording | np.ndarray
    ) or hasattr(audio, "read")
    sources = [audio] if is_one or not isinstance(audio, Iterable) else audio
    return [as_recording(cast(AudioSource, source)) for source in sources]
