"""From a stage to the source of its rows."""

import itertools
from collections.abc import Callable

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.random import subkey
from skewstream.streams.base import Block
from skewstream.streams.scenarios.classic import rules
from skewstream.streams.scenarios.classic.stage import Stage
from skewstream.streams.scenarios.difficulty.scenario import Scenario

Source = Callable[[int], Block]  # gives the next so many rows

_ASSET_PATTERNS = ("*2*3* 30**3", "*3*43", "*003* 411**", "0*3*0 73**0", "1*212 2**12")
_FIRST_LEAF_DEPTH, _CHANCE_OF_LEAF = 3, 0.15
_WORD_EXPONENT, _CHANCE_OF_FAVOURING = -1.5, 0.1
# A random concept is drawn again if a class gets under this part of an equal share of its rows.
_LEAST_PART, _MOST_CONCEPTS, _PROBED_PER_CLASS = 0.02, 200, 2_000


def source_of(stage: Stage, seed: int, number: int) -> Source:
    """The concept depends on the seed alone, and the rows on the stage's number too."""
    concept_key, row_key = subkey(subkey(seed, 0), stage.concept), subkey(seed, number + 1)
    if stage.generator == "Brzezinski":
        return _difficulty_source(stage, concept_key, row_key)
    concept, random = (
        concept_of(stage, concept_key)._replace(key=row_key),
        np.random.default_rng(row_key),
    )
    n_features = len(stage.features)

    def rows(count: int) -> Block:
        wanted = random.choice(len(stage.shares), count, p=stage.class_shares)
        X = np.empty((count, n_features))
        if not rules.draw_wanted(concept, X, wanted):
            raise InputError(
                f"{stage.generator} all but never draws one of {len(stage.shares)} classes"
            )
        return Block(X, wanted)

    return rows


def _difficulty_source(stage: Stage, concept_key: int, row_key: int) -> Source:
    scenario = Scenario(
        n_rows=None,
        n_clusters=stage.n_clusters,
        minority_share=stage.class_shares[1],
        safe=max(1 - stage.borderline - stage.rare, 0),
        borderline=stage.borderline,
        rare=stage.rare,
        geometry="published",
        seed=concept_key // 2,
    )
    blocks, held = scenario.blocks(row_key), Block(np.empty((0, 5)), np.empty(0, np.int64))

    def rows(count: int) -> Block:
        nonlocal held
        while len(held.y) < count:
            held = Block.join([held, next(blocks)])
        taken, held = held.take(slice(count)), held.take(slice(count, None))
        return taken

    return rows


def concept_of(stage: Stage, key: int) -> rules.Concept:
    n_classes, random = len(stage.shares), np.random.default_rng(key)
    for _ in range(_MOST_CONCEPTS):
        generator, function, table = _drawn_concept(stage, random)
        concept = rules.Concept(
            generator,
            function,
            n_classes,
            stage.noise_or_default,
            table,
            key,
            np.zeros(2, np.int64),
        )
        if generator not in (rules.RBF, rules.TREE, rules.TEXT):
            return concept
        has_words_for_both = {-1, 1} <= set(table[:, rules.CLASS])  # or else a draw may never end
        if generator != rules.TEXT or has_words_for_both:
            counts = np.bincount(_labels_of(concept, stage), minlength=n_classes)
            if counts.min() >= _LEAST_PART * _PROBED_PER_CLASS:
                return concept
    raise InputError(
        f"{stage.generator} found no concept with {n_classes} classes; raise n_centroids or depth"
    )


def _labels_of(concept: rules.Concept, stage: Stage) -> Ints:
    y = np.empty((concept.n_classes, _PROBED_PER_CLASS), np.int64)
    X = np.empty((_PROBED_PER_CLASS, len(stage.features)))
    for part in y:
        rules.draw_labelled(concept, X, part)
    return y.ravel()


def _drawn_concept(stage: Stage, random: np.random.Generator) -> tuple[int, int, Floats]:
    """The first, second and fifth fields of a `Concept`."""
    n_features, no_table = len(stage.features), np.zeros((0, 0))
    match stage.generator:
        case "AssetNegotiation":
            patterns = _ASSET_PATTERNS[stage.function - 1].split()
            codes = [[rules.ANY_VALUE if c == "*" else int(c) for c in own] for own in patterns]
            return rules.ASSETS, stage.function, np.array(codes, float)
        case "Hyperplane":
            table = np.column_stack([random.random(n_features), np.ones(n_features)])
            return rules.HYPERPLANE, int(stage.moving), table
        case "RandomRBF":
            table = random.random((stage.n_centroids, rules.CENTRE + n_features))
            table[:, rules.CUMULATIVE_SHARE] = _cumulative(table[:, rules.CUMULATIVE_SHARE])
            table[:, rules.CLASS] = random.integers(len(stage.shares), size=len(table))
            return rules.RBF, 0, table
        case "RandomTree":
            return rules.TREE, stage.n_categorical, _random_tree(stage, random)
        case "Text":
            shares = _cumulative(np.arange(1.0, n_features + 1) ** _WORD_EXPONENT)
            chances = _CHANCE_OF_FAVOURING, _CHANCE_OF_FAVOURING, 1 - 2 * _CHANCE_OF_FAVOURING
            return (
                rules.TEXT,
                0,
                np.column_stack([shares, random.choice([-1, 1, 0], n_features, p=chances)]),
            )
    fixed = {"Agrawal": rules.AGRAWAL, "Mixed": rules.MIXED, "SEA": rules.SEA, "Sine": rules.SINE}
    return fixed[stage.generator], stage.function, no_table


def _cumulative(weights: Floats) -> Floats:
    return weights.cumsum() / weights.sum()


def _random_tree(stage: Stage, random: np.random.Generator) -> Floats:
    """A row for each node, level by level."""
    # A node's depth, and the range that its path leaves to each feature that may still be used.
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
            others = {j: own for j, own in ranges.items() if j != feature}
            waiting += itertools.repeat((depth + 1, others), rules.TREE_VALUES)
        else:
            halves = (low, threshold), (threshold, high)
            waiting += [(depth + 1, ranges | {feature: half}) for half in halves]
    return np.array(nodes, float)
