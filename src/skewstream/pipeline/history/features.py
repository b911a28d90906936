"""What is kept of an entity's past, and the features that follow from it.

Each sum fades by a factor of e in one scale's time, and is brought up to date only when its entity
is touched. So an entity takes a fixed room, and a row a fixed time.
"""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedFloats, Floats, Ints, Records
from skewstream.base.turns import NOWHERE
from skewstream.encoding.entities import NO_ENTITY
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.hints import prefetch
from skewstream.jit.lane_math import exp, log
from skewstream.jit.lanes import WIDTH, load, store
from skewstream.jit.stack import stack_array
from skewstream.pipeline.history.entity_table import (
    ABSENT,
    EntityTable,
    find,
    prefetch_bucket,
    touch,
)
from skewstream.pipeline.history.evidence import N_PROBES, Evidence, add_product, change_of
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.streams.history_plan import N_SCALES

# Where each value lies in an entity's row of the table. Times come first.
(
    _UPDATED,  # when the sums were last faded
    _LAST_ROW,  # when its last row came
    _LAST_POSITIVE,  # when its last positive label became known
    _LAST_NEGATIVE,
    _RUN_START,  # when the first of its current run of positives became known
    _POSITIVE_ROW,  # the time of its latest row that is known to be positive
    _NEGATIVE_ROW,
    _RUN_LENGTH,  # how many positives that run has
    _SUMS,  # the first of the fading sums
) = range(9)
# From _SUMS on there are these, each for every scale. Each number has a weight and then a total.
_LABELS, _POSITIVES, _ROWS, _NUMBERS = (_SUMS + N_SCALES * i for i in range(4))

# Its features, in the order of `HistoryPlan.names_for`.
_RATES, _POSITIVE_COUNTS, _ROW_COUNTS, _TIMES_SINCE = (N_SCALES * i for i in range(4))
_RUN, _SWITCH, _COMPARISONS = range(_TIMES_SINCE + 4, _TIMES_SINCE + 7)
_PROBED_FEATURES = _RATES + 1, _RATES + N_SCALES - 1, _ROW_COUNTS + N_SCALES - 1, _TIMES_SINCE

# An entity's rate starts from the stream's, which counts for this many labels.
PRIOR_LABELS = 2.0
# What lies further back than this many of the longest scale is as if it had never been.
HORIZON = 4.0
# Times since are told apart down to this part of the shortest scale: a minute, for an hour.
TICKS_IN_SHORTEST_SCALE = 60.0

# What is left of a sum after a label is taken out of it is only rounding, if it is less than this.
_LEAST_TRACE = 1e-6

# These floors keep the sums from the subnormal numbers, on which processors crawl.
_MOST_SCALES_FADED, _LEAST_SUM = 200.0, 1e-100
# With less weight left, an entity has no usual value of a number.
_LEAST_WEIGHT = 1e-50

_LOOK_AHEAD = 32  # So many events' entities are fetched into the cache at once.


def n_values(n_numbers: int) -> int:
    """How many values an entity has, if so many numbers are compared with their usual ones."""
    return _NUMBERS + 2 * N_SCALES * n_numbers


class Track(NamedTuple):
    """All that the stage keeps for one entity column."""

    scales: DerivedFloats  # of shape (N_SCALES,)
    table: EntityTable
    evidence: Evidence


