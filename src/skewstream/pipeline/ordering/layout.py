"""From events to the turns that a learner takes, and from its answers back to the events."""

import math

from skewstream.arrays import Bools, Floats, Floats32, Ints, Records
from skewstream.base.turns import NOWHERE, Turns
from skewstream.jit import row_kernel
from skewstream.schema import UNLABELLED


@row_kernel
def number_rows(
    n_numbered: int,
    is_new: Bools,
    y: Ints,
    places: Ints,
    kept_numbers: Ints,
    member: int,
    numbers: Ints,
    ages: Ints,
) -> None:
    """Number the rows that arrive without a label, going on from `n_numbered`.

    Parameters
    ----------
    is_new, y, places : shape (n_events,)
    kept_numbers : shape (n_places, n_members)
        Waiting rows have their numbers in the column `member`.
    numbers, ages : shape (n_events,)
        They get the number of each event's row, or -1, and how many have been numbered since.
    """
    for i in range(len(y)):
        numbers[i] = -1
        if is_new[i] and y[i] == UNLABELLED:
            numbers[i] = n_numbered
            n_numbered += 1
        if places[i] != NOWHERE and is_new[i]:
            kept_numbers[places[i], member] = numbers[i]
        elif places[i] != NOWHERE:
            numbers[i] = kept_numbers[places[i], member]
        ages[i] = n_numbered - 1 - numbers[i]


@row_kernel
def lay_out_turns(
    planned: Records,
    X: Floats,
    is_arrival: Bools,
    are_new: bool,
    waiting_rows: Floats,
    opinions: Floats32,
    first_opinion: int,
    turns: Turns,
    finished: Ints,
) -> int:
    """Fill in the `turns` that were planned. Returns how many places are put into `finished`.

    Parameters
    ----------
    planned : shape (n_turns,), of the type `TURN`
    X : shape (n_events, n_features)
    is_arrival : shape (n_events,)
    waiting_rows : shape (n_places, n_features)
    opinions : shape (n_places, n_opinions)
        This learner's start at the column `first_opinion`.
    finished : shape (n_turns,)
        It gets the places of the late rows whose last turn is among these.
    """
    n_finished = 0
    for i in range(len(planned)):
        plan = planned[i]
        event, place = plan["event"], plan["place"]
        arrives = event >= 0 and is_arrival[event]
        row = X[event] if event >= 0 else waiting_rows[place]
        for j in range(len(row)):
            turns.X[i, j] = row[j]
        if arrives and place != NOWHERE:
            opinions[place, first_opinion] = 0.0
        # A row that waits without opinions, as from before a class was added, is judged afresh.
        turns.is_asked[i] = arrives or math.isnan(opinions[place, first_opinion])
        turns.w[i], turns.is_new[i], turns.places[i] = 1.0, arrives and are_new, place
        turns.remembered[i], turns.y[i] = plan["remembered"], plan["y"]
        turns.is_complete[i], turns.is_latest[i] = plan["is_complete"], plan["is_latest"]
        if event < 0 or (not arrives and plan["y"] != UNLABELLED):
            finished[n_finished] = place
            n_finished += 1
    return n_finished


@row_kernel
def pick_answers(
    planned: Records,
    is_arrival: Bools,
    proba_of_turns: Floats,
    chosen_of_turns: Ints,
    proba: Floats,
    chosen: Ints,
) -> None:
    """Give each event that is an arrival the answer of its turn.

    Parameters
    ----------
    planned, chosen_of_turns : shape (n_turns,)
    proba_of_turns : shape (n_turns, n_classes)
    is_arrival, chosen : shape (n_events,)
    proba : shape (n_events, n_classes)
    """
    for i in range(len(planned)):
        event = planned[i]["event"]
        if event >= 0 and is_arrival[event]:
            chosen[event] = chosen_of_turns[i]
            for c in range(proba.shape[1]):
                proba[event, c] = proba_of_turns[i, c]
