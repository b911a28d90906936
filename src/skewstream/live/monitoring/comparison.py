"""One window of each feature's values against a sample of its usual ones."""

import math

import numpy as np

from skewstream.arrays import Floats32, Ints, Records
from skewstream.jit import entry_kernel, inlined, plain_int

NUMBER, CATEGORY, ENTITY = range(3)
# Drift is the Kolmogorov-Smirnov distance. Unseen is the share of new categories or entities, or of
# numbers outside the usual range. Missing is the change in the share of missing values.
DRIFT, MISSING, UNSEEN = range(3)
QUIET, RAISED, ENDED, ACCEPTED = range(4)

SAMPLE_SIZE = 2_000
FEATURE = np.dtype(
    [
        ("levels", "f8", 3),  # of the signals in the latest window
        ("usual_levels", "f8", 3),  # the highest that are known to be harmless
        ("peaks", "f8", 3),  # during its alarm
        ("missing", "f8"),
        ("usual_missing", "f8"),
        ("median", "f8"),
        ("usual_median", "f8"),
        ("n_known", "f8"),  # how many categories have been seen
        ("alarmed_since", "f8"),
        ("signal", "i8"),  # the one that raised its alarm
        ("n_windows_alarmed", "i8"),  # 0 while it has no alarm
        ("n_windows_calm", "i8"),
        ("n_offered", "i8"),  # to the sample, since that was last started
        ("n_sampled", "i8"),
    ]
)

# A signal raises an alarm if it lies this far above its usual level, and reaches its least level.
_MARGINS, _LEAST_LEVELS = (0.15, 0.1, 0.1), (0.25, 0.1, 0.1)
# It must also be beyond chance. Two samples of one distribution reach the first once in a million.
_KOLMOGOROV_BOUND, _CLEAR_DEVIATIONS = 2.7, 5.0
# What is left of each usual level after a window. New values are common only at a stream's start.
_DECAYS = (0.998, 0.998, 0.95)
_CALM_WINDOWS_TO_END = 3
# A change that has lasted so many seconds and windows is the usual from then on.
_SECONDS_TO_ACCEPT, _WINDOWS_TO_ACCEPT = 7 * 86_400.0, 4
# The sample stands for about so many of the latest rows.
_ROWS_IN_SAMPLE = 100_000
# An entity is watched by how many rows it has had lately. Fewer than this is none.
_NO_ROWS = 1e-6


@entry_kernel
def compare_window(
    features: Records,
    kinds: Ints,
    n_categories: Ints,
    window: Floats32,
    in_order: tuple[Floats32, Floats32],
    sample: Floats32,
    date: float,
    may_alarm: bool,
    news: Ints,
) -> None:
    """Measure each feature's signals, and fill in the `news` of its alarm.

    Parameters
    ----------
    features, kinds, n_categories, news : shape (n_features,)
    window : shape (n_features, n_rows)
    in_order : the window and the sample, with each feature's values sorted and NaN last
    sample : shape (n_features, SAMPLE_SIZE)
        A feature that has no alarm gets some of the window's values into it.
    may_alarm : bool
        If not, the window shows how much the features usually move.
    """
    for j in range(len(features)):
        feature, news[j] = features[j], QUIET
        values, usual = in_order[0][j], in_order[1][j][: min(feature["n_sampled"], SAMPLE_SIZE)]
        signal = _measure(feature, kinds[j], values, usual)
        if not may_alarm:
            for k in range(3):
                feature["usual_levels"][k] = max(feature["usual_levels"][k], feature["levels"][k])
        elif signal >= 0 or feature["n_windows_alarmed"]:
            news[j] = _follow_alarm(feature, signal, date)
        if news[j] == ACCEPTED:
            feature["n_offered"] = feature["n_sampled"] = 0
            for i in range(SAMPLE_SIZE):
                sample[j, i] = math.nan
        if not feature["n_windows_alarmed"]:
            for k in range(3):
                feature["usual_levels"][k] *= _DECAYS[k]
            n_present = _count_present(values)
            if n_present:
                n_seen = min(values[n_present - 1] + 1.0, n_categories[j])
                feature["n_known"] = max(feature["n_known"], n_seen)
            _add_to_sample(feature, window[j], sample[j])


@inlined
def _count_present(in_order: Floats32) -> int:
    n_present = len(in_order)
    while n_present and math.isnan(in_order[n_present - 1]):
        n_present -= 1
    return n_present