@entry_kernel
def serve_then_update(
    track: Track,
    moments: Records,
    keys: Ints,
    compared: Ints,
    are_sizes: Bools,
    probes: Floats,
    column: int,
    X: Floats,
    first_feature: int,
) -> None:
    """Give each arrival its entity's features, and only then let it and any label count.

    Parameters
    ----------
    moments : shape (n_events,), of the type `MOMENT`
    keys : shape (n_entity_columns, n_events)
    compared, are_sizes : shape (n_numbers,)
        The columns of `X` that are compared with their usual values, and how.
    probes : shape (n_waiting_places, n_entity_columns, N_PROBES)
        Where waiting rows keep what their labels will be tested against.
    column : int
        The entity column of this track.
    X : shape (n_arrivals, n_features)
        The entity's features are written to it, from `first_feature` on.
    """
    scales, table, evidence = track
    n_features, arrival = _COMPARISONS + N_SCALES * len(compared), 0
    scratch, spare_probes = (
        stack_array(table.values.shape[1], np.float64),
        stack_array(N_PROBES, np.float64),
    )
    numbers, column_keys = stack_array(len(compared), np.float64), keys[column]
    lanes, slots = stack_array(2 * WIDTH, np.float64), stack_array(_LOOK_AHEAD, np.int64)
    for i in range(len(moments)):
        if i % _LOOK_AHEAD == 0:
            _look_up(table, column_keys[i : i + _LOOK_AHEAD], moments[i:], slots)
        moment, slot = moments[i], slots[i % _LOOK_AHEAD]
        now, is_counted = moment["now"], column_keys[i] != NO_ENTITY and moment["leaves_trace"]
        # An event that is to leave no trace works on a copy of the entity's values.
        values = table.values[abs(slot)] if is_counted else scratch
        for j in range(0 if is_counted else len(scratch)):
            scratch[j] = table.values[slot, j]
        if slot <= ABSENT:
            _clear(values, now)
        _fade(values, scales, now, lanes)

        row_probes = spare_probes if moment["place"] == NOWHERE else probes[moment["place"], column]
        if moment["is_arrival"]:
            for n in range(len(compared)):
                numbers[n] = X[arrival, compared[n]]
            features = X[arrival, first_feature : first_feature + n_features]
            _write_activity(values, scales, now, moment["prior"], lanes, features)
            _write_comparisons(values, numbers, are_sizes, features[_COMPARISONS:])
            if column_keys[i] == NO_ENTITY:
                for j in range(n_features):
                    features[j] = math.nan
            features[_SWITCH] = evidence.is_shown[0] or moment["is_on_trial"]
            if is_counted and not evidence.is_shown[0]:
                _test_row(evidence, values, features, numbers, row_probes)
            _add_row(values, numbers, now)
            arrival += 1
        if moment["y"] != UNLABELLED:
            is_positive = moment["y"] == POSITIVE
            surprise = is_positive - moment["prior"]
            if moment["replaced"] != UNLABELLED:
                surprise = 1.0 * is_positive - 1.0 * (moment["replaced"] == POSITIVE)
                _withdraw_label(values, scales, moment)
            for test in range(N_PROBES if is_counted and not evidence.is_shown[0] else 0):
                add_product(evidence, test, row_probes[test] * surprise)
            _add_label(values, is_positive, moment["row_time"], now)


@inlined
def _look_up(table: EntityTable, keys: Ints, moments: Records, slots: Ints) -> None:
    """Find some events' entities, so that their values reach the cache before they are needed.

    The slot of an entity that is new is given as negative.
    """
    for key in keys:
        prefetch_bucket(table, key)
    for i, key in enumerate(keys):
        if key != NO_ENTITY and moments[i]["leaves_trace"]:
            slot, is_new = touch(table, key)
            slots[i] = -np.int64(slot) if is_new else np.int64(slot)
        else:
            slots[i] = find(table, key)
        for start in range(0, table.values.shape[1], WIDTH):
            prefetch(table.values[abs(slots[i])], start)


@inlined
def _test_row(
    evidence: Evidence, values: Floats, features: Floats, numbers: Floats, probes: Floats
) -> None:
    """Test the row's numbers against their usual values, and fill `probes` for its label."""
    for test, feature in enumerate(_PROBED_FEATURES):
        probes[test] = change_of(evidence, test, 0, features[feature])
    for n in range(len(numbers)):
        test, usual = N_PROBES + n, _usual(values, n, N_SCALES - 1)
        product = change_of(evidence, test, 0, usual) * change_of(evidence, test, 1, numbers[n])
        add_product(evidence, test, np.sign(product))  # Amounts have heavy tails.


@inlined
def _clear(values: Floats, now: float) -> None:
    """Give an entity the values of one that has never been seen."""
    for j in range(len(values)):
        values[j] = -math.inf if j < _RUN_LENGTH else 0.0
    values[_UPDATED] = now


@inlined
def _fade(values: Floats, scales: Floats, now: float, factors: Floats) -> None:
    """Fade the sums by the time since their last update. `factors` is scratch space.

    A time that goes back fades nothing, and so one wrong date does no lasting harm.
    """
    elapsed, values[_UPDATED] = now - values[_UPDATED], now
    if elapsed > 0.0:
        for s in range(WIDTH):
            factors[s] = -min(elapsed / scales[s % N_SCALES], _MOST_SCALES_FADED)
        store(factors, 0, exp(load(factors, 0)))
        for start in range(_SUMS, len(values), N_SCALES):
            for s in range(N_SCALES):
                value = values[start + s]
                values[start + s] = value * factors[s] if abs(value) > _LEAST_SUM else 0.0


