"""Loading a live model's kernels before they are needed, so that nobody waits for that."""

import copy
import time

import numpy as np
from sklearn.base import clone

from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, TO_LEARN, Request
from skewstream.live.state import State
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block

_N_ROWS = 300


def rehearse(state: State) -> None:
    """Have a fresh model of the same kind answer and learn some random rows."""
    encoder, setup = copy.deepcopy(state.model.encoder_), state.setup
    understudy = State(clone(state.model).start_with(encoder, 0), setup, _N_ROWS)
    random, numbers = np.random.default_rng(0), np.arange(_N_ROWS)
    X = random.integers(2, size=(_N_ROWS, len(encoder.names) - encoder.n_made)).astype(np.float64)
    times = numbers.astype(np.float64) if setup.needs_times else None
    entities = random.integers(9, size=(_N_ROWS, len(setup.entities))) if setup.entities else None
    labelled = Block(X, (numbers % 3 == 0).astype(np.int64), times, None, entities)
    unlabelled, received = labelled._replace(y=numbers * 0 + UNLABELLED), numbers + time.time()
    understudy.learn(Request(TO_LEARN, labelled, numbers - _N_ROWS, received))
    for _ in range(2):
        understudy.answer(Request(TO_ANSWER, unlabelled, numbers, received))
    understudy.learn(Request(LABELS_ONLY, labelled, numbers[::-1].copy(), received))
    understudy.timeline.ledger.knows(numbers)
    understudy.monitor.measured()
