"""The answers to rows that have been here before, which must leave no trace in the model."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.encoded import Predictions
from skewstream.base.turns import NOWHERE
from skewstream.encoding.entities import keys_of_rows
from skewstream.live.ids.booking import ARRIVES
from skewstream.live.ids.ledger import Booked
from skewstream.live.requests import Request
from skewstream.pipeline.events import Events
from skewstream.pipeline.pipeline import Pipeline
from skewstream.pipeline.waiting import WaitingRows
from skewstream.streams.base import Block


class Answered(NamedTuple):
    """The answers to the rows of one request."""

    served: Floats  # each row with the features that it was served
    answers: Predictions
    changed: Ints  # the rows whose ids wait already, with other values


def with_known_rows(
    of_new: Answered, request: Request, booked: Booked, pipeline: Pipeline
) -> Answered:
    """Merge the answers to a request's new rows with those to its known ones.

    A row that still waits gets the answer that it got. Any other is answered afresh.
    """
    rows, waiting, kept_proba = request.rows, pipeline.waiting, pipeline.waiting.extras["proba"]
    is_new, waits = booked.outcomes == ARRIVES, booked.places != NOWHERE
    is_same = waits & ~is_new
    is_same[is_same] = _are_as_kept(rows.take(is_same), booked.places[is_same], waiting)
    served = np.empty((len(is_new), waiting.rows.shape[1]))
    answers = Predictions(np.empty((len(is_new), kept_proba.shape[1])), np.empty_like(rows.y))

    def fill(which: Bools, X: Floats, proba: Floats, chosen: Ints) -> None:
        served[which], answers.proba[which], answers.labels[which] = X, proba, chosen

    fill(is_new, of_new.served, *of_new.answers)
    places = booked.places[is_same]
    fill(is_same, waiting.rows[places], kept_proba[places], waiting.chosen[places, 0])
    if (is_unlike_kept := ~is_new & ~is_same).any():
        X, _, (outcome,) = pipeline.advance(Events.of(rows.take(is_unlike_kept), are_new=False))
        fill(is_unlike_kept, X, outcome.proba, outcome.chosen)
    # The kept answer will not do without ids, since this may be another row with the same values.
    # Nor will one from format 1, which did not keep every class's probability.
    needs_model = is_same & ((request.id_keys is None) | np.isnan(answers.proba[:, 0]))
    if needs_model.any():
        model = pipeline.members[0].learner
        fill(
            needs_model,
            served[needs_model],
            *model.process(served[needs_model], rows.y[needs_model]),
        )
    return Answered(served, answers, np.flatnonzero(waits & is_unlike_kept))


def _are_as_kept(rows: Block, places: Ints, waiting: WaitingRows) -> Bools:
    """Whether each row has the values and entities of the one that waits at its place.

    Their times do not count, since a sender may stamp each attempt anew.
    """
    kept = waiting.rows[places, : rows.X.shape[1]]
    entities = None if rows.entities is None else waiting.entities[places]
    return keys_of_rows(kept, None, entities) == keys_of_rows(rows.X, None, rows.entities)
