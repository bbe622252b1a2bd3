"""Enrolled people by name, in memory or in one file, with a quick search among very many."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np

from samevoice.arrays import Floats
from samevoice.backend import quantization
from samevoice.errors import SamevoiceError
from samevoice.io.database import Database
from samevoice.pipeline import bundled
from samevoice.pipeline.model.storage import BUNDLED, GENERAL
from samevoice.pipeline.model.system_model import hash_of
from samevoice.pipeline.model.voiceprint import Voiceprint
from samevoice.pipeline.options import DecisionOptions
from samevoice.pipeline.scoring import identify, recording
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Candidates
from samevoice.pipeline.scoring.decision import Result
from samevoice.pipeline.scoring.identify import Identification
from samevoice.pipeline.speech_reader import read_test
from samevoice.pipeline.system import Phrases, System, as_recordings

SHORTLIST = 16
"""The nearest so many by their vectors are scored in full."""
_LONGEST_NAME = 1000


class Gallery(Mapping[str, Voiceprint]):
    """Voiceprints by name. Any number of threads and processes may read and write it at once.

    Args:
        path: an SQLite file, which is made if need be. Without one, the gallery is in memory.
        system: a `System`, or what `load` takes. By default, the bundled one that made each voiceprint.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, system: System | str | os.PathLike[str] | None = None
    ) -> None:
        self._system = system if isinstance(system, System) else bundled.load(system or GENERAL)
        self._judge: Any = bundled if system is None else self._system
        self._database, self._model = Database(path), self._system._model
        scorer = self._model.separator
        self._space = hash_of(self._model.fingerprint, scorer.arrays())[:16] if scorer else ""
        """Names the vectors of the search. They are a cache, which another calibration or release may make anew."""
        self._state: object = None
        self._count, self._newest, self._ids, self._vectors = 0, 0, np.empty(0, np.int64), np.empty((0, 0), np.int8)
        self._without_vector: list[int] = []

    def add(self, name: str, person: Voiceprint | Phrases, *, force: bool = False) -> Voiceprint:
        """Add a voiceprint or audio to what the person has, and return the sum. `force` is as for `enroll`."""
        if not isinstance(name, str) or not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
            raise SamevoiceError(f"a name must be printable text of 1 to {_LONGEST_NAME} characters, not {name!r:.60}")
        source = person if isinstance(person, Voiceprint) else as_recordings(person)
        while True:
            with self._database.transaction() as connection:
                self._require_system(connection)
                before = connection.execute("SELECT id, voiceprint FROM people WHERE name = ?", [name]).fetchone()
            earlier = before and self._parse(name, before[1])
            total = self._sum(earlier, source, force)
            content, (vector,) = total.to_bytes(), self._vectors_of([total])
            with self._database.transaction(writes=True) as connection:
                if connection.execute("SELECT id, voiceprint FROM people WHERE name = ?", [name]).fetchone() != before:
                    continue  # Somebody else added to this person meanwhile, and that must count too.
                self._require_system(connection, claim=True)
                connection.execute("DELETE FROM people WHERE name = ?", [name])
                key = connection.execute("INSERT INTO people VALUES (NULL, ?, ?)", [name, content]).lastrowid
                connection.execute("INSERT INTO vectors VALUES (?, ?, ?)", [self._space, key, vector])
                return total

    def remove(self, name: str) -> None:
        """Erase the person's data from the file."""
        with self._database.transaction(writes=True) as connection:
            if not connection.execute("DELETE FROM people WHERE name = ?", [_as_key(name)]).rowcount:
                raise self._unknown(name)

    def verify(
        self, name: str, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Result:
        """Is this the person of that name?"""
        result: Result = self._judge.verify(self[name], audio, two_speaker=two_speaker, **options)
        return result

    def identify(
        self, audio: Phrases, *, two_speaker: bool = False, **options: Unpack[DecisionOptions]
    ) -> Identification:
        """Which of these people is it, if any? The false-accept rate is that of naming anyone for a stranger."""
        phrases, scorer = as_recordings(audio), self._model.separator
        choose = bundled.chooser(phrases) if self._judge is bundled else lambda _: self._model
        count, ids, vectors, others = self._refresh()
        if scorer is None or two_speaker or len(ids) <= SHORTLIST:
            return identify.identify(choose, self.items(), count, phrases, two_speaker, options)
        key, transform = self._model.scoring_options(options)
        # An embedding scorer's statistics do not depend on who is enrolled, so anybody will do to gather them.
        anybody = next((person for _, person in self._by_id(ids[::-1]) if person.suits(self._model)), None)
        if anybody is None:
            return self.identify(phrases, **options)  # They were all removed meanwhile.
        readers = read_test(phrases, self._model.front_ends)
        channels = recording.accumulate(Candidates(self._model, [anybody], key), transform, readers)
        tests = scorer.embeddings(np.array([each.rows.sum(axis=0)[1:] for each in channels if each.rows is not None]))
        nearness = quantization.products(vectors, tests.vectors, bits=8).max(axis=1)
        nearest = ids[np.argpartition(nearness, -SHORTLIST)[-SHORTLIST:]].tolist()
        people = self._by_id([*nearest, *others])
        return identify.identify(choose, people, count, phrases, False, options, {self._model: channels})

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Voiceprint:
        with self._database.transaction() as connection:
            row = connection.execute("SELECT voiceprint FROM people WHERE name = ?", [_as_key(name)]).fetchone()
        if row is None:
            raise self._unknown(name)
        return self._parse(name, row[0])

    def __iter__(self) -> Iterator[str]:
        with self._database.transaction() as connection:
            return iter([name for (name,) in connection.execute("SELECT name FROM people ORDER BY name")])

    def __len__(self) -> int:
        with self._database.transaction() as connection:
            return int(connection.execute("SELECT count(*) FROM people").fetchone()[0])

    def items(self) -> Iterator[tuple[str, Voiceprint]]:  # type: ignore[override]
        """One at a time, passing over whoever is removed meanwhile."""
        return ((name, person) for name in self if (person := self.get(name)))

    def __repr__(self) -> str:
        return f"<Gallery {self._database.name!r}: {len(self):,} people>"

    def _sum(self, earlier: Voiceprint | None, source: Voiceprint | Phrases, force: bool) -> Voiceprint:
        if not isinstance(source, Voiceprint):
            total: Voiceprint = self._judge.enroll(source, add_to=earlier, force=force)
            return total
        systems = map(bundled.load, BUNDLED) if self._judge is bundled else iter([self._system])
        system = next((each for each in systems if source.suits(each._model)), self._system)
        source.entries_for(system._model)
        total = earlier.merged(source) if earlier else source
        if earlier and not force and earlier.suits(system._model):
            system._require_one_person(earlier, source)
        return total

    def _refresh(self) -> tuple[int, np.ndarray, quantization.Quantized, list[int]]:
        """Follow the file. -> the number of people; the ids and vectors of those who have one; and the others' ids."""
        with self._database.transaction() as connection:
            self._require_system(connection)
            state = os.getpid(), connection.execute("PRAGMA data_version").fetchone(), connection.total_changes
            if state != self._state:
                self._count = connection.execute("SELECT count(*) FROM people").fetchone()[0]
                self._read_vectors(connection)
            found = self._count, self._ids, self._vectors, self._without_vector
            if len(self._ids) + len(self._without_vector) == self._count:
                self._state = state
                return found
        self._make_missing_vectors()
        return self._refresh()

    def _read_vectors(self, connection: sqlite3.Connection) -> None:
        total = connection.execute("SELECT count(*) FROM vectors WHERE space = ?", [self._space]).fetchone()[0]
        query = "SELECT id, vector FROM vectors WHERE space = ? AND id > ? ORDER BY id"
        rows = connection.execute(query, [self._space, self._newest]).fetchall()
        if len(self._ids) + len(self._without_vector) + len(rows) != total:  # Somebody was removed or changed.
            present = [key for (key,) in connection.execute("SELECT id FROM vectors WHERE space = ?", [self._space])]
            kept = np.isin(self._ids, present)
            self._ids, self._vectors = self._ids[kept], self._vectors[kept]
            self._without_vector = sorted(
                set(self._without_vector).intersection(present if self._without_vector else ())
            )
        self._newest = rows[-1][0] if rows else self._newest
        self._without_vector = self._without_vector + [key for key, vector in rows if not vector]
        if rows := [row for row in rows if row[1]]:
            try:
                vectors = np.frombuffer(b"".join(vector for _, vector in rows), np.int8).reshape(
                    len(rows), len(rows[0][1])
                )
                self._vectors = np.concatenate([self._vectors, vectors]) if len(self._ids) else vectors
            except (TypeError, ValueError) as error:
                raise SamevoiceError(f"{self._database.name}: is damaged, as its vectors differ in size") from error
            self._ids = np.append(self._ids, [key for key, _ in rows])

    def _make_missing_vectors(self) -> None:
        query = (
            "SELECT id, name, voiceprint FROM people WHERE id > ?"
            " AND NOT EXISTS (SELECT 1 FROM vectors WHERE space = ? AND vectors.id = people.id)"
        )
        last = 0
        while True:
            with self._database.transaction(writes=True) as connection:
                rows = connection.execute(
                    f"{query} ORDER BY id LIMIT {MOST_VOICEPRINTS}", [last, self._space]
                ).fetchall()
                if not rows:
                    self._newest, self._ids, self._vectors, self._without_vector = (
                        0,
                        self._ids[:0],
                        self._vectors[:0],
                        [],
                    )
                    return
                vectors, last = self._vectors_of([self._parse(*row[1:]) for row in rows]), rows[-1][0]
                entries = [(self._space, row[0], vector) for row, vector in zip(rows, vectors, strict=True)]
                connection.executemany("INSERT INTO vectors VALUES (?, ?, ?)", entries)

    def _vectors_of(self, people: Sequence[Voiceprint]) -> list[bytes]:
        """Empty for one whom the search cannot cover, and who is therefore always scored in full."""
        scorer, suited = self._model.separator, [each for each in people if each.suits(self._model)]
        if scorer is None or not suited:
            return [b""] * len(people)
        rows: Floats = np.array([each.entries_for(self._model)[0].statistics["statistics"] for each in suited])
        vectors = dict(zip(suited, quantization.to_bytes(scorer.embeddings(rows).vectors), strict=True))
        return [vectors[each].tobytes() if each in vectors else b"" for each in people]

    def _by_id(self, ids: Any) -> Iterator[tuple[str, Voiceprint]]:
        for key in ids:
            with self._database.transaction() as connection:
                row = connection.execute("SELECT name, voiceprint FROM people WHERE id = ?", [int(key)]).fetchone()
            if row:
                yield row[0], self._parse(*row)

    def _parse(self, name: str, content: bytes) -> Voiceprint:
        return Voiceprint.from_bytes(content, name=f"{name!r} in {self._database.name}")

    def _require_system(self, connection: sqlite3.Connection, claim: bool = False) -> None:
        """The first addition settles which system the gallery is for. The bundled ones count as one."""
        own = "" if self._model.fingerprint == bundled.load(GENERAL).fingerprint else self._model.fingerprint
        if (row := connection.execute("SELECT name, fingerprint FROM system").fetchone()) is None:
            if claim:
                connection.execute("INSERT INTO system VALUES (?, ?)", [self._model.recipe.name, own])
        elif row[1] != own:
            raise SamevoiceError(
                f"{self._database.name}: was made with another system ({row[0]}); open it with that one"
            )

    def _unknown(self, name: str) -> UnknownNameError:
        return UnknownNameError(f"{self._database.name}: has nobody named {name!r:.60}")


class UnknownNameError(SamevoiceError, KeyError):
    """It is a `KeyError` too, as a mapping's must be."""

    __str__ = SamevoiceError.__str__


def _as_key(name: object) -> str | None:
    """What cannot be a name matches nobody."""
    return name if isinstance(name, str) and name.isprintable() else None
