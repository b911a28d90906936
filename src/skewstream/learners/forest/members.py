"""A member of an adaptive forest.

It has a tree, a record of its predictions that gives its weight in the vote, and two ADWIN windows
of its errors. A rise in the first is a warning, which starts a background tree. A rise in the
second is a drift, at which the background tree takes over.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedRecords, Floats, Ints, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel, inlined, plain_int, tight_kernel
from skewstream.learners.tree.growing import clear_tree, draw_features
from skewstream.learners.tree.layout import ROOT, Forest
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.schema import Schema

# How a member's record gives its weight in the vote.
BY_ACCURACY, BY_F_MEASURE, BY_KAPPA = range(3)
_MERIT_WITHOUT_A_HIT = 0.01

_ACTUAL, _PREDICTED, _CORRECT = _TALLIES = range(3)
_N_TALLIES = len(_TALLIES)
_WARNING, _DRIFT = range(2)
_CHECK_PERIOD = 32  # errors between two searches for a change, as in MOA

SETTINGS = np.dtype(
    [
        ("warning_delta", "f8"),
        ("drift_delta", "f8"),
        ("weighting", "i8"),
        ("costs_shape_votes", "?"),  # Class costs multiply each member's probabilities.
        ("costs_shape_records", "?"),  # They multiply those by which its record is kept.
        ("background_is_weighted", "?"),  # A background tree gets the Poisson weight too.
        ("each_tree_draws_features", "?"),  # Otherwise a member's trees all have the same.
    ],
    align=True,
)

# Member m has trees 2m and 2m + 1, which take turns in the foreground.
MEMBER = np.dtype(
    [
        ("n_recorded", "u8"),
        ("key", "i8"),  # for drawing its features
        ("n_features", "u4"),  # 0 if it sees them all
        ("second_leads", "?"),
        ("has_background", "?"),
        ("warned", "?"),  # by the last row that it learned
    ],
    align=True,
)


class Members(NamedTuple):
    settings: DerivedRecords  # one record of SETTINGS
    members: Records  # [member] of MEMBER
    windows: Records  # [member, warning or drift]
    tallies: Floats  # [member, actual or predicted or correct, class]
    records: Ints  # [member, place, actual or predicted]; without places, nothing is forgotten
    n_steps: Ints  # the number of labelled rows so far, which keys the draws

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)
        if (self.records >= schema.n_classes).any():
            raise InvalidStateError("a member's record holds an unknown class")


def new_members(count: int, n_classes: int, *, record_length: int = 0, **given: float) -> Members:
    """`given` are fields of `SETTINGS`, and the others are false.

    A member is weighed by its latest `record_length` predictions, or by all if that is 0.
    """
    settings = np.zeros(1, SETTINGS)
    for name, value in given.items():
        settings[name] = value
    return Members(
        settings,
        np.zeros(count, MEMBER),
        np.zeros((count, 2), WINDOW),
        np.zeros((count, _N_TALLIES, n_classes)),
        np.zeros((count, record_length, 2), np.int64),
        np.zeros(1, np.int64),
    )


@inlined
def tree_of(members: Members, member: int) -> int:
    """The member's tree that is in the foreground."""
    return 2 * member + (1 if members.members[member]["second_leads"] else 0)


@inlined
def background_of(tree: int) -> int:
    """The other tree of the same member."""
    return tree ^ 1


@entry_kernel
def _empty_tree(forest: Forest, members: Members, member: int, tree: int) -> None:
    clear_tree(forest, tree)
    own = members.members[member]
    if own["n_features"]:
        draws_afresh = members.settings[0]["each_tree_draws_features"]
        key = forest.trees[tree]["key"] if draws_afresh else own["key"]
        draw_features(forest, tree, ROOT, own["n_features"], key)


@inlined
def _clear_record(members: Members, member: int) -> None:
    members.members[member]["n_recorded"] = 0
    for tally in range(_N_TALLIES):
        for c in range(members.tallies.shape[2]):
            members.tallies[member, tally, c] = 0.0


