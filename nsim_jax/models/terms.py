"""A model's terms: which columns enter it and how. Fitted once, and reused for every prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nsim_jax.core.attraction import Inputs
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory
from nsim_jax.models.labels import name_pairs, name_zones
from nsim_jax.models.radiation import radiation

DECAYS = {"power": (True,), "exponential": (False,), "tanner": (True, False)}
"""Whether each of a decay's terms is logged."""
SIZES = ("origin_size", "destination_size")
_OPTION = {"cost": "--cost, --costs or coordinates in --zones", "origin_size": "--origin-size"}
# Low enough to predict no flow, yet finite, so that an origin with only such pairs still meets its total.
_SET_ASIDE = -60.0


@dataclass(frozen=True)
class Term:
    name: str
    role: str
    """`cost`, `origin_size`, `destination_size`, `covariate`, `intrazonal`, `radiation` or `intercept`."""
    column: str | None = None
    log: bool = False
    floor: float | None = None
    """Smaller values count as this before the logarithm."""
    centre: float = 0.0
    scale: float = 1.0
    level: str | None = None
    """The category that this term marks."""
    levels: Sequence[str] | None = None
    """All the categories that the fit saw, held by the first term of a column."""
    origin: str | None = None
    """The one origin that this term applies to."""
    beyond: Sequence[float] | None = None
    """`(value, sign)`: on that side of that value every flow was zero, and none is predicted."""

    def transform(self, values: np.ndarray) -> np.ndarray:
        if self.log:
            values = np.log(values if self.floor is None else np.maximum(values, self.floor))
        return values if (self.centre, self.scale) == (0, 1) else (values - self.centre) / self.scale


def column_name(flows: Flows, role: str) -> str:
    name = getattr(flows, f"{role}_name")
    if name is None:
        raise NsimError(
            f"{flows.source} has no {role.replace('_', ' ')}, which this model needs. "
            f"Give it with {_OPTION.get(role, '--size')}."
        )
    return name


def role_term(flows: Flows, role: str, log: bool = True) -> Term:
    name = column_name(flows, role)
    return Term(f"log({name})" if log else name, role, name, log)


def origin_specific(flows: Flows, decay: list[Term]) -> list[Term]:
    return [replace(t, name=f"{t.name}[{code}]", origin=code) for t in decay for code in flows.origins]


def named_terms(flows: Flows, observed: np.ndarray) -> list[Term]:
    """The user's covariates. A category's reference is its first level with any flow."""
    terms = []
    for text in flows.covariates:
        log = text not in flows.columns and text.startswith("log(")
        column = text if text in flows.columns else text[text.index("(") + 1 : -1]
        if column not in flows.levels:
            terms.append(Term(text, "covariate", column, log))
            continue
        levels = flows.levels[column]
        used = np.broadcast_to(flows.columns[column], flows.shape)[observed > 0]
        others = [level for code, level in enumerate(levels) if code != (used.min() if used.size else 0)]
        terms += [
            Term(f"{column}[{level}]", "covariate", column, level=level, levels=None if k else levels)
            for k, level in enumerate(others)
        ]
    if flows.intrazonal is not None:
        terms.append(Term("intrazonal", "intrazonal"))
    return terms


def raw_values(term: Term, flows: Flows) -> np.ndarray:
    """The term's column, before any logarithm or scaling."""
    if term.role == "intercept" or (term.role == "intrazonal" and flows.intrazonal is None):
        return np.full((1,) * len(flows.shape), float(term.role == "intercept"))
    if term.role == "intrazonal":
        return np.asarray(flows.intrazonal, float)
    if term.role == "radiation":
        return radiation(flows, *(raw_values(Term(role, role), flows) for role in ("cost", *SIZES)))
    if term.role != "covariate":
        return flows.columns[column_name(flows, term.role)]
    if term.column not in flows.columns or (term.level is None) == (term.column in flows.levels):
        kind = "numbers" if term.level is None else "categories"
        raise NsimError(f"{flows.source} has no covariate {term.column!r} of {kind}, which the model uses.")
    if term.level is None:
        return flows.columns[term.column]
    levels = flows.levels[term.column]
    if term.levels is not None and (new := sorted(set(levels) - set(term.levels))):
        raise NsimError(
            f"{flows.source}: {term.column} holds {first_few(new)}, which the fit never saw. "
            f"Use one of {first_few(term.levels)}."
        )
    code = levels.index(term.level) if term.level in levels else -1
    return (flows.columns[term.column] == code).astype(float)


