"""One class against the others: the memories, the experts, and the stacker over their opinions."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from skewstream.arrays import DERIVED, DerivedFloats, DerivedFloats32, Floats, Floats32, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.additive import (
    Additive,
    additive_log_odds,
    learn_additive,
    new_additive,
)
from skewstream.learners.memory.neighbours import Points, log_distances, new_points
from skewstream.learners.memory.network import (
    AVERAGE,
    N_UNITS,
    ROWS_PER_STEP,
    Network,
    add_gradient,
    forward,
    new_network,
    take_step,
)
from skewstream.learners.memory.scaling import (
    Scaler,
    count_categories,
    follow_switches,
    new_scaler,
    refit,
    scaled,
)
from skewstream.online.logistic import (
    Logistic,
    balancing_weight,
    followed_share,
    log_odds_of,
    new_logistic,
    sigmoid,
    update,
)
from skewstream.online.recent import end_after, require_encoded
from skewstream.random import uniform
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import Stored, stored_fields

# The stacker's inputs in the order of `_opinions`: whose each is, and its first weight.
_OPINIONS = (
    *(("neighbours", weight) for weight in (0.2, 0.3, 0.0, 0.0, 0.0)),
    *(("network", weight) for weight in (0.6, 0.0)),
    *(("additive", weight) for weight in (0.3, 0.3)),
    ("bias", 0.0),
)
EXPERTS = ("neighbours", "network", "additive")


class Stack(NamedTuple):
    rows: Floats  # [class, place, feature]: a ring of each class's latest, as they came
    weights: Floats  # [class, place]
    inputs: DerivedFloats32  # the same rows as the network takes them
    points: Annotated[Points, DERIVED]  # and as the neighbours do
    n_seen: Ints
    share: Floats
    scaler: Scaler
    network: Network
    additive: Additive
    stacker: Logistic
    heard: DerivedFloats  # 1 for the opinions of the experts in use

    def stored_parts(self) -> dict[str, Any]:
        """Each class's remembered rows go from the oldest to the newest."""
        parts = stored_fields(self)
        for name in ("rows", "weights"):
            rings = parts.pop(name)
            for c, ring in enumerate(rings):
                parts[f"{name}.{c}"] = ring[self._latest_places(c, len(ring))]
        return parts

    def restore(self, stored: Stored) -> None:
        rings = ("rows", "weights")
        stored.fill_each({k: part for k, part in stored_fields(self).items() if k not in rings})
        size, n_features = self.rows.shape[1:]
        for c in range(2):
            rows = stored.array(f"rows.{c}", np.float64, None, n_features)
            weights = stored.array(f"weights.{c}", np.float64, len(rows))
            places = self._latest_places(c, min(len(rows), size))
            self.rows[c, places] = rows[len(rows) - len(places) :]
            self.weights[c, places] = weights[len(rows) - len(places) :]
        require_encoded(self.rows, np.zeros(0, np.int64), stored.schema)
        _represent_memory(self)

    def _latest_places(self, c: int, at_most: int) -> Ints:
        n_seen = self.n_seen[c]
        return np.arange(max(n_seen - at_most, 0), n_seen) % self.rows.shape[1]


def new_stack(schema: Schema, size: int, experts: list[str], random: np.random.Generator) -> Stack:
    n, (owners, weights) = schema.n_features, zip(*_OPINIONS, strict=True)
    wander = [1e-3 if owner == "bias" else 2e-5 for owner in owners]
    return Stack(
        rows=np.zeros((2, size, n)),
        weights=np.zeros((2, size)),
        inputs=np.zeros((2, size, 2 * n + 1), np.float32),
        points=new_points(n, size),
        n_seen=np.zeros(2, np.int64),
        share=np.array([0.5]),
        scaler=new_scaler(schema),
        network=new_network(2 * n + 1, random),
        additive=new_additive(n),
        stacker=new_logistic(weights, wander),
        heard=np.isin(owners, [*experts, "bias"]).astype(np.float64),
    )


