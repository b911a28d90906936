"""How often each member learns each row. This depends on the labels alone."""

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.online.class_sizes import count_class
from skewstream.online.poisson import new_poisson_table, tabled_poisson
from skewstream.random import subkey
from skewstream.schema import UNLABELLED

PLAIN, OVERSAMPLE, UNDERSAMPLE = range(3)


@entry_kernel
def draw_weights(
    y: Ints,
    w: Floats,
    sampling: int,
    decay: float,
    key: int,
    class_sizes: Floats,
    n_learned: Ints,
    weights: Floats,
) -> None:
    """Draw the members' Poisson weights, and move `class_sizes` and `n_learned` on.

    y, w : (n_rows,)
    class_sizes : (n_classes,)
    n_learned : (1,)
    weights : (n_members, n_rows), gets the result
    """
    table = new_poisson_table()
    for i in range(len(y)):
        if y[i] == UNLABELLED:
            continue
        smallest, largest = count_class(class_sizes, y[i], decay)
        target = largest if sampling == OVERSAMPLE else smallest
        rate = 1.0 if sampling == PLAIN else target / class_sizes[y[i]]
        row_key = subkey(key, n_learned[0])
        n_learned[0] += 1
        for member in range(len(weights)):
            weights[member, i] = tabled_poisson(table, rate, row_key, member) * w[i]
