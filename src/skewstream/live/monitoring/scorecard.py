"""Scoring each label against the answer that its row got: over all labels, and the latest ones."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, Records
from skewstream.base.turns import NOWHERE
from skewstream.errors import InvalidStateError
from skewstream.evaluation.measures import (
    ACTUAL,
    BASIC_MEASURES,
    CORRECT,
    N_SCORE_BINS,
    PREDICTED,
    areas_under_curves,
    count_all_outcomes,
    measures_of,
    score_bins,
)
from skewstream.jit import inlined, row_kernel
from skewstream.online.recent import fill_ring, latest_places
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.storage.states import Stored

RECENT_LABELS = 5_000

LABEL = np.dtype(
    [
        ("y", "i8"),
        ("chosen", "i8"),
        ("score", "f8"),
        ("place", "i8"),  # of its row, by which a correction finds it
        ("n_rows_before", "i8"),  # how many rows arrived before its own
        ("n_flagged_before", "i8"),  # how many of those were flagged
        ("delay", "i8"),  # how many rows came between its row and the label
    ]
)
# The entries of `Scorecard.counts`. Rows are "in reach" up to the newest that has a label.
N_ROWS, N_FLAGGED, N_ROWS_IN_REACH, N_FLAGGED_IN_REACH, N_LABELS, N_CORRECTIONS = range(6)


class Tally(NamedTuple):
    """All that is needed to work out the measures of some labels."""

    counts: Ints  # of shape (3, n_classes), as `count_outcomes` gives them
    histogram: Floats  # of shape (N_SCORE_BINS, 2): negatives and positives

    @staticmethod
    def of(labels: Records, n_classes: int) -> Tally:
        counts = count_all_outcomes(labels["y"], labels["chosen"], n_classes)
        cells = 2 * score_bins(labels["score"]) + (labels["y"] == POSITIVE)
        histogram = np.bincount(cells, minlength=2 * N_SCORE_BINS).reshape(-1, 2)
        return Tally(counts, histogram.astype(np.float64))

    def measures(self) -> dict[str, float]:
        found = measures_of(self.counts[None])
        measures = {
            name: float(values[0]) for name, values in found.items() if name in BASIC_MEASURES
        }
        auc, pr_auc = areas_under_curves(self.histogram)
        return measures | {"auc": float(auc), "pr_auc": float(pr_auc)}


class Scorecard(NamedTuple):
    """The tally of all labels, and the latest labels one by one."""

    overall: Tally
    recent: Records  # a ring of the latest labels
    counts: Ints

    def latest_labels(self) -> Records:
        """The recent labels, from the oldest to the newest."""
        return self.recent[latest_places(self.counts[N_LABELS], RECENT_LABELS)]

    def stored_parts(self) -> dict[str, Any]:
        return {"overall": self.overall, "counts": self.counts, "recent": self.latest_labels()}

    def restore(self, stored: Stored) -> None:
        stored.fill_each({"overall": self.overall, "counts": self.counts})
        fill_ring(self.recent, self.counts[N_LABELS], stored.array("recent", LABEL, None))
        codes, scores = np.r_[self.recent["y"], self.recent["chosen"]], self.recent["score"]
        are_classes = ((codes >= 0) & (codes < stored.schema.n_classes)).all()
        if not (are_classes and ((scores >= 0) & (scores <= 1)).all()):
            raise InvalidStateError("the latest labels do not fit the schema")


def new_scorecard(n_classes: int) -> Scorecard:
    overall = Tally(np.zeros((3, n_classes), np.int64), np.zeros((N_SCORE_BINS, 2)))
    return Scorecard(overall, np.zeros(RECENT_LABELS, LABEL), np.zeros(6, np.int64))


@row_kernel
def score_events(
    card: Scorecard,
    events: tuple[Bools, Ints, Ints, Ints],
    chosen: Ints,
    scores: Floats,
    bins: Ints,
    positions: Ints,
) -> None:
    """Count the arrivals, and score the labels.

    Parameters
    ----------
    events : four arrays of shape (n_events,)
        Whether each is an arrival, its label, its place, and the label that it corrects.
    chosen, scores, bins : shape (n_events,)
        What each event's row was served. The bins of the scores are read for labels only.
    positions : shape (n_places, 2)
        How many rows came before each waiting one, and how many of those were flagged.
    """
    (is_arrival, y, places, replaced), counts = events, card.counts
    for i in range(len(y)):
        is_flagged = chosen[i] == POSITIVE
        n_rows_before, n_flagged_before = counts[N_ROWS], counts[N_FLAGGED]
        if is_arrival[i]:
            counts[N_ROWS] += 1
            counts[N_FLAGGED] += is_flagged
            if places[i] != NOWHERE:
                positions[places[i], 0], positions[places[i], 1] = n_rows_before, n_flagged_before
        else:
            n_rows_before, n_flagged_before = positions[places[i], 0], positions[places[i], 1]
        if y[i] == UNLABELLED:
            continue

        _add(card.overall, y[i], chosen[i], bins[i], 1)
        if replaced[i] != UNLABELLED:
            _add(card.overall, replaced[i], chosen[i], bins[i], -1)
            _correct_recent(card, places[i], y[i])
            counts[N_CORRECTIONS] += 1
            continue
        label = card.recent[counts[N_LABELS] % RECENT_LABELS]
        label["y"], label["chosen"], label["score"] = y[i], chosen[i], scores[i]
        label["n_rows_before"], label["n_flagged_before"] = n_rows_before, n_flagged_before
        label["place"], label["delay"] = places[i], counts[N_ROWS] - 1 - n_rows_before
        counts[N_LABELS] += 1
        if n_rows_before >= counts[N_ROWS_IN_REACH]:
            counts[N_ROWS_IN_REACH] = n_rows_before + 1
            counts[N_FLAGGED_IN_REACH] = n_flagged_before + is_flagged


@inlined
def _add(tally: Tally, y: int, chosen: int, score_bin: int, weight: int) -> None:
    tally.counts[ACTUAL, y] += weight
    tally.counts[PREDICTED, chosen] += weight
    tally.counts[CORRECT, y] += weight * (y == chosen)
    tally.histogram[score_bin, 1 if y == POSITIVE else 0] += weight


@inlined
def _correct_recent(card: Scorecard, place: int, y: int) -> None:
    """Correct the label of the row at `place`, if it is among the recent ones.

    The row has had its place since its label came, so no later label has that place.
    """
    n_labels = card.counts[N_LABELS]
    for number in range(n_labels - 1, max(n_labels - RECENT_LABELS, 0) - 1, -1):
        if card.recent[number % RECENT_LABELS]["place"] == place:
            card.recent[number % RECENT_LABELS]["y"] = y
            return
