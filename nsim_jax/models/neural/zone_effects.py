"""The neural model's shrunken zone effects."""

from dataclasses import replace

import numpy as np

from nsim_jax.core.effects import Sides
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.models.allocation import effects_given, pairs_of
from nsim_jax.models.cells import CONSTRAINED, Cells, observed_cells
from nsim_jax.models.model import Model, Weights


def shrunken_sides(cells: Cells, constraint: str, flow: float) -> Sides:
    """Both sides. On an unconstrained one, effects hold over all periods and their priors share `flow`."""
    return tuple(
        cells.groups[end]
        if end in CONSTRAINED[constraint]
        else (side := cells.zones[end])._replace(prior=side.prior + flow / side.prior.size)
        for end in ENDS
    )


def with_exact_effects(
    model: Model, flows: Flows, observed: np.ndarray, counts: np.ndarray | None, shrinkage: float, unit: float
) -> Model:
    """Estimate the effects again from all pairs, after a sample that left zones out."""
    bare = replace(model, weights=Weights.without_effects(model.weights.attraction), origins=[], destinations=[])
    pairs = pairs_of(bare, flows)
    cells = observed_cells(flows, pairs.inputs, observed / unit, counts)
    sides = shrunken_sides(cells, model.constraint, shrinkage * (cells.counts * cells.flow).sum())
    found = effects_given(bare, pairs, cells.flow, cells.counts, sides)[0]
    moves = [
        0 if end in CONSTRAINED[model.constraint] else np.append(effect, 0) - sampled
        for end, effect, sampled in zip(ENDS, found, model.weights[1:], strict=True)
    ]

    def moved(weights: Weights) -> Weights:
        return Weights(weights.attraction, weights.origin_effect + moves[0], weights.destination_effect + moves[1])

    return replace(model, weights=moved(model.weights), replicates=model.replicates and moved(model.replicates))
