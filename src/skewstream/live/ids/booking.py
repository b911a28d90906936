"""What becomes of each row or label that is sent with an id."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, Records
from skewstream.base.turns import NOWHERE
from skewstream.jit import inlined, row_kernel
from skewstream.live.ids.ring import NOT_FOUND, IdRing, add, find
from skewstream.pipeline.places import Places, take_place
from skewstream.schema import NEGATIVE, UNLABELLED

# The first three are events for the pipeline, and the others are skipped.
(
    ARRIVES,  # It is a new row, with or without its label.
    LABELS_WAITING_ROW,
    CORRECTS,
    HAS_NO_LABEL,  # nor is it a new row
    REPEATED,
    CONFLICTING,  # The id has had this label, which was corrected since.
    TOO_LATE,  # It would be a correction, but the row is no longer kept.
    UNKNOWN,
) = range(8)

MATURED = np.dtype([("due", "f8"), ("row", "i8"), ("place", "i8")])
N_WAITING, NEXT_TO_MATURE = range(2)
# What the latest call has done.
N_ARRIVED, N_EXPIRED, N_MATURED, N_LET_GO = range(4)


class Books(NamedTuple):
    waiting: IdRing  # An id that has got its label stays in it, without a place.
    deadlines: Floats  # by its slots: when each row counts as negative
    arrivals: Ints  # by its slots: how many rows arrived before each
    labelled: IdRing  # Its latest `len(waiting.keys)` ids keep their rows, for corrections.
    labels: Ints  # by its slots; UNLABELLED where the label is not on record
    labels_sent: Ints  # by its slots: a bit for each label that was sent for the id
    counts: Ints


class Aftermath(NamedTuple):
    """What the latest call has done to other rows than its own."""

    counts: Ints
    matured: Records  # the rows that now count as negative
    let_go: Ints  # the places to be released once the events have gone through the pipeline


class Rules(NamedTuple):
    has_rows: bool  # False if there are just ids and labels
    has_ids: bool  # If not, the keys come from the rows' values, and two rows may have the same.
    overrules: bool  # whether a conflicting label is taken as a correction
    patience: float  # how long a row waits before it counts as negative
    n_arrived: int  # before these


@row_kernel
def book(
    books: Books,
    pool: Places,
    rules: Rules,
    keys: Ints,
    y: Ints,
    times: Floats,
    outcomes: Ints,
    places: Ints,
    aftermath: Aftermath,
) -> None:
    """Fill in each row's outcome, and its place if it has one. All have shape (n_rows,).

    `times` is empty if the clock counts rows. Each late label holds its place once more, since the
    pipeline releases that.
    """
    for i in range(len(aftermath.counts)):
        aftermath.counts[i] = 0
    for i in range(len(keys)):
        slot = find(books.waiting, keys[i])
        places[i] = NOWHERE if slot == NOT_FOUND else books.waiting.places[slot]
        if places[i] != NOWHERE:
            outcomes[i] = HAS_NO_LABEL if y[i] == UNLABELLED else LABELS_WAITING_ROW
            if y[i] != UNLABELLED:
                _end_wait(books, pool, slot, y[i], _bit(y[i]), rules.has_ids, aftermath)
            continue
        slot = find(books.labelled, keys[i])
        if slot != NOT_FOUND and y[i] == UNLABELLED:
            outcomes[i] = HAS_NO_LABEL
        elif slot != NOT_FOUND and (rules.has_ids or not books.labels_sent[slot]):
            outcomes[i] = _label_again(books, slot, y[i], rules.overrules)
            if outcomes[i] == CORRECTS:
                places[i] = books.labelled.places[slot]
                pool.n_holders[places[i]] += 1
        elif not rules.has_rows:
            outcomes[i] = HAS_NO_LABEL if y[i] == UNLABELLED else UNKNOWN
        else:
            row = rules.n_arrived + aftermath.counts[N_ARRIVED]
            now = times[i] if len(times) else float(row)
            aftermath.counts[N_ARRIVED] += 1
            if rules.patience < math.inf:
                _presume_negatives(books, pool, now, aftermath)
            outcomes[i] = ARRIVES
            if y[i] == UNLABELLED or rules.has_ids:
                places[i] = take_place(pool)
            if y[i] == UNLABELLED:
                slot = _start_wait(books, keys[i], places[i], aftermath)
                books.deadlines[slot], books.arrivals[slot] = now + rules.patience, row
            else:
                _add_labelled(books, keys[i], places[i], y[i], _bit(y[i]), aftermath)


@row_kernel
def find_known(books: Books, keys: Ints, are_known: Bools) -> None:
    """Fill in whether each id waits or has been labelled."""
    for i in range(len(keys)):
        slot = find(books.waiting, keys[i])
        is_waiting = slot != NOT_FOUND and books.waiting.places[slot] != NOWHERE
        are_known[i] = is_waiting or find(books.labelled, keys[i]) != NOT_FOUND


@inlined
def _bit(label: int) -> int:
    return 1 << (label % 63)


@inlined
def _label_again(books: Books, slot: int, label: int, overrules: bool) -> int:
    """The outcome of a further label. An old file that is sent again must not undo a correction."""
    was_sent = books.labels_sent[slot] & _bit(label)
    if books.labels[slot] == label or books.labels[slot] == UNLABELLED:
        books.labels_sent[slot] |= _bit(label)
        return REPEATED
    if was_sent and not overrules:
        return CONFLICTING
    if books.labelled.places[slot] == NOWHERE:
        return TOO_LATE
    books.labels[slot] = label
    books.labels_sent[slot] |= _bit(label)
    return CORRECTS


@inlined
def _start_wait(books: Books, key: int, place: int, aftermath: Aftermath) -> int:
    """The row that has the slot before this one expires, if it still waits. Returns the slot."""
    ring = books.waiting
    oldest = ring.n_added[0] - len(ring.keys)
    if oldest >= 0 and ring.places[oldest % len(ring.keys)] != NOWHERE:
        _let_go(ring, oldest % len(ring.keys), aftermath)
        aftermath.counts[N_EXPIRED] += 1
        books.counts[N_WAITING] -= 1
    books.counts[N_WAITING] += 1
    return add(ring, key, place)


@inlined
def _end_wait(
    books: Books,
    pool: Places,
    slot: int,
    label: int,
    labels_sent: int,
    keeps_row: bool,
    aftermath: Aftermath,
) -> None:
    key, place = books.waiting.keys[slot], books.waiting.places[slot]
    books.waiting.places[slot] = NOWHERE
    books.counts[N_WAITING] -= 1
    pool.n_holders[place] += keeps_row
    _add_labelled(books, key, place if keeps_row else NOWHERE, label, labels_sent, aftermath)


@inlined
def _add_labelled(
    books: Books, key: int, place: int, label: int, labels_sent: int, aftermath: Aftermath
) -> None:
    ring = books.labelled
    oldest_kept = ring.n_added[0] - len(books.waiting.keys)
    if oldest_kept >= 0 and ring.places[oldest_kept % len(ring.keys)] != NOWHERE:
        _let_go(ring, oldest_kept % len(ring.keys), aftermath)
    slot = add(ring, key, place)
    books.labels[slot], books.labels_sent[slot] = label, labels_sent


@row_kernel
def add_mark(books: Books, key: int, aftermath: Aftermath) -> None:
    """Put a key among the labelled ones that stands for no single row."""
    aftermath.counts[N_LET_GO] = 0
    _add_labelled(books, key, NOWHERE, UNLABELLED, 1, aftermath)


@inlined
def _let_go(ring: IdRing, slot: int, aftermath: Aftermath) -> None:
    aftermath.let_go[aftermath.counts[N_LET_GO]] = ring.places[slot]
    aftermath.counts[N_LET_GO] += 1
    ring.places[slot] = NOWHERE


@inlined
def _presume_negatives(books: Books, pool: Places, now: float, aftermath: Aftermath) -> None:
    ring, counts = books.waiting, books.counts
    counts[NEXT_TO_MATURE] = max(counts[NEXT_TO_MATURE], ring.n_added[0] - len(ring.keys))
    while counts[NEXT_TO_MATURE] < ring.n_added[0]:
        slot = counts[NEXT_TO_MATURE] % len(ring.keys)
        if ring.places[slot] != NOWHERE:
            if books.deadlines[slot] > now:
                return
            matured = aftermath.matured[aftermath.counts[N_MATURED]]
            matured["due"], matured["row"] = books.deadlines[slot], books.arrivals[slot]
            matured["place"] = ring.places[slot]
            aftermath.counts[N_MATURED] += 1
            _end_wait(books, pool, slot, NEGATIVE, 0, True, aftermath)
        counts[NEXT_TO_MATURE] += 1
