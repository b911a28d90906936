"""One class against the others: the memory, the scales, and the experts that work on them."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedBools, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.learners.boosting.booster import new_booster
from skewstream.learners.calibration.probabilities import Calibrator
from skewstream.learners.memory import additive, neighbours, network, trees
from skewstream.learners.memory.lessons import Expert, Lesson, Recollection
from skewstream.learners.memory.memory import Memory, new_memory, remember
from skewstream.learners.memory.rota import Rota, add_to_sample, least_needed, new_rota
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
    neighbours: neighbours.Neighbours
    network: network.Network
    additive: additive.Additive
    trees: trees.BoostedExpert


EXPERTS = Experts._fields
_WEIGHTS_BY_EXPERT = [own.FIRST_WEIGHTS for own in (neighbours, network, additive, trees)]
FIRST_WEIGHTS = np.concatenate(_WEIGHTS_BY_EXPERT).tolist()
_OWNERS = np.repeat(np.arange(len(EXPERTS)), list(map(len, _WEIGHTS_BY_EXPERT)))
_FIRST_COLUMNS = np.searchsorted(_OWNERS, np.arange(len(EXPERTS))).tolist()

# The part of the loss that each expert must save for each feature, roughly as its time goes.
_PRICES, _HIGHEST_PRICE = (1e-3, 5e-4, 5e-5, 1e-4), 0.05
# While no expert works on the remembered rows, the scales are refitted only after so many.
_IDLE_REFIT_PERIOD = 16_384
_LEAST_REFIT_RATE = 0.05


class Stack(NamedTuple):
    memory: Memory
    scaler: Scaler
    experts: Experts
    is_enabled: DerivedBools  # for each expert
    rota: Rota

    @property
    def is_at_work(self) -> Bools:
        return self.is_enabled & ~self.rota.is_resting

    @property
    def n_learned(self) -> int:
        return sum(self.memory.n_seen.tolist())

    def opine_then_learn(self, key: int, turns: Turns, opinions: Floats32, first: int) -> None:
        """This class's opinions start at the column `first`."""
        n_seen = np.empty((len(turns.y), 2), np.int64)
        n_too_early, n_added = remember(self.memory, turns.X, turns.remembered, turns.w, n_seen)
        if n_added:
            count_categories(self.scaler, turns.X, turns.remembered)
        if n_too_early:
            turns = turns._replace(is_asked=turns.is_asked & n_seen.all(axis=1))
        lesson = Lesson(turns, scaled(self.scaler, turns.X), n_seen, self.scaler.relevance, key)
        for expert, column in self._at_work():
            expert.opine_then_learn(lesson, opinions, first + column)

    def _at_work(self) -> list[tuple[Expert, int]]:
        """Each such expert, and the first of its columns."""
        are_enabled, are_resting = self.is_enabled.tolist(), self.rota.is_resting.tolist()
        return [
            (self.experts[k], column)
            for k, column in enumerate(_FIRST_COLUMNS)
            if are_enabled[k] and not are_resting[k]
        ]

    def silence(self, opinions: Floats32) -> None:
        """Zero the opinions that were served by experts that have gone to rest since."""
        if self.rota.is_resting.any():
            opinions[:, self.rota.is_resting[_OWNERS]] = 0.0

    def rows_until_refit(self) -> int:
        n_learned = self.n_learned
        return (period := _refit_period(n_learned)) - n_learned % period

    def has_just_finished_a_period(self) -> bool:
        n_learned = self.n_learned
        return n_learned % _refit_period(n_learned - 1) == 0

    def rescale(self, latest_row: np.ndarray) -> None:
        has_neighbours, has_network, _, _ = self.is_at_work
        is_young = self.n_learned < _IDLE_REFIT_PERIOD
        if not (
            has_neighbours or has_network or is_young or self.n_learned % _IDLE_REFIT_PERIOD == 0
        ):
            return
        follow_switches(self.scaler, latest_row)
        forget_changed_units(self.scaler, self.memory)
        y, places = np.nonzero(self.memory.weights)
        n_new = _refit_period(self.n_learned - 1)
        rate = max(n_new / self.n_learned, _LEAST_REFIT_RATE)
        refit(self.scaler, self.memory.rows[y, places], y, n_new, rate)
        self._recall()

    def _recall(self) -> None:
        rows, weights, _ = self.memory
        y, places = map(np.ascontiguousarray, np.nonzero(weights))
        Z = scaled(self.scaler, rows[y, places])
        memory = Recollection(Z, y, weights[y, places], places, self.scaler.relevance)
        for expert, _ in self._at_work():
            expert.recall(memory)

    def try_experts(self, key: int, opinions: Floats32, y: Ints) -> None:
        """Take in the opinions that labelled rows were served, if all experts had given theirs."""
        has_all = (opinions[:, _FIRST_COLUMNS][:, self.is_enabled] != 0).all(axis=1)
        labels = np.where(has_all, y, UNLABELLED)
        add_to_sample(self.rota, subkey(key, 2), np.ascontiguousarray(opinions), labels)

    def review(self, calibrator: Calibrator, error: float) -> None:
        """Send experts to rest, or call them back. It must be followed by `rescale`."""
        rota = self.rota
        if rota.has_full_sample:
            n_features = len(self.scaler.relevance)
            prices = {
                k: min(_PRICES[k] * n_features, _HIGHEST_PRICE)
                for k in np.flatnonzero(self.is_enabled).tolist()
            }
            rota.is_resting[least_needed(rota, _OWNERS, prices)] = True
            rota.end_trial(self.n_learned, error)
            if rota.is_resting.any():
                calibrator.withdraw(rota.is_resting[_OWNERS])
        elif rota.is_trial_due(self.n_learned, error):
            rota.start_trial(calibrator.share[0])

    def restore(self, stored: Stored) -> None:
        stored.fill_each(stored_fields(self))
        self._recall()


def new_stack(schema: Schema, size: int, enabled: list[str], random: np.random.Generator) -> Stack:
    n_features = schema.n_features
    experts = Experts(
        neighbours.new_neighbours(n_features, size),
        network.new_network(n_features, size, random),
        additive.new_additive(n_features),
        trees.BoostedExpert(new_booster(schema)),
    )
    rota = new_rota(len(EXPERTS), len(FIRST_WEIGHTS))
    return Stack(
        new_memory(n_features, size), new_scaler(schema), experts, np.isin(EXPERTS, enabled), rota
    )


def _refit_period(n_learned: int) -> int:
    """A power of two: the scales are refitted often at first, and every 4,096 rows in the end."""
    magnitude = 1 << max(n_learned.bit_length() - 1, 3)
    return min(magnitude, max(min(magnitude // 8, 4_096), 256))