def floored(term: Term, flows: Flows) -> Term:
    """The logged term, with zero counting as half the smallest positive value."""
    raw = np.broadcast_to(raw_values(term, flows), flows.shape)
    least = raw.min(where=flows.possible & (raw > 0), initial=np.inf)
    return replace(term, floor=float(least / 2 if np.isfinite(least) else 1))


def _refuse_logarithm(term: Term, flows: Flows, bad: np.ndarray) -> NsimError:
    if term.role in SIZES:
        side = term.role.removesuffix("_size")
        where, remedy = f"below zero for {name_zones(flows, side, bad)}", "Correct the size."
    else:
        where = f"zero or less for {name_pairs(flows, bad)}"
        remedy = f"Correct it, or enter {term.column} without the logarithm."
        if term.role == "cost":
            remedy = "Give these pairs a positive cost, or use --model gravity --decay exponential."
    return NsimError(f"{flows.source}: {term.name} is undefined, as {term.column} is {where}. {remedy}")


def evaluate(terms: Sequence[Term], flows: Flows) -> Inputs:
    """The terms' values, finite in every cell. A size of zero closes its pairs."""
    offset = np.zeros((1,) * len(flows.shape))
    whole = sum(term.role not in SIZES for term in terms)
    if whole > 2:  # read_flows has allowed for two
        require_memory(
            32 * whole * flows.possible.size,
            f"A model of {flows.source} with {len(terms):,} terms",
            "Use fewer terms, or limit each origin's destinations with --max-cost.",
        )
    columns = []
    for term in terms:
        raw = raw_values(term, flows)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = term.transform(raw)
        if term.role == "cost" and flows.intrazonal is not None:
            values = np.where(flows.intrazonal, -term.centre / term.scale, values)
        if not (finite := np.isfinite(values)).all():
            closes = (raw == 0) if term.role in (*SIZES, "radiation") else np.False_
            if (bad := ~(finite | closes) & flows.possible).any():
                raise _refuse_logarithm(term, flows, bad)
            if closes.any():
                offset = np.where(closes, -np.inf, offset)
            values = np.where(finite, values, 0)
        if term.origin is not None:
            values = values * (flows.origins == term.origin)[flows.origin]
        if term.beyond is not None:
            offset = offset + _SET_ASIDE * (term.beyond[1] * (raw - term.beyond[0]) > 0)
        columns.append(values)
    own = {term.origin for term in terms} - {None}
    if own and (new := [code for code in flows.origins if code not in own]):
        raise NsimError(f"The model has a decay for each origin, and none for {first_few(new)}. Fit one decay for all.")
    return Inputs(tuple(columns), offset)


def set_aside(terms: list[Term], flows: Flows, observed: np.ndarray, notes: list[str]) -> list[Term]:
    """Mark each term that is constant wherever there is flow: its best coefficient would be infinite."""
    marked = []
    for term in terms:
        if term.role in ("covariate", "intrazonal") and (observed > 0).any():
            raw = np.broadcast_to(raw_values(term, flows), flows.shape)
            with_flow = raw[observed > 0]
            others = raw[observed == 0] - with_flow[0] if np.ptp(with_flow) == 0 else np.zeros(1)
            if (others > 0).any() != (others < 0).any():
                sign = float(np.sign(others.sum()))
                term = replace(term, beyond=(float(with_flow[0]), sign))
                notes.append(
                    f"All {np.count_nonzero(others):,} pairs with {term.name} {'above' if sign > 0 else 'below'} "
                    f"{with_flow[0]:g} have no flow. They were set aside and are predicted as zero."
                )
        marked.append(term)
    return marked
