"""All that `auto` keeps to judge one class against the others, and its periodic upkeep."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedBools, Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.learners.boosting.booster import new_booster
from skewstream.learners.calibration.probabilities import Calibrator
from skewstream.learners.memory import additive, neighbours, network, trees
from skewstream.learners.memory.expert import Expert, ScaledMemory, ScaledTurns
from skewstream.learners.memory.memory import Memory, new_memory, remember
from skewstream.learners.memory.rota import Rota, add_to_sample, choose_experts_to_rest, new_rota
from skewstream.learners.memory.scaling import (
    Scaler,
    count_categories,
    follow_switches,
    forget_changed_units,
    new_scaler,
    refit,
    scaled,
)
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import Stored, stored_fields


class Experts(NamedTuple):
    """The four experts, in the order of their opinions."""

    neighbours: neighbours.Neighbours
    network: network.Network
    additive: additive.Additive
    trees: trees.BoostedExpert


EXPERT_NAMES = Experts._fields
_WEIGHTS_BY_EXPERT = [module.FIRST_WEIGHTS for module in (neighbours, network, additive, trees)]
FIRST_WEIGHTS = np.concatenate(_WEIGHTS_BY_EXPERT).tolist()
_EXPERT_OF_OPINION = np.repeat(np.arange(len(EXPERT_NAMES)), list(map(len, _WEIGHTS_BY_EXPERT)))
_FIRST_COLUMNS = np.searchsorted(_EXPERT_OF_OPINION, np.arange(len(EXPERT_NAMES))).tolist()

# An expert's price is the fraction of the loss that it must save to stay at work. It is roughly in
# proportion to the expert's time, and so grows with the number of features.
_PRICES_PER_FEATURE, _MAX_PRICE = (1e-3, 5e-4, 5e-5, 1e-4), 0.05
_TRIAL_SUBKEY = 2  # The booster uses 0 and 1.

# The scales are refitted after 8, 16, 32, ... rows. From a period of `_EARLY_PERIOD` on, there are
# `_REFITS_PER_DOUBLING` refits while the rows double, until the period reaches `_MAX_PERIOD`.
_FIRST_PERIOD, _EARLY_PERIOD, _MAX_PERIOD, _REFITS_PER_DOUBLING = 8, 256, 4_096, 8
# While neither the neighbours nor the network is at work, the scales matter less than the time.
_IDLE_PERIOD = 16_384
_MIN_REFIT_RATE = 0.05


class ClassScorer(NamedTuple):
    """The source of all opinions on one class, which is labelled 1 here, against the others."""

    memory: Memory
    scaler: Scaler
    experts: Experts
    is_enabled: DerivedBools  # (n_experts,): whether the parameter `experts` names it
    rota: Rota

    @property
    def is_at_work(self) -> Bools:
        return self.is_enabled & ~self.rota.is_resting

    @property
    def n_learned(self) -> int:
        return sum(self.memory.n_seen.tolist())

    def opine_then_learn(
        self, key: int, turns: Turns, opinions: Floats32, first_column: int
    ) -> None:
        """Have each expert at work give its opinions, from `first_column` on, and learn.

        The turns must not reach past the next refit of the scales.
        """
        n_seen = np.empty((len(turns.y), 2), np.int64)
        n_too_early, n_added = remember(self.memory, turns.X, turns.remembered, turns.w, n_seen)
        if n_added:
            count_categories(self.scaler, turns.X, turns.remembered)
        if n_too_early:
            turns = turns._replace(is_asked=turns.is_asked & n_seen.all(axis=1))
        batch = ScaledTurns(turns, scaled(self.scaler, turns.X), n_seen, self.scaler.relevance, key)
        for expert, column in self._experts_at_work():
            expert.opine_then_learn(batch, opinions, first_column + column)

    def _experts_at_work(self) -> list[tuple[Expert, int]]:
        """Return each expert that is enabled and not resting, with the first of its columns."""
        # Lists are quicker than `is_at_work`, and this runs for every live request.
        are_enabled, are_resting = self.is_enabled.tolist(), self.rota.is_resting.tolist()
        return [
            (self.experts[k], column)
            for k, column in enumerate(_FIRST_COLUMNS)
            if are_enabled[k] and not are_resting[k]
        ]

    def drop_resting_opinions(self, opinions: Floats32) -> None:
        """Zero the opinions that were served by experts that have gone to rest since."""
        if self.rota.is_resting.any():
            opinions[:, self.rota.is_resting[_EXPERT_OF_OPINION]] = 0.0

    def rows_until_refit(self) -> int:
        n_learned = self.n_learned
        period = _refit_period(n_learned)
        return period - n_learned % period

    def has_just_finished_a_period(self) -> bool:
        n_learned = self.n_learned
        return n_learned % _refit_period(n_learned - 1) == 0

    def rescale(self, latest_row: Floats) -> None:
        """At the end of a period, refit the scales and hand the experts the rescaled memory."""
        has_neighbours, has_network, _, _ = self.is_at_work
        is_due_if_idle = self.n_learned < _IDLE_PERIOD or self.n_learned % _IDLE_PERIOD == 0
        if not (has_neighbours or has_network or is_due_if_idle):
            return
        follow_switches(self.scaler, latest_row)
        forget_changed_units(self.scaler, self.memory)
        y, places = np.nonzero(self.memory.weights)
        n_new = _refit_period(self.n_learned - 1)
        rate = max(n_new / self.n_learned, _MIN_REFIT_RATE)
        refit(self.scaler, self.memory.rows[y, places], y, n_new, rate)
        self._reload_experts()

    def _reload_experts(self) -> None:
        rows, weights, _ = self.memory
        y, places = map(np.ascontiguousarray, np.nonzero(weights))
        Z = scaled(self.scaler, rows[y, places])
        memory = ScaledMemory(Z, y, weights[y, places], places, self.scaler.relevance)
        for expert, _ in self._experts_at_work():
            expert.reload(memory)

    def add_to_trial(self, key: int, opinions: Floats32, y: Ints) -> None:
        """Offer labelled rows to the trial's sample, with the opinions that they were served.

        A row is left out if it was served while some expert was resting, whose opinion is then 0.
        """
        has_all = (opinions[:, _FIRST_COLUMNS][:, self.is_enabled] != 0).all(axis=1)
        labels = np.where(has_all, y, UNLABELLED)
        add_to_sample(self.rota, subkey(key, _TRIAL_SUBKEY), np.ascontiguousarray(opinions), labels)

    def review_experts(self, calibrator: Calibrator, miss_rate: float) -> None:
        """End a trial by sending experts to rest, or start one by calling them all back.

        `rescale` must follow, since experts that come back have missed rows of the memory.
        """
        rota = self.rota
        if rota.has_full_sample:
            n_features = len(self.scaler.relevance)
            prices = {
                expert: min(_PRICES_PER_FEATURE[expert] * n_features, _MAX_PRICE)
                for expert in np.flatnonzero(self.is_enabled).tolist()
            }
            rota.is_resting[choose_experts_to_rest(rota, _EXPERT_OF_OPINION, prices)] = True
            rota.end_trial(self.n_learned, miss_rate)
            if rota.is_resting.any():
                calibrator.withdraw(rota.is_resting[_EXPERT_OF_OPINION])
        elif rota.is_trial_due(self.n_learned, miss_rate):
            rota.start_trial(calibrator.share[0])

    def restore(self, stored: Stored) -> None:
        stored.fill_each(stored_fields(self))
        self._reload_experts()


def new_class_scorer(
    schema: Schema, memory_size: int, enabled: list[str], random: np.random.Generator
) -> ClassScorer:
    n_features = schema.n_features
    return ClassScorer(
        memory=new_memory(n_features, memory_size),
        scaler=new_scaler(schema),
        experts=Experts(
            neighbours.new_neighbours(n_features, memory_size),
            network.new_network(n_features, memory_size, random),
            additive.new_additive(n_features),
            trees.BoostedExpert(new_booster(schema)),
        ),
        is_enabled=np.isin(EXPERT_NAMES, enabled),
        rota=new_rota(len(EXPERT_NAMES), len(FIRST_WEIGHTS)),
    )


def _refit_period(n_learned: int) -> int:
    """Return the number of rows between refits. Each period is a power of two, so they line up."""
    power_of_two = max(1 << max(n_learned.bit_length() - 1, 0), _FIRST_PERIOD)
    if power_of_two <= _EARLY_PERIOD:
        return power_of_two
    return min(max(power_of_two // _REFITS_PER_DOUBLING, _EARLY_PERIOD), _MAX_PERIOD)
