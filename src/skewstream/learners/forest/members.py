"""A member: a tree, maybe a background tree, two ADWIN windows, and a record of its predictions."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedRecords, Floats, Ints, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel, inlined, plain_int, tight_kernel
from skewstream.learners.tree.growing import clear_tree, draw_features
from skewstream.learners.tree.layout import Forest
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.schema import Schema

BY_ACCURACY, BY_F_MEASURE, BY_KAPPA = range(3)
_ACTUAL, _PREDICTED, _CORRECT = range(3)
_WARNING, _DRIFT = range(2)
_CHECK_PERIOD = 32

SETTINGS = np.dtype(
    [
        ("warning_delta", "f8"),
        ("drift_delta", "f8"),
        ("weighting", "i8"),
        ("costs_shape_votes", "?"),
        ("costs_shape_records", "?"),
        ("background_is_weighted", "?"),
        ("each_tree_draws_features", "?"),  # and not just each member
    ],
    align=True,
)

# Member m has trees 2m and 2m + 1, which take turns in the foreground.
MEMBER = np.dtype(
    [
        ("n_recorded", "u8"),
        ("key", "i8"),
        ("n_features", "u4"),
        ("second_leads", "?"),
        ("has_background", "?"),
        ("warned", "?"),
    ],
    align=True,
)


class Members(NamedTuple):
    settings: DerivedRecords
    members: Records
    windows: Records  # [member, warning or drift]
    tallies: Floats  # [member, actual or predicted or correct, class]
    records: Ints  # [member, place, actual or predicted]; without places, nothing is forgotten
    n_steps: Ints

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)
        if (self.records >= schema.n_classes).any():
            raise InvalidStateError("a member's record holds an unknown class")


def new_members(count: int, n_classes: int, record_length: int = 0, **given: float) -> Members:
    """`given` are fields of `SETTINGS`. The others are false."""
    settings = np.zeros(1, SETTINGS)
    for name, value in given.items():
        settings[name] = value
    return Members(
        settings,
        np.zeros(count, MEMBER),
        np.zeros((count, 2), WINDOW),
        np.zeros((count, 3, n_classes)),
        np.zeros((count, record_length, 2), np.int64),
        np.zeros(1, np.int64),
    )


@inlined
def tree_of(members: Members, m: int) -> int:
    return 2 * m + (1 if members.members[m]["second_leads"] else 0)


@entry_kernel
def _empty_tree(forest: Forest, members: Members, m: int, tree: int) -> None:
    clear_tree(forest, tree)
    member, draws_afresh = members.members[m], members.settings[0]["each_tree_draws_features"]
    key = forest.trees[tree]["key"] if draws_afresh else member["key"]
    if member["n_features"]:
        draw_features(forest, tree, 0, member["n_features"], key)


@inlined
def _clear_record(members: Members, m: int) -> None:
    members.members[m]["n_recorded"] = 0
    for row in range(3):
        for c in range(members.tallies.shape[2]):
            members.tallies[m, row, c] = 0.0


@entry_kernel
def renew(forest: Forest, members: Members, m: int, n_features: int, key: int) -> None:
    """Make a new member, whose trees see `n_features` of the features, or all for 0."""
    member = members.members[m]
    member["n_features"], member["key"] = n_features, key
    member["has_background"] = member["warned"] = False
    _empty_tree(forest, members, m, tree_of(members, m))
    _clear_record(members, m)
    restart(members.windows[m, _WARNING])
    restart(members.windows[m, _DRIFT])


@inlined
def _tally(tallies: Floats, actual: int, predicted: int, amount: float) -> None:
    tallies[_ACTUAL, actual] += amount
    tallies[_PREDICTED, predicted] += amount
    tallies[_CORRECT, actual] += amount * (actual == predicted)


@inlined
def record(members: Members, m: int, actual: int, predicted: int) -> None:
    member, records = members.members[m], members.records[m]
    if len(records):
        entry = records[plain_int(member["n_recorded"]) % len(records)]
        if member["n_recorded"] >= len(records):
            _tally(members.tallies[m], entry[0], entry[1], -1.0)
        entry[0], entry[1] = actual, predicted
    member["n_recorded"] += np.uint64(1)
    _tally(members.tallies[m], actual, predicted, 1.0)


@tight_kernel
def merit(tallies: Floats, weighting: int) -> float:
    """A member's weight in the vote. By kappa it may be negative, or NaN if there is no record."""
    n, correct, chance, precision, recall = 0.0, 0.0, 0.0, 0.0, 0.0
    for c in range(tallies.shape[1]):
        n += tallies[_ACTUAL, c]
        correct += tallies[_CORRECT, c]
        chance += tallies[_ACTUAL, c] * tallies[_PREDICTED, c]
        if weighting == BY_F_MEASURE:
            precision += tallies[_CORRECT, c] / (tallies[_PREDICTED, c] * tallies.shape[1])
            recall += tallies[_CORRECT, c] / (tallies[_ACTUAL, c] * tallies.shape[1])
    if weighting == BY_ACCURACY:
        return correct / n if correct > 0.0 else 0.01
    if weighting == BY_F_MEASURE:
        f_measure = 2.0 * precision * recall / (precision + recall)
        return f_measure if f_measure > 0.0 else 1.0
    kappa = (correct * n - chance) / (n * n - chance) if n * n > chance else 1.0
    return kappa * correct / n


@inlined
def watch(forest: Forest, members: Members, m: int, error: float) -> bool:
    """Act on the error that remains after learning a row. Returns whether the tree is another."""
    settings, member, windows = members.settings[0], members.members[m], members.windows[m]
    member["warned"] = (
        change_after(windows[_WARNING], error, settings["warning_delta"], _CHECK_PERIOD) > 0.0
    )
    if member["warned"]:
        restart(windows[_WARNING])
        _empty_tree(forest, members, m, tree_of(members, m) ^ 1)
        member["has_background"] = True
    if not change_after(windows[_DRIFT], error, settings["drift_delta"], _CHECK_PERIOD) > 0.0:
        return False
    restart(windows[_DRIFT])
    if member["has_background"]:
        restart(windows[_WARNING])
        member["second_leads"] = not member["second_leads"]
    else:
        _empty_tree(forest, members, m, tree_of(members, m))
    member["has_background"] = member["warned"] = False
    _clear_record(members, m)
    return True


@inlined
def rows_until_warning(members: Members, m: int) -> int:
    """How many more rows it takes at least for the member to have a warning after one."""
    if members.members[m]["warned"]:
        return 1
    return _CHECK_PERIOD - members.windows[m, _WARNING]["n_inputs"] % _CHECK_PERIOD
