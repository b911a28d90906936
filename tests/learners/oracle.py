"""A slow, obvious Hoeffding tree, written from its description."""

import math
from collections import Counter

import numpy as np
from scipy.special import logsumexp


def entropy(weights):
    shares = weights[weights > 0] / weights.sum()
    return -(shares * np.log2(shares)).sum()


class Normal:
    """Keeps every value, and works its moments out anew each time."""

    def __init__(self, pairs):
        values, weights = np.array(pairs).T
        self.weight, self.low, self.high = weights.sum(), values.min(), values.max()
        self.mean = np.average(values, weights=weights) if self.low < self.high else self.low
        squares = weights @ (values - self.mean) ** 2
        self.variance = squares / (self.weight - 1) if self.weight > 1 else 0.0

    def log_density(self, value):
        if self.variance == 0:
            return 0.0 if value == self.mean else -math.inf
        return (
            -((value - self.mean) ** 2 / self.variance + math.log(2 * math.pi * self.variance)) / 2
        )

    def weight_up_to(self, threshold):
        if not self.low <= threshold < self.high:
            return self.weight * (threshold >= self.high)
        return (
            self.weight * (1 + math.erf((threshold - self.mean) / math.sqrt(2 * self.variance))) / 2
        )


class Node:
    def __init__(self, tree, weights):
        self.tree, self.weights, self.last_attempt = tree, weights, weights.sum()
        self.rows, self.children = [], []
        self.majority_tally = self.bayes_tally = 0

    def pairs(self, j, c):
        return [(x[j], w) for x, y, w in self.rows if y == c and not math.isnan(x[j])]

    def counts(self, j):
        counts = [Counter() for _ in self.weights]
        for c, own in enumerate(counts):
            for value, w in self.pairs(j, c):
                own[int(value)] += w
        return counts, set().union(*counts)

    def bayes(self, x):
        if not self.rows:
            return self.weights
        logs = np.full(len(self.weights), -math.inf)
        for c in {y for _, y, _ in self.rows}:
            logs[c] = math.log(self.weights[c])
            for j in np.flatnonzero(~np.isnan(x)):
                if j in self.tree.categorical:
                    counts, seen = self.counts(j)
                    logs[c] += (
                        math.log((counts[c][x[j]] + 1) / (counts[c].total() + len(seen)))
                        if seen
                        else 0
                    )
                elif pairs := self.pairs(j, c):
                    logs[c] += Normal(pairs).log_density(x[j])
        return np.exp(logs - logsumexp(logs)) if logs.max() > -math.inf else 0 * self.weights

    def leaf_for(self, x):
        if not self.children:
            return self
        value = x[self.feature]
        if math.isnan(value) or (self.threshold is None and value >= len(self.children)):
            return self.heaviest.leaf_for(x)
        return self.children[
            int(value if self.threshold is None else value > self.threshold)
        ].leaf_for(x)

    def learn(self, x, y, w):
        self.majority_tally += w * (self.weights.any() and self.weights.argmax() == y)
        self.bayes_tally += w * (self.bayes(x).argmax() == y)
        self.weights[y] += w
        self.rows.append((x, y, w))
        if self.weights.sum() - self.last_attempt >= self.tree.grace_period:
            self.last_attempt = self.weights.sum()
            if np.count_nonzero(self.weights) > 1:
                self.attempt_split(len(x))

    def offer(self, j):
        """The merit, threshold and branches of a feature's best split, if it has one."""
        criterion, classes = self.tree.criterion, range(len(self.weights))
        if criterion != "info_gain" and not all(self.pairs(j, c) for c in classes):
            return None
        if j in self.tree.categorical:
            counts, seen = self.counts(j)
            if len(seen) < 2:
                return None
            branches = np.array([[own[k] for own in counts] for k in range(max(seen) + 1)], float)
            return self.merit(branches, criterion != "hellinger"), None, branches
        normals = [Normal(self.pairs(j, c)) if self.pairs(j, c) else None for c in classes]
        low = min((normal.low for normal in normals if normal), default=0)
        high = max((normal.high for normal in normals if normal), default=0)
        offers = []
        for threshold in (low + (high - low) / 11 * i for i in range(1, 11) if low < high):
            left = np.array([normal.weight_up_to(threshold) if normal else 0 for normal in normals])
            branches = np.array(
                [left, [normal.weight if normal else 0 for normal in normals] - left]
            )
            offers.append((self.merit(branches, criterion == "info_gain"), threshold, branches))
        best = max(offers, key=lambda offer: offer[0], default=None)
        if best and criterion == "gaussian_hellinger":
            (a, b), both = normals, normals[0].variance + normals[1].variance
            overlap = (
                0
                if both == 0
                else math.sqrt(2 * math.sqrt(a.variance * b.variance) / both)
                * math.exp(-((a.mean - b.mean) ** 2) / (4 * both))
            )
            return math.sqrt(1 - overlap), *best[1:]
        return best

    def merit(self, branches, needs_real_branches):
        sizes = branches.sum(axis=1) / branches.sum()
        if needs_real_branches and (sizes > 0.01).sum() < 2:
            return -math.inf
        if self.tree.criterion == "info_gain":
            return entropy(self.weights) - sizes @ [entropy(branch) for branch in branches]
        return np.linalg.norm(np.diff(np.sqrt(branches / branches.sum(axis=0))))

    def attempt_split(self, n_features):
        no_split = (0.0 if self.tree.criterion == "hellinger" else -math.inf, -1)
        offers = [(offer[0], j, *offer[1:]) for j in range(n_features) if (offer := self.offer(j))]
        if not offers:
            return
        *_, second, best = sorted([no_split, *offers], key=lambda offer: offer[:2])
        reach = math.log2(np.count_nonzero(self.weights))
        bound = reach * math.sqrt(math.log(1 / self.tree.delta) / (2 * self.weights.sum()))
        if float(best[0]) - float(second[0]) > bound or bound < self.tree.tie_threshold:
            _, self.feature, self.threshold, branches = best
            shares = self.weights / self.weights.sum()
            self.children = [Node(self.tree, (b if b.any() else shares).copy()) for b in branches]
            self.heaviest = self.children[branches.sum(axis=1).argmax()]


class Tree:
    def __init__(self, n_classes, categorical, grace_period, delta, tie_threshold, criterion):
        self.categorical, self.grace_period, self.delta = categorical, grace_period, delta
        self.tie_threshold, self.criterion = tie_threshold, criterion
        self.root = Node(self, np.zeros(n_classes))

    def predict_then_learn(self, x, y, w):
        leaf = self.root.leaf_for(x)
        scores = leaf.weights if leaf.majority_tally > leaf.bayes_tally else leaf.bayes(x)
        proba = scores / scores.sum() if scores.any() else np.full(len(scores), 1 / len(scores))
        leaf.learn(x, y, w)
        return proba
