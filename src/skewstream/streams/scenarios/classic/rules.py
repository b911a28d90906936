"""How each generator draws a row and labels it."""

import math
from typing import NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.random import normal, uniform

AGRAWAL, ASSETS, HYPERPLANE, MIXED, RBF, TREE, SEA, SINE, TEXT = range(9)

ASSET_VALUES = (8, 8, 9, 8, 5)
TREE_VALUES = 5
ANY_VALUE = LEAF = -1.0
# The columns of a concept's table, for the generators that have one.
WEIGHT, DIRECTION = range(2)  # of a hyperplane's feature
CUMULATIVE_SHARE, CLASS, DEVIATION, CENTRE = range(4)  # of a centroid; the first two, of a word
FEATURE, THRESHOLD_OR_CLASS, FIRST_CHILD = range(3)  # of a tree's node

_SEA_THRESHOLDS = (8.0, 9.0, 7.0, 9.5)
_HYPERPLANE_STEP, _CHANCE_OF_TURNING = 0.1, 0.1
_MOST_DRAWS_FOR_A_ROW = 10**8


class Concept(NamedTuple):
    generator: int
    function: int  # A hyperplane moves if this is 1. For a tree, its number of categories.
    n_classes: int
    noise: float
    table: Floats
    key: int
    counters: Ints  # of the random numbers, and of the rows, drawn so far


@entry_kernel
def draw_labelled(concept: Concept, X: Floats, y: Ints) -> None:
    for i in range(len(y)):
        y[i] = _draw_row(concept, X[i])


@entry_kernel
def draw_wanted(concept: Concept, X: Floats, wanted: Ints) -> bool:
    """For each label, discard rows until one has it. False if a class never comes."""
    for i in range(len(wanted)):
        n_draws = 1
        while _draw_row(concept, X[i]) != wanted[i]:
            n_draws += 1
            if n_draws > _MOST_DRAWS_FOR_A_ROW:
                return False
    return True


@inlined
def _next(concept: Concept) -> float:
    concept.counters[0] += 1
    return uniform(concept.key, concept.counters[0])


@inlined
def _next_normal(concept: Concept) -> float:
    concept.counters[0] += 1
    return normal(concept.key, concept.counters[0])


@inlined
def _between(concept: Concept, low: float, high: float) -> float:
    return low + _next(concept) * (high - low)


@inlined
def _one_of(concept: Concept, count: int) -> int:
    return int(_next(concept) * count)


@inlined
def _fill(concept: Concept, x: Floats, width: float) -> None:
    for j in range(len(x)):
        x[j] = width * _next(concept)


@inlined
def _draw_row(concept: Concept, x: Floats) -> int:
    generator = concept.generator
    concept.counters[1] += 1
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
        _fill(concept, x, 10.0)
        label = int(x[0] + x[1] > _SEA_THRESHOLDS[concept.function - 1])
    else:
        _fill(concept, x, 1.0)
        is_inverted = concept.function % 2 == 0
        label = int(_meets_sine_or_mixed(concept, x) == is_inverted)
    if concept.noise > 0.0 and _next(concept) < concept.noise:
        return int(label == 0)
    return label


@inlined
def _meets_sine_or_mixed(concept: Concept, x: Floats) -> bool:
    if concept.generator == MIXED:
        x[0], x[1] = x[0] < 0.5, x[1] < 0.5
        return x[0] + x[1] + _is_under_wave(x[2], x[3]) >= 2.0
    return x[1] < math.sin(x[0]) if concept.function <= 2 else _is_under_wave(x[0], x[1])


@inlined
def _is_under_wave(across: float, up: float) -> bool:
    return up < 0.5 + 0.3 * math.sin(3.0 * math.pi * across)


@inlined
def _hyperplane(concept: Concept, x: Floats) -> int:
    _fill(concept, x, 1.0)
    weighted, total = 0.0, 0.0
    for j, own in enumerate(concept.table):
        weighted, total = weighted + own[WEIGHT] * x[j], total + own[WEIGHT]
        if concept.function:
            own[WEIGHT] += _HYPERPLANE_STEP * own[DIRECTION]
            own[DIRECTION] *= -1.0 if _next(concept) < _CHANCE_OF_TURNING else 1.0
    ratio = weighted / total
    if concept.n_classes == 2:
        return int(ratio >= 0.5)
    return math.ceil(concept.n_classes * ratio) - 1 if 0.0 < ratio <= 1.0 else 0


