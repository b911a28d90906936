"""A learner as the pipeline and other learners see it: it takes rows that are already encoded."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.disk import AnyPath
from skewstream.encoding.classes import Classes, find_label, follows_convention, is_clearly_fewer
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.first_rows import FirstRows
from skewstream.errors import InputError
from skewstream.formats.table import Kind
from skewstream.jit import entry_kernel
from skewstream.online.component import Component
from skewstream.online.voting import best_class
from skewstream.schema import POSITIVE, UNLABELLED, Label, Schema
from skewstream.storage.models import save

# Keeps a learner's temporary arrays in the processor's cache, and Ctrl-C responsive.
_ROWS_PER_CALL = 4096


class Predictions(NamedTuple):
    """A model's answers to some rows, with the classes as codes."""

    proba: Floats  # (n_rows, n_classes)
    labels: Ints  # (n_rows,): the chosen classes


@entry_kernel
def _normalise_and_choose(scores: Floats, labels: Ints) -> None:
    """Turn scores into probabilities in place. A row of zeros gives all classes the same.

    scores : (n_rows, n_classes)
    labels : (n_rows,), filled with the class of the highest score
    """
    n_classes = scores.shape[1]
    for i in range(len(scores)):
        labels[i], total = best_class(scores[i]), 0.0
        for c in range(n_classes):
            total += scores[i, c]
        for c in range(n_classes):
            scores[i, c] = scores[i, c] / total if total > 0.0 else 1.0 / n_classes


def named_positive(model: Any) -> Label | None:
    """Return the positive class that one of our models, or a model within it, has been given."""
    if not isinstance(model, EncodedLearner):
        return None
    parameters = vars(model)
    if parameters.get("positive") is not None:
        return parameters["positive"]
    return named_positive(parameters.get("estimator"))


