"""How each of MOA's classic generators draws a row and labels it.

Each has a kernel that fills a row `x`, of shape (n_features,), and returns its class. The numbers
in their rules are part of the generators' published definitions.
"""

import math
from typing import NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.random import normal, uniform

AGRAWAL, ASSETS, HYPERPLANE, MIXED, RBF, TREE, SEA, SINE, TEXT = range(9)

ASSET_VALUES = (8, 8, 9, 8, 5)  # the number of values of each feature of an offer
TREE_VALUES = 5  # the number of values of each category of a random tree
ANY_VALUE = -1.0  # in a pattern of offers
LEAF = -1.0  # in place of a node's feature

# The columns of a concept's definition. That of a hyperplane has a row for each feature.
WEIGHT, DIRECTION = range(2)
# That of an RBF has a row for each centroid. That of a text has the first two, for each word.
CUMULATIVE_SHARE, CLASS, DEVIATION, CENTRE = range(4)
# That of a tree has a row for each node.
FEATURE, THRESHOLD_OR_CLASS, FIRST_CHILD = range(3)

_N_DRAWS, _N_ROWS = range(2)
_TEXT_LENGTH, _TEXT_LENGTH_DEVIATION = 15.0, 15.0  # in words

_SEA_THRESHOLDS = (8.0, 9.0, 7.0, 9.5)
_HYPERPLANE_STEP, _CHANCE_OF_TURNING = 0.1, 0.1
_MOST_DRAWS_FOR_A_ROW = 10**8


class Concept(NamedTuple):
    """A generator's rule, and the state of its random draws."""

    generator: int  # AGRAWAL, ASSETS and so on
    # The number of the rule. A hyperplane has 1 here if it moves, and a tree its number of
    # categorical features.
    function: int
    n_classes: int
    noise: float
    definition: Floats  # two-dimensional, and empty for a generator whose rule is fixed
    key: int
    counters: Ints  # (2,): the _N_DRAWS of random numbers so far, and the _N_ROWS


@entry_kernel
def draw_labelled(concept: Concept, X: Floats, y: Ints) -> None:
    """Fill `X` and `y` with rows as the generator draws them, in its natural class shares.

    X : (n_rows, n_features)
    y : (n_rows,)
    """
    for i in range(len(y)):
        y[i] = _draw_row(concept, X[i])


@entry_kernel
def draw_wanted(concept: Concept, X: Floats, wanted: Ints) -> bool:
    """Fill `X` with rows of the wanted classes, or return False if one of those never comes.

    Rows are drawn and discarded until one has the wanted label.

    X : (n_rows, n_features)
    wanted : (n_rows,)
    """
    for i in range(len(wanted)):
        n_draws = 1
        while _draw_row(concept, X[i]) != wanted[i]:
            n_draws += 1
            if n_draws > _MOST_DRAWS_FOR_A_ROW:
                return False
    return True


@inlined
def _uniform(concept: Concept) -> float:
    concept.counters[_N_DRAWS] += 1
    return uniform(concept.key, concept.counters[_N_DRAWS])


@inlined
def _normal(concept: Concept) -> float:
    concept.counters[_N_DRAWS] += 1
    return normal(concept.key, concept.counters[_N_DRAWS])


@inlined
def _between(concept: Concept, low: float, high: float) -> float:
    return low + _uniform(concept) * (high - low)


@inlined
def _integer_below(concept: Concept, count: int) -> int:
    return int(_uniform(concept) * count)


@inlined
def _fill_uniformly(concept: Concept, x: Floats, width: float) -> None:
    for j in range(len(x)):
        x[j] = width * _uniform(concept)


