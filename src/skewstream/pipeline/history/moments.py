"""What the history must know of each event, whichever entity it is about."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, Records
from skewstream.base.turns import NOWHERE
from skewstream.jit import row_kernel
from skewstream.pipeline.history.evidence import TRIAL_LABELS
from skewstream.schema import POSITIVE, UNLABELLED

# A moment is an event together with the state of the whole stream when it happens.
MOMENT = np.dtype(
    [
        ("y", "i8"),
        ("replaced", "i8"),  # the earlier label that it corrects
        ("replaced_at", "f8"),  # when that had come
        ("place", "i8"),
        ("now", "f8"),  # the time of the latest arrival
        ("row_time", "f8"),  # when the event's own row arrived
        ("prior", "f8"),  # the positive rate of all earlier labels
        ("is_arrival", "?"),
        ("leaves_trace", "?"),  # False for an arrival that is only asked about
        ("is_on_trial", "?"),  # Too few labels have come to judge any column.
    ],
    align=True,
)
_ALL, _POSITIVES = range(2)  # the entries of `label_counts`


class KeptForLabels(NamedTuple):
    """What a waiting row leaves for its label, by its place."""

    entities: Ints  # of shape (n_places, n_entity_columns)
    times: Floats  # when each row arrived
    label_times: Floats  # when its latest label came


@row_kernel
def find_moments(
    clock: Floats,
    label_counts: Ints,
    kept: KeptForLabels,
    events: tuple[Bools, Ints, Ints, Ints],
    are_new: bool,
    times: Floats,
    entities: Ints,
    moments: Records,
    keys: Ints,
) -> None:
    """Fill in the `moments` and `keys` of some events, and move the clock and the counts on.

    Parameters
    ----------
    clock : shape (1,)
    label_counts : shape (2,)
    events : four arrays of shape (n_events,)
        Whether each is an arrival, its label, its place, and the label that it corrects.
    times : shape (n_arrivals,), or empty if the clock counts rows
    entities : shape (n_arrivals, n_entity_columns)
    moments : shape (n_events,), of the type `MOMENT`
    keys : shape (n_entity_columns, n_events)
    """
    (is_arrival, y, places, replaced), arrival = events, 0
    for i in range(len(y)):
        moment, place = moments[i], places[i]
        moment["y"], moment["replaced"], moment["place"] = y[i], replaced[i], place
        moment["is_arrival"], moment["leaves_trace"] = is_arrival[i], are_new or not is_arrival[i]
        if is_arrival[i]:
            moment["now"] = moment["row_time"] = times[arrival] if len(times) else clock[0] + 1.0
            if are_new:
                clock[0] = moment["now"]
            for column in range(len(keys)):
                keys[column, i] = entities[arrival, column]
            arrival += 1
        else:  # A label happens at the time of the latest row.
            moment["now"], moment["row_time"] = clock[0], kept.times[place]
            for column in range(len(keys)):
                keys[column, i] = kept.entities[place, column]
        if place != NOWHERE:
            moment["replaced_at"] = kept.label_times[place]
            kept.times[place], kept.label_times[place] = moment["row_time"], moment["now"]
            for column in range(len(keys)):
                kept.entities[place, column] = keys[column, i]

        n_labels, n_positives = label_counts[_ALL], label_counts[_POSITIVES]
        moment["prior"] = (n_positives + 0.5) / (n_labels + 1.0)
        moment["is_on_trial"] = min(n_positives, n_labels - n_positives) < TRIAL_LABELS
        label_counts[_ALL] += y[i] != UNLABELLED and replaced[i] == UNLABELLED
        label_counts[_POSITIVES] += y[i] == POSITIVE
        label_counts[_POSITIVES] -= replaced[i] == POSITIVE
