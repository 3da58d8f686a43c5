"""The default model: an average of small networks, whose size and penalties its own validation chooses."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import Leaf
from nsim_jax.core.attraction import Network
from nsim_jax.core.effects import PerSide, spread
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.models.bootstrap import Resampler, fits_at_once
from nsim_jax.models.cells import CONSTRAINED, Cells, observed_cells
from nsim_jax.models.model import Estimate, Model, Weights
from nsim_jax.models.neural.pair_effects import calibrate
from nsim_jax.models.neural.terms import neural_terms, standardised
from nsim_jax.models.neural.validation import FOLDS, Folds, plausibility
from nsim_jax.models.neural.zone_effects import shrunken_sides, with_exact_effects
from nsim_jax.models.settings import Settings
from nsim_jax.models.terms import Term, evaluate
from nsim_jax.models.thinning import rough_flows, thinned
from nsim_jax.run.batches import map_members
from nsim_jax.run.converge import converge
from nsim_jax.run.options import RunOptions
from nsim_jax.search.newton import Newton, Problem, State, supported

UNITS = 6
# Each network passes through these stages, from power gravity through Tanner gravity to more and freer units.
# Penalties are for each unit of flow, on standardised inputs.
STAGE_UNITS = (0, 0, 3, 3, 6, 6, 6, 6)
STAGE_PENALTY = (0, 0, 2e-2, 5e-3, 1.5e-3, 4e-4, 6e-5, 4e-6)
STAGE_STEPS = (12, 6, 3, 3, 4, 3, 3, 4)
# What the prior of a zone effect is worth, as a share of the mean zone's flow.
SHRINKAGES = (30, 3, 0.7, 0.2, 0.07, 0.025, 0.008, 0.002)
_INNER_PENALTY = 0.2
_START_SPREAD = 0.6
# Real flows vary more than Poisson counts do, so large pairs weigh less than their flow.
_OVERDISPERSION = 0.3


class _Course(NamedTuple):
    """One network's training. The last three fields have an entry for each stage."""

    fold: Leaf
    replicate: Leaf
    start: Leaf
    penalty: Leaf
    shrinkage: Leaf
    steps: Leaf


@dataclass(frozen=True)
class _Train:
    newton: Newton

    def __call__(self, shared: tuple[Problem, Array, Resampler], course: _Course) -> tuple:
        problem, fold, resampler = shared
        counts = resampler.counts(problem.counts, course.replicate)
        problem = supported(problem._replace(counts=counts * (fold != course.fold), anchor=course.start))

        def stage(state: State, settings: tuple[Array, Array, Array]) -> tuple[State, tuple]:
            penalty, shrinkage, steps = settings
            sides = tuple(side._replace(prior=side.prior * shrinkage) for side in problem.sides)
            state = state._replace(damping=1e-3 * problem.total)
            state, _ = converge(self.newton, problem._replace(penalty=penalty, sides=sides), state, steps, 1e-3, 1e-6)
            shrunken: PerSide = tuple(jnp.where(s.prior > 0, e, 0) for s, e in zip(sides, state.effects, strict=True))
            log_flow = self.newton.attraction(state.weights, problem.inputs) + spread(state.effects, sides)
            return state, (state.weights, shrunken, log_flow)

        stages = (course.penalty, course.shrinkage, course.steps)
        return jax.lax.scan(stage, self.newton.init(problem, problem.anchor), stages)[1]