@entry_kernel
def renew(forest: Forest, members: Members, member: int, n_features: int, key: int) -> None:
    """Make a new member, whose trees see `n_features` of the features, or all for 0."""
    own = members.members[member]
    own["n_features"], own["key"] = n_features, key
    own["has_background"] = own["warned"] = False
    _empty_tree(forest, members, member, tree_of(members, member))
    _clear_record(members, member)
    restart(members.windows[member, _WARNING])
    restart(members.windows[member, _DRIFT])


@inlined
def _tally(tallies: Floats, actual: int, predicted: int, amount: float) -> None:
    tallies[_ACTUAL, actual] += amount
    tallies[_PREDICTED, predicted] += amount
    tallies[_CORRECT, actual] += amount * (actual == predicted)


@inlined
def record(members: Members, member: int, actual: int, predicted: int) -> None:
    """Add a prediction to the member's record, in place of the oldest if that is full."""
    own, ring = members.members[member], members.records[member]
    if len(ring):
        entry = ring[plain_int(own["n_recorded"]) % len(ring)]
        if own["n_recorded"] >= len(ring):
            _tally(members.tallies[member], entry[_ACTUAL], entry[_PREDICTED], -1.0)
        entry[_ACTUAL], entry[_PREDICTED] = actual, predicted
    own["n_recorded"] += np.uint64(1)
    _tally(members.tallies[member], actual, predicted, 1.0)


@tight_kernel
def merit(tallies: Floats, weighting: int) -> float:
    """A member's weight in the vote. By kappa it may be negative, or NaN if there is no record.

    tallies : (actual or predicted or correct, n_classes)
    """
    n_classes = tallies.shape[1]
    total, correct, chance, precision, recall = 0.0, 0.0, 0.0, 0.0, 0.0
    for c in range(n_classes):
        total += tallies[_ACTUAL, c]
        correct += tallies[_CORRECT, c]
        chance += tallies[_ACTUAL, c] * tallies[_PREDICTED, c]
        if weighting == BY_F_MEASURE:
            precision += tallies[_CORRECT, c] / (tallies[_PREDICTED, c] * n_classes)
            recall += tallies[_CORRECT, c] / (tallies[_ACTUAL, c] * n_classes)
    if weighting == BY_ACCURACY:
        return correct / total if correct > 0.0 else _MERIT_WITHOUT_A_HIT
    if weighting == BY_F_MEASURE:
        f_measure = 2.0 * precision * recall / (precision + recall)
        return f_measure if f_measure > 0.0 else 1.0
    squared = total * total
    kappa = (correct * total - chance) / (squared - chance) if squared > chance else 1.0
    return kappa * correct / total


@inlined
def watch_for_drift(forest: Forest, members: Members, member: int, error: float) -> bool:
    """Act on the error that remains after learning a row. Returns whether the tree was replaced."""
    settings, own, windows = members.settings[0], members.members[member], members.windows[member]
    rise = change_after(windows[_WARNING], error, settings["warning_delta"], _CHECK_PERIOD)
    own["warned"] = rise > 0.0
    if own["warned"]:
        restart(windows[_WARNING])
        _empty_tree(forest, members, member, background_of(tree_of(members, member)))
        own["has_background"] = True

    has_drifted = change_after(windows[_DRIFT], error, settings["drift_delta"], _CHECK_PERIOD) > 0.0
    if has_drifted:
        restart(windows[_DRIFT])
        if own["has_background"]:
            restart(windows[_WARNING])
            own["second_leads"] = not own["second_leads"]
        else:
            _empty_tree(forest, members, member, tree_of(members, member))
        own["has_background"] = own["warned"] = False
        _clear_record(members, member)
    return has_drifted


@inlined
def rows_until_warning(members: Members, member: int) -> int:
    """The fewest further rows after the last of which the member could have a warning."""
    if members.members[member]["warned"]:
        return 1  # It keeps the warning through a row for which it draws a weight of 0.
    return _CHECK_PERIOD - members.windows[member, _WARNING]["n_inputs"] % _CHECK_PERIOD