@inlined
def _measure(feature: np.void, kind: int, window: Floats32, sample: Floats32) -> int:
    """Note the levels of the signals. Returns the one that calls for an alarm, or -1."""
    values, usual = window[: _count_present(window)], sample[: _count_present(sample)]
    levels, usual_levels = feature["levels"], feature["usual_levels"]
    feature["missing"] = 1.0 - len(values) / len(window)
    feature["usual_missing"] = 1.0 - len(usual) / len(sample) if len(sample) else math.nan
    feature["median"] = values[len(values) // 2] if len(values) else math.nan
    feature["usual_median"] = usual[len(usual) // 2] if len(usual) else math.nan
    levels[DRIFT] = levels[MISSING] = levels[UNSEEN] = 0.0
    if not len(sample):
        return -1
    levels[MISSING] = abs(feature["missing"] - feature["usual_missing"])
    middle = (feature["missing"] + feature["usual_missing"]) / 2
    by_chance = math.sqrt(middle * (1 - middle) * (1 / len(window) + 1 / len(sample)))
    missing_chance, drift_chance = _CLEAR_DEVIATIONS * by_chance, 1.0
    if len(values) and len(usual):
        drift_chance = _KOLMOGOROV_BOUND * math.sqrt(1 / len(values) + 1 / len(usual))
        levels[DRIFT] = 0.0 if kind == ENTITY else _largest_gap(values, usual)
        for value in values:
            if kind == NUMBER:
                levels[UNSEEN] += value < usual[0] or value > usual[len(usual) - 1]
            else:
                levels[UNSEEN] += (
                    value < _NO_ROWS if kind == ENTITY else value >= feature["n_known"]
                )
        levels[UNSEEN] /= len(window)
    chances = drift_chance, missing_chance, _CLEAR_DEVIATIONS / max(len(usual), 1)
    telling, other = (DRIFT, UNSEEN) if kind == NUMBER else (UNSEEN, DRIFT)
    for k in (plain_int(MISSING), plain_int(telling), plain_int(other)):
        if levels[k] > max(usual_levels[k] + _MARGINS[k], _LEAST_LEVELS[k], chances[k]):
            return k
    return -1


@inlined
def _largest_gap(first: Floats32, second: Floats32) -> float:
    """Between the cumulative distributions of two sorted samples."""
    i, j, largest = 0, 0, 0
    while i < len(first):
        value = first[i]
        while j < len(second) and second[j] < value:
            j += 1
        largest = max(largest, j * len(first) - i * len(second))
        while i < len(first) and first[i] == value:
            i += 1
        while j < len(second) and second[j] == value:
            j += 1
        largest = max(largest, i * len(second) - j * len(first))
    return largest / (len(first) * len(second))


@inlined
def _follow_alarm(feature: np.void, signal: int, date: float) -> int:
    is_new, levels, peaks = not feature["n_windows_alarmed"], feature["levels"], feature["peaks"]
    feature["n_windows_alarmed"] += 1
    feature["n_windows_calm"] = 0 if signal >= 0 else feature["n_windows_calm"] + 1
    for k in range(3):
        peaks[k] = levels[k] if is_new else max(peaks[k], levels[k])
    if is_new:
        feature["signal"], feature["alarmed_since"] = signal, date
        return RAISED
    has_ended = feature["n_windows_calm"] >= _CALM_WINDOWS_TO_END
    has_lasted = date - feature["alarmed_since"] >= _SECONDS_TO_ACCEPT
    if not (has_ended or (has_lasted and feature["n_windows_alarmed"] >= _WINDOWS_TO_ACCEPT)):
        return QUIET
    feature["n_windows_alarmed"] = 0
    if not has_ended:
        return ACCEPTED
    # What goes away by itself may be a cycle, which should not raise an alarm every time.
    for k in range(3):
        feature["usual_levels"][k] += max(peaks[k] - feature["usual_levels"][k], 0.0) / 2
    return ENDED


@inlined
def _add_to_sample(feature: np.void, window: Floats32, sample: Floats32) -> None:
    feature["n_offered"] += len(window)
    share = SAMPLE_SIZE / min(feature["n_offered"], _ROWS_IN_SAMPLE)
    n_taken = min(int(share * len(window)), len(window))
    for i in range(n_taken):
        sample[_place_in_sample(feature["n_sampled"])] = window[i * len(window) // n_taken]
        feature["n_sampled"] += 1


@inlined
def _place_in_sample(n_sampled: int) -> int:
    """Once it is full, a stride replaces values of all ages alike."""
    return n_sampled if n_sampled < SAMPLE_SIZE else n_sampled * 619 % SAMPLE_SIZE