@dataclass(frozen=True)
class _Trainer:
    cells: Cells
    weighted: np.ndarray
    terms: list[Term]
    width: int
    folds: Folds
    settings: Settings
    run: RunOptions

    def penalty(self, stage: int) -> np.ndarray:
        linear = np.array([np.inf if term.beyond else 1e-5 for term in self.terms])
        if stage == 0:
            linear[[term.role == "cost" and not term.log for term in self.terms]] = np.inf
        units = np.full((UNITS, self.width + 2), np.inf)
        units[: STAGE_UNITS[stage]] = STAGE_PENALTY[stage] * np.r_[1, np.full(self.width + 1, _INNER_PENALTY)]
        return np.r_[linear, units.ravel()] * float((self.weighted * self.cells.flow).sum())

    def start(self, *stream: int) -> np.ndarray:
        """Gravity with no decay, and units that do not count yet. The penalty pulls a unit back to here."""
        units = np.random.default_rng([self.settings.seed, *stream]).normal(0, _START_SPREAD, (UNITS, self.width + 2))
        units[:, 0] = 0
        level = np.log((self.weighted * self.cells.flow).sum() / self.weighted.sum())
        return np.r_[[level * (term.role == "intercept") for term in self.terms], units.ravel()]

    def train(self, courses: list[_Course], label: str, parts: int = 3) -> tuple:
        """The first `parts` of: weights, each end's shrunken effects and log flows, by network and stage."""
        cells = self.cells
        sides = shrunken_sides(cells, self.settings.constraint, (self.weighted * cells.flow).sum())
        problem = replace(cells, counts=self.weighted).problem(sides, np.zeros(0), np.zeros(0))
        newton = Newton(Network(self.width), self.settings.censored_below, passes=1)
        with jax.enable_x64(False):
            return map_members(
                _Train(newton),
                (problem, self.folds.of_cell, Resampler.of(cells, self.settings)),
                _Course(*map(np.array, zip(*courses, strict=True))),
                batch_size=fits_at_once(len(courses), cells, len(courses[0].start)),
                label=label,
                run=self.run,
                keep=lambda results: results[:parts],
            )

    def through_stages(self, fold: int, replicate: int, start: np.ndarray, shrinkage: float, last: int) -> _Course:
        stages = np.arange(len(STAGE_UNITS))
        penalty = np.array([self.penalty(stage) for stage in range(len(stages))])
        steps = np.where(stages <= last, STAGE_STEPS, 0)
        return _Course(fold, replicate, start, penalty, np.full(len(stages), shrinkage), steps)

    def choose_shrinkage(self) -> float:
        if self.settings.constraint == "double" or not self.folds.enough:
            return SHRINKAGES[0]
        penalty, steps = (
            np.tile(self.penalty(2), (len(SHRINKAGES), 1)),
            np.r_[8, np.ones(len(SHRINKAGES) - 1, int)],
        )
        courses = [
            _Course(fold, -1, self.start(0, fold), penalty, np.array(SHRINKAGES), steps) for fold in range(FOLDS)
        ]
        log_flow = self.train(courses, "Zone effects")[2]
        return float(np.exp(plausibility(self.folds.losses(log_flow[None])) @ np.log(SHRINKAGES)))

    def effects(self, by_side: PerSide, stages: np.ndarray) -> list[np.ndarray]:
        """Each network's effects at its own stage, with a zero for new zones."""
        chosen = [np.asarray(effects)[np.arange(len(stages)), stages] for effects in by_side]
        hard = CONSTRAINED[self.settings.constraint]
        return [np.pad(e[:, :0] if end in hard else e, ((0, 0), (0, 1))) for end, e in zip(ENDS, chosen, strict=True)]


