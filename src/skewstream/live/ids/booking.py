"""The kernels that decide what becomes of each row or label that is sent with an id."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, Records
from skewstream.base.turns import NOWHERE
from skewstream.jit import inlined, row_kernel
from skewstream.live.ids.ring import NOT_FOUND, IdRing, add, find
from skewstream.pipeline.places import Places, take_place
from skewstream.schema import NEGATIVE, UNLABELLED

# The outcomes of a row or label. The first three become events, and the others are skipped.
(
    ARRIVES,  # It is a new row, with or without its label.
    LABELS_WAITING_ROW,  # It is the first label of a row that waits.
    CORRECTS,  # It replaces another label.
    HAS_NO_LABEL,  # It is neither a new row nor a label.
    REPEATED,  # The id has this label already.
    CONFLICTING,  # The id has had this label, which was corrected since.
    TOO_LATE,  # It would be a correction, but the row is no longer kept.
    UNKNOWN,  # It is a bare label for an id that was never predicted, or has expired.
) = range(8)

# A row matures when its deadline passes without a label. It then counts as negative.
# Its label comes before the first arrival that is later than `row`, and not before `due`.
MATURED = np.dtype([("due", "f8"), ("row", "i8"), ("place", "i8")])
# The entries of `Books.counts`. The second is the number of an id in the ring of waiting ones.
N_WAITING, NEXT_TO_MATURE = range(2)
# The entries of `SideEffects.counts`.
N_ARRIVED, N_EXPIRED, N_MATURED, N_RELEASED = range(4)


class Books(NamedTuple):
    """The ids that a live model knows. The plain arrays go by the slots of the ring above them."""

    waiting: IdRing  # An id that has got its label stays in it, without a place.
    deadlines: Floats  # when each row counts as negative
    arrivals: Ints  # how many rows arrived before each
    labelled: IdRing  # Its latest `len(waiting.keys)` ids keep their rows, for corrections.
    labels: Ints  # the current label of each, or UNLABELLED where that is not on record
    labels_sent: Ints  # a bit for each label that was sent for the id
    counts: Ints


class SideEffects(NamedTuple):
    """What the latest call has done to other rows than its own."""

    counts: Ints
    matured: Records  # the rows that now count as negative
    released: Ints  # the places to be released once the events have gone through the pipeline


class BookingRules(NamedTuple):
    """How the rows of one request are to be booked."""

    has_rows: bool  # False if there are just ids and labels
    has_ids: bool  # If not, the keys come from the rows' values, and two rows may have the same.
    overrules: bool  # whether a conflicting label is taken as a correction
    patience: float  # how long a row waits before it counts as negative
    n_arrived: int  # how many rows arrived before these


@row_kernel
def book(
    books: Books,
    pool: Places,
    rules: BookingRules,
    keys: Ints,
    y: Ints,
    times: Floats,
    outcomes: Ints,
    places: Ints,
    effects: SideEffects,
) -> None:
    """Decide each row's outcome, and update the books.

    Each late label holds its place once more, since the pipeline releases it after learning.

    Parameters
    ----------
    keys, y : shape (n_rows,)
        The hashes of the ids, and the labels.
    times : shape (n_rows,), or empty if the clock counts rows
    outcomes, places : shape (n_rows,)
        They are filled in. A row that neither waits nor is kept has the place NOWHERE.
    """
    for i in range(len(effects.counts)):
        effects.counts[i] = 0
    latest = -math.inf  # the latest time among this call's arrivals so far
    for i in range(len(keys)):
        slot = find(books.waiting, keys[i])
        places[i] = NOWHERE if slot == NOT_FOUND else books.waiting.places[slot]
        if places[i] != NOWHERE:
            outcomes[i] = HAS_NO_LABEL if y[i] == UNLABELLED else LABELS_WAITING_ROW
            if y[i] != UNLABELLED:
                _end_wait(books, pool, slot, y[i], _bit_of(y[i]), rules.has_ids, effects)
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
            row = rules.n_arrived + effects.counts[N_ARRIVED]
            now = times[i] if len(times) else float(row)
            effects.counts[N_ARRIVED] += 1
            if rules.patience < math.inf:
                _presume_negatives(books, pool, row, now, latest, effects)
                latest = max(latest, now)
            outcomes[i] = ARRIVES
            if y[i] == UNLABELLED or rules.has_ids:
                places[i] = take_place(pool)
            if y[i] == UNLABELLED:
                slot = _start_wait(books, keys[i], places[i], effects)
                books.deadlines[slot], books.arrivals[slot] = now + rules.patience, row
            else:
                _add_labelled(books, keys[i], places[i], y[i], _bit_of(y[i]), effects)


@row_kernel
def find_known(books: Books, keys: Ints, are_known: Bools) -> None:
    """Fill in whether each id waits or has been labelled. Both arrays have shape (n_rows,)."""
    for i in range(len(keys)):
        slot = find(books.waiting, keys[i])
        is_waiting = slot != NOT_FOUND and books.waiting.places[slot] != NOWHERE
        are_known[i] = is_waiting or find(books.labelled, keys[i]) != NOT_FOUND


@inlined
def _bit_of(label: int) -> int:
    """The label's bit in `labels_sent`. Beyond 63 classes, several share one."""
    return 1 << (label % 63)


