"""Format 1 to 2, for `auto` and `calibrated`.

With two classes they answer as before, until they learn more. What is new starts empty.
"""

from typing import Any

import numpy as np

from skewstream.errors import InvalidStateError
from skewstream.storage.migrations.contents import Contents, oldest_first, prefixes, take

_NEW_VARIANCE = 0.02  # of the weights that format 1 did not have
_ROWS_IN_RUN_COUNTS = 20_000
_N_OLD_OPINIONS = 9  # of `auto`, whose stacker also had a bias


def add_trees_to_experts(model: Any) -> None:
    """An `auto` that had all the experts gets the new one too, wherever it is nested."""
    match model:
        case {"parameters": dict(parameters)}:
            if parameters.get("experts") == "neighbours+network+additive":
                parameters["experts"] += "+trees"
            add_trees_to_experts(parameters.get("estimator"))


def migrate_calibration(arrays: Contents, n_features: int) -> None:
    """Migrate every calibrating model among the arrays, which is known by its decider."""
    for model in prefixes(arrays, ".decider.recalls"):
        is_auto = f"{model}.scorer.state.0.stacker.weights" in arrays
        n_seen = arrays.get(f"{model}.decider.n_seen", np.zeros(0))
        n_judged = 1 if n_seen.size == 2 else n_seen.size
        _migrate_decider(arrays, model, n_seen)
        for k in range(n_judged):
            calibrator = f"{model}.calibrators.{k}"
            if is_auto:
                old_stack = f"{model}.scorer.state.{k}"
                _move_stacker(arrays, old_stack, calibrator, is_alone=n_judged == 1)
                _migrate_stack(arrays, old_stack, f"{model}.scorer.{k}", n_features)
            _migrate_calibrator(arrays, calibrator, _N_OLD_OPINIONS + 1 if is_auto else 2)
        if is_auto:
            take(arrays, f"{model}.scorer.seed", 0)


def _migrate_decider(arrays: Contents, model: str, n_seen: np.ndarray) -> None:
    """Move the budget's threshold to its new scale, and add the counts of runs.

    A budget's threshold was on what goes into the plain fit, and is now on what comes out.
    """
    budget = take(arrays, f"{model}.decider.budget", 1)
    plain = arrays.get(f"{model}.calibrators.0.plain.weights", np.zeros(0))
    if budget.shape != (2,) or plain.shape != (3,):
        raise InvalidStateError("its calibration is incomplete")
    threshold, n_due = budget
    if n_seen.size == 2:
        threshold = plain @ [threshold, 3 * threshold / (3 + abs(threshold)), 1]
    arrays[f"{model}.decider.budget"] = np.array([threshold, n_due, 0.0])
    arrays[f"{model}.decider.latest"] = np.full(2, -1, np.int32)
    arrays[f"{model}.runs.counts"] = n_seen * min(_ROWS_IN_RUN_COUNTS / (n_seen.sum() + 1.0), 1.0)
    arrays[f"{model}.runs.current"] = np.zeros(2, np.int64)


def _move_stacker(arrays: Contents, stack: str, calibrator: str, is_alone: bool) -> None:
    """The stacker becomes the balanced fit. The one that followed it goes."""
    for name, n_axes in {"weights": 1, "covariance": 2}.items():
        arrays[f"{calibrator}.balanced.{name}"] = take(arrays, f"{stack}.stacker.{name}", n_axes)
    _insert_inputs(arrays, f"{calibrator}.balanced", _N_OLD_OPINIONS, 1)
    if not is_alone:  # The plain fit was on another ratio, from all the classes' stacks.
        arrays[f"{calibrator}.plain.weights"] = np.array([1.0, 0.0, 0.0])
        arrays[f"{calibrator}.plain.covariance"] = _NEW_VARIANCE * np.eye(3)


def _migrate_calibrator(arrays: Contents, calibrator: str, n_opinions: int) -> None:
    _insert_inputs(arrays, f"{calibrator}.plain", 3, n_opinions)
    arrays[f"{calibrator}.share"] = share = take(arrays, f"{calibrator}.share", 1)
    arrays[f"{calibrator}.usual_share"] = share
    arrays[f"{calibrator}.streak.weights"] = np.zeros(1)
    arrays[f"{calibrator}.streak.covariance"] = np.full((1, 1), _NEW_VARIANCE)


def _insert_inputs(arrays: Contents, fit: str, index: int, count: int) -> None:
    """Give a fit `count` further inputs at `index`, whose weights start at zero."""
    weights, covariance = take(arrays, f"{fit}.weights", 1), take(arrays, f"{fit}.covariance", 2)
    if len(weights) < index or covariance.shape != (len(weights),) * 2:
        raise InvalidStateError(f"{fit} has the wrong shape")
    old = np.r_[:index, index + count : len(weights) + count]
    arrays[f"{fit}.weights"] = np.insert(weights, index, np.zeros(count))
    arrays[f"{fit}.covariance"] = _NEW_VARIANCE * np.eye(len(weights) + count)
    arrays[f"{fit}.covariance"][np.ix_(old, old)] = covariance


def _migrate_stack(arrays: Contents, old: str, new: str, n_features: int) -> None:
    """Rename the arrays of one class's experts, drop their padding, and add empty trees."""
    take(arrays, f"{old}.inputs", 3)
    arrays[f"{new}.scaler.moments"] = take(arrays, f"{old}.scaler.moments", 2)[:, :n_features]
    arrays[f"{new}.memory.n_seen"] = n_seen = take(arrays, f"{old}.n_seen", 1)
    for name, n_axes in {"rows": 3, "weights": 2}.items():
        rings = take(arrays, f"{old}.{name}", n_axes)
        for c, (ring, n_added) in enumerate(zip(rings, n_seen, strict=False)):
            arrays[f"{new}.memory.{name}.{c}"] = oldest_first(ring, int(n_added))
    moved = {
        "scaler.": "scaler.",
        "network.": "experts.network.layers.",
        "additive.": "experts.additive.",
        "share": "experts.additive.share",
    }
    for before, after in moved.items():
        for name in [name for name in arrays if name.startswith(f"{old}.{before}")]:
            arrays[f"{new}.{after}" + name.removeprefix(f"{old}.{before}")] = arrays.pop(name)
    arrays[f"{new}.experts.trees.booster.counts"] = np.zeros(4, np.int64)
    arrays[f"{new}.rota.is_resting"] = np.zeros(4, bool)
    arrays[f"{new}.rota.counts"] = np.zeros(3, np.int64)
    arrays[f"{new}.rota.notes"] = np.zeros(2)
    arrays[f"{new}.rota.sample"] = np.zeros((0, _N_OLD_OPINIONS + 2), np.float32)