def _spread_over(chances: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A stage for each of `count` networks, in proportion to the chances."""
    stages = np.searchsorted(np.cumsum(chances), (np.arange(count) + 0.5) / count)
    return np.random.default_rng(seed).permutation(stages)


def _averaged(networks: np.ndarray, terms: int, width: int) -> np.ndarray:
    """One wide network whose log attraction is the mean of theirs."""
    units = networks[:, terms:].reshape(-1, width + 2).astype(float)
    units[:, 0] /= len(networks)
    return np.r_[networks[:, :terms].mean(0), units.ravel()]


def fit_neural(
    flows: Flows, observed: np.ndarray, settings: Settings, run: RunOptions, counts: np.ndarray | None = None
) -> Estimate:
    notes: list[str] = []
    terms, width = neural_terms(flows, settings, observed, notes)
    whole = observed_cells(flows, evaluate(terms, flows), observed, counts)
    cells, rough = thinned(whole, rough_flows(whole, whole.inputs.terms[0]), settings.seed)
    del whole  # a national table's arrays take most of the memory
    if cells.chance is not None:
        notes.append(
            f"The networks were trained on a weighted sample of {cells.flow.size:,} pairs that favours large "
            "flows. Predictions and metrics use all pairs."
        )
    terms, cells = standardised(terms, cells)
    unit = 1.0 if settings.censored_below else float((cells.counts * cells.flow).sum() / cells.counts.sum())
    cells = replace(cells, flow=cells.flow / unit)
    folds = Folds.of(cells, settings)
    mean_rough = (cells.counts * rough).sum() / cells.counts.sum()
    weighted = cells.counts * (rough / mean_rough + 0.1) ** (-_OVERDISPERSION * folds.enough)
    trainer = _Trainer(cells, weighted, terms, width, folds, settings, run)

    shrinkage = trainer.choose_shrinkage()
    starts = int(np.clip(100_000 // cells.flow.size, 1, 3))
    last = len(STAGE_UNITS) - 1 if folds.enough else 0
    courses = [
        trainer.through_stages(k % FOLDS, -1, trainer.start(1, k), shrinkage, last) for k in range(starts * FOLDS)
    ]
    networks, effects, log_flow = trainer.train(courses, "Networks")
    chances = np.eye(len(STAGE_UNITS))[0]
    if folds.enough:
        chances = plausibility(folds.losses(log_flow.reshape(starts, FOLDS, *log_flow.shape[1:])))
    stages = _spread_over(chances, len(courses), settings.seed)
    attraction = _averaged(networks[np.arange(len(stages)), stages], len(terms), width)
    # A network has no effect for the zones that it held out, so they must not dilute the mean.
    mean_effects = [e.sum(0) / np.maximum((e != 0).sum(0), 1) for e in trainer.effects(effects, stages)]
    weights = Weights(attraction, *mean_effects)
    notes.append(_describe(stages, shrinkage, folds, settings))

    zones: dict[str, Any] = {
        f"{end}s": [] if end in CONSTRAINED[settings.constraint] else list(getattr(flows, f"{end}s")) for end in ENDS
    }
    model = Model("neural", settings.constraint, tuple(terms), weights, width, settings.censored_below, **zones)
    if settings.replicates:
        stages = _spread_over(chances, settings.replicates, settings.seed)
        courses = [trainer.through_stages(FOLDS, k, trainer.start(2, k), shrinkage, s) for k, s in enumerate(stages)]
        networks, effects = trainer.train(courses, "Replicates", parts=2)
        model = replace(model, replicates=Weights(networks[:, -1].astype(float), *trainer.effects(effects, stages)))
    if not cells.all_zones and settings.constraint != "double":
        model = with_exact_effects(model, flows, observed, counts, shrinkage, unit)
    model = calibrate(model, flows, cells, unit, settings.pair_effects and folds.enough, notes)
    return Estimate(model, notes, {}, statuses=("converged",) * settings.replicates)


def _describe(stages: np.ndarray, shrinkage: float, folds: Folds, settings: Settings) -> str:
    if not folds.enough:
        return "The table is too small to validate a network on, so the fit is power gravity."
    units = np.array(STAGE_UNITS)[stages]
    effects = (
        ""
        if settings.constraint == "double"
        else f", and a prior for zone effects worth {shrinkage:.2g} of the mean zone's flow"
    )
    sizes = f"{units.min()} to {units.max()}" if np.ptp(units) else str(units[0])
    return (
        f"Validation on held-out {folds.end}s chose an average of {len(stages)} networks with {sizes} units{effects}."
    )
