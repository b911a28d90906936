"""From a stage to its concept, and to a function that draws its rows."""

import itertools
from collections.abc import Callable

import numpy as np

from skewstream.arrays import Floats
from skewstream.errors import InputError
from skewstream.random import subkey
from skewstream.streams.base import Block
from skewstream.streams.scenarios.classic import rules
from skewstream.streams.scenarios.classic.stage import Stage
from skewstream.streams.scenarios.difficulty.scenario import Scenario

RowSource = Callable[[int], Block]  # It returns the next so many rows.

# For each function, the offers of class 0. A character is a feature's value, or * for any.
_ASSET_PATTERNS = ("*2*3* 30**3", "*3*43", "*003* 411**", "0*3*0 73**0", "1*212 2**12")
# From this depth on, a node of a random tree has this chance of being a leaf.
_FIRST_LEAF_DEPTH, _CHANCE_OF_LEAF = 3, 0.15
# A word's frequency is its rank to this power. It has this chance of favouring each class.
_WORD_EXPONENT, _CHANCE_OF_FAVOURING = -1.5, 0.1
# A random concept is drawn again if a class gets under this part of an equal share of its rows.
_LEAST_PART, _MOST_CONCEPTS, _PROBED_PER_CLASS = 0.02, 200, 2_000


def source_of(stage: Stage, seed: int, number: int) -> RowSource:
    """Return the source of the rows of a chain's stage, whose place in that chain is `number`.

    The concept does not depend on the place, so that it can come back in a later stage.
    """
    concept_key, row_key = subkey(subkey(seed, 0), stage.concept), subkey(seed, number + 1)
    if stage.generator == "Brzezinski":
        return _difficulty_source(stage, concept_key, row_key)
    concept = concept_of(stage, concept_key)._replace(key=row_key)
    random, n_features = np.random.default_rng(row_key), len(stage.features)

    def rows(count: int) -> Block:
        wanted = random.choice(len(stage.shares), count, p=stage.class_shares)
        X = np.empty((count, n_features))
        if not rules.draw_wanted(concept, X, wanted):
            raise InputError(
                f"{stage.generator} all but never draws one of {len(stage.shares)} classes"
            )
        return Block(X, wanted)

    return rows


def _difficulty_source(stage: Stage, concept_key: int, row_key: int) -> RowSource:
    """Return rows of an endless difficulty scenario, which stands for the Brzezinski generator."""
    scenario = Scenario(
        n_rows=None,
        n_clusters=stage.n_clusters,
        minority_share=stage.class_shares[1],
        safe=max(1 - stage.borderline - stage.rare, 0),
        borderline=stage.borderline,
        rare=stage.rare,
        geometry="published",
        seed=concept_key // 2,  # A key has 63 bits, and a seed 62.
    )
    blocks = scenario.blocks(row_key)
    held = Block(np.empty((0, scenario.n_features)), np.empty(0, np.int64))

    def rows(count: int) -> Block:
        nonlocal held
        while len(held.y) < count:
            held = Block.join([held, next(blocks)])
        taken, held = held.take(slice(count)), held.take(slice(count, None))
        return taken

    return rows


def concept_of(stage: Stage, key: int) -> rules.Concept:
    """Return the stage's concept. A random one is drawn until it gives every class some rows."""
    n_classes, random = len(stage.shares), np.random.default_rng(key)
    for _ in range(_MOST_CONCEPTS):
        generator, function, definition = _draw_definition(stage, random)
        concept = rules.Concept(
            generator=generator,
            function=function,
            n_classes=n_classes,
            noise=stage.noise_or_default,
            definition=definition,
            key=key,
            counters=np.zeros(2, np.int64),
        )
        if _gives_every_class(concept, stage):
            return concept
    raise InputError(
        f"{stage.generator} found no concept with {n_classes} classes; raise n_centroids or depth"
    )


