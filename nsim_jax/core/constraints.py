"""Constraints: from attractions to flows that meet given totals."""

from jaxtyping import Array, Bool, Float

from nsim_jax.core.arrays import choose, ratio, xp
from nsim_jax.core.effects import PerSide, Sides, level, solve_effects, spread, sweep


def origin_constrained(
    attraction: Float[Array, "... origins destinations"], origin_total: Float[Array, "... origins"]
) -> Float[Array, "... origins destinations"]:
    """Fischer's equation 3: share each origin's total in proportion to attraction, zero where impossible."""
    summed = attraction.sum(-1)
    return attraction * (origin_total / xp.where(summed == 0, 1, summed))[..., None]


def margin_errors(predicted: Array, sides: Sides, totals: PerSide) -> PerSide:
    """By what share each zone exceeds its total; negative where it falls short."""
    return tuple(ratio(side.sum(predicted) - t, t) for side, t in zip(sides, totals, strict=True))


def balance(log_attraction: Array, counted: Bool[Array, "..."], sides: Sides, totals: PerSide) -> PerSide:
    """The log effects with which the `counted` pairs meet the totals of no, one or both sides.

    Where no matrix can meet them the search gives up: judge the result by `margin_errors`.
    """
    for side, total in zip(sides, totals, strict=True):
        counted = counted & side.at_cells(total > 0)
    log_flow = xp.where(counted, log_attraction, -xp.inf)

    def settle(effects: PerSide) -> tuple[Array, PerSide]:
        return sweep(xp.exp(log_flow + spread(effects, sides)), effects, sides, totals)

    predicted, effects = settle(level(log_flow, sides))
    if len(sides) < 2:
        return effects
    tolerance = max(1e-10, 100 * float(xp.finfo(predicted.dtype).eps))

    def dual(predicted: Array, effects: PerSide) -> Array:
        return predicted.sum() - sum(xp.where(t > 0, t * e, 0).sum() for t, e in zip(totals, effects, strict=True))

    def newton(state: tuple) -> tuple:
        count, reach, predicted, effects = state
        gap = tuple((t - side.sum(predicted))[None] for side, t in zip(sides, totals, strict=True))
        damping = tuple(1e-12 * t for t in totals)
        move, _ = solve_effects(predicted, sides, damping, gap, 0.03, 200)
        length = xp.minimum(1, reach / xp.maximum(abs(move[0]).max(), abs(move[1]).max()))
        moved = settle(tuple(e + length * m[0] for e, m in zip(effects, move, strict=True)))
        before = dual(predicted, effects)
        better = dual(*moved) <= before + tolerance * 1e-3 * (abs(before) + totals[0].sum())
        kept = choose(better, moved, (predicted, effects))
        return count + 1, xp.where(better, xp.minimum(2 * reach, 32), reach / 4), *kept

    def unmet(state: tuple) -> Array:
        return (state[0] < 150) & (abs(margin_errors(state[2], sides, totals)[0]).max() > tolerance)

    return xp.while_loop(unmet, newton, (0, xp.asarray(4, predicted.dtype), predicted, effects))[3]
