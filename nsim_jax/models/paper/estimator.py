"""The paper's exact model, in the form that `fit` and `compare` take."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nsim_jax.core.product_units import scale_input
from nsim_jax.core.resampling import Samples, bootstrap
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError
from nsim_jax.models.model import Estimate, Model, Weights
from nsim_jax.models.paper.fitting import fit_paper
from nsim_jax.models.paper.table import lay_out
from nsim_jax.models.settings import Settings
from nsim_jax.models.terms import role_term
from nsim_jax.run.options import RunOptions


def _search(
    flows: Flows, settings: Settings, counts: Iterable[tuple[np.ndarray, ...]], run: RunOptions
) -> list[Estimate]:
    """One estimate for each pair of training and validation counts over the known pairs."""
    layout = lay_out(flows)
    train, validation = (np.array(sample, np.uint8) for sample in zip(*counts, strict=True))
    found = fit_paper(
        layout,
        train,
        validation,
        method=settings.method,
        hidden=settings.hidden,
        seed=settings.seed,
        label="Searches",
        run=run,
    )
    terms = []
    for role, (low, high) in zip(("destination_size", "cost"), found.scaling, strict=True):
        at_low, above = (float(np.asarray(scale_input(x, low, high))) for x in (low, high + (high == low)))
        scale = float((high - low) / (above - at_low)) or 1.0
        terms.append(replace(role_term(flows, role, log=False), centre=float(low) - at_low * scale, scale=scale))
    return [
        Estimate(
            Model("paper", "origin", tuple(terms), Weights.without_effects(weights.ravel())),
            [],
            {},
            status=str(status),
        )
        for weights, status in zip(found.weights, found.status, strict=True)
    ]


def fit_on_samples(flows: Flows, settings: Settings, samples: Iterable[Samples], run: RunOptions) -> list[Estimate]:
    known = ~np.isnan(flows.observed())
    return _search(flows, settings, ((each.train[known], each.validation[known]) for each in samples), run)


def fit_paper_model(flows: Flows, observed: np.ndarray, settings: Settings, run: RunOptions) -> Estimate:
    """Train on three quarters of the pairs and stop on the rest. Replicates are the paper's own."""
    pairs = int(np.count_nonzero(~np.isnan(observed)))
    if pairs < 4:
        raise NsimError(f"{flows.source} has {pairs} pairs with flows; the paper's early stopping takes at least 4.")
    held = np.random.default_rng(settings.seed).permutation(pairs) < pairs // 4
    drawn = (bootstrap(pairs, settings.seed, k)[:2] for k in range(settings.replicates))
    first, *others = _search(flows, settings, [(~held, held), *drawn], run)
    notes = [f"The search ended with the status {first.status}."] * (first.status != "early_stop")
    if not others:
        return first._replace(notes=notes)
    notes.append("Each replicate trains on half the pairs, as in the paper, so the intervals err on the wide side.")
    replicates = Weights.without_effects(np.array([each.model.weights.attraction for each in others]))
    statuses = tuple("converged" if each.status == "early_stop" else each.status for each in others)
    return first._replace(model=replace(first.model, replicates=replicates), notes=notes, statuses=statuses)
