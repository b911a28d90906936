"""The rota says which experts are at work. One that is not worth its time rests.

That is decided in trials. During a trial all experts work, and the opinions that they serve are
sampled. Once the sample is full, those that add too little to the others rest until the next trial.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.jit import entry_kernel
from skewstream.random import uniform
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored, stored_fields

# On a stream with fewer rows than this, time does not matter and every little gain does.
_FIRST_TRIAL = 50_000
# The next trial starts once the rows have grown by this factor, or by this many if that is sooner.
_TRIAL_FACTOR, _LONGEST_REST = 4, 2_000_000
_SAMPLE_SIZE = 1_024  # About half of these rows are of each class.
# A trial starts early if the miss rate exceeds that after the last one by this factor and margin.
_ALARM_FACTOR, _ALARM_MARGIN = 1.25, 0.02
_NEWTON_STEPS = 8

# `Rota.counts` has the number of learned rows at which the next trial is due, the number of rows
# in the sample, and the number ever offered to it, which keys the random draws.
_NEXT_TRIAL, _N_SAMPLED, _N_OFFERED = range(3)
# `Rota.notes` has the class's share when the present trial began, which is 0 between trials, and
# the mean miss rate of the classes when the last trial ended.
_SHARE, _MISS_RATE = range(2)


class Rota(NamedTuple):
    """Which experts rest, and the progress of the trials."""

    is_resting: Bools  # (n_experts,)
    counts: Ints  # (3,): see above
    notes: Floats  # (2,): see above
    sample: Floats32  # (_SAMPLE_SIZE, n_opinions + 1): a row's served opinions, and then its label

    @property
    def is_on_trial(self) -> bool:
        return bool(self.notes[_SHARE])

    @property
    def has_full_sample(self) -> bool:
        return self.counts[_N_SAMPLED] >= len(self.sample)

    def is_trial_due(self, n_learned: int, miss_rate: float) -> bool:
        if self.is_on_trial:
            return False
        if n_learned >= max(self.counts[_NEXT_TRIAL], _FIRST_TRIAL):
            return True
        has_worsened = miss_rate > _ALARM_FACTOR * self.notes[_MISS_RATE] + _ALARM_MARGIN
        return bool(has_worsened and self.is_resting.any())

    def start_trial(self, share: float) -> None:
        self.notes[_SHARE] = share
        self.is_resting[:] = False

    def end_trial(self, n_learned: int, miss_rate: float) -> None:
        self.counts[_NEXT_TRIAL] = min(_TRIAL_FACTOR * n_learned, n_learned + _LONGEST_REST)
        self.counts[_N_SAMPLED] = 0
        self.notes[_SHARE] = 0.0
        self.notes[_MISS_RATE] = miss_rate

    def stored_parts(self) -> dict[str, np.ndarray]:
        return stored_fields(self) | {"sample": self.sample[: self.counts[_N_SAMPLED]]}

    def restore(self, stored: Stored) -> None:
        stored.fill("counts", self.counts)  # They say how much of the sample was stored.
        stored.fill_each(self.stored_parts())


def new_rota(n_experts: int, n_opinions: int) -> Rota:
    return Rota(
        is_resting=np.zeros(n_experts, bool),
        counts=np.zeros(3, np.int64),
        notes=np.zeros(2),
        sample=np.zeros((_SAMPLE_SIZE, n_opinions + 1), np.float32),
    )


@entry_kernel
def add_to_sample(rota: Rota, key: int, opinions: Floats32, y: Ints) -> None:
    """Add labelled rows to the trial's sample, with the commoner class sampled down to the other.

    opinions : (n_rows, n_opinions)
    y : (n_rows,)
    """
    share = rota.notes[_SHARE]
    for i in range(len(y)):
        place = rota.counts[_N_SAMPLED]
        if y[i] == UNLABELLED or place >= len(rota.sample):
            continue
        rota.counts[_N_OFFERED] += 1
        own_share, other_share = (share, 1.0 - share) if y[i] else (1.0 - share, share)
        if uniform(key, rota.counts[_N_OFFERED]) * own_share < other_share:
            for k in range(opinions.shape[1]):
                rota.sample[place, k] = opinions[i, k]
            rota.sample[place, opinions.shape[1]] = y[i]
            rota.counts[_N_SAMPLED] += 1


def choose_experts_to_rest(
    rota: Rota, expert_of_opinion: Ints, prices: dict[int, float]
) -> list[int]:
    """Drop experts one by one, as long as the sample's loss rises by less than their price.

    `prices` has, for each enabled expert, the fraction of the loss that it must save. At least one
    expert stays at work.
    """
    opinions, y = rota.sample[:, :-1].astype(np.float64), rota.sample[:, -1]
    at_work = list(prices)
    while len(at_work) > 1:
        is_in_use = np.isin(expert_of_opinion, at_work)
        loss = _fitted_loss(opinions[:, is_in_use], y)
        surplus = {}
        for expert in at_work:
            loss_without = _fitted_loss(opinions[:, is_in_use & (expert_of_opinion != expert)], y)
            surplus[expert] = loss_without - loss * (1 + prices[expert])
        weakest = min(at_work, key=surplus.__getitem__)
        if surplus[weakest] >= 0:
            break
        at_work.remove(weakest)
    return [expert for expert in prices if expert not in at_work]


def _fitted_loss(opinions: Floats, y: Floats32) -> float:
    """Fit a ridge logistic regression on the opinions by Newton's method; return its log loss."""
    inputs = np.c_[opinions, np.ones(len(y))]
    weights, ridge = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = expit(inputs @ weights)
        curvature = (inputs.T * (p * (1 - p))) @ inputs + ridge
        weights += np.linalg.solve(curvature, inputs.T @ (y - p) - weights)
    return float(np.logaddexp(0, (1 - 2 * y) * (inputs @ weights)).sum())