@inlined
def _label_again(books: Books, slot: int, label: int, overrules: bool) -> int:
    """Book another label for an id that has one, and return the outcome.

    A label that the id has had before is a conflict, so that an old file which is sent again does
    not undo a correction.
    """
    was_sent = books.labels_sent[slot] & _bit_of(label)
    if books.labels[slot] == label or books.labels[slot] == UNLABELLED:
        books.labels_sent[slot] |= _bit_of(label)
        return REPEATED
    if was_sent and not overrules:
        return CONFLICTING
    if books.labelled.places[slot] == NOWHERE:
        return TOO_LATE
    books.labels[slot] = label
    books.labels_sent[slot] |= _bit_of(label)
    return CORRECTS


@inlined
def _start_wait(books: Books, key: int, place: int, effects: SideEffects) -> int:
    """Add a waiting id, and return its slot.

    The row that had the slot expires if it still waits.
    """
    ring = books.waiting
    oldest = ring.n_added[0] - len(ring.keys)
    if oldest >= 0 and ring.places[oldest % len(ring.keys)] != NOWHERE:
        _release(ring, oldest % len(ring.keys), effects)
        effects.counts[N_EXPIRED] += 1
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
    effects: SideEffects,
) -> None:
    """Move an id to the labelled ones. If the ledger `keeps_row`, its label can be corrected."""
    key, place = books.waiting.keys[slot], books.waiting.places[slot]
    books.waiting.places[slot] = NOWHERE
    books.counts[N_WAITING] -= 1
    pool.n_holders[place] += keeps_row
    _add_labelled(books, key, place if keeps_row else NOWHERE, label, labels_sent, effects)


@inlined
def _add_labelled(
    books: Books, key: int, place: int, label: int, labels_sent: int, effects: SideEffects
) -> None:
    """Add a labelled id, and release the row of the one that is now too old to be corrected."""
    ring = books.labelled
    oldest_kept = ring.n_added[0] - len(books.waiting.keys)
    if oldest_kept >= 0 and ring.places[oldest_kept % len(ring.keys)] != NOWHERE:
        _release(ring, oldest_kept % len(ring.keys), effects)
    slot = add(ring, key, place)
    books.labels[slot], books.labels_sent[slot] = label, labels_sent


@row_kernel
def add_mark(books: Books, key: int, effects: SideEffects) -> None:
    """Add a key to the labelled ones that stands for no row, such as the hash of a file."""
    effects.counts[N_RELEASED] = 0
    _add_labelled(books, key, NOWHERE, UNLABELLED, 1, effects)


@inlined
def _release(ring: IdRing, slot: int, effects: SideEffects) -> None:
    effects.released[effects.counts[N_RELEASED]] = ring.places[slot]
    effects.counts[N_RELEASED] += 1
    ring.places[slot] = NOWHERE


@inlined
def _presume_negatives(
    books: Books, pool: Places, row: int, now: float, latest: float, effects: SideEffects
) -> None:
    """End the wait of the rows whose deadlines have passed when `row` arrives, at `now`.

    Rows mature in the order of their arrival. So one whose time was out of order may have been due
    by `latest` already, and have waited for an earlier row with a later deadline.
    """
    ring, counts = books.waiting, books.counts
    counts[NEXT_TO_MATURE] = max(counts[NEXT_TO_MATURE], ring.n_added[0] - len(ring.keys))
    while counts[NEXT_TO_MATURE] < ring.n_added[0]:
        slot = counts[NEXT_TO_MATURE] % len(ring.keys)
        if ring.places[slot] != NOWHERE:
            if books.deadlines[slot] > now:
                return
            matured = effects.matured[effects.counts[N_MATURED]]
            matured["due"], matured["row"] = books.deadlines[slot], books.arrivals[slot]
            if books.deadlines[slot] <= latest:
                # Its label must not go before earlier arrivals just because they share this call.
                matured["row"] = row - 1
            matured["place"] = ring.places[slot]
            effects.counts[N_MATURED] += 1
            _end_wait(books, pool, slot, NEGATIVE, 0, True, effects)
        counts[NEXT_TO_MATURE] += 1