@inlined
def _draw_row(concept: Concept, x: Floats) -> int:
    """Fill `x` and return its label. Noise turns class 0 into 1, and any other class into 0."""
    generator = concept.generator
    concept.counters[_N_ROWS] += 1
    if generator == AGRAWAL:
        return _agrawal(concept, x)
    if generator == ASSETS:
        label = _assets(concept, x)
    elif generator == HYPERPLANE:
        label = _hyperplane(concept, x)
    elif generator == RBF:
        label = _rbf(concept, x)
    elif generator == TREE:
        label = _tree(concept, x)
    elif generator == TEXT:
        label = _text(concept, x)
    elif generator == SEA:
        _fill_uniformly(concept, x, 10.0)
        label = int(x[0] + x[1] > _SEA_THRESHOLDS[concept.function - 1])
    else:
        _fill_uniformly(concept, x, 1.0)
        is_inverted = concept.function % 2 == 0
        label = int(_meets_sine_or_mixed(concept, x) == is_inverted)
    if concept.noise > 0.0 and _uniform(concept) < concept.noise:
        return int(label == 0)
    return label


@inlined
def _meets_sine_or_mixed(concept: Concept, x: Floats) -> bool:
    """Return whether the row meets the rule. Mixed first turns two numbers into categories."""
    if concept.generator == MIXED:
        x[0], x[1] = x[0] < 0.5, x[1] < 0.5
        return x[0] + x[1] + _is_under_wave(x[2], x[3]) >= 2.0
    return x[1] < math.sin(x[0]) if concept.function <= 2 else _is_under_wave(x[0], x[1])


@inlined
def _is_under_wave(across: float, up: float) -> bool:
    return up < 0.5 + 0.3 * math.sin(3.0 * math.pi * across)


@inlined
def _hyperplane(concept: Concept, x: Floats) -> int:
    """Label a row by its weighted mean, and then move the weights if the hyperplane moves."""
    _fill_uniformly(concept, x, 1.0)
    weighted, total = 0.0, 0.0
    is_moving = concept.function == 1
    for j, feature in enumerate(concept.definition):
        weighted, total = weighted + feature[WEIGHT] * x[j], total + feature[WEIGHT]
        if is_moving:
            feature[WEIGHT] += _HYPERPLANE_STEP * feature[DIRECTION]
            feature[DIRECTION] *= -1.0 if _uniform(concept) < _CHANCE_OF_TURNING else 1.0
    ratio = weighted / total
    if concept.n_classes == 2:
        return int(ratio >= 0.5)
    return math.ceil(concept.n_classes * ratio) - 1 if 0.0 < ratio <= 1.0 else 0


@inlined
def _pick_by_share(concept: Concept) -> int:
    """Pick a centroid or a word with the chance of its share, by bisection."""
    point, low, high = _uniform(concept), 0, len(concept.definition) - 1
    while low < high:
        middle = (low + high) // 2
        if concept.definition[middle, CUMULATIVE_SHARE] <= point:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _rbf(concept: Concept, x: Floats) -> int:
    """Step away from a random centroid, in a random direction and by a normal distance."""
    centroid, squares = concept.definition[_pick_by_share(concept)], 0.0
    for j in range(len(x)):
        x[j] = _between(concept, -1.0, 1.0)
        squares += x[j] * x[j]
    scale = _normal(concept) * centroid[DEVIATION] / math.sqrt(squares)
    for j in range(len(x)):
        x[j] = centroid[CENTRE + j] + scale * x[j]
    return int(centroid[CLASS])


@inlined
def _tree(concept: Concept, x: Floats) -> int:
    """Label a uniform row by the leaf that it reaches. Its first features are the categories."""
    n_categorical = concept.function
    _fill_uniformly(concept, x, 1.0)
    for j in range(n_categorical):
        x[j] = int(x[j] * TREE_VALUES)
    node = concept.definition[0]
    while node[FEATURE] != LEAF:
        j = int(node[FEATURE])
        branch = x[j] if j < n_categorical else 1.0 * (x[j] >= node[THRESHOLD_OR_CLASS])
        node = concept.definition[int(node[FIRST_CHILD] + branch)]
    return int(node[THRESHOLD_OR_CLASS])


