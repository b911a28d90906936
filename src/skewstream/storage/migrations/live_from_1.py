"""Format 1 to 2, for what a live state has besides its model."""

from typing import Any

import numpy as np

from skewstream.errors import InvalidStateError
from skewstream.storage.migrations.contents import Contents, oldest_first, take

_LEARNED_IDS_KEPT = 1_000_000
_NONE = -1  # for a place, a label or a number
_LABEL = np.dtype(
    [
        ("y", "i8"),
        ("chosen", "i8"),
        ("score", "f8"),
        ("place", "i8"),
        ("n_rows_before", "i8"),
        ("n_flagged_before", "i8"),
        ("delay", "i8"),
    ]
)


def migrate_live_parts(arrays: Contents, live: dict[str, Any]) -> None:
    """Migrate the ids, the waiting rows and the monitor. `live` is their part of the manifest."""
    max_waiting, counts = live.get("max_waiting"), take(arrays, "monitor.overall.counts", 2)
    if not (isinstance(max_waiting, int) and 1 <= max_waiting <= 10**8):
        raise InvalidStateError("it does not say how many rows may wait")
    if len(counts) != 3 or counts.shape[1] < 2:
        raise InvalidStateError("its measures are incomplete")
    _migrate_learned_ids(arrays)
    rows = _migrate_waiting_ids(arrays, max_waiting)
    # The format did not say where the labelled rows stood among all, so they count as the first.
    n_labels, n_flagged = int(counts[0].sum()), int(counts[1, 1])
    is_flagged = rows[:, -2] == 1  # A row ends with its chosen class and its score.
    positions = np.c_[n_labels + np.arange(len(rows)), n_flagged + is_flagged.cumsum() - is_flagged]
    _migrate_waiting_rows(arrays, rows, positions, counts.shape[1])
    so_far = [n_labels + len(rows), n_flagged + is_flagged.sum(), n_labels, n_flagged, n_labels, 0]
    _migrate_monitor(arrays, counts, np.array(so_far, np.int64))
    arrays.update({"usual.rows": np.empty((0, 0)), "usual.counts": np.zeros(3, np.int64)})
    if "model.state.decider.recalls" in arrays:
        _add_empty_order(arrays)


def _ids_with_ages(arrays: Contents, name: str, size: int) -> tuple[np.ndarray, ...]:
    """The keys of a ring, how many were added after each, and their order from the oldest."""
    keys, places = (take(arrays, f"{name}.{part}", 1) for part in ("keys", "places"))
    ages = (int(take(arrays, f"{name}.n_added", 0)) - 1 - places) % size
    if len(keys) != len(ages) or len(np.unique(ages)) < len(ages):
        raise InvalidStateError("its ids do not fit their places")
    return keys, ages, np.argsort(-ages)


def _migrate_learned_ids(arrays: Contents) -> None:
    """Move the learned ids to the ledger.

    Their labels and rows were not kept, so they cannot be corrected.
    """
    keys, _, order = _ids_with_ages(arrays, "learned", _LEARNED_IDS_KEPT)
    none = np.full(len(keys), _NONE)
    migrated = {
        "keys": keys[order],
        "places": none,
        "labels": none,
        "labels_sent": np.ones_like(none),
    }
    arrays.update({f"timeline.ledger.labelled.{name}": array for name, array in migrated.items()})


def _migrate_waiting_ids(arrays: Contents, max_waiting: int) -> np.ndarray:
    """Move the waiting ids to the ledger.

    Returns their rows from the oldest, each with its chosen class and its score at the end.
    """
    keys, ages, order = _ids_with_ages(arrays, "waiting", max_waiting)
    if len(rows := take(arrays, "waiting.rows", 2)) != len(keys) or rows.shape[1] < 2:
        raise InvalidStateError("its waiting rows do not fit their ids")
    # The ids that have been labelled in between still count towards the others' ages.
    length = int(ages.max(initial=-1)) + 1
    all_keys, places, slots = np.arange(length), np.full(length, _NONE), length - 1 - ages[order]
    all_keys[slots], places[slots] = keys[order], np.arange(len(keys))
    migrated = {
        "ledger.waiting.keys": all_keys,
        "ledger.waiting.places": places,
        "ledger.waiting.deadlines": np.full(length, np.inf),
        "ledger.waiting.arrivals": np.zeros(length, np.int64),
        "ledger.file_lengths": np.empty(0, np.int64),
        "n_arrived": np.array(0),
        "held.due": np.empty(0),
        **{f"held.{name}": np.empty(0, np.int64) for name in ("y", "rows", "places")},
    }
    arrays.update({f"timeline.{name}": array for name, array in migrated.items()})
    return rows[order]


