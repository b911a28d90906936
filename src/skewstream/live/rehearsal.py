"""Loading a live model's kernels before they are needed, so that nobody waits for that."""

import copy
import time

import numpy as np
from sklearn.base import clone

from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, TO_LEARN, Request
from skewstream.live.state import State
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block

_N_ROWS = 300  # enough for the monitor to compare a window, and for held labels to be checked


def rehearse(state: State) -> None:
    """Have a fresh model of the same kind answer and learn some random rows."""
    encoder, setup = copy.deepcopy(state.model.encoder_), state.setup
    stand_in = State(clone(state.model).start_with(encoder, 0), setup, _N_ROWS)
    random, numbers = np.random.default_rng(0), np.arange(_N_ROWS)
    X = random.integers(2, size=(_N_ROWS, len(encoder.names) - encoder.n_made)).astype(np.float64)
    times = numbers.astype(np.float64) if setup.needs_times else None
    entities = random.integers(9, size=(_N_ROWS, len(setup.entities))) if setup.entities else None
    labelled = Block(X, (numbers % 3 == 0).astype(np.int64), times, None, entities)
    unlabelled = labelled._replace(y=np.full(_N_ROWS, UNLABELLED))
    received = np.full(_N_ROWS, time.time())
    stand_in.learn(Request(TO_LEARN, labelled, numbers - _N_ROWS, received))
    # Rows are asked about twice and expire, and labels come out of order and are corrected.
    for ids in (numbers, numbers, numbers + _N_ROWS):
        stand_in.answer(Request(TO_ANSWER, unlabelled, ids, received))
        for labels in (labelled.y[::2], 1 - labelled.y[::2]):
            block = Block(np.empty((len(labels), 0)), labels)
            stand_in.learn(Request(LABELS_ONLY, block, ids[::-2], received[::2]))
    stand_in.timeline.ledger.knows(numbers)
    stand_in.monitor.measured()