@inlined
def _text(concept: Concept, x: Floats) -> int:
    """Mark words as present until they favour one class more than the other.

    A word's CLASS is −1 if it favours class 0, 1 if it favours class 1, and otherwise 0.
    """
    for j in range(len(x)):
        x[j] = 0.0
    balance = 0.0
    while balance == 0.0:
        n_words = math.floor(_TEXT_LENGTH + _TEXT_LENGTH_DEVIATION * _normal(concept))
        for _ in range(max(1, n_words)):
            word = _pick_by_share(concept)
            x[word] = 1.0
            balance += concept.definition[word, CLASS]
    return int(balance > 0.0)


@inlined
def _assets(concept: Concept, x: Floats) -> int:
    """Draw an offer. The classes take turns, and one of class 0 must fit one of the patterns."""
    label = concept.counters[_N_ROWS] % 2
    while True:
        for j in range(len(x)):
            x[j] = _integer_below(concept, ASSET_VALUES[j])
        if label == 1:
            return label
        for pattern in concept.definition:
            n_misfits = 0
            for j in range(len(x)):
                n_misfits += pattern[j] != ANY_VALUE and pattern[j] != x[j]
            if n_misfits == 0:
                return label


@inlined
def _agrawal(concept: Concept, x: Floats) -> int:
    """Draw a loan application, and label it by its values before they are perturbed.

    Money is in thousands until the row is written.
    """
    salary = _between(concept, 20.0, 150.0)
    commission = 0.0 if salary >= 75.0 else _between(concept, 10.0, 75.0)
    age, education, zipcode = (
        20 + _integer_below(concept, 61),
        _integer_below(concept, 5),
        _integer_below(concept, 9),
    )
    house = (9 - zipcode) * 100.0 * _between(concept, 0.5, 1.5)
    years, loan = 1 + _integer_below(concept, 30), _between(concept, 0.0, 500.0)
    x[0] = 1_000 * _perturbed(concept, salary, 130.0, 20.0, 150.0)
    x[1] = 1_000 * _perturbed(concept, commission, 65.0, 10.0, 75.0) if commission else 0.0
    x[2] = round(_perturbed(concept, 1.0 * age, 60.0, 20.0, 80.0))
    x[3], x[4], x[5] = education, _integer_below(concept, 20), zipcode
    x[6] = 1_000 * _perturbed(concept, house, (9 - zipcode) * 100.0, 0.0, 135.0)
    x[7] = round(_perturbed(concept, 1.0 * years, 29.0, 1.0, 30.0))
    x[8] = 1_000 * _perturbed(concept, loan, 500.0, 0.0, 500.0)
    age_band = (age >= 40) + (age >= 60)
    return int(not _is_class_0(concept.function, age_band, salary, education, loan))


@inlined
def _perturbed(concept: Concept, value: float, span: float, low: float, high: float) -> float:
    """Move a value by up to `noise` times its span, and keep it from `low` to `high`."""
    return min(max(value + span * concept.noise * _between(concept, -1.0, 1.0), low), high)


@inlined
def _is_class_0(function: int, band: int, salary: float, education: int, loan: float) -> bool:
    """Apply one of Agrawal's functions. `band` is 0 under the age of 40, 1 under 60, and else 2."""
    lowest_salary = (50.0, 75.0, 25.0)[band]
    fits_salary = lowest_salary <= salary <= lowest_salary + 50.0
    fits_education = band <= education <= (1, 3, 4)[band]
    if function == 1:
        return band != 1
    if function == 3:
        return fits_education
    if function == 4 and fits_education:
        lowest_salary = (25.0, 50.0, 50.0)[band]
        return lowest_salary <= salary <= lowest_salary + 50.0
    if function == 5:
        lowest_loan = (100.0, 200.0, 300.0)[band] if fits_salary else (200.0, 300.0, 100.0)[band]
        return lowest_loan <= loan <= lowest_loan + 200.0
    return fits_salary