@inlined
def _write_activity(
    values: Floats, scales: Floats, now: float, prior: float, logs: Floats, features: Floats
) -> None:
    """Write the features on the entity's rows and labels.

    Counts and times are given as log(1 + x). `logs` is scratch space for two groups of lanes.
    """
    for s in range(N_SCALES):
        positives = values[_POSITIVES + s]
        rate = (positives + PRIOR_LABELS * prior) / (values[_LABELS + s] + PRIOR_LABELS)
        features[_RATES + s] = rate
        logs[s], logs[N_SCALES + s] = positives, values[_ROWS + s]
    longest, tick = HORIZON * scales[N_SCALES - 1], scales[0] / TICKS_IN_SHORTEST_SCALE
    for k, then in enumerate((_LAST_ROW, _LAST_POSITIVE, _LAST_NEGATIVE, _RUN_START)):
        logs[_TIMES_SINCE - _POSITIVE_COUNTS + k] = (
            min(max(now - values[then], 0.0), longest) / tick
        )
    for k in range(_RUN - _POSITIVE_COUNTS, len(logs)):
        logs[k] = values[_RUN_LENGTH]
    for start in (0, WIDTH):
        store(logs, start, log(load(logs, start) + 1.0))
    for k in range(_SWITCH - _POSITIVE_COUNTS):
        features[_POSITIVE_COUNTS + k] = logs[k]


@inlined
def _usual(values: Floats, number: int, scale: int) -> float:
    """The entity's mean of this number, or NaN if it has none."""
    weights = _NUMBERS + 2 * N_SCALES * number
    weight = values[weights + scale]
    return values[weights + N_SCALES + scale] / weight if weight > _LEAST_WEIGHT else math.nan


@inlined
def _write_comparisons(values: Floats, numbers: Floats, are_sizes: Bools, features: Floats) -> None:
    """Write how far each number lies from its usual values, or 0 where it has none.

    The gap of a size, such as an amount, is relative, and so lies between -1 and 1.
    """
    for n in range(len(numbers)):
        for s in range(N_SCALES):
            value, usual = numbers[n], _usual(values, n, s)
            # Multiplying by 0 leaves a missing value missing.
            gap = value - usual if usual == usual else 0.0 * value
            if are_sizes[n] and abs(gap) > 0.0:
                gap /= abs(value) + abs(usual)
            features[N_SCALES * n + s] = gap


@inlined
def _add_row(values: Floats, numbers: Floats, now: float) -> None:
    values[_LAST_ROW] = now
    for s in range(N_SCALES):
        values[_ROWS + s] += 1.0
    for n in range(len(numbers)):
        if numbers[n] == numbers[n]:
            weights = _NUMBERS + 2 * N_SCALES * n
            for s in range(N_SCALES):
                values[weights + s] += 1.0
                values[weights + N_SCALES + s] += numbers[n]


@inlined
def _add_label(values: Floats, is_positive: bool, row_time: float, now: float) -> None:
    """Count a label, and extend or end the entity's run of positives.

    A run goes by the order of the rows, since their labels may come in any other.
    """
    for s in range(N_SCALES):
        values[_LABELS + s] += 1.0
        values[_POSITIVES + s] += is_positive
    if is_positive:
        values[_LAST_POSITIVE], values[_POSITIVE_ROW] = now, max(values[_POSITIVE_ROW], row_time)
        if row_time >= values[_NEGATIVE_ROW]:
            values[_RUN_START] = values[_RUN_START] if values[_RUN_LENGTH] else now
            values[_RUN_LENGTH] += 1.0
    else:
        values[_LAST_NEGATIVE], values[_NEGATIVE_ROW] = now, max(values[_NEGATIVE_ROW], row_time)
        if row_time >= values[_POSITIVE_ROW]:
            values[_RUN_START], values[_RUN_LENGTH] = -math.inf, 0.0


@inlined
def _withdraw_label(values: Floats, scales: Floats, moment: np.void) -> None:
    """Take out the label that is corrected, as far as it has not faded."""
    was_positive, then = moment["replaced"] == POSITIVE, moment["replaced_at"]
    # No list of labels is kept, so the time of the one before is read from what is left of the sum
    # over the shortest scale that shows any. That is exact if there was just one.
    time_before = -math.inf
    for s in range(N_SCALES):
        weight = math.exp(min(then - moment["now"], 0.0) / scales[s])
        labels = max(values[_LABELS + s] - weight, 0.0)
        positives = min(max(values[_POSITIVES + s] - weight * was_positive, 0.0), labels)
        values[_LABELS + s], values[_POSITIVES + s] = labels, positives
        left = positives if was_positive else labels - positives
        if time_before == -math.inf and left > _LEAST_TRACE:
            time_before = min(moment["now"] + scales[s] * math.log(left), then)
    last, latest_row = (
        (_LAST_POSITIVE, _POSITIVE_ROW) if was_positive else (_LAST_NEGATIVE, _NEGATIVE_ROW)
    )
    if values[last] == then:
        values[last] = time_before
    if values[latest_row] == moment["row_time"]:
        values[latest_row] += time_before - then