def _gives_every_class(concept: rules.Concept, stage: Stage) -> bool:
    """Draw some rows of a concept that might lack a class, and return whether all are there."""
    if concept.generator not in (rules.RBF, rules.TREE, rules.TEXT):
        return True
    if concept.generator == rules.TEXT and not {-1, 1} <= set(concept.definition[:, rules.CLASS]):
        return False  # Without words that favour a class, the drawing of a text might never end.
    y = np.empty((concept.n_classes, _PROBED_PER_CLASS), np.int64)
    X = np.empty((_PROBED_PER_CLASS, len(stage.features)))
    for part in y:
        rules.draw_labelled(concept, X, part)
    counts = np.bincount(y.ravel(), minlength=concept.n_classes)
    return int(counts.min()) >= _LEAST_PART * _PROBED_PER_CLASS


def _draw_definition(stage: Stage, random: np.random.Generator) -> tuple[int, int, Floats]:
    """Return the `generator`, the `function` and the `definition` of a `Concept`."""
    n_features, empty = len(stage.features), np.zeros((0, 0))
    match stage.generator:
        case "AssetNegotiation":
            patterns = _ASSET_PATTERNS[stage.function - 1].split()
            codes = [
                [rules.ANY_VALUE if value == "*" else int(value) for value in pattern]
                for pattern in patterns
            ]
            return rules.ASSETS, stage.function, np.array(codes, float)
        case "Hyperplane":
            definition = np.column_stack([random.random(n_features), np.ones(n_features)])
            return rules.HYPERPLANE, int(stage.moving), definition
        case "RandomRBF":
            definition = random.random((stage.n_centroids, rules.CENTRE + n_features))
            definition[:, rules.CUMULATIVE_SHARE] = _cumulative(
                definition[:, rules.CUMULATIVE_SHARE]
            )
            definition[:, rules.CLASS] = random.integers(len(stage.shares), size=len(definition))
            return rules.RBF, 0, definition
        case "RandomTree":
            return rules.TREE, stage.n_categorical, _random_tree(stage, random)
        case "Text":
            shares = _cumulative(np.arange(1.0, n_features + 1) ** _WORD_EXPONENT)
            chances = _CHANCE_OF_FAVOURING, _CHANCE_OF_FAVOURING, 1 - 2 * _CHANCE_OF_FAVOURING
            favoured = random.choice([-1, 1, 0], n_features, p=chances)
            return rules.TEXT, 0, np.column_stack([shares, favoured])
    fixed = {"Agrawal": rules.AGRAWAL, "Mixed": rules.MIXED, "SEA": rules.SEA, "Sine": rules.SINE}
    return fixed[stage.generator], stage.function, empty


def _cumulative(weights: Floats) -> Floats:
    return weights.cumsum() / weights.sum()


def _random_tree(stage: Stage, random: np.random.Generator) -> Floats:
    """Return a tree's definition, with a row for each node, level by level."""
    # For each node: its depth, and the range that its path leaves to each feature that may still be
    # used. The list grows as the loop goes through it.
    waiting = [(0, dict.fromkeys(range(stage.n_features), (0.0, 1.0)))]
    nodes = []
    for depth, ranges in waiting:
        if depth >= stage.depth or (
            depth >= _FIRST_LEAF_DEPTH and random.random() < _CHANCE_OF_LEAF
        ):
            nodes.append((rules.LEAF, float(random.integers(len(stage.shares))), 0))
            continue
        feature = list(ranges)[random.integers(len(ranges))]
        low, high = ranges[feature]
        threshold = random.uniform(low, high)
        nodes.append((feature, threshold, len(waiting)))
        if feature < stage.n_categorical:
            others = {j: limits for j, limits in ranges.items() if j != feature}
            waiting += itertools.repeat((depth + 1, others), rules.TREE_VALUES)
        else:
            halves = (low, threshold), (threshold, high)
            waiting += [(depth + 1, ranges | {feature: half}) for half in halves]
    return np.array(nodes, float)
