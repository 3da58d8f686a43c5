"""Which coefficients the data identify, and their sandwich covariance."""

from jaxtyping import Array

from nsim_jax.core.arrays import ratio, xp
from nsim_jax.core.effects import Sides, solve_effects, spread
from nsim_jax.core.linear import eliminate, gram, inner, weighted_sums


def _within(design: Array, weight: Array, sides: Sides) -> Array:
    """The design less its weighted projection on the zone effects."""
    right = tuple(weighted_sums(side, design, weight) for side in sides)
    absorbed, _ = solve_effects(weight, sides, tuple(side.prior for side in sides), right, 1e-8, 3000)
    return design - spread(absorbed, sides)


def identify(design: Array, used: Array, sides: Sides, free: Array) -> tuple[Array, Array]:
    """Which free columns neither the effects nor earlier columns explain, and each column's spread.

    All pairs weigh alike here, so that one vast flow cannot hide what the small ones identify.
    """
    weight = used.astype(design.dtype)
    within = _within(design, weight, sides)
    products = gram(within, weight)
    own = xp.diag(products)
    free = free & (own > 1e-18 * (design**2 * weight).sum(tuple(range(1, design.ndim))))
    _, free = eliminate(products, products[:, :0], free, 1e-10)
    return free, xp.where(free, xp.sqrt(own / weight.sum()), 1)


def covariance(
    design: Array, slope: Array, curvature: Array, sides: Sides, free: Array, clusters: Sides, nested: Array
) -> Array:
    """Robust or clustered, with the small-sample factors of fixest and pyfixest.

    Two-way clusters come as origins, destinations and pairs. `nested` marks each side that is clustered.
    """
    used = curvature > 0
    # A zone's only pair is fitted exactly, and counts neither as an observation nor as an effect.
    for side in sides * len(sides):
        used = used & side.at_cells(side.sum(used.astype(xp.float32)) > 1)
    pairs = xp.asarray(xp.count_nonzero(used), slope.dtype)

    within = _within(design, curvature, sides)
    scores = within * slope
    parameters = free.sum() + (1 if sides else 0)
    for k, side in enumerate(sides):
        parameters = parameters + xp.where(nested[k], 0, side.any(used).sum() - 1)
    if clusters:
        groups = xp.array([cluster.any(used).sum() for cluster in clusters]).min()
        meat = sum(inner(sums, sums) for sums in (cluster.sum(scores) for cluster in clusters[:2]))
        if len(clusters) == 3:  # both ends, less the pairs that they share
            meat = meat - inner(clusters[2].sum(scores), clusters[2].sum(scores))
        meat = meat * ratio(groups * (pairs - 1), (groups - 1) * (pairs - parameters), xp.nan)
    else:
        meat = gram(within, slope**2) * ratio(pairs, pairs - parameters, xp.nan)
    bread, _ = eliminate(gram(within, curvature), xp.eye(len(free)), free)
    return bread @ meat @ bread
