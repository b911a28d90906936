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

# An entity's values start with times: when they were last brought up to date, when its last row
# came, when its last labels of each class and the first of its current run of positives became
# known, and the times of its latest rows that are known to be positive and negative.
_UPDATED, _LAST_ROW, _LAST_POSITIVE, _LAST_NEGATIVE, _RUN_START, _POSITIVE_ROW, _NEGATIVE_ROW = (
    range(7)
)
_RUN_LENGTH, _SUMS = 7, 8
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

_LOOK_AHEAD = 32  # events


def n_values(n_numbers: int) -> int:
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
    scratch, own_probes = (
        stack_array(table.values.shape[1], np.float64),
        stack_array(N_PROBES, np.float64),
    )
    numbers, own_keys = stack_array(len(compared), np.float64), keys[column]
    lanes, places = stack_array(2 * WIDTH, np.float64), stack_array(_LOOK_AHEAD, np.int64)
    for i in range(len(moments)):
        if i % _LOOK_AHEAD == 0:
            _look_up(table, own_keys[i : i + _LOOK_AHEAD], moments[i:], places)
        moment, place = moments[i], places[i % _LOOK_AHEAD]
        now, counts = moment["now"], own_keys[i] != NO_ENTITY and moment["counts"]
        values = table.values[abs(place)] if counts else scratch
        for j in range(0 if counts else len(scratch)):
            scratch[j] = table.values[place, j]
        if place <= ABSENT:
            _clear(values, now)
        _fade(values, scales, now, lanes)

        row_probes = own_probes if moment["place"] == NOWHERE else probes[moment["place"], column]
        if moment["is_arrival"]:
            for n in range(len(compared)):
                numbers[n] = X[arrival, compared[n]]
            features = X[arrival, first_feature : first_feature + n_features]
            _write_activity(values, scales, now, moment["prior"], lanes, features)
            _write_comparisons(values, numbers, are_sizes, features[_COMPARISONS:])
            if own_keys[i] == NO_ENTITY:
                for j in range(n_features):
                    features[j] = math.nan
            features[_SWITCH] = evidence.is_shown[0] or moment["is_on_trial"]
            if counts and not evidence.is_shown[0]:
                _test_row(evidence, values, features, numbers, row_probes)
            _add_row(values, numbers, now)
            arrival += 1
        if moment["y"] != UNLABELLED:
            is_positive = moment["y"] == POSITIVE
            surprise = is_positive - moment["prior"]
            if moment["replaced"] != UNLABELLED:
                surprise = 1.0 * is_positive - 1.0 * (moment["replaced"] == POSITIVE)
                _withdraw_label(values, scales, moment)
            for test in range(N_PROBES if counts and not evidence.is_shown[0] else 0):
                add_product(evidence, test, row_probes[test] * surprise)
            _add_label(values, is_positive, moment["row_time"], now)


@inlined
def _look_up(table: EntityTable, keys: Ints, moments: Records, places: Ints) -> None:
    """Find some events' entities, so that their values reach the cache before they are needed.

    The place of an entity that is new is given as negative.
    """
    for key in keys:
        prefetch_bucket(table, key)
    for i, key in enumerate(keys):
        if key != NO_ENTITY and moments[i]["counts"]:
            place, is_new = touch(table, key)
            places[i] = -np.int64(place) if is_new else np.int64(place)
        else:
            places[i] = find(table, key)
        for start in range(0, table.values.shape[1], WIDTH):
            prefetch(table.values[abs(places[i])], start)


@inlined
def _test_row(
    evidence: Evidence, values: Floats, features: Floats, numbers: Floats, probes: Floats
) -> None:
    """Test its numbers against their usual values, and fill `probes` for its label."""
    for test, feature in enumerate(_PROBED_FEATURES):
        probes[test] = change_of(evidence, test, 0, features[feature])
    for n in range(len(numbers)):
        test, usual = N_PROBES + n, _usual(values, n, N_SCALES - 1)
        product = change_of(evidence, test, 0, usual) * change_of(evidence, test, 1, numbers[n])
        add_product(evidence, test, np.sign(product))  # Amounts have heavy tails.


@inlined
def _clear(values: Floats, now: float) -> None:
    for j in range(len(values)):
        values[j] = -math.inf if j < _RUN_LENGTH else 0.0
    values[_UPDATED] = now


@inlined
def _fade(values: Floats, scales: Floats, now: float, factors: Floats) -> None:
    """A time that goes back fades nothing, and so one wrong date does no lasting harm."""
    elapsed, values[_UPDATED] = now - values[_UPDATED], now
    if elapsed > 0.0:
        # The floors keep the sums from the subnormal numbers, on which processors crawl.
        for s in range(WIDTH):
            factors[s] = -min(elapsed / scales[s % N_SCALES], 200.0)
        store(factors, 0, exp(load(factors, 0)))
        for start in range(_SUMS, len(values), N_SCALES):
            for s in range(N_SCALES):
                value = values[start + s]
                values[start + s] = value * factors[s] if abs(value) > 1e-100 else 0.0


@inlined
def _write_activity(
    values: Floats, scales: Floats, now: float, prior: float, logs: Floats, features: Floats
) -> None:
    """Counts and times are given as log(1 + x). `logs` has room for two groups of lanes."""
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
    return values[weights + N_SCALES + scale] / weight if weight > 1e-50 else math.nan


@inlined
def _write_comparisons(values: Floats, numbers: Floats, are_sizes: Bools, features: Floats) -> None:
    """Each is 0 for a usual value, or where there is no usual one."""
    for n in range(len(numbers)):
        for s in range(N_SCALES):
            value, usual = numbers[n], _usual(values, n, s)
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
    """A run goes by the order of the rows, since their labels may come in any other."""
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