def _migrate_waiting_rows(
    arrays: Contents, rows: np.ndarray, positions: np.ndarray, n_classes: int
) -> None:
    n_rows, scores = len(rows), rows[:, -1:]
    # Only the positive class's probability was kept, which gives the other's if there are two.
    proba = np.c_[1 - scores, scores] if n_classes == 2 else np.full((n_rows, n_classes), np.nan)
    migrated = {
        "rows": rows[:, :-2],
        "labels": np.full(n_rows, _NONE),
        "chosen": rows[:, -2:-1].astype(np.int64),
        "scores": scores,
        "proba": proba,
        "opinions": np.empty((n_rows, 0), np.float32),
        "numbers": np.full((n_rows, 1), _NONE),
        "positions": positions.astype(np.int64),
        "entities": np.empty((n_rows, 0), np.int64),
        "times": np.zeros(n_rows),
        "label_times": np.zeros(n_rows),
        "probes": np.empty((n_rows, 0, 4)),
    }
    arrays.update({f"waiting.{name}": array for name, array in migrated.items()})


def _migrate_monitor(arrays: Contents, counts: np.ndarray, so_far: np.ndarray) -> None:
    """Migrate the measures and alarms. `so_far` becomes the counts of the scorecard."""
    n_labels, n_flagged = so_far[2:4]
    old = oldest_first(take(arrays, "monitor.recent", 2), int(n_labels))
    if old.shape[1] != 3 or np.isnan(old).any():
        raise InvalidStateError("its latest labels are incomplete")
    recent, is_flagged = np.zeros(len(old), _LABEL), old[:, 1] == 1
    recent["y"], recent["chosen"], recent["score"], recent["place"] = *old.T, _NONE
    recent["n_rows_before"] = np.arange(n_labels - len(old), n_labels)
    recent["n_flagged_before"] = n_flagged - is_flagged[::-1].cumsum()[::-1]
    alarms = take(arrays, "monitor.alarms", 1)
    migrated = {
        "scorecard.overall.counts": counts,
        "scorecard.overall.histogram": take(arrays, "monitor.overall.histogram", 2),
        "scorecard.recent": recent,
        "scorecard.counts": so_far,
        "alarms": alarms[alarms > 0],
        "alarm_dates": np.full(np.count_nonzero(alarms > 0), np.nan),
        "dates": np.full(2, np.nan),
        "features.n_compared": np.array(0),
    }
    arrays.update({f"monitor.{name}": array for name, array in migrated.items()})
    for name, n_axes in {"seed": 0, "state.windows": 1}.items():
        arrays[f"detector.{name}"] = take(arrays, f"monitor.detector.{name}", n_axes)


def _add_empty_order(arrays: Contents) -> None:
    """No label waits for those of earlier rows. The rows that wait have no numbers."""
    n_positives = arrays["model.state.decider.n_seen"][1:2].sum()
    migrated = {
        "counts": np.array([0, 0, 0, 0, n_positives, 0], np.int64),
        "shares": np.ones(2),
        "corrections": np.zeros(4),
        "habits": np.zeros(7),
        "overdue": np.zeros(1, np.int64),
        "y": np.zeros(0, np.int64),
        "place": np.zeros(0, np.int64),
        "is_remembered": np.zeros(0, bool),
    }
    arrays.update({f"orders.0.{name}": array for name, array in migrated.items()})
