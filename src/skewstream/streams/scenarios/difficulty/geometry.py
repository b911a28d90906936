"""What "inside" and "overlap" mean, in the published geometry and for true ellipsoids."""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.world import NOW, World

# A zone's half-axes are the cluster's own plus this many border widths.
CORE, BORDER, NEAR = 0.0, 1.0, 2.0


@inlined
def _inverse_square_reach(x: Floats, centre: Floats, radii: Floats, margin: float) -> float:
    """Return 1 / R², where R is how far the published shape reaches from its centre towards `x`.

    With more than two features that shape is no ellipsoid, but the published streams were made with
    it. In some directions it is undefined, and the result is NaN.

    x, centre, radii : (n_features,)
    """
    inverse = 1.0 / (radii[0] + margin) ** 2
    spread = (x[0] - centre[0]) ** 2 + (x[1] - centre[1]) ** 2
    for j in range(1, len(x)):
        step = (x[j] - centre[j]) ** 2
        inverse += step / spread * (1.0 / (radii[j] + margin) ** 2 - inverse)
        inverse = inverse if step <= spread else math.nan
        spread += step
    return inverse


@inlined
def _power_sum(x: Floats, centre: Floats) -> float:
    """Return the Minkowski distance of order d to the power d, for d features."""
    total = 0.0
    for j in range(len(x)):
        total += _power(abs(x[j] - centre[j]), len(x))
    return total


@inlined
def _power(base: float, exponent: int) -> float:
    product = base
    for _ in range(exponent - 1):
        product *= base
    return product


@inlined
def is_inside(world: World, cluster: int, zone: float, x: Floats) -> bool:
    """Return whether `x` lies within a cluster's zone, which is CORE, BORDER or NEAR.

    Each zone includes the smaller ones.
    """
    centre, radii = world.centres[NOW, cluster], world.radii[NOW, cluster]
    margin = zone * world.borders[NOW, cluster]
    if world.settings[0]["ellipsoid"]:
        total = 0.0
        for j in range(len(x)):
            total += ((x[j] - centre[j]) / (radii[j] + margin)) ** 2
        return total < 1.0
    farthest, longest = 0.0, 0.0
    for j in range(len(x)):
        farthest, longest = max(farthest, abs(x[j] - centre[j])), max(longest, radii[j])
    # This settles most points cheaply, since the shape never reaches beyond its longest half-axis.
    if farthest >= longest + margin:
        return False
    inverse = _inverse_square_reach(x, centre, radii, margin)
    # This is "distance < R", with both sides raised to the power 2d so that no root is needed.
    return _power_sum(x, centre) ** 2 * _power(inverse, len(x)) < 1.0


@inlined
def outer_radius(world: World, cluster: int) -> float:
    """Return the radius of a ball that holds the cluster and its border."""
    longest = 0.0
    for radius in world.radii[NOW, cluster]:
        longest = max(longest, radius)
    return longest + world.borders[NOW, cluster]


@inlined
def distance(one: Floats, other: Floats) -> float:
    total = 0.0
    for j in range(len(one)):
        total += (one[j] - other[j]) ** 2
    return math.sqrt(total)


@tight_kernel
def would_overlap(world: World, one: int, at: Floats, other: int, other_at: Floats) -> bool:
    """Return whether two clusters, borders included, would overlap if they had these centres."""
    if world.settings[0]["ellipsoid"]:
        return distance(at, other_at) < outer_radius(world, one) + outer_radius(world, other)
    reach = _inverse_square_reach(other_at, at, world.radii[NOW, one], 0.0) ** -0.5
    reach += _inverse_square_reach(at, other_at, world.radii[NOW, other], 0.0) ** -0.5
    reach += world.borders[NOW, one] + world.borders[NOW, other]
    return reach > _power_sum(at, other_at) ** (1.0 / len(at))
