"""From a model's attractions to flows that meet their totals."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import Leaf, xp
from nsim_jax.core.attraction import Attraction, Inputs, LogLinear, Network
from nsim_jax.core.constraints import balance, margin_errors
from nsim_jax.core.effects import PerSide, Sides, spread
from nsim_jax.data.flows import ENDS, Flows, positions
from nsim_jax.errors import NsimError, first_few
from nsim_jax.models.cells import CONSTRAINED, constraint_side
from nsim_jax.models.gravity import solve
from nsim_jax.models.labels import name_pairs
from nsim_jax.models.model import Model, PairEffects, Weights
from nsim_jax.models.terms import evaluate
from nsim_jax.run.programs import run_once
from nsim_jax.search.newton import Newton, Problem, supported

MARGIN_TOLERANCE = 1e-7
_WEIGHTS_PER_PASS = 40


class Pairs(NamedTuple):
    """A table as one model sees it. Every array broadcasts to the cells."""

    inputs: Inputs
    origin: Leaf
    """Where each cell's origin stands among the model's zone effects; `destination` likewise."""
    destination: Leaf
    open: Leaf


class Setting(NamedTuple):
    pairs: Pairs
    counted: Leaf
    """The pairs that the totals are sums over. The others follow from the same factors."""
    sides: Sides
    totals: PerSide


def _pair_offsets(effects: PairEffects, flows: Flows) -> np.ndarray:
    origin = positions(flows.origins, effects.zones)[effects.origin]
    destination = positions(flows.destinations, effects.zones)[effects.destination]
    here, width = (origin >= 0) & (destination >= 0), len(flows.destinations)
    stored, values = (origin * width + destination)[here], effects.effect[here]
    if len(flows.shape) == 3:
        offsets = np.zeros((1, *flows.shape[1:]), np.float32)
        offsets.reshape(-1)[stored] = values
        return offsets
    return np.append(values, 0)[positions(stored, flows.origin.astype(np.int64) * width + flows.destination)]


def pairs_of(model: Model, flows: Flows) -> Pairs:
    inputs = evaluate(model.terms, flows)
    is_open = flows.possible & np.isfinite(inputs.offset)
    if model.kind == "neural":
        inputs = inputs._replace(terms=tuple(term.astype(np.float32) for term in inputs.terms))
    if model.pair_effects is not None:
        inputs = inputs._replace(offset=inputs.offset.astype(np.float32) + _pair_offsets(model.pair_effects, flows))
    at = [positions(getattr(model, f"{end}s"), getattr(flows, f"{end}s"))[getattr(flows, end)] for end in ENDS]
    return Pairs(inputs, at[0], at[1], is_open)


def setting_of(model: Model, flows: Flows, pairs: Pairs, totals: dict[str, np.ndarray], counted: np.ndarray) -> Setting:
    ends = CONSTRAINED[model.constraint]
    sides = tuple(constraint_side(flows, end) for end in ends)
    return Setting(pairs, counted, sides, tuple(totals[end].ravel() for end in ends))


def log_attraction(
    attraction: Attraction, weights: Weights, inputs: Inputs, origin: Array, destination: Array
) -> Array:
    # Networks are trained in float32, and run several times faster in it; the balancing stays in float64.
    values: tuple[Leaf, Inputs] = (weights.attraction, inputs)
    if isinstance(attraction, Network):
        values = jax.tree.map(lambda x: xp.asarray(x, xp.float32), values)
    effects = xp.asarray(weights.origin_effect)[origin] + xp.asarray(weights.destination_effect)[destination]
    return attraction(*values).astype(float) + effects


def log_flows(attraction: Attraction, weights: Weights, pairs: Pairs) -> Array:
    return xp.where(pairs.open, log_attraction(attraction, weights, *pairs[:3]), -xp.inf)


def flows_at(log_flow: Array, effects: PerSide, sides: Sides, totals: PerSide) -> Array:
    factors = tuple(xp.where(total > 0, effect, -xp.inf) for effect, total in zip(effects, totals, strict=True))
    return xp.exp(log_flow + spread(factors, sides))


class Allocation(NamedTuple):
    predicted: Array
    effects: PerSide
    errors: PerSide


def allocate(attraction: Attraction, weights: Weights, setting: Setting) -> Allocation:
    log_flow = log_flows(attraction, weights, setting.pairs)
    effects = balance(log_flow, setting.counted & setting.pairs.open, setting.sides, setting.totals)
    predicted = flows_at(log_flow, effects, setting.sides, setting.totals)
    errors = margin_errors(xp.where(setting.counted, predicted, 0), setting.sides, setting.totals)
    return Allocation(predicted, effects, errors)


def effort(weights: Weights, cells: int) -> int:
    """The cells, counted several times over where the attraction has many weights."""
    return cells * (1 + weights.attraction.shape[-1] // _WEIGHTS_PER_PASS)


def _effects_given(
    attraction: Attraction, newton: Newton, weights: Weights, pairs: Pairs, problem: Problem
) -> tuple[PerSide, Leaf]:
    inputs = Inputs((), log_flows(attraction, weights, pairs))
    state, _ = solve(newton, supported(problem._replace(inputs=inputs)))
    return state.effects, state.predicted


def effects_given(
    model: Model, pairs: Pairs, flow: np.ndarray, counts: np.ndarray, sides: Sides
) -> tuple[PerSide, np.ndarray]:
    """The likeliest effects on top of the model's attractions, and the predictions times `counts`."""
    problem = Problem(Inputs((), None), flow, counts, sides, np.zeros(0), np.zeros(0))
    newton, cells = Newton(LogLinear(), model.censored_below), flow.size * (1 + model.censored_below)
    return run_once(_effects_given, model.attraction, newton, model.weights, pairs, problem, cells=cells)


def check_totals(model: Model, flows: Flows, errors: PerSide) -> None:
    for end, error in reversed(list(zip(CONSTRAINED[model.constraint], map(np.asarray, errors), strict=True))):
        # What a few zones cannot take or place spills over to many, so the smaller group is the cause.
        groups = [np.flatnonzero(missed) for missed in (error < -MARGIN_TOLERANCE, error > MARGIN_TOLERANCE)]
        if groups := [group for group in groups if group.size]:
            zones = getattr(flows, f"{end}s")
            names = zones[min(groups, key=len) % len(zones)].unique()
            raise NsimError(
                f"{flows.source}: no flows on the possible pairs can meet the totals of {end} "
                f"{first_few(names)}. Open more pairs to them (look at infinite costs, sizes of zero and "
                "--max-cost), or change the totals."
            )


def predicted_flows(model: Model, flows: Flows, setting: Setting) -> np.ndarray:
    """Every cell's flow, zero where it takes no part."""
    cells = effort(model.weights, setting.pairs.open.size)
    allocation = run_once(allocate, model.attraction, model.weights, setting, cells=cells)
    predicted = np.asarray(allocation.predicted)
    if not (finite := np.isfinite(predicted)).all():
        raise NsimError(
            f"{flows.source}: the prediction overflows for {name_pairs(flows, ~finite)}. Their inputs lie too far "
            "outside those of the fit; check the units."
        )
    check_totals(model, flows, allocation.errors)
    return predicted
