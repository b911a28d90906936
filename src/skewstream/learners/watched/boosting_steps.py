"""The kernels of online boosting, in which each member hands a row's weight on to the next.

The weight rises if the member gets the row wrong, and falls if it gets it right.
"""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.scores import as_probabilities, batch_size, clear_lanes
from skewstream.learners.tree.stepping import take_batch
from skewstream.learners.watched.members import (
    ErrorWindows,
    Rows,
    note_errors,
    replace_worst,
    start_batch,
)
from skewstream.online.voting import FAINTEST_VOTE
from skewstream.random import poisson
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED

ADABOOST, ADAC2, RUSBOOST = range(3)
_LEAST_SHARE = 1e-6  # of a member's weight that counts as right, and as wrong, in its vote
_GREATEST_WEIGHT = 1e9

# The weight that a member has been handed with the rows that it got right and wrong, and with those
# of each class; and its weight in the vote.
TALLY = np.dtype([(name, "f8") for name in ("right", "wrong", "negative", "positive", "vote")])


class Rule(NamedTuple):
    method: int
    setting: float  # AdaC2's cost of a negative, or the negatives that RUSBoost learns per positive


class Tallies(NamedTuple):
    members: Records  # [member] of TALLY
    class_counts: Floats


class _Batch(NamedTuple):
    """A number for each row of a batch."""

    keys: Ints  # of its draws
    positive_shares: Floats  # among the labels up to it
    handed: Floats  # the weight that the present member is handed
    total_handed: Floats  # all that the member has been handed up to this row
    weights: Floats  # with which the member learns
    errors: Floats


@entry_kernel
def boost(
    forest: Forest, watch: ErrorWindows, tallies: Tallies, rule: Rule, key: int, rows: Rows
) -> None:
    """Take the members through the rows, in batches that end where one may be replaced."""
    size, counts, start = batch_size(forest, len(rows.y)), tallies.class_counts, 0
    log_scores = stack_array(len(counts) * size, np.float64)
    clear_lanes(log_scores)
    batch = _Batch(
        stack_array(size, np.int64),
        stack_array(size, np.float64),
        stack_array(size, np.float64),
        stack_array(size, np.float64),
        stack_array(size, np.float64),
        stack_array(size, np.float64),
    )
    while start < len(rows.y):
        span = slice(start, start + start_batch(watch, key, rows.y[start:], batch.keys))
        y, has_risen = rows.y[span], False
        for i, label in enumerate(y):
            if label != UNLABELLED:
                counts[label] += 1.0
                batch.positive_shares[i] = counts[POSITIVE] / (counts[NEGATIVE] + counts[POSITIVE])
                batch.handed[i] = 1.0
        for member, tally in enumerate(tallies.members):
            _draw_weights(tally, member, rule, y, rows.w[span], batch)
            take_batch(forest, member, rows.X[span], y, batch.weights, log_scores, batch.errors)
            _vote_and_hand_on(tally, rule, y, log_scores, batch, rows.scores[span])
            has_risen |= note_errors(watch, member, y, batch.errors)
        if has_risen:
            replace_worst(forest, watch)
        start += len(y)


@inlined
def _draw_weights(
    tally: np.void, member: int, rule: Rule, y: Ints, w: Floats, batch: _Batch
) -> None:
    for i, label in enumerate(y):
        if label != UNLABELLED:
            rate = batch.handed[i]
            if label == POSITIVE:
                tally["positive"] += rate
            else:
                tally["negative"] += rate
            batch.total_handed[i] = tally["positive"] + tally["negative"]
            if rule.method == RUSBOOST:
                rate = _undersampled(rate, tally, batch.positive_shares[i], label, rule.setting)
            batch.weights[i] = poisson(rate, batch.keys[i], member) * w[i]


@inlined
def _vote_and_hand_on(
    tally: np.void, rule: Rule, y: Ints, log_scores: Floats, batch: _Batch, scores: Floats
) -> None:
    """Row by row, add the member's vote to `scores`, and work out the next member's weight."""
    n_classes = scores.shape[1]
    stride = as_probabilities(log_scores, len(y), n_classes)
    probabilities = log_scores
    for i, label in enumerate(y):
        for c in range(n_classes):
            scores[i, c] += max(tally["vote"], FAINTEST_VOTE) * probabilities[c * stride + i]
        if label == UNLABELLED or not (batch.weights[i] > 0.0 or rule.method == RUSBOOST):
            continue
        is_wrong, weight = batch.errors[i] > 0.0, batch.handed[i]
        if rule.method == ADAC2 and label == NEGATIVE:
            weight *= rule.setting
        tally["wrong"] += weight * is_wrong
        tally["right"] += weight * (not is_wrong)
        total = batch.total_handed[i] if rule.method == ADAC2 else tally["right"] + tally["wrong"]
        # The rows that the member gets wrong are to have half of the weight between them.
        alike = tally["wrong"] if is_wrong else tally["right"]
        if alike > 0.0 and (rule.method != ADABOOST or tally["wrong"] > 0.0):
            weight = min(weight * total / (2.0 * alike), _GREATEST_WEIGHT)
        batch.handed[i], tally["vote"] = weight, _log_odds(tally, total, n_classes)


@inlined
def _undersampled(
    weight: float, tally: np.void, positive_share: float, y: int, negatives_per_positive: float
) -> float:
    """RUSBoost's Poisson rate for a row that was handed this weight."""
    if positive_share in (0.0, 1.0):
        return 1.0
    kept = negatives_per_positive * positive_share / (1.0 - positive_share)  # of the negatives
    positive, negative = tally["positive"], tally["negative"]
    scaled = (negatives_per_positive + 1.0) * positive_share * weight * (positive + negative)
    rate = scaled / (positive + kept * negative if y == POSITIVE else negative + positive / kept)
    return min(rate, _GREATEST_WEIGHT)


@inlined
def _log_odds(tally: np.void, total: float, n_classes: int) -> float:
    """The member's weight in the vote, which is 0 if it does no better than a guess."""
    least = max(_LEAST_SHARE * total, 1e-300)
    odds = (n_classes - 1) * max(tally["right"], least) / max(tally["wrong"], least)
    return math.log(odds) if odds > 1.0 else 0.0
