"""The labels that wait for those of earlier rows, and the turns in which they are learned."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import entry_kernel, inlined, tight_kernel
from skewstream.random import uniform
from skewstream.schema import POSITIVE, UNLABELLED

# Missing labels are given up on only after each so many rows.
_ROWS_PER_CHECK = 128

# Labels are nearly complete if this share of the latest rows has had one.
_NEARLY_COMPLETE, _ROWS_IN_SHARES = 0.9, 1_000.0
# Until it has had so many positives, a model is better off with the rate of a part than with none.
_POSITIVES_FOR_A_START = 100
# A positive that was missed may be of a new kind, so it goes into the memory ahead of its turn, and
# so do this many after it. Flagged ones alone would only narrow the model to what it catches.
_EARLY_AFTER_A_MISS = 16
# Once this share of the positives come as corrections, as chargebacks do, labels are left to settle
# in line. Otherwise a model would learn positives from older rows, and tell them by their age.
_OFTEN_CORRECTED, _POSITIVES_IN_MEANS = 0.2, 100.0

# A label in line. It `is_remembered` if it has gone into the learner's memory ahead of its turn.
HELD = np.dtype(
    [("number", "i8"), ("place", "i8"), ("y", "i8"), ("is_remembered", "?")], align=True
)
# A planned turn. `event` is the one that it stands for, or -1 for a label that was held. The other
# fields are those of `Turns`.
TURN = np.dtype(
    [
        ("event", "i8"),
        ("place", "i8"),
        ("remembered", "i8"),
        ("y", "i8"),
        ("is_complete", "?"),
        ("is_latest", "?"),
    ],
    align=True,
)

# The entries of `Line.counts`.
(
    N_HELD,
    N_NUMBERED,  # A row gets the next number if it arrives without its label.
    HEAD,  # the first numbered row whose label has neither been learned nor given up on
    _N_SINCE_CHECK,  # the rows that have arrived since the last check for overdue labels
    _N_POSITIVES,  # that have been learned
    _N_MAY_GO_EARLY,  # how many more positives may go into the memory ahead of their turns
) = range(6)
# The entries of `Line.shares`.
(
    _LABELLED,  # of the latest rows that the head has passed, those that had labels
    _AT_ONCE,  # of the latest rows to arrive, those whose labels came before the next row
) = range(2)
# The entries of `Line.corrections`: the share of the latest positives that were corrections, how
# many corrections there have been, and the moments of their ages in rows.
_CORRECTED, _N_CORRECTIONS, _MEAN_AGE, _MEAN_SQUARED_AGE = range(4)


class Line(NamedTuple):
    """The labels that wait their turn. One for a row before the head is learned as it comes."""

    held: np.ndarray  # of the type `HELD`: a binary heap, with the lowest number on top
    counts: Ints
    shares: Floats
    corrections: Floats


def new_line() -> Line:
    counts = np.zeros(_N_MAY_GO_EARLY + 1, np.int64)
    return Line(np.zeros(0, HELD), counts, np.ones(2), np.zeros(4))


@entry_kernel
def take_events(
    line: Line,
    start: int,
    is_arrival: Bools,
    is_new: Bools,
    y: Ints,
    replaced: Ints,
    places: Ints,
    numbers: Ints,
    chosen: Ints,
    member: int,
    turns: np.ndarray,
    n_turns: int,
) -> tuple[int, int]:
    """Plan the turns of the events from `start`. Returns where it stopped, and the count of turns.

    It stops when held labels are due for a check, or when it must know what one of these same rows
    was served.

    Parameters
    ----------
    is_arrival, is_new, y, replaced, places, numbers : shape (n_events,)
    chosen : shape (n_places, n_members)
        What each waiting row was served, in the column `member`.
    turns : shape (n_events + n_held,), of the type `TURN`
        The first `n_turns` are planned already.
    """
    counts, first_unanswered = line.counts, line.counts[N_NUMBERED]
    for i in range(start, len(y)):
        number = numbers[i]
        if is_new[i]:
            if is_check_due(counts):
                return i, n_turns
            counts[_N_SINCE_CHECK] = counts[_N_SINCE_CHECK] % _ROWS_PER_CHECK + 1
            counts[N_NUMBERED] += number >= 0
            line.shares[_AT_ONCE] += ((number < 0) - line.shares[_AT_ONCE]) / _ROWS_IN_SHARES
        is_first_label = not is_arrival[i] and replaced[i] == UNLABELLED
        is_at_once = is_first_label and number == counts[N_NUMBERED] - 1 >= 0
        if is_at_once and line.shares[_AT_ONCE] >= _NEARLY_COMPLETE and not counts[N_HELD]:
            counts[HEAD] = max(counts[HEAD], number)  # The missing ones will hardly come.
        is_held = not is_arrival[i] and number > counts[HEAD]
        if not is_arrival[i] and number == counts[HEAD]:
            is_held = not is_first_label or _rows_to_settle(line) > 0
        if is_held and y[i] == POSITIVE and number >= first_unanswered:
            return i, n_turns
        line.shares[_AT_ONCE] += is_at_once / _ROWS_IN_SHARES
        if not is_arrival[i] and number >= 0 and POSITIVE in (y[i], replaced[i]):
            _follow_corrections(line, not is_first_label, counts[N_NUMBERED] - number)
        if is_held:
            goes_early = y[i] == POSITIVE and _may_go_early(counts, chosen[places[i], member])
            if not is_first_label:
                _correct(line, number, places[i], y[i], goes_early, turns[n_turns])
                n_turns += 1
                continue
            _push(line, number, places[i], y[i], goes_early)
            if not goes_early:
                continue

        turn = turns[n_turns]
        turn["event"], turn["place"], turn["remembered"] = i, places[i], y[i]
        turn["y"], turn["is_complete"] = UNLABELLED, False
        turn["is_latest"] = is_arrival[i] or is_at_once
        n_turns += 1
        if y[i] != UNLABELLED and not is_held:
            is_next = is_first_label and number == counts[HEAD]
            if is_next:
                _pass_labelled_row(line)
            elif is_first_label and number >= 0:  # It had been given up on.
                line.shares[_LABELLED] = min(line.shares[_LABELLED] + 1 / _ROWS_IN_SHARES, 1.0)
            _teach(line, turn, y[i], number)
            while is_next and counts[N_HELD] and line.held[0]["number"] == counts[HEAD]:
                _release_first(line, turns[n_turns])
                n_turns += 1
    return len(y), n_turns


@entry_kernel
def give_up_before(
    line: Line,
    end: int,
    most_held: int,
    chosen: Ints,
    member: int,
    fair_part: float,
    turns: np.ndarray,
) -> int:
    """Stop waiting for the rows numbered below `end`. Returns the number of turns that this gives.

    Parameters
    ----------
    most_held : int
        Beyond so many held labels, the oldest are let go without being learned.
    chosen : shape (n_places, n_members)
        What each waiting row was served.
    fair_part : float
        The part of the flagged rows to learn, where labels are not nearly complete.
    """
    counts, n_turns = line.counts, 0
    counts[_N_SINCE_CHECK] = 0
    last_settled = counts[N_NUMBERED] - min(_rows_to_settle(line), most_held // 2)
    while counts[N_HELD]:
        number, place = line.held[0]["number"], line.held[0]["place"]
        is_in_time = number <= min(max(end, counts[HEAD]), last_settled)
        if not is_in_time and counts[N_HELD] <= most_held:
            break
        line.shares[_LABELLED] *= (1 - 1 / _ROWS_IN_SHARES) ** float(number - counts[HEAD])
        counts[HEAD], turn = number, turns[n_turns]
        _release_first(line, turn)
        is_surplus = (
            chosen[place, member] == POSITIVE
            and uniform(counts[_N_POSITIVES], counts[N_NUMBERED] - number) > fair_part
        )
        if not is_in_time or (is_surplus and line.shares[_LABELLED] < _NEARLY_COMPLETE):
            turn["remembered"] = turn["y"] = UNLABELLED
        n_turns += 1
    return n_turns


@tight_kernel
def is_check_due(counts: Ints) -> bool:
    """Whether there must be a check before the next row arrives."""
    return counts[_N_SINCE_CHECK] == _ROWS_PER_CHECK and counts[N_HELD] > 0


@inlined
def _follow_corrections(line: Line, is_correction: bool, age: int) -> None:
    """Update the share of positives that come as corrections, and the moments of their ages."""
    corrections = line.corrections
    corrections[_CORRECTED] += (is_correction - corrections[_CORRECTED]) / _POSITIVES_IN_MEANS
    if is_correction:
        corrections[_N_CORRECTIONS] += 1.0
        span = min(corrections[_N_CORRECTIONS], _POSITIVES_IN_MEANS)
        corrections[_MEAN_AGE] += (age - corrections[_MEAN_AGE]) / span
        corrections[_MEAN_SQUARED_AGE] += (float(age) ** 2 - corrections[_MEAN_SQUARED_AGE]) / span


@inlined
def _rows_to_settle(line: Line) -> int:
    """How many rows must arrive after one before its label is learned; 0 for most streams."""
    corrections = line.corrections
    if corrections[_CORRECTED] < _OFTEN_CORRECTED:
        return 0
    return int(
        corrections[_MEAN_AGE]
        + 2 * math.sqrt(max(corrections[_MEAN_SQUARED_AGE] - corrections[_MEAN_AGE] ** 2, 0.0))
    )


@inlined
def _may_go_early(counts: Ints, chosen: int) -> bool:
    """Whether a held positive, whose row was served `chosen`, goes into the memory at once."""
    if chosen != POSITIVE:
        counts[_N_MAY_GO_EARLY] = _EARLY_AFTER_A_MISS + 1
    if not counts[_N_MAY_GO_EARLY]:
        return False
    counts[_N_MAY_GO_EARLY] -= 1
    return True


@inlined
def _pass_labelled_row(line: Line) -> None:
    line.counts[HEAD] += 1
    line.shares[_LABELLED] += (1.0 - line.shares[_LABELLED]) / _ROWS_IN_SHARES


@inlined
def _teach(line: Line, turn: np.void, y: int, number: int) -> None:
    """Have a turn teach its label, and say whether that is from a nearly complete stretch."""
    is_starting = line.counts[_N_POSITIVES] < _POSITIVES_FOR_A_START
    line.counts[_N_POSITIVES] += y == POSITIVE
    turn["y"] = y
    turn["is_complete"] = is_starting or number < 0 or line.shares[_LABELLED] >= _NEARLY_COMPLETE


@inlined
def _release_first(line: Line, turn: np.void) -> None:
    """Take the first label out of the line, and plan its turn."""
    y, number = line.held[0]["y"], line.held[0]["number"]
    turn["event"], turn["place"] = -1, line.held[0]["place"]
    turn["remembered"] = UNLABELLED if line.held[0]["is_remembered"] else y
    turn["is_latest"] = number == line.counts[N_NUMBERED] - 1
    _pop(line)
    _pass_labelled_row(line)
    _teach(line, turn, y, number)


@inlined
def _correct(line: Line, number: int, place: int, y: int, goes_early: bool, turn: np.void) -> None:
    """Put a label in place of one that is still held. That one gets a turn that teaches nothing."""
    for held in line.held[: line.counts[N_HELD]]:
        if held["number"] == number:
            held["y"], held["is_remembered"] = y, goes_early
            break
    turn["event"], turn["place"], turn["y"] = -1, place, UNLABELLED
    turn["remembered"] = y if goes_early else UNLABELLED
    turn["is_complete"] = turn["is_latest"] = False


@inlined
def _push(line: Line, number: int, place: int, y: int, is_remembered: bool) -> None:
    """Add a label to the heap."""
    held, hole = line.held, line.counts[N_HELD]
    line.counts[N_HELD] += 1
    while hole and held[(hole - 1) // 2]["number"] > number:
        held[hole] = held[(hole - 1) // 2]
        hole = (hole - 1) // 2
    held[hole]["number"], held[hole]["place"], held[hole]["y"] = number, place, y
    held[hole]["is_remembered"] = is_remembered


@inlined
def _pop(line: Line) -> None:
    """Remove the top of the heap."""
    line.counts[N_HELD] -= 1
    held, last, hole = line.held, line.counts[N_HELD], 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and held[child + 1]["number"] < held[child]["number"]:
            child += 1
        if held[child]["number"] > held[last]["number"]:
            break
        held[hole] = held[child]
        hole = child
    held[hole] = held[last]