@inlined
def _by_share(concept: Concept) -> int:
    """A row of the table, by bisection."""
    point, low, high = _next(concept), 0, len(concept.table) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (middle + 1, high)
            if concept.table[middle, CUMULATIVE_SHARE] <= point
            else (low, middle)
        )
    return low


@inlined
def _rbf(concept: Concept, x: Floats) -> int:
    centroid, squares = concept.table[_by_share(concept)], 0.0
    for j in range(len(x)):
        x[j] = _between(concept, -1.0, 1.0)
        squares += x[j] * x[j]
    scale = _next_normal(concept) * centroid[DEVIATION] / math.sqrt(squares)
    for j in range(len(x)):
        x[j] = centroid[CENTRE + j] + scale * x[j]
    return int(centroid[CLASS])


@inlined
def _tree(concept: Concept, x: Floats) -> int:
    _fill(concept, x, 1.0)
    for j in range(concept.function):
        x[j] = int(x[j] * TREE_VALUES)
    node = concept.table[0]
    while node[FEATURE] != LEAF:
        j = int(node[FEATURE])
        branch = x[j] if j < concept.function else 1.0 * (x[j] >= node[THRESHOLD_OR_CLASS])
        node = concept.table[int(node[FIRST_CHILD] + branch)]
    return int(node[THRESHOLD_OR_CLASS])


@inlined
def _text(concept: Concept, x: Floats) -> int:
    """A word's CLASS is -1 or 1 if it favours one, and otherwise 0."""
    for j in range(len(x)):
        x[j] = 0.0
    balance = 0.0
    while balance == 0.0:
        for _ in range(max(1, math.floor(15.0 + 15.0 * _next_normal(concept)))):
            word = _by_share(concept)
            x[word] = 1.0
            balance += concept.table[word, CLASS]
    return int(balance > 0.0)


@inlined
def _assets(concept: Concept, x: Floats) -> int:
    """The table has the patterns, one of which a row of class 0 fits."""
    label = concept.counters[1] % 2
    while True:
        for j in range(len(x)):
            x[j] = _one_of(concept, ASSET_VALUES[j])
        if label:
            return label
        for pattern in concept.table:
            n_misfits = 0
            for j in range(len(x)):
                n_misfits += pattern[j] != ANY_VALUE and pattern[j] != x[j]
            if n_misfits == 0:
                return label


@inlined
def _agrawal(concept: Concept, x: Floats) -> int:
    """Money is in thousands until the row is written."""
    salary = _between(concept, 20.0, 150.0)
    commission = 0.0 if salary >= 75.0 else _between(concept, 10.0, 75.0)
    age, education, zipcode = 20 + _one_of(concept, 61), _one_of(concept, 5), _one_of(concept, 9)
    house = (9 - zipcode) * 100.0 * _between(concept, 0.5, 1.5)
    years, loan = 1 + _one_of(concept, 30), _between(concept, 0.0, 500.0)
    x[0] = 1_000 * _blurred(concept, salary, 130.0, 20.0, 150.0)
    x[1] = 1_000 * _blurred(concept, commission, 65.0, 10.0, 75.0) if commission else 0.0
    x[2] = round(_blurred(concept, 1.0 * age, 60.0, 20.0, 80.0))
    x[3], x[4], x[5] = education, _one_of(concept, 20), zipcode
    x[6] = 1_000 * _blurred(concept, house, (9 - zipcode) * 100.0, 0.0, 135.0)
    x[7] = round(_blurred(concept, 1.0 * years, 29.0, 1.0, 30.0))
    x[8] = 1_000 * _blurred(concept, loan, 500.0, 0.0, 500.0)
    return int(
        not _is_in_first_group(concept.function, (age >= 40) + (age >= 60), salary, education, loan)
    )


@inlined
def _blurred(concept: Concept, value: float, span: float, low: float, high: float) -> float:
    """The `noise` of Agrawal's generator moves its numbers, and not its labels."""
    return min(max(value + span * concept.noise * _between(concept, -1.0, 1.0), low), high)


@inlined
def _is_in_first_group(
    function: int, band: int, salary: float, education: int, loan: float
) -> bool:
    """`band` is 0 under the age of 40, 1 under 60, and otherwise 2."""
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
