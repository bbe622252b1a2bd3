"""A trained system, and all that can be done with it.

Modules for data sets and long jobs are imported where they are used, since `compare` must start fast.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack, cast
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from samevoice import fmllr
from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm
from samevoice.io.audio.audio import AudioSource, as_recording
from samevoice.io.audio.recording import Recording
from samevoice.io.audio.samples import Encoding
from samevoice.io.datasets.utterance import Sex
from samevoice.pipeline.model import storage
from samevoice.pipeline.model.recipe import Recipe, RecipeSource
from samevoice.pipeline.model.system_model import CalibrationKey, SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.options import BatchOptions, DecisionOptions, JobOptions, job_options
from samevoice.pipeline.scoring import enrollment, identify, recording, track
from samevoice.pipeline.scoring.candidates import Candidates
from samevoice.pipeline.scoring.decision import DecisionRule, Result
from samevoice.pipeline.scoring.identify import Identification, People
from samevoice.pipeline.scoring.stream import Stream
from samevoice.pipeline.scoring.track import Segment, Track
from samevoice.pipeline.speech_reader import read_channels, read_single_speaker, read_test

if TYPE_CHECKING:
    from samevoice.io.datasets.dataset import DatasetSource
    from samevoice.io.lists.scores import Scores
    from samevoice.io.lists.trials import TrialsSource
    from samevoice.pipeline.scoring.diarize import Diarization

Phrases = AudioSource | Iterable[AudioSource]
"""One recording or several."""


class System:
    """Immutable, and safe to use from several threads. Made by `load` or `train`."""

    def __init__(self, model: SystemModel) -> None:
        self._model = model
        self._prepared: WeakKeyDictionary[Voiceprint, Candidates] = WeakKeyDictionary()

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def recipe(self) -> Recipe:
        return self._model.recipe

    @property
    def fingerprint(self) -> str:
        """Systems with the same fingerprint can use each other's voiceprints."""
        return self._model.fingerprint

    @property
    def digest(self) -> str:
        """Systems with the same digest give the same results."""
        return self._model.digest

    @property
    def transforms(self) -> Mapping[str, fmllr.Transform]:
        return {name: selectable.transform for name, selectable in self._model.transforms.items()}

    @property
    def ubm(self) -> Gmm | None:
        """The first branch's UBM, unless that is rotated or one of several."""
        return self._model.branches[0].scorer.ubm

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.save_system(self._model, path)

    def enroll(
        self, audio: Phrases, *, sex: Sex | None = None, add_to: VoiceprintSource | None = None, force: bool = False
    ) -> Voiceprint:
        """Make a voiceprint from one or more recordings of one person.

        A calibrated system refuses clipping, too little speech and a second voice, or leaves them out with a warning.

        Args:
            sex: picks among UBMs for each sex.
            add_to: a voiceprint of the same person, which the result includes.
            force: keep all the speech, and refuse none.
        """
        readers = [read_single_speaker(each, self._model.front_ends) for each in _distinct(as_recordings(audio))]
        return enrollment.enroll(self._model, readers, sex, None if add_to is None else as_voiceprint(add_to), force)

    def verify(
        self, person: VoiceprintSource, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Result:
        """Is this the enrolled person? Several phrases are pooled. With `two_speaker`, they may be one of two."""
        rule, (key, transform) = DecisionRule(options), self._model.scoring_options(options, two_speaker)
        candidates = self._candidates(person, key)
        channels = recording.accumulate(candidates, transform, read_test(as_recordings(audio), self._model.front_ends))
        return rule.result(candidates, recording.match(candidates, [channels])[0])

    def compare(
        self, first: AudioSource, second: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Result:
        """Are these the same person? The first recording is the enrollment. If it is flawed, nobody can tell."""
        reader = read_single_speaker(as_recording(first), self._model.front_ends)
        return self.verify(
            enrollment.enroll_recording(self._model, reader)[0], second, two_speaker=two_speaker, **options
        )

    def identify(
        self, people: People, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Identification:
        """Which of these people is it, if any? The false-accept rate is that of naming anyone for a stranger."""
        known = identify.as_people(people)
        return identify.identify(
            lambda _: self._model, known.items(), len(known), as_recordings(audio), two_speaker, options
        )

    def track(self, person: VoiceprintSource, audio: AudioSource, **options: Unpack[DecisionOptions]) -> Track:
        """When does the enrolled person speak, among any number of others?"""
        rule, (key, transform) = DecisionRule(options), self._model.scoring_options(options)
        readers = read_channels(as_recording(audio), self._model.front_ends)
        return track.track(self._candidates(person, key), transform, rule, readers)

    def stream(
        self,
        person: VoiceprintSource,
        rate: int,
        *,
        encoding: Encoding | None = None,
        window: float | None = None,
        **options: Unpack[DecisionOptions],
    ) -> Stream:
        """Verify audio at this sample rate as it arrives.

        Args:
            encoding: "pcm", "mulaw" or "alaw", to push bytes in place of arrays.
            window: judge only the last so many seconds of speech, to notice that somebody else has taken over.
        """
        rule, (key, transform) = DecisionRule(options), self._model.scoring_options(options)
        return Stream(self._candidates(person, key), transform, rule, rate, encoding, window)

    def diarize(
        self,
        audio: AudioSource,
        *,
        speakers: int | None = None,
        people: People | None = None,
        threshold: float | None = None,
        false_accept: float | None = None,
    ) -> "Diarization":
        """Who spoke when?

        Args:
            speakers: how many there are, if that is known.
            people: a `Gallery`, or what `identify` takes. Those of them who speak are named.
            threshold: the score from which two voices are one, in place of a calibration.
            false_accept: how often a recording of strangers may have any of them named. The default is 0.01.
        """
        from samevoice.pipeline.scoring.diarize import diarize, namer

        name = None
        if people is not None:
            name = namer(getattr(people, "identify", None) or partial(self.identify, people), false_accept)
        return diarize(self._model, as_recording(audio), speakers, threshold, name)

    def cluster(
        self, recordings: Iterable[AudioSource], *, speakers: int | None = None, threshold: float | None = None
    ) -> list[int]:
        """Group recordings of one person each by speaker: a number from 0 for each. The options are `diarize`'s."""
        from samevoice.pipeline.scoring.cluster import cluster

        return cluster(self._model, as_recordings(recordings), speakers, threshold)

    def speech_regions(self, audio: AudioSource) -> list[Segment]:
        """The start and end, in seconds, of each stretch that is taken as speech, on any channel."""
        return track.speech_regions(read_channels(as_recording(audio), self._model.front_ends), self._model.front_end)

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
        from samevoice.pipeline.batch import plan, score
        from samevoice.pipeline.jobs.job import Job

        scoring = self._model.scoring_options(options, two_speaker)
        with Job(job_options(options)) as job:
            return score.score(self._model, scoring, plan.plan(job, enrollments, tests, trials), job, llr)

    def calibrate(
        self,
        enrollments: "DatasetSource",
        tests: "DatasetSource | None" = None,
        trials: "TrialsSource | None" = None,
        *,
        two_speaker: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Self:
        """Return the system with likelihood ratios and decisions, learned from audio like that it will meet.

        From one data set, with speaker labels or without, it makes its own trials; `describe()["notes"]` then says what
        it used and the error rates. From enrollments and tests, it takes the trials as `score` does.
        """
        from samevoice.pipeline.batch.plan import plan
        from samevoice.pipeline.jobs.job import Job
        from samevoice.pipeline.training.calibrate import calibrate, without_self_normalization
        from samevoice.pipeline.training.self_calibrate import self_calibrate

        if tests is None and (trials is not None or two_speaker):
            raise SamevoiceError("calibrating on a trial list, or on two speakers, needs both enrollments and tests")
        with Job(job_options(options)) as job:
            if tests is None:
                return type(self)(self_calibrate(self._model, options, job.dataset(enrollments), job))
            model = without_self_normalization(self._model)
            scoring = model.scoring_options(options, two_speaker)
            return type(self)(calibrate(model, scoring, plan(job, enrollments, tests, trials), job))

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
        from samevoice.pipeline.jobs.job import Job
        from samevoice.pipeline.training.adapt import adapt

        with Job(options) as job:
            return type(self)(adapt(self._model, name, data, reference, kind, job))

    def with_transform(self, name: str, source: "fmllr.Transform | System") -> Self:
        """Return the system with this transform, or with the one of this name in another system."""
        from samevoice.pipeline.training.adapt import by_likelihood, with_transform

        if not isinstance(source, System):
            return type(self)(with_transform(self._model, name, by_likelihood(self._model, source)))
        if msgspec.structs.replace(source.recipe.front_end, vad=self.recipe.front_end.vad) != self.recipe.front_end:
            raise SamevoiceError(f"{source.name}: has another front end than {self.name}; run adapt on the data")
        if name not in source.transforms:
            raise SamevoiceError(f"{source.name}: has no transform {name!r}; `samevoice info` lists its own")
        return type(self)(with_transform(self._model, name, source._model.transforms[name]))

    def embed(self, data: "DatasetSource", **options: Unpack[JobOptions]) -> Iterator[tuple[str, Floats]]:
        """Yield each utterance's id and its embedding, such as an i-vector."""
        from samevoice.pipeline.batch import export

        return export.embeddings(self._model, data, options)

    def describe(self) -> dict[str, Any]:
        """What `samevoice info` shows, as plain values."""
        model, cohort = self._model, self._model.branches[0].cohort
        return {
            "name": model.name,
            "fingerprint": model.fingerprint,
            "digest": model.digest,
            "sample_rate": model.front_end.sample_rate,
            "speakers": {role: len(names) for role, names in model.speakers.items()},
            "cohort_recordings": len(cohort.lengths) if cohort else 0,
            "handsets": list(model.handsets),
            "transforms": {name: {"gain": round(transform.gain, 4)} for name, transform in self.transforms.items()},
            "calibrations": {
                "-".join(filter(None, [key.norm, key.backend, "two-speaker" * key.two_speaker])): {
                    "llr_bounds": np.round(calibration.bounds, 2).tolist()
                }
                for key, calibration in model.calibrations.items()
            },
            "notes": list(model.notes),
            "recipe": model.recipe.table(),
        }

    def __repr__(self) -> str:
        return f"<System {self.name!r}: {self.fingerprint}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)

    def _candidates(self, source: VoiceprintSource, key: CalibrationKey) -> Candidates:
        """A person's models are kept for as long as the caller keeps the voiceprint."""
        person = as_voiceprint(source)
        if (candidates := self._prepared.get(person)) is None or candidates.key != key:
            candidates = self._prepared[person] = Candidates(self._model, [person], key)
        return candidates

    def _require_one_person(self, earlier: Voiceprint, added: Voiceprint) -> None:
        enrollment.require_one_person(self._model, earlier, added, "what is added")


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
    from samevoice.pipeline.jobs.job import Job
    from samevoice.pipeline.training.train import train

    chosen = Recipe.load(recipe, settings)
    with Job(options) as job:
        return System(train(chosen, data, cohort, backend_data, ubm, job))


def _distinct(recordings: Sequence[Recording]) -> Iterable[Recording]:
    """A recording that is given twice, as by two wildcards, is no more evidence than once."""
    return {each.identity() or id(each): each for each in recordings}.values() if recordings[1:] else recordings


def as_recordings(audio: Phrases) -> Sequence[Recording]:
    is_one = isinstance(audio, str | bytes | bytearray | memoryview | dict | np.ndarray) or hasattr(audio, "read")
    sources = [audio] if is_one or not isinstance(audio, Iterable) else audio
    if not (recordings := [as_recording(cast(AudioSource, source)) for source in sources]):
        raise SamevoiceError("there must be at least one recording")
    return recordings