def _refit_period(n_learned: int) -> int:
    """A power of two: the scales are refitted often at first, and every 2,048 rows in the end."""
    magnitude = 1 << max(n_learned.bit_length() - 1, 3)
    return min(magnitude, max(min(magnitude // 8, 2_048), 256))


def score_then_learn(stack: Stack, key: int, X: Floats, y: Ints, w: Floats) -> Floats:
    """Each row's probability if the classes were equally common."""
    proba, done = np.empty(len(y)), 0
    while done < len(y):
        n_learned = sum(stack.n_seen.tolist())
        period = _refit_period(n_learned)
        due = (n_learned // period + 1) * period
        rows = slice(done, done := end_after(y, done, due - n_learned))
        _score_then_learn(
            stack, key, X[rows], scaled(stack.scaler, X[rows]), y[rows], w[rows], proba[rows]
        )
        count_categories(stack.scaler, X[rows], y[rows])
        if sum(stack.n_seen.tolist()) == due:
            follow_switches(stack.scaler, X[done - 1])
            _rescale(stack, period, rate=max(period / due, 0.05))
    return proba


def _rescale(stack: Stack, n_new: int, rate: float) -> None:
    y, places = np.nonzero(stack.weights)
    refit(stack.scaler, stack.rows[y, places], y, n_new, rate)
    _represent_memory(stack)


def _represent_memory(stack: Stack) -> None:
    """Work out the remembered rows' points and inputs, by the scales as they are now."""
    y, places = map(np.ascontiguousarray, np.nonzero(stack.weights))
    _remember_scaled(stack, scaled(stack.scaler, stack.rows[y, places]), y, places)


@entry_kernel
def _remember_scaled(stack: Stack, Z: Floats32, y: Ints, places: Ints) -> None:
    point = stack_array(Z.shape[1], np.float32)
    for i in range(len(y)):
        _represent(stack.scaler, Z[i], point, stack.inputs[y[i], places[i]])
        for j in range(len(point)):
            stack.points.coordinates[y[i], j, places[i]] = point[j]


@inlined
def _represent(scaler: Scaler, z: Floats32, point: Floats32, inputs: Floats32) -> None:
    """The network also gets squares, with which one unit can close round a cluster."""
    for j in range(len(z)):
        value = z[j] if z[j] == z[j] else np.float32(0.0)
        square = value * value - 1.0 if abs(value) < 2.0 else 4.0 * abs(value) - 5.0
        emphasis = np.sqrt(scaler.relevance[j])
        point[j], inputs[j] = value * scaler.relevance[j], value * emphasis
        inputs[len(z) + j] = (square if z[j] == z[j] else -2.0) * emphasis  # No square is as low.
    inputs[2 * len(z)] = 1.0


@inlined
def _opinions(
    stack: Stack, point: Floats32, network: float, linear: float, curved: float, out: Floats
) -> None:
    near_0, typical_0, recent_0 = log_distances(stack.points, 0, stack.n_seen[0], point)
    near_1, typical_1, recent_1 = log_distances(stack.points, 1, stack.n_seen[1], point)
    opinions = (
        near_0 - near_1,
        2.0 * (typical_0 - typical_1),
        recent_0 - recent_1,
        # A row right next to one positive is of its burst, whatever the region is like.
        max(near_0 - near_1 - 0.6, 0.0),
        max(typical_1 - near_1 - 1.4, 0.0),
        0.5 * min(max(network, -8.0), 8.0),
        0.5 * min(max(network, -2.7), 2.7),
        0.5 * min(max(linear, -12.0), 12.0),
        0.5 * min(max(curved, -12.0), 12.0),
        1.0,
    )
    for k, opinion in enumerate(opinions):
        out[k] = opinion * stack.heard[k]


@entry_kernel
def _score_then_learn(
    stack: Stack, key: int, X: Floats, Z: Floats32, y: Ints, w: Floats, proba: Floats
) -> None:
    size, n_features = stack.rows.shape[1], X.shape[1]
    point, inputs = stack_array(n_features, np.float32), stack_array(2 * n_features + 1, np.float32)
    units, opinions = stack_array(N_UNITS, np.float32), stack_array(len(stack.heard), np.float64)
    for i in range(len(y)):
        _represent(stack.scaler, Z[i], point, inputs)
        linear, curved = additive_log_odds(stack.additive, Z[i], stack.scaler.relevance)
        _opinions(
            stack, point, forward(stack.network, AVERAGE, inputs, units), linear, curved, opinions
        )
        log_odds, c = log_odds_of(stack.stacker, opinions), y[i]
        proba[i] = sigmoid(log_odds)
        if c == UNLABELLED:
            continue

        n_learned, n_other = stack.n_seen[0] + stack.n_seen[1] + 1, stack.n_seen[1 - c]
        balanced = w[i] * balancing_weight(stack.share[0], c)
        stack.share[0] = followed_share(stack.share[0], c, n_learned - 1)
        update(stack.stacker, opinions, log_odds, c, balanced)
        learn_additive(
            stack.additive,
            Z[i],
            stack.scaler.relevance,
            linear,
            curved,
            c,
            balanced,
            min(stack.n_seen[c], n_other),
        )

        # Each row is paired with one of the other class from memory, mostly a recent one.
        add_gradient(stack.network, inputs, c, w[i])
        if n_other:
            replayed = (n_other - 1 - int(min(n_other, size) * uniform(key, n_learned) ** 3)) % size
            add_gradient(
                stack.network, stack.inputs[1 - c, replayed], 1 - c, stack.weights[1 - c, replayed]
            )
        if n_learned % ROWS_PER_STEP == 0:
            take_step(stack.network, n_learned // ROWS_PER_STEP)

        place = stack.n_seen[c] % size
        stack.n_seen[c] += 1
        stack.weights[c, place] = w[i]
        for j in range(n_features):
            stack.rows[c, place, j], stack.points.coordinates[c, j, place] = X[i, j], point[j]
        for j in range(len(inputs)):
            stack.inputs[c, place, j] = inputs[j]