class EncodedLearner(Component):
    """The part of `Learner` that works on encoded rows, and keeps the encoder that made them."""

    encoder_: Encoder

    @property
    def multiclass(self) -> bool:
        """Whether the method is defined for more than two classes."""
        return True

    @property
    def _method_name(self) -> str:
        """What error messages call the method."""
        return type(self).__name__

    # A learner that can go on with one more class sets this, and overrides `_add_classes`.
    takes_new_classes = False

    def _add_classes(self, schema: Schema) -> None:
        """Make `state_` fit a schema that has further classes after those of `schema_`."""
        raise NotImplementedError

    @abstractmethod
    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints | None:
        """For each encoded row in order, write its class scores and then learn it.

        Every public method is built on this one. The results must not depend on how the rows are
        cut into calls.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            The rows, with categories as codes and missing values as NaN. Do not change it.
        y : ndarray of shape (n_rows,)
            The class codes. A row labelled -1, `UNLABELLED`, is only scored and changes nothing.
        w : ndarray of shape (n_rows,)
            The sample weights. Those of labelled rows are above 0.
        scores : ndarray of shape (n_rows, n_classes)
            It arrives zeroed, and must stay non-negative. It is normalised afterwards, and a row
            that is left at zero gives all classes the same probability.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            The chosen classes, or None if they are simply those with the highest score.
        """

    # A learner that learns from the opinions that rows were served overrides the next three.

    @property
    def n_opinions(self) -> int:
        """How many numbers are to be kept for each row that waits for its label."""
        return 0

    @property
    def has_budget(self) -> bool:
        """Whether its threshold follows the answers that it gives, and not the labels."""
        return False

    def _take_turns(self, turns: Turns, kept: Floats32 | None, scores: Floats) -> Ints:
        """Do as `_score_then_learn` does, for turns. See `take_turns`."""
        raise NotImplementedError

    def start(self, schema: Schema, seed: int | None = None) -> Self:
        """Forget everything, and prepare for rows of `schema`.

        `fit`, `partial_fit` and `learn_one` work out a schema from their first rows. Call this to
        declare it instead, or before `process`.

        Parameters
        ----------
        schema : Schema
            The features and the classes.
        seed : int, default=None
            The seed to use if `random_state` is None. Without either, a fresh one is drawn.

        Returns
        -------
        self

        Examples
        --------
        >>> from skewstream import Feature, NoChange, Schema
        >>> schema = Schema((Feature("amount"), Feature("country", ("DE", "FR"))), ("ok", "fraud"))
        >>> NoChange().start(schema).classes_.tolist()
        ['fraud', 'ok']
        """
        positive = named_positive(self)
        if positive is not None and len(schema.classes) > POSITIVE:
            if find_label(positive, schema.classes) != schema.positive:
                raise InputError(
                    f"the model has positive={positive!r}, but the data's positive class is "
                    f"{schema.positive!r}; give the data the same, with --positive or `read`"
                )
            schema = replace(schema, positive_is_known=True)
        self.require_supported(schema)
        super().start(schema, seed)
        self.encoder_ = Encoder(schema, classes=Classes(schema.classes, positive))
        self._note_highest_codes()
        return self

    def start_with(self, encoder: Encoder, seed: int | None = None) -> Self:
        """Do as `start` does, with an encoder that was made from the first rows.

        Parameters
        ----------
        encoder : Encoder
            It becomes the model's own. If the first rows have left something open, the model keeps
            them, so that it can learn them again once that is settled.
        seed : int, default=None
            As in `start`.
        """
        self.start(encoder.schema, seed)
        if encoder.is_provisional:
            encoder.first_rows = FirstRows(encoder.schema.n_features)
        self.encoder_ = encoder
        return self

    def _note_highest_codes(self) -> None:
        """Work out the bounds for `_within_slots`, which are None if there are no categories."""
        slots = self.schema_.slots
        self._highest_codes = np.where(slots > 0, slots - 1, np.inf) if slots.any() else None

    def require_supported(self, schema: Schema) -> None:
        """Raise an `InputError` if this model cannot learn such rows.

        Parameters
        ----------
        schema : Schema
            The features and the classes.
        """
        if not schema.features:
            raise InputError("there are no features to learn from")
        if schema.n_classes > 2 and not self.multiclass:
            raise InputError(
                f"Only binary classification is supported. {self._method_name} was given "
                f"{schema.n_classes} classes."
            )

    def process(self, X: Floats, y: Ints, w: Floats | None = None) -> Predictions:
        """Predict and then learn each row in order, where the rows are already encoded.

        This is the quickest way through a model. It needs `start` first, and trusts the codes.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            The rows, with categories as codes from 0 and missing values as NaN.
        y : ndarray of shape (n_rows,)
            Each label's place in `schema_.classes`, or -1 for a row that is only to be predicted.
        w : ndarray of shape (n_rows,), default=None
            How much each row counts. A row of weight 0 is only predicted. By default all count 1.

        Returns
        -------
        proba : ndarray of shape (n_rows, n_classes)
            Each row's probabilities from just before it was learned, by class code.
        labels : ndarray of shape (n_rows,)
            The code of the class that was chosen for each row.

        Examples
        --------
        >>> from skewstream import NoChange, Schema
        >>> model = NoChange().start(Schema.numeric(1))
        >>> model.process([[0.5], [0.7], [0.2], [0.1]], [1, -1, 0, 0]).labels.tolist()
        [0, 1, 1, 0]
        """
        X, y = np.require(X, np.float64, ["C", "W"]), np.require(y, np.int64, ["C", "W"])
        n_classes = self.schema_.n_classes
        if X.shape != (len(y), self.schema_.n_features) or y.max(initial=0) >= n_classes:
            raise InputError("these rows do not have the schema that the model was started on")
        X = self._within_slots(X)
        if w is None:
            w = np.ones(len(y))
        else:
            y, w = np.where(w > 0, y, UNLABELLED), np.require(w, np.float64, ["C", "W"])
        return self._in_parts(
            lambda rows, scores: self._score_then_learn(X[rows], y[rows], w[rows], scores), X, y, w
        )

    def process_events(
        self, X: Floats, y: Ints, is_arrival: Bools, seconds: Floats | None
    ) -> Predictions:
        """Do as `process` does, for the pipeline. A learner that goes by the clock overrides this.

        Parameters
        ----------
        X, y : ndarray
            As in `process`. A row whose label is late comes twice: without it, and then with it.
        is_arrival : ndarray of shape (n_rows,)
            Which rows are new. Only their answers are read.
        seconds : ndarray of shape (n_arrivals,) or None
            The times of the new rows, if the stream has times.
        """
        return self.process(X, y)

    @staticmethod
    def _predictions_from(scores: Floats) -> Predictions:
        labels = np.empty(len(scores), np.int64)
        _normalise_and_choose(scores, labels)
        return Predictions(scores, labels)

    def take_turns(self, turns: Turns, kept: Floats32) -> Predictions:
        """Do as `process` does, for the pipeline, if the learner has `n_opinions`.

        Parameters
        ----------
        turns : Turns
            The rows, and what to do with each.
        kept : ndarray of shape (n_places, n_opinions)
            The opinions of the rows that wait for their labels. It is read and written.
        """
        if self._highest_codes is not None:
            turns = turns._replace(X=self._within_slots(turns.X))
        return self._in_parts(
            lambda rows, scores: self._take_turns(turns.part(rows.start, rows.stop), kept, scores),
            turns.X,
            turns.y,
            turns.w,
        )

    def _within_slots(self, X: Floats) -> Floats:
        """Give each category that the model has no room for the last code of its feature."""
        return X if self._highest_codes is None else np.minimum(X, self._highest_codes)

    def _in_parts(
        self, take: Callable[[slice, Floats], Ints | None], X: Floats, y: Ints, w: Floats
    ) -> Predictions:
        """Call `take(rows, scores)` on a few thousand rows at a time, and gather the answers."""
        proba, labels = np.zeros((len(y), self.schema_.n_classes)), np.empty(len(y), np.int64)
        for start in range(0, len(y), _ROWS_PER_CALL):
            rows = slice(start, min(start + _ROWS_PER_CALL, len(y)))
            scores = proba[rows]
            chosen = take(rows, scores)
            _normalise_and_choose(scores, labels[rows])
            if chosen is not None:
                labels[rows] = chosen
        if self.encoder_.first_rows is not None:
            self._keep_first_rows(X, y, w)
        return Predictions(proba, labels)

    def learn_chunk(self, X: Floats, y: Ints, w: Floats) -> None:
        """Learn encoded rows whose predictions nobody needs.

        Chunk ensembles train their members by this, so a batch learner overrides it.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            The encoded rows.
        y : ndarray of shape (n_rows,)
            Their class codes.
        w : ndarray of shape (n_rows,)
            Their weights.
        """
        self.process(X, y, w)

    def save(self, path: AnyPath) -> None:
        """Write the model to a file that `skewstream.load` reads.

        The file holds only plain values and arrays. A model of another library, or one that
        contains such a model, must be pickled instead.

        Parameters
        ----------
        path : str or Path
            The file. One that exists is replaced only once the new one is complete.

        Examples
        --------
        >>> import tempfile
        >>> from skewstream import NoChange, load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     NoChange().fit([[1], [2], [3]], ["ok", "ok", "fraud"]).save(f"{folder}/model.skew")
        ...     load(f"{folder}/model.skew").predict([[4]]).tolist()
        ['fraud']
        """
        save(self, path)

    # The first rows may leave a blank column's kind open, or which class is the rarest. When later
    # rows show it, the model learns the first ones again, as if it had been known all along.

    def settle_blank_features(self, kinds: Mapping[str, Kind | None]) -> list[str]:
        """Take up features that were blank so far, and now have values.

        A blank feature is treated as a number. To make it categorical, the model must learn its
        first rows again, which it can do only while it still has all of them.

        Parameters
        ----------
        kinds : dict
            The kind of values that each such feature now has, or None if it is still blank.

        Returns
        -------
        list of str
            The features that have turned out to be categorical too late.
        """
        encoder = self.encoder_
        categorical = [name for name, kind in kinds.items() if kind is Kind.CATEGORY]
        too_late = categorical if encoder.first_rows is None else []
        usable = (Kind.NUMBER,) if too_late else (Kind.NUMBER, Kind.CATEGORY)
        if settled := {name: kind for name, kind in kinds.items() if kind and kind in usable}:
            encoder.settle(settled)
        if categorical and not too_late:
            self._learn_first_rows_again()
        return too_late

    def _take_up_blank_features(self, kinds: Mapping[str, Kind | None], is_learning: bool) -> None:
        """Settle blank features. Where that is too late, learning fails but predicting goes on."""
        too_late = self.settle_blank_features(kinds)
        if too_late and is_learning:
            raise InputError(
                f"the feature {too_late[0]!r} was blank for so long that it was taken for numbers, "
                "and now has categories; declare it with `start(schema)`"
            )

    def _encode_label(self, label: Any) -> int:
        """Return a label's code, and adapt the model if it is the first of its class."""
        encoder = self.encoder_
        n_known = len(encoder.classes.codes)
        code = encoder.encode_label(label, self.takes_new_classes)
        if code >= self.schema_.n_classes:
            self.take_up_new_classes()
        elif len(encoder.classes.codes) > n_known and encoder.classes.positive is None:
            # A 1 is taken for the positive class, but not if the other turns out to be a 2.
            is_known = follows_convention(encoder.classes.codes)
            self.schema_ = encoder.schema = replace(encoder.schema, positive_is_known=is_known)
        if not encoder.schema.positive_is_known:
            self.require_supported(encoder.schema)
        return code

    def take_up_new_classes(self) -> None:
        """Make room for the classes to which the encoder has given further codes."""
        encoder, labels = self.encoder_, self.encoder_.classes.labels
        schema = replace(self.schema_, classes=cast(tuple[Label, ...], tuple(labels)))
        try:
            self._add_classes(schema)
        except InputError:  # They would not fit into memory.
            encoder.classes.keep_first(self.schema_.n_classes)
            raise
        self.schema_ = encoder.schema = schema

    def _keep_first_rows(self, X: Floats, y: Ints, w: Floats) -> None:
        """Keep rows that were just learned, and start over if the other class proves rarer."""
        encoder = self.encoder_
        assert encoder.first_rows is not None
        has_room = encoder.first_rows.add(X, y, w)
        n_others, n_positives = encoder.first_rows.class_counts.tolist()
        if encoder.follows_rarest and is_clearly_fewer(n_others, n_positives):
            encoder.classes.swap()
            encoder.first_rows.swap_classes()
            encoder.schema = replace(encoder.schema, classes=encoder.schema.classes[::-1])
            self._learn_first_rows_again()
        if not (has_room and encoder.is_provisional):
            encoder.first_rows = None

    def _learn_first_rows_again(self) -> None:
        encoder, first_rows = self.encoder_, self.encoder_.first_rows
        assert first_rows is not None
        self.schema_, self.state_ = encoder.schema, self._new_state(encoder.schema)
        self._note_highest_codes()
        encoder.first_rows = None  # Otherwise `process` would keep them a second time.
        self.process(*first_rows.in_order())
        encoder.first_rows = first_rows
