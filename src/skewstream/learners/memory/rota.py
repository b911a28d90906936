"""Which experts are at work. One that does not earn its time rests until the next trial."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.jit import entry_kernel
from skewstream.random import uniform
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored, stored_fields

# On fewer rows than this, time does not matter and every little gain does.
_FIRST_TRIAL = 50_000
# The next trial starts after this many times the rows so far, or this many more rows.
_TRIAL_FACTOR, _LONGEST_REST = 4, 2_000_000
_TRIAL_ROWS = 1_024  # about half of them of each class
# Resting experts are called back once the errors have grown by this factor and this much.
_ALARM_FACTOR, _ALARM_MARGIN = 1.25, 0.02

_NEXT_TRIAL, _N_SAMPLED, _N_OFFERED = range(3)
# The class's share when the trial began, or 0 between trials; the mean miss rate when it ended.
_SHARE, _ERROR = range(2)


class Rota(NamedTuple):
    is_resting: Bools  # for each expert
    counts: Ints
    notes: Floats
    sample: Floats32  # of shape (_TRIAL_ROWS, n_opinions + 1): served opinions, and then the label

    @property
    def is_on_trial(self) -> bool:
        return bool(self.notes[_SHARE])

    @property
    def has_full_sample(self) -> bool:
        return self.counts[_N_SAMPLED] >= len(self.sample)

    def is_trial_due(self, n_learned: int, error: float) -> bool:
        is_alarmed = error > _ALARM_FACTOR * self.notes[_ERROR] + _ALARM_MARGIN
        is_time = n_learned >= max(self.counts[_NEXT_TRIAL], _FIRST_TRIAL)
        return not self.is_on_trial and (is_time or (is_alarmed and bool(self.is_resting.any())))

    def end_trial(self, n_learned: int, error: float) -> None:
        self.counts[_NEXT_TRIAL] = min(_TRIAL_FACTOR * n_learned, n_learned + _LONGEST_REST)
        self.counts[_N_SAMPLED], self.notes[_SHARE], self.notes[_ERROR] = 0, 0.0, error

    def start_trial(self, share: float) -> None:
        self.notes[_SHARE], self.is_resting[:] = share, False

    def stored_parts(self) -> dict[str, np.ndarray]:
        return stored_fields(self) | {"sample": self.sample[: self.counts[_N_SAMPLED]]}

    def restore(self, stored: Stored) -> None:
        stored.fill("counts", self.counts)
        stored.fill_each(self.stored_parts())


def new_rota(n_experts: int, n_opinions: int) -> Rota:
    sample = np.zeros((_TRIAL_ROWS, n_opinions + 1), np.float32)
    return Rota(np.zeros(n_experts, bool), np.zeros(3, np.int64), np.zeros(2), sample)


@entry_kernel
def add_to_sample(rota: Rota, key: int, opinions: Floats32, y: Ints) -> None:
    """Sample the commoner class down to the other."""
    share = rota.notes[_SHARE]
    for i in range(len(y)):
        place = rota.counts[_N_SAMPLED]
        if y[i] == UNLABELLED or place >= len(rota.sample):
            continue
        rota.counts[_N_OFFERED] += 1
        own, other = (share, 1.0 - share) if y[i] else (1.0 - share, share)
        if uniform(key, rota.counts[_N_OFFERED]) * own < other:
            for k in range(opinions.shape[1]):
                rota.sample[place, k] = opinions[i, k]
            rota.sample[place, opinions.shape[1]] = y[i]
            rota.counts[_N_SAMPLED] += 1


def least_needed(rota: Rota, owners: Ints, prices: dict[int, float]) -> list[int]:
    """The experts to send to rest: one by one, as long as the loss rises by less than its price.

    Parameters
    ----------
    owners : shape (n_opinions,)
        Whose each opinion is.
    prices : dict
        For each expert at work, the part of the loss that it must save.
    """
    opinions, y = rota.sample[:, :-1].astype(np.float64), rota.sample[:, -1]
    at_work = list(prices)
    while len(at_work) > 1:
        loss = _least_loss(opinions[:, np.isin(owners, at_work)], y)
        surplus = {
            expert: _least_loss(opinions[:, np.isin(owners, at_work) & (owners != expert)], y)
            - loss * (1 + prices[expert])
            for expert in at_work
        }
        if surplus[weakest := min(at_work, key=surplus.__getitem__)] >= 0:
            break
        at_work.remove(weakest)
    return [expert for expert in prices if expert not in at_work]


def _least_loss(opinions: Floats, y: Floats32) -> float:
    """The log loss of a logistic regression on the opinions, fitted by Newton's method."""
    inputs = np.c_[opinions, np.ones(len(y))]
    weights, ridge = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
    for _ in range(8):
        p = expit(inputs @ weights)
        curvature = (inputs.T * (p * (1 - p))) @ inputs + ridge
        weights += np.linalg.solve(curvature, inputs.T @ (y - p) - weights)
    return float(np.logaddexp(0, (1 - 2 * y) * (inputs @ weights)).sum())
