"""Gravity and radiation models, by maximum likelihood with the constraints concentrated out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import Leaf, xp
from nsim_jax.core.attraction import LogLinear, stacked
from nsim_jax.core.effects import Side, Sides
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.errors import NsimError, first_few
from nsim_jax.models.bootstrap import Resampler, fits_at_once
from nsim_jax.models.cells import CONSTRAINED, Cells, observed_cells
from nsim_jax.models.inference import covariance, identify
from nsim_jax.models.model import Estimate, Model, Weights
from nsim_jax.models.settings import CLUSTERS, Settings
from nsim_jax.models.terms import (
    DECAYS,
    Term,
    column_name,
    evaluate,
    floored,
    named_terms,
    origin_specific,
    role_term,
    set_aside,
)
from nsim_jax.models.thinning import rough_flows, thinned
from nsim_jax.run.batches import map_members
from nsim_jax.run.converge import converge
from nsim_jax.run.options import RunOptions
from nsim_jax.run.programs import run_once
from nsim_jax.search.newton import Newton, Problem, State, supported

_STEPS = 100
_STATUS = {True: "converged", False: "did not converge"}
# Convergence is quadratic, so the error left after a move this small is near 1e-9.
_LAST_MOVE = 1e-4
_NARROW_RANGE = 1e-7
_FEW_TERMS = 3


def gravity_terms(flows: Flows, settings: Settings, observed: np.ndarray) -> list[Term]:
    terms = [Term("intercept", "intercept")] if settings.constraint == "none" else []
    if settings.model == "radiation":
        return [*terms, Term("log(radiation)", "radiation", log=True), *named_terms(flows, observed)]
    for end in ENDS:
        if end not in CONSTRAINED[settings.constraint] and getattr(flows, f"{end}_size_name"):
            terms.append(role_term(flows, f"{end}_size"))
    decay = [role_term(flows, "cost", log) for log in DECAYS[settings.decay]]
    terms += origin_specific(flows, decay) if settings.origin_decay else decay
    return terms + [term for term in named_terms(flows, observed) if term.name not in {t.name for t in terms}]


def newton_for(flow: np.ndarray, censored_below: int) -> Newton:
    """Sums over flows of very different size cancel, which calls for the slower form of the step."""
    modest = np.count_nonzero(flow > flow.max() * _NARROW_RANGE) > np.count_nonzero(flow) * 0.9
    return Newton(LogLinear(), censored_below, wide_range=not modest)


def solve(newton: Newton, problem: Problem) -> tuple[State, Array]:
    """Maximise from `problem.anchor`, and say whether that converged."""
    return converge(newton, problem, newton.init(problem, problem.anchor), _STEPS, _LAST_MOVE)


class _Solution(NamedTuple):
    weights: Leaf
    free: Leaf
    spread: Leaf
    covariance: Leaf
    converged: Leaf
    idle_zones: Leaf


def _estimate(newton: Newton, problem: Problem, clusters: Sides, nested: Array) -> _Solution:
    given, problem = problem.counts > 0, supported(problem)
    idle = sum(((t == 0) & side.any(given)).sum() for side, t in zip(problem.sides, problem.totals, strict=True))
    design = stacked(problem.inputs.terms, problem.flow.shape, problem.flow.dtype)
    free, spread = identify(design, problem.counts > 0, problem.sides, xp.isfinite(problem.penalty))
    state, converged = solve(newton, problem._replace(penalty=xp.where(free, 0, xp.inf), spread=spread))
    slope, curvature = newton.derivatives(problem, state.predicted)
    variance = covariance(design, slope, curvature, problem.sides, free, clusters, nested)
    return _Solution(state.weights, free, spread, variance, converged, xp.asarray(idle))


@dataclass(frozen=True)
class _Replicate:
    newton: Newton

    def __call__(self, shared: tuple[Problem, Resampler], replicate: Array) -> tuple[Array, Array]:
        problem, resampler = shared
        counts = resampler.counts(problem.counts.astype(problem.flow.dtype), replicate)
        state, converged = solve(self.newton, supported(problem._replace(counts=counts)))
        return state.weights, converged & (counts * problem.flow).any()


def _replicates(
    newton: Newton, cells: Cells, cost: np.ndarray, solution: _Solution, settings: Settings, run: RunOptions
) -> tuple[np.ndarray, np.ndarray]:
    if settings.cluster is None:  # in a cluster's sum, the sample's own noise would pass for the data's
        cells, _ = thinned(cells, rough_flows(cells, cost), settings.seed)
    penalty = np.where(solution.free, 0, np.inf)
    problem = cells.problem(cells.sides(settings.constraint), penalty, solution.weights)
    weights, converged = map_members(
        _Replicate(newton),
        (problem._replace(spread=solution.spread), Resampler.of(cells, settings)),
        np.arange(-1, settings.replicates, dtype=np.int32),
        batch_size=fits_at_once(settings.replicates + 1, cells, len(penalty)),
        label="Replicates",
        run=run,
    )
    # Replicates of a sample scatter around the sample's own estimate, which comes first.
    return weights[1:] - weights[0] + solution.weights, converged[1:]


def _clusters(cells: Cells, settings: Settings) -> tuple[Sides, np.ndarray]:
    ends = CLUSTERS[settings.cluster]
    clusters = tuple(cells.zones[end] for end in ends)
    if len(ends) == 2:
        pair = np.asarray(clusters[0].index, np.int64) * clusters[1].prior.size + clusters[1].index
        distinct, index = np.unique(pair, return_inverse=True)
        clusters += (Side(index.reshape(pair.shape), np.zeros(len(distinct))),)
    return clusters, np.array([end in ends for end in CONSTRAINED[settings.constraint]], bool)


def _given(terms: list[Term], settings: Settings) -> dict[str, float]:
    names = [term.name for term in terms]
    if unknown := [name for name in settings.fixed if name not in names]:
        raise NsimError(f"Cannot fix {first_few(unknown)}: the model's terms are {first_few(names, shown=12)}.")
    given = {"log(radiation)": 1.0} if settings.model == "radiation" else {}
    return given | {name: float(value) for name, value in settings.fixed.items()}


def fit_gravity(
    flows: Flows, observed: np.ndarray, settings: Settings, run: RunOptions, counts: np.ndarray | None = None
) -> Estimate:
    notes: list[str] = []
    terms = gravity_terms(flows, settings, observed)
    given = _given(terms, settings)
    if not settings.censored_below:
        marked = set_aside([term for term in terms if term.name not in given], flows, observed, notes)
        terms = [{t.name: t for t in marked}.get(term.name, term) for term in terms]
    start = np.array([given.get(term.name, 0.0) for term in terms])
    model = Model(
        settings.model,
        settings.constraint,
        tuple(terms),
        Weights.without_effects(start),
        censored_below=settings.censored_below,
    )
    cells = observed_cells(flows, evaluate(terms, flows), observed, counts)
    if not cells.flow.any():
        if missing := [term.name for term in terms if term.name not in given]:
            raise NsimError(
                f"{flows.source} has no flow above zero to estimate {first_few(missing)} from. Name the flow "
                "column with --flow, or give every coefficient with --fix NAME=VALUE."
            )
        return Estimate(model, ["The coefficients were given, not estimated."], given)

    if settings.constraint == "none" and "intercept" not in given:
        level = sum(w * x for w, x in zip(start, cells.inputs.terms, strict=True)) + cells.inputs.offset
        start[0] = np.log(cells.flow.max()) - np.where(cells.counts > 0, level, -np.inf).max() - 1
    penalty = np.array([np.inf if term.name in given else 0.0 for term in terms])
    newton = newton_for(cells.flow, settings.censored_below)
    problem = cells.problem(cells.sides(settings.constraint), penalty, start)
    size = cells.flow.size * max(1, len(terms) / _FEW_TERMS)
    solution = run_once(_estimate, newton, problem, *_clusters(cells, settings), cells=size, repeats=run.repeats)
    model = replace(model, weights=Weights.without_effects(solution.weights))
    statuses: tuple[str, ...] = ()
    if settings.replicates:
        cost = evaluate([floored(role_term(flows, "cost"), flows)], flows).terms[0]
        with jax.enable_x64(True):
            weights, converged = _replicates(newton, cells, np.asarray(cost), solution, settings, run)
        statuses = tuple(_STATUS[bool(each)] for each in converged)
        if converged.sum() > 1:
            model = replace(model, replicates=Weights.without_effects(weights[converged]))

    shown = np.flatnonzero(solution.free | np.isinf(penalty))
    unbounded = _unbounded_origins(flows, observed, settings)
    known = solution.free & np.array([term.origin not in unbounded for term in terms], bool)
    variance = np.where(np.outer(known, known), solution.covariance, np.nan)
    coefficients = {terms[k].name: float(solution.weights[k]) for k in shown}
    notes += _findings(terms, coefficients, solution, unbounded)
    return Estimate(
        model,
        notes,
        coefficients,
        variance[np.ix_(shown, shown)],
        statuses,
        _STATUS[bool(solution.converged)],
    )


def _unbounded_origins(flows: Flows, observed: np.ndarray, settings: Settings) -> list[str]:
    """Those whose own decay fits better the steeper it is: all flow is at an extreme cost or, for Tanner, at any."""
    if not settings.origin_decay or settings.censored_below:
        return []
    cost = np.broadcast_to(flows.columns[column_name(flows, "cost")], flows.shape)
    known, positive, found = observed >= 0, observed > 0, []
    for number, code in enumerate(flows.origins):
        own = flows.origin == number
        offered, used = cost[own & known], cost[own & positive]
        has_one_cost = used.size and np.ptp(used) == 0 < np.ptp(offered)
        if has_one_cost and (settings.decay == "tanner" or used[0] in (offered.min(), offered.max())):
            found.append(code)
    return found


def _findings(
    terms: list[Term], coefficients: dict[str, float], solution: _Solution, unbounded: list[str]
) -> list[str]:
    notes = []
    if dropped := [term.name for term in terms if term.name not in coefficients and term.beyond is None]:
        notes.append(
            f"Unidentified, and left out: {first_few(dropped, shown=12)}. The constraint absorbs such a term, "
            "or it is collinear with earlier ones."
        )
    if solution.idle_zones:
        notes.append(f"Zones without any flow were set aside, and are predicted as zero: {solution.idle_zones:,}.")
    if not solution.converged:
        notes.append(
            f"The fit did not converge in {_STEPS} steps: some terms or zones tell zero flows from the others "
            "perfectly. Predictions hold, but the coefficients involved have no finite value; drop such terms."
        )
    if unbounded:
        notes.append(
            f"All the flow of origin {first_few(unbounded)} has one cost, so its decay has no finite estimate."
        )
    return notes
