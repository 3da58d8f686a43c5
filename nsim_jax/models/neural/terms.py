"""The inputs of the neural model."""

from dataclasses import replace

import numpy as np

from nsim_jax.data.flows import Flows
from nsim_jax.models.cells import Cells
from nsim_jax.models.settings import Settings
from nsim_jax.models.terms import SIZES, Term, floored, named_terms, raw_values, role_term, set_aside


def neural_terms(flows: Flows, settings: Settings, observed: np.ndarray, notes: list[str]) -> tuple[list[Term], int]:
    """The terms, the logged cost first, and how many of them feed the units. Categories stay log-linear."""
    logged = [role_term(flows, "cost")] + [role_term(flows, role) for role in SIZES if getattr(flows, f"{role}_name")]
    for k, term in enumerate(logged):
        raw = raw_values(term, flows)
        costed = flows.possible if flows.intrazonal is None else flows.possible & ~flows.intrazonal
        # A size of zero closes a zone, unless its flows say otherwise.
        if ((raw == 0) & (costed if term.role == "cost" else observed > 0)).any() and not ((raw < 0) & costed).any():
            logged[k] = floored(term, flows)
            notes.append(f"Where {term.column} is zero, its logarithm is that of {logged[k].floor:g}.")
    feeding = [logged[0], role_term(flows, "cost", log=False), *logged[1:]]
    named = [term for term in named_terms(flows, observed) if term.name not in {t.name for t in feeding}]
    if not settings.censored_below:
        named = set_aside(named, flows, observed, notes)
    feeding += [term for term in named if term.level is None and term.beyond is None]
    linear = [term for term in named if term not in feeding]
    if settings.constraint == "none":
        linear.append(Term("intercept", "intercept"))
    return feeding + linear, len(feeding)


def standardised(terms: list[Term], cells: Cells) -> tuple[list[Term], Cells]:
    """Centre and scale each term, weighing pairs half alike and half by flow, so that units land on both."""
    observed = cells.counts * cells.flow
    share = (cells.counts / cells.counts.sum() + observed / observed.sum()) / 2
    scaled, columns = [], []
    for term, values in zip(terms, map(np.asarray, cells.inputs.terms), strict=True):
        if term.role != "intercept":
            centre = float((share * values).sum())
            scale = float(np.sqrt((share * (values - centre) ** 2).sum()))
            # A constant column says nothing, whatever value it takes later.
            term = replace(term, centre=centre, scale=scale if scale > 1e-9 * abs(centre) else np.inf)
            values = (values - centre) / term.scale
        scaled.append(term)
        columns.append(values)
    return scaled, replace(cells, inputs=cells.inputs._replace(terms=tuple(columns)))
