"""The live model."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints
from skewstream.base.encoded import Predictions, named_positive
from skewstream.calls import call_with
from skewstream.detectors.class_adwin import ClassADWIN
from skewstream.disk import AnyPath
from skewstream.encoding.classes import is_clearly_fewer
from skewstream.encoding.columns import ColumnReader
from skewstream.errors import InputError, InvalidStateError
from skewstream.evaluation.measures import ACTUAL
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Table
from skewstream.live.intake import Intake, as_table, read_row
from skewstream.live.ledger import Ledger, hashed
from skewstream.live.monitor import Monitor
from skewstream.live.setup import require_same_reading
from skewstream.online.recent import require_encoded
from skewstream.parameters import require_count
from skewstream.pipeline.events import NOWHERE, Events
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.storage import models
from skewstream.storage.archive import read_archive, write_archive
from skewstream.storage.states import Stored, arrays_of
from skewstream.streams.table import TableStream

_MOST_WAITING_ROWS, _MOST_WAITING_VALUES = 1_000_000, 2**25
_LIMIT_OF_WAITING_ROWS = 10**8
_DETECTOR = "adwin"


class LiveModel:
    """A model with the rows that await their labels, its running measures, and its drift alarms.

    The first `learn` settles the features and the classes.

    Parameters
    ----------
    model : str or estimator, default="auto"
        The model, of which a fresh copy is made.
    max_waiting : int, default=None
        With an `id` column, a predicted row waits for its label until this many newer ones have
        been predicted. By default 1,000,000, or fewer beyond 33 features.
    seed : int, default=1
        Serves if the model has no `random_state`.
    **options
        The fields of `ReadOptions`.

    Examples
    --------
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
        self.notes: tuple[str, ...] = ()  # how the latest `learn` read its rows
        self.totals: Counter[str] = Counter()  # what `learn` and `predict` have counted so far
        # False while too few labels have come to be sure that the positive class is the rarest.
        self._positive_is_confirmed = True
        if max_waiting is not None:
            require_count(self, max_waiting=(1, _LIMIT_OF_WAITING_ROWS))

    def learn(self, source: Any) -> Counter[str]:
        """Learn labelled rows, or the labels of waiting ids.

        No id is learned twice and, without ids, no file. Nothing is learned if any row is bad.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            Whole rows, or just ids and labels.

        Returns
        -------
        Counter
            How many rows were `learned`, `repeated`, `unlabelled` or `unknown` (never predicted, or
            expired), how many older ones have `expired`, and how many `alarms` were raised.
        """
        is_first = not self.model.__sklearn_is_fitted__()
        table = self.open(source)
        notes = self._start_from(table) if is_first else ()
        intake, target = self.intake(table), self.options.target or self.model.schema_.target
        has_rows = intake.has_rows()
        n_rows, content = self._check(intake, target, has_rows)
        is_file = isinstance(source, str | os.PathLike | Table)
        file_key = hashed([content])[0] if is_file and not self.options.id else None

        counts: Counter[str] = Counter()
        if file_key in self.ledger.learned:
            counts["repeated"] = n_rows
        else:
            for cells, y in intake.labelled_parts(target):
                self._learn_part(intake, cells, y, has_rows, counts)
            if file_key is not None:
                self.ledger.mark_learned(file_key)
        self.notes = notes or tuple(table.notes)
        self.totals += counts
        return +counts

    def predict(self, source: Any) -> pl.DataFrame:
        """Each row's id, predicted class, and probability of the positive class.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            The rows. With an `id` column they wait for their labels.
        """
        if isinstance(source, Mapping) and not self._require_started().encoder_.blank:
            return self._answer_row(source)
        intake = self.intake(self.open(source, once=True))
        answers = [self.answer(intake, cells) for cells in intake.table.parts()]
        return pl.concat(answers, how="vertical_relaxed") if answers else pl.DataFrame()

    def measures(self) -> pl.DataFrame:
        """Over the latest labels and over all, each scored against the answer that its row got."""
        return self.monitor.measures()

    @property
    def alarms(self) -> list[int]:
        """How many labels had come when each of the latest drift alarms was raised."""
        return self.monitor.alarms.tolist()

    @property
    def n_waiting(self) -> int:
        return len(self.pipeline.waiting)

    # Reading.

    def open(self, source: Any, once: bool = False) -> Table:
        """The source as a table. A pipe that is read just `once` gives its rows as they come."""
        options = self.options
        if self.model.__sklearn_is_fitted__():
            options = replace(options, decimal=options.decimal or self.model.encoder_.marks.decimal)
        return as_table(source, options, once)

    def intake(self, table: Table) -> Intake:
        model = self._require_started()
        table.mark_of_text = self.options.decimal or model.encoder_.marks.decimal
        reader = ColumnReader(table, self.options, model.encoder_.marks)
        return Intake(reader, model, self.options)

    def _require_started(self) -> Any:
        if not self.model.__sklearn_is_fitted__():
            raise InputError("the model has not learned any row yet")
        return self.model

    def _start_from(self, table: Table) -> tuple[str, ...]:
        options = self.options
        if options.positive is None:
            options = replace(options, positive=named_positive(self.model))
        stream = TableStream(table, options)
        self.model.start_with(stream.survey.model_encoder(), self.seed)
        is_named = options.positive is not None or options.negative is not None
        self._positive_is_confirmed = is_named or len(stream.schema.classes) < 2
        self._start_books()
        return stream.notes

    def _start_books(self) -> None:
        schema = self.model.schema_
        self.max_waiting = self.max_waiting or min(
            _MOST_WAITING_ROWS, _MOST_WAITING_VALUES // schema.n_features
        )
        self._detector = ClassADWIN().start(schema, 0)
        self.pipeline = Pipeline([Member(self.model, {_DETECTOR: self._detector})])
        self.ledger = Ledger(self.pipeline.waiting, self.max_waiting)
        self.monitor = Monitor(schema.n_classes)

    # Predicting.

    def answer(self, intake: Intake, cells: Cells) -> pl.DataFrame:
        """`predict`, for one part of a table."""
        intake.take_up_blank_features(cells, is_learning=False)
        keys = hashed(intake.ids(cells))
        arriving = np.array([key not in self.ledger.learned for key in keys]) if keys else False
        answers = self._serve(intake.rows(cells, arriving), keys)
        return self._frame_of(intake.id_column(cells), answers)

    def _answer_row(self, row: Mapping[str, Any]) -> pl.DataFrame:
        features, ids, id_text = read_row(row, self.model.encoder_, self.options)
        keys = hashed(id_text)
        arrives = bool(keys) and keys[0] not in self.ledger.learned
        X = self.model.encoder_.encode_row(features, arrives)[None]
        return self._frame_of(ids, self._serve(X, keys))

    def _serve(self, X: Floats, keys: list[int]) -> Predictions:
        places = self.ledger.admit(keys) if keys else np.full(len(X), NOWHERE)
        (outcome,) = self.pipeline.advance(Events.waiting(X, places))
        self.totals += Counter(predicted=len(X), expired=self.ledger.expire())
        return Predictions(outcome.proba, outcome.chosen)

    def _frame_of(self, ids: pl.Series | None, answers: Predictions) -> pl.DataFrame:
        labels = self.model.encoder_.classes.labels
        known = self.model.encoder_.classes.sorted_labels
        shown = pl.Series(
            "prediction", [known[0] if c is None else c for c in labels], strict=False
        )
        columns = [
            shown.gather(answers.labels),
            pl.Series("probability", answers.proba[:, POSITIVE]),
        ]
        if len(labels) > 2:
            columns += [
                pl.Series(f"probability_{label}", answers.proba[:, code])
                for code, label in enumerate(labels)
            ]
        if ids is not None and ids.name in [column.name for column in columns]:
            ids = ids.alias(f"{ids.name}_id")
        return pl.DataFrame(columns if ids is None else [ids, *columns])

    # Learning.

    def _check(self, intake: Intake, target: str, has_rows: bool) -> tuple[int, str]:
        """Find any bad cell before anything is learned. Returns the rows' number and their hash."""
        digests, n_rows = (hashlib.sha256(), hashlib.sha256()), 0
        class_counts = self.monitor.overall.counts[ACTUAL].copy()
        for cells, y in intake.labelled_parts(target):
            digests[0].update(y.tobytes())
            intake.ids(cells)
            if has_rows:
                intake.take_up_blank_features(cells, is_learning=True)
                digests[1].update(intake.checked_text(cells, is_wanted=not self.options.id))
            class_counts += np.bincount(y[y != UNLABELLED], minlength=len(class_counts))
            n_rows += len(cells)
        self._confirm_positive(class_counts)
        return n_rows, "".join(digest.hexdigest() for digest in digests)

    def _confirm_positive(self, class_counts: Ints) -> None:
        """A few first rows can make the usual class look like the rarest."""
        if self._positive_is_confirmed or self.options.positive is not None:
            self._positive_is_confirmed = True
            return
        n_usual, n_positives = class_counts[:2].tolist()
        if is_clearly_fewer(n_usual, n_positives):
            usual, positive = self.model.encoder_.classes.labels[:2]
            raise InputError(
                f"the first rows made {positive!r} the positive class, as their rarest, but "
                f"{usual!r} now proves rarer. Start a new state with --positive {usual}, or pass "
                f"--positive {positive} to go on"
            )
        self._positive_is_confirmed = is_clearly_fewer(n_positives, n_usual)

    def _learn_part(
        self, intake: Intake, cells: Cells, y: Ints, has_rows: bool, counts: Counter[str]
    ) -> None:
        counts["unlabelled"] += int(np.count_nonzero(y == UNLABELLED))
        if self.options.id:
            keys = hashed(intake.ids(cells))
            is_event, is_arrival, places = self.ledger.sort_out(keys, y, has_rows, counts)
            arriving = is_event.copy()
            arriving[is_event] = is_arrival
            no_rows = np.empty((0, self.model.n_features_in_))
            X = intake.rows(cells, arriving)[arriving] if has_rows else no_rows
            events = Events(X, is_arrival, y[is_event], places)
        else:
            events = Events.at_once(intake.rows(cells, True), y)
        (outcome,) = self.pipeline.advance(events)
        alarms = outcome.alarms[_DETECTOR]
        self.monitor.add(events.y, outcome.chosen, outcome.scores, alarms)
        n_learned = int(np.count_nonzero(events.y != UNLABELLED))
        counts.update(learned=n_learned, alarms=len(alarms), expired=self.ledger.expire())

    # Saving and loading.

    def save(self, path: AnyPath) -> None:
        """Write the state to `path`, all or nothing. Where others write too, use `editing`."""
        manifest, arrays = models.pack(self.model)
        manifest["live"] = {
            "id": self.options.id,
            "max_waiting": self.max_waiting,
            "totals": self.totals,
            "positive_is_confirmed": self._positive_is_confirmed,
        }
        for name, part in self._stored_parts().items():
            arrays.update(arrays_of(part, name))
        waiting, places = self.pipeline.waiting, list(self.ledger.places.values())
        for name in ("rows", "chosen", "scores"):
            arrays[f"waiting.{name}"] = getattr(waiting, name)[places]
        write_archive(path, manifest, arrays)

    def _stored_parts(self) -> dict[str, Any]:
        return {"ledger": self.ledger, "monitor": self.monitor, "detector": self._detector}

    @classmethod
    def load(cls, path: AnyPath, **options: Any) -> "LiveModel":
        """The state, or any of our models, in the file at `path`.

        The keywords are those of `ReadOptions`. They must agree with what the state has settled.
        """
        given = call_with(ReadOptions, options, "LiveModel")
        with read_archive(path) as (manifest, stored):
            live = cls()
            live.model = models.unpack(manifest, stored)
            live._restore(manifest.get("live"), replace(stored, schema=live.model.schema_))
        require_same_reading(path, live.model.encoder_, live.options.id, given)
        live.options = replace(given, id=live.options.id or given.id)
        return live

    def _restore(self, facts: Any, stored: Stored) -> None:
        encoder = self.model.encoder_
        match facts:
            case None:  # a model that has not been live. From now on, its classes keep their codes.
                self._positive_is_confirmed = encoder.schema.positive_is_known
                encoder.schema = replace(encoder.schema, positive_is_known=True)
                self._start_books()
                return
            case {
                "id": str() | None as id_column,
                "max_waiting": int(max_waiting),
                "totals": dict(totals),
                "positive_is_confirmed": bool(is_confirmed),
            } if 1 <= max_waiting <= _LIMIT_OF_WAITING_ROWS:
                self.options, self.max_waiting = ReadOptions(id=id_column), max_waiting
                self.totals = Counter({name: n for name, n in totals.items() if isinstance(n, int)})
                self._positive_is_confirmed = is_confirmed
            case _:
                raise InvalidStateError("its live part is incomplete")
        self._start_books()
        stored.fill_each(self._stored_parts())
        waiting = self.pipeline.waiting
        stored.within("waiting").fill_each(
            {"rows": waiting.rows, "chosen": waiting.chosen, "scores": waiting.scores}
        )
        require_encoded(waiting.rows, waiting.chosen, encoder.schema)

    @classmethod
    @contextmanager
    def editing(cls, path: AnyPath, **options: Any) -> Iterator["LiveModel"]:
        """Load a state as `load` does, and save it if the block succeeds.

        Other writers wait their turn.
        """
        with lock_on(path):
            live = cls.load(path, **options)
            yield live
            live.save(path)


def lock_on(path: AnyPath) -> FileLock:
    """The system releases it if its holder dies."""
    target = Path(path).resolve()
    return FileLock(target.with_name(f".{target.name}.lock"))
