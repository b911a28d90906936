"""The live model."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from skewstream.arrays import Ints
from skewstream.calls import call_with
from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.learners import storage
from skewstream.learners.foreign import as_learner
from skewstream.live.intake import Intake, as_table, first_schema
from skewstream.live.ledger import IdRing, Waiting, hashed
from skewstream.live.monitor import new_monitor
from skewstream.online.recent import require_encoded
from skewstream.parameters import require_count
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.streams.formats.table import Cells, Table
from skewstream.streams.options import ReadOptions

_MOST_WAITING_ROWS, _MOST_WAITING_VALUES = 1_000_000, 2**25
_LEARNED_IDS_KEPT = 1_000_000


class LiveModel:
    """A model with the rows that await their labels, its running measures, and its drift alarms.

    The first `learn` settles the features and classes; the keywords are those of `read`. With an
    `id` column, a predicted row waits until `max_waiting` newer ones have been predicted, so that
    its label can come alone.

    >>> live = LiveModel("vfdt", target="fraud", id="payment")
    >>> _ = live.learn([{"payment": i, "amount": i % 7, "fraud": i % 7 == 6} for i in range(70)])
    >>> live.predict({"payment": 70, "amount": 6})["prediction"].item()
    True
    >>> live.learn({"payment": 70, "fraud": True}), live.learn({"payment": 70, "fraud": True})
    (Counter({'learned': 1}), Counter({'repeated': 1}))
    """

    def __init__(
        self, model: Any = "auto", *, max_waiting: int | None = None, seed: int = 1, **options: Any
    ) -> None:
        self.model, self.seed, self.max_waiting = as_learner(model), seed, max_waiting
        self.options = call_with(ReadOptions, options, "LiveModel")
        self.notes: tuple[str, ...] = ()
        self.totals: Counter[str] = Counter()  # what `learn` and `predict` have counted so far
        if max_waiting is not None:
            require_count(self, max_waiting=(1, 10**8))

    def learn(self, source: Any) -> Counter[str]:
        """Learn labelled rows, or the labels of waiting ids.

        No id is learned twice and, without ids, no file. Returns how many rows were learned,
        repeated, unlabelled, or unknown (never predicted, or expired), and how many alarms they
        raised.
        """
        table = as_table(source, self.options)
        if not self.model.__sklearn_is_fitted__():
            schema, self.notes = first_schema(table, self.options)
            self.model.start(schema, self.seed)
            self._start_books()
        intake, target = (
            self.intake(table),
            table.require(self.options.target or self.model.schema_.target),
        )
        if not self.options.id or 2 * sum(map(bool, intake.columns.values())) > len(intake.columns):
            intake.require_features()  # Otherwise it is a file of ids and labels.
        n_rows, content = self._check(intake, target)
        is_file = isinstance(source, str | Path | Table)
        whole = hashed([content]) if is_file and not self.options.id else []

        counts: Counter[str] = Counter()
        if whole and whole[0] in self.learned.places:
            counts["repeated"] = n_rows
        else:
            for cells in intake.labelled_parts(target):
                counts += self._learn(intake, cells, intake.labels(cells, target))
            self.learned.add(whole)
        self.totals += counts
        return counts

    def predict(self, source: Any) -> pl.DataFrame:
        """Each row's id, predicted class, and probability of the positive class."""
        intake = self.intake(as_table(source, self.options, once=True))
        answers = [self.answer(intake, cells) for cells in intake.table.parts()]
        return pl.concat(answers) if answers else pl.DataFrame()

    def measures(self) -> pl.DataFrame:
        """Over the latest labels and over all, each scored against the answer that its row got."""
        return self.monitor.measures()

    @property
    def alarms(self) -> list[int]:
        """How many labels had come when each of the latest drift alarms was raised."""
        return [count for count in self.monitor.alarms.tolist() if count]

    @property
    def n_waiting(self) -> int:
        return len(self.waiting.ids.places)

    def intake(self, table: Table) -> Intake:
        if not self.model.__sklearn_is_fitted__():
            raise InputError("the model has not learned any row yet")
        return Intake(table, self.model.encoder_, self.options.decimal)

    def answer(self, intake: Intake, cells: Cells) -> pl.DataFrame:
        """`predict`, for one part of a table."""
        intake.require_features()
        keys, n_rows = self._keys(intake, cells), len(cells.lines)
        waits = np.array([key not in self.learned.places for key in keys] or [False] * n_rows)
        X = intake.rows(cells, waits)
        proba, chosen = self.model.process(X, np.full(n_rows, UNLABELLED))
        kept = list(compress(keys, waits))
        n_expired = self.waiting.add(kept, X[waits], chosen[waits], proba[waits, POSITIVE])
        self.totals += Counter(predicted=n_rows, expired=n_expired)

        labels = self.model.encoder_.labels
        columns = [cells.frame[intake.table.require(self.options.id)]] if self.options.id else []
        columns.append(pl.Series("prediction", labels).fill_null(strategy="forward").gather(chosen))
        columns.append(pl.Series("probability", proba[:, POSITIVE]))
        if len(labels) > 2:
            columns += [
                pl.Series(f"probability_{label}", proba[:, c]) for c, label in enumerate(labels)
            ]
        return pl.DataFrame(columns)

    def _check(self, intake: Intake, target: str) -> tuple[int, str]:
        """Find any bad cell before anything is learned. Returns the rows' number and their hash."""
        digests, n_rows = (hashlib.sha256(), hashlib.sha256()), 0
        for cells in intake.labelled_parts(target):
            digests[0].update(intake.labels(cells, target).tobytes())
            if self.options.id:
                intake.ids(cells, intake.table.require(self.options.id))
            if intake.has_features:
                values = intake.values.frame(cells)
                digests[1].update(
                    b"" if self.options.id else values.write_csv(include_header=False).encode()
                )
            n_rows += len(cells.lines)
        return n_rows, "".join(digest.hexdigest() for digest in digests)

    def _keys(self, intake: Intake, cells: Cells) -> list[int]:
        return (
            hashed(intake.ids(cells, intake.table.require(self.options.id)))
            if self.options.id
            else []
        )

    def _learn(self, intake: Intake, cells: Cells, y: Ints) -> Counter[str]:
        is_new, keys = y != UNLABELLED, self._keys(intake, cells)
        counts, seen = Counter(unlabelled=int((~is_new).sum())), set()
        for i, key in enumerate(keys):
            if is_new[i] and (key in self.learned.places or key in seen):
                is_new[i], counts["repeated"] = False, counts["repeated"] + 1
            elif is_new[i]:
                seen.add(key)
        X = (
            intake.rows(cells, is_new)
            if intake.has_features
            else np.zeros((len(y), self.model.n_features_in_))
        )
        waited, rows, answered, scored = self.waiting.pop(list(compress(keys, is_new)))
        places = np.flatnonzero(is_new)[: len(waited)][waited]
        X[places] = rows
        if not intake.has_features:
            counts["unknown"] = int(is_new.sum()) - len(places)
            is_new = np.isin(np.arange(len(y)), places)

        proba, chosen = self.model.process(X, np.where(is_new, y, UNLABELLED))
        chosen[places], proba[places, POSITIVE] = answered, scored
        counts["alarms"] = self.monitor.add(
            X[is_new], y[is_new], chosen[is_new], proba[is_new, POSITIVE]
        )
        counts["learned"] = int(is_new.sum())
        self.learned.add(list(compress(keys, is_new)))
        return counts

    def _start_books(self) -> None:
        schema = self.model.schema_
        self.max_waiting = self.max_waiting or min(
            _MOST_WAITING_ROWS, _MOST_WAITING_VALUES // schema.n_features
        )
        self.waiting = Waiting(IdRing(self.max_waiting), schema.n_features)
        self.learned, self.monitor = IdRing(_LEARNED_IDS_KEPT), new_monitor(schema)

    def save(self, path: AnyPath) -> None:
        """All or nothing. Where others may write the same file, use `editing`."""
        manifest, arrays = storage.pack(self.model)
        manifest["live"] = {
            "id": self.options.id,
            "max_waiting": self.max_waiting,
            "totals": self.totals,
        }
        arrays |= storage.arrays_of(self.monitor, "monitor")
        for path_in_file, ring in {"waiting": self.waiting.ids, "learned": self.learned}.items():
            arrays |= {f"{path_in_file}.{name}": array for name, array in ring.arrays().items()}
        arrays["waiting.rows"] = self.waiting.rows[arrays["waiting.places"]]
        storage.write_archive(path, manifest, arrays)

    @classmethod
    def load(cls, path: AnyPath, **options: Any) -> "LiveModel":
        """From a state file, or from any model's file. The keywords say how files are read."""
        with storage.read_archive(path) as (manifest, arrays):
            model, stored = storage.unpack(manifest, arrays), manifest.get("live", {})
            live = cls(model, max_waiting=stored.get("max_waiting"), id=stored.get("id"))
            live.model, schema = model, model.schema_
            live._start_books()
            if stored:
                live.totals = Counter({str(name): int(n) for name, n in stored["totals"].items()})
                live.monitor = storage.filled(live.monitor, arrays, "monitor", schema)
                live.learned = IdRing.restored(live.learned.size, arrays, "learned")
                live.waiting.ids = IdRing.restored(live.waiting.ids.size, arrays, "waiting")
                live.waiting.rows[arrays["waiting.places"]] = rows = arrays["waiting.rows"]
                require_encoded(rows[:, :-2], np.abs(rows[:, -2]), schema)
        live.options = call_with(ReadOptions, {"id": live.options.id} | options, "LiveModel")
        return live

    @classmethod
    @contextmanager
    def editing(cls, path: AnyPath, **options: Any) -> Iterator["LiveModel"]:
        """Load a state, and save it if the block succeeds. Other writers wait their turn."""
        with lock_on(path):
            live = cls.load(path, **options)
            yield live
            live.save(path)


def lock_on(path: AnyPath) -> FileLock:
    """The system releases it if its holder dies."""
    target = Path(path).resolve()
    return FileLock(target.with_name(f".{target.name}.lock"))
