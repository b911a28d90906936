"""The kernel that compares one window of each feature's values with a sample of its usual ones."""

import math

import numpy as np

from skewstream.arrays import Floats32, Ints, Records
from skewstream.jit import entry_kernel, inlined, plain_int

# The kinds of feature.
NUMBER, CATEGORY, ENTITY = range(3)
# The signals. Drift is the Kolmogorov-Smirnov distance. Missing is the change in the share of
# missing values. Unseen is the share of new categories or entities, or of numbers outside the usual
# range.
N_SIGNALS = 3
DRIFT, MISSING, UNSEEN = range(N_SIGNALS)
_NO_SIGNAL = -1
# What a window does to a feature's alarm. An accepted one ends as the change becomes the usual.
QUIET, RAISED, ENDED, ACCEPTED = range(4)

SAMPLE_SIZE = 2_000
# What is known of one feature.
FEATURE = np.dtype(
    [
        ("levels", "f8", N_SIGNALS),  # of the signals in the latest window
        ("usual_levels", "f8", N_SIGNALS),  # the highest that are known to be harmless
        ("peaks", "f8", N_SIGNALS),  # during its alarm
        ("missing", "f8"),  # the share of missing values in the latest window
        ("usual_missing", "f8"),
        ("median", "f8"),
        ("usual_median", "f8"),
        ("n_known", "f8"),  # how many categories have been seen
        ("alarmed_since", "f8"),  # in seconds since 1970
        ("signal", "i8"),  # the one that raised its alarm
        ("n_windows_alarmed", "i8"),  # 0 while it has no alarm
        ("n_windows_calm", "i8"),  # in a row, during its alarm
        ("n_offered", "i8"),  # the values offered to the sample since it was last emptied
        ("n_sampled", "i8"),  # those of them that were taken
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
_LEAST_ROW_COUNT = 1e-6
# It has no factor in common with SAMPLE_SIZE, so that its multiples reach every index.
_SAMPLE_STRIDE = 619


@entry_kernel
def compare_window(
    features: Records,
    kinds: Ints,
    n_categories: Ints,
    window: Floats32,
    sorted_values: tuple[Floats32, Floats32],
    sample: Floats32,
    date: float,
    may_alarm: bool,
    alarm_changes: Ints,
) -> None:
    """Measure each feature's signals, and fill in what that does to its alarm.

    Parameters
    ----------
    features, kinds, n_categories, alarm_changes : shape (n_features,)
    window : shape (n_features, n_rows)
    sorted_values : two arrays
        The window and the sample, with each feature's values sorted and NaN last.
    sample : shape (n_features, SAMPLE_SIZE)
        A feature that has no alarm gets some of the window's values into it.
    date : float
        That of the window's last row, in seconds since 1970.
    may_alarm : bool
        If not, the window shows how much the features usually move.
    """
    for j in range(len(features)):
        feature, alarm_changes[j] = features[j], QUIET
        values, usual = (
            sorted_values[0][j],
            sorted_values[1][j][: min(feature["n_sampled"], SAMPLE_SIZE)],
        )
        signal = _measure(feature, kinds[j], values, usual)
        if not may_alarm:
            for k in range(N_SIGNALS):
                feature["usual_levels"][k] = max(feature["usual_levels"][k], feature["levels"][k])
        elif signal >= 0 or feature["n_windows_alarmed"]:
            alarm_changes[j] = _follow_alarm(feature, signal, date)
        if alarm_changes[j] == ACCEPTED:
            feature["n_offered"] = feature["n_sampled"] = 0
            for i in range(SAMPLE_SIZE):
                sample[j, i] = math.nan
        if not feature["n_windows_alarmed"]:
            for k in range(N_SIGNALS):
                feature["usual_levels"][k] *= _DECAYS[k]
            n_present = _count_present(values)
            if n_present:
                n_seen = min(values[n_present - 1] + 1.0, n_categories[j])
                feature["n_known"] = max(feature["n_known"], n_seen)
            _add_to_sample(feature, window[j], sample[j])


@inlined
def _count_present(sorted_values: Floats32) -> int:
    n_present = len(sorted_values)
    while n_present and math.isnan(sorted_values[n_present - 1]):
        n_present -= 1
    return n_present


@inlined
def _measure(feature: np.void, kind: int, window: Floats32, sample: Floats32) -> int:
    """Note the levels of the signals. Returns the one that calls for an alarm, or _NO_SIGNAL."""
    values, usual = window[: _count_present(window)], sample[: _count_present(sample)]
    levels, usual_levels = feature["levels"], feature["usual_levels"]
    feature["missing"] = 1.0 - len(values) / len(window)
    feature["usual_missing"] = 1.0 - len(usual) / len(sample) if len(sample) else math.nan
    feature["median"] = values[len(values) // 2] if len(values) else math.nan
    feature["usual_median"] = usual[len(usual) // 2] if len(usual) else math.nan
    levels[DRIFT] = levels[MISSING] = levels[UNSEEN] = 0.0
    if not len(sample):
        return _NO_SIGNAL
    levels[MISSING] = abs(feature["missing"] - feature["usual_missing"])
    mean_missing = (feature["missing"] + feature["usual_missing"]) / 2
    missing_deviation = math.sqrt(
        mean_missing * (1 - mean_missing) * (1 / len(window) + 1 / len(sample))
    )
    missing_chance, drift_chance = _CLEAR_DEVIATIONS * missing_deviation, 1.0
    if len(values) and len(usual):
        drift_chance = _KOLMOGOROV_BOUND * math.sqrt(1 / len(values) + 1 / len(usual))
        levels[DRIFT] = 0.0 if kind == ENTITY else _largest_gap(values, usual)
        for value in values:
            if kind == NUMBER:
                levels[UNSEEN] += value < usual[0] or value > usual[len(usual) - 1]
            elif kind == ENTITY:
                levels[UNSEEN] += value < _LEAST_ROW_COUNT
            else:
                levels[UNSEEN] += value >= feature["n_known"]
        levels[UNSEEN] /= len(window)
    chances = drift_chance, missing_chance, _CLEAR_DEVIATIONS / max(len(usual), 1)
    main_signal, other_signal = (DRIFT, UNSEEN) if kind == NUMBER else (UNSEEN, DRIFT)
    for k in (plain_int(MISSING), plain_int(main_signal), plain_int(other_signal)):
        if levels[k] > max(usual_levels[k] + _MARGINS[k], _LEAST_LEVELS[k], chances[k]):
            return k
    return _NO_SIGNAL


@inlined
def _largest_gap(first: Floats32, second: Floats32) -> float:
    """The largest gap between the cumulative distributions of two sorted samples."""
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
    """Raise, keep up or end a feature's alarm after a window. Returns what has become of it."""
    is_new, levels, peaks = not feature["n_windows_alarmed"], feature["levels"], feature["peaks"]
    feature["n_windows_alarmed"] += 1
    feature["n_windows_calm"] = 0 if signal >= 0 else feature["n_windows_calm"] + 1
    for k in range(N_SIGNALS):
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
    for k in range(N_SIGNALS):
        feature["usual_levels"][k] += max(peaks[k] - feature["usual_levels"][k], 0.0) / 2
    return ENDED


@inlined
def _add_to_sample(feature: np.void, window: Floats32, sample: Floats32) -> None:
    """Take evenly spaced values from the window, and ever fewer as more rows have come."""
    feature["n_offered"] += len(window)
    share = SAMPLE_SIZE / min(feature["n_offered"], _ROWS_IN_SAMPLE)
    n_taken = min(int(share * len(window)), len(window))
    for i in range(n_taken):
        sample[_index_in_sample(feature["n_sampled"])] = window[i * len(window) // n_taken]
        feature["n_sampled"] += 1


@inlined
def _index_in_sample(n_sampled: int) -> int:
    """Where the next value goes. Once the sample is full, values of all ages are replaced alike."""
    return n_sampled if n_sampled < SAMPLE_SIZE else n_sampled * _SAMPLE_STRIDE % SAMPLE_SIZE
