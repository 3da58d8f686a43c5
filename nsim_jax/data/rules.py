"""Which pairs take part, and the notes that say so."""

from dataclasses import dataclass
from math import prod

import numpy as np

from nsim_jax.data.attributes import Attribute
from nsim_jax.data.flows import ENDS
from nsim_jax.data.layout import at_zones
from nsim_jax.data.pairs import Pairs
from nsim_jax.data.request import Request
from nsim_jax.errors import NsimError, counted, first_few

# A cost within a zone that is this small a part of the median cost stands in for zero.
_VANISHING = 1e-6


@dataclass(frozen=True)
class RowRules:
    kept: np.ndarray
    impossible: np.ndarray
    within: np.ndarray
    """The positions of the rows within one zone."""


def are_same_zones(pairs: Pairs, cost: np.ndarray | None, request: Request, one_zone_table: bool) -> bool:
    """Origin 5 and destination 5 are one place, unless they are as far apart as any two zones."""
    if request.same_zones is not None:
        return request.same_zones
    if pairs.twin.max() < 0:
        return False
    same_lists = pairs.codes["origin"] == pairs.codes["destination"]
    if one_zone_table or (same_lists and request.intrazonal in ("exclude", "model")):
        return True
    if request.like.get("same_zones") is not None:
        return request.like["same_zones"]
    rows = pairs.same_code_rows
    if cost is None or not len(rows):
        return True
    if not (cost[rows] > 0).any():
        return True
    own = np.full(pairs.grid[0] * pairs.grid[1], np.nan)
    zone = pairs.zone_in_period("origin")
    own[zone[rows]] = np.where(cost[rows] < np.inf, cost[rows], 0.0)
    own = own.take(zone)
    return bool(np.count_nonzero(cost < own) <= 0.15 * (np.count_nonzero(own == own) - len(rows)))


def vanishing(own: np.ndarray, cost: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Which of the costs `own` are empty, zero or as good as zero beside the rows' `cost`."""
    found = ~(own > 1e-100)
    if not found.all() and not own[~found].min() > _VANISHING * cost.max():
        between = np.delete(cost, within)
        between = between[(between > 0) & (between < np.inf)]
        found |= own <= (_VANISHING * np.median(between) if len(between) else 0)
    return found


def judge_rows(
    pairs: Pairs,
    flow: np.ndarray | None,
    cost: np.ndarray | None,
    cost_source: str,
    sizes: dict[str, tuple[str, Attribute]],
    same_zones: bool,
    request: Request,
    notes: list[str],
) -> RowRules:
    """Set aside the rows of zones with no size, those within a zone, and those that are impossible."""

    def share(rows: np.ndarray) -> str:
        if flow is None:
            return ""
        part, whole = np.nansum(flow[rows]), flow.sum()
        whole = whole if whole == whole else np.nansum(flow)
        return f", with {100 * part / whole:.3g}% of the flow" if part else ", with no flow"

    kept, impossible = np.ones(len(pairs), bool), np.zeros(len(pairs), bool)
    sizeless: set[str] = set()
    for side, (_, size) in sizes.items():
        if size.of == side and (lacking := np.isnan(size.values)).any():
            lacking = at_zones(lacking, pairs.index, side)
            kept &= ~lacking
            sizeless.update(pairs.codes[side][k] for k in np.unique(pairs.index[side][lacking]))
    if sizeless:
        zones = len({*pairs.codes["origin"], *pairs.codes["destination"]})
        notes.append(
            f"Left out for lack of a size: zone {first_few(sorted(sizeless))}{share(~kept)}. "
            f"That leaves {counted(zones - len(sizeless), 'zone')}."
        )

    within = pairs.same_code_rows if same_zones else np.zeros(0, int)
    if len(within) and request.intrazonal != "model":
        out = within[kept[within]]
        if request.intrazonal != "exclude":
            out = out[:0] if cost is None else out[vanishing(cost[out], cost, within)]
        if len(out):
            kept[out] = False
            why = (
                ""
                if request.intrazonal == "exclude"
                else " Their cost is empty or zero; --intrazonal model keeps them."
            )
            notes.append(f"Left out: {counted(len(out))} within a zone{share(out)}.{why}")
    if not same_zones and request.same_zones is None and pairs.twin.max() >= 0:
        notes.append(
            "An origin and a destination with the same code are taken as different places, since they are "
            "no closer than others; --same-zones overrides."
        )

    limit = request.max_cost or np.finfo(float).max
    if cost is None:
        if request.max_cost is not None:
            raise NsimError(f"--max-cost needs costs, and {pairs.source} has none. Give --cost, --costs or --zones.")
    elif not (cost.min() >= 0 and cost.max() <= limit):
        judged = kept.copy()
        if request.intrazonal == "model":
            judged[within] &= np.isinf(cost[within])
        pairs.refuse(judged & (cost < 0), "the cost is negative", "Correct it; write inf for an impossible pair.")
        pairs.refuse(
            judged & np.isnan(cost),
            "the cost is empty" if cost_source == pairs.source else f"{cost_source} has no cost for the pair",
            "Fill it in; write inf for an impossible pair.",
        )
        impossible = judged & (cost > limit)
        if count := int(np.count_nonzero(impossible)):
            kept &= ~impossible
            why = f"a cost above {limit:g}" if request.max_cost else "an infinite cost"
            notes.append(f"Impossible, for {why}: {counted(count, 'listed pair')}{share(impossible)}.")
    if not kept.any():
        raise NsimError(f"No pair of {pairs.source} is left to model. " + " ".join(notes))
    return RowRules(kept, impossible, within)


def count_absent(pairs: Pairs, same_zones: bool, request: Request) -> tuple[int, bool]:
    """How many pairs the table leaves out, and whether those within a zone count among them.

    A table with no pair within any zone is about movement between zones, and says nothing of who stays.
    """
    absent = prod(pairs.grid) - len(pairs)
    within_too = not same_zones or len(pairs.same_code_rows) > 0 or request.zeros_within
    if not within_too:
        absent -= pairs.grid[0] * int(np.count_nonzero(pairs.twin >= 0))
    return absent, within_too


def why_not_zeros(flow: np.ndarray | None, request: Request) -> str | None:
    """Why absent pairs are not to be zeros, whatever can be known of them."""
    rule = request.absent or request.like.get("absent")
    if rule is not None:
        return None if rule == "zero" else "as asked" if request.absent else "as in the fit"
    if flow is None:
        return "since the table has no flows"
    return "since the table lists zeros of its own" if (flow == 0).any() else None


def check_filled(pairs: Pairs, name: str, attribute: Attribute, values: np.ndarray, kept: np.ndarray) -> None:
    """Refuse an empty or infinite attribute in a row that takes part. `values` holds each row's."""
    bad = kept & ~np.isfinite(values)
    if attribute.of in ENDS and bad.any():
        zones = [pairs.codes[attribute.of][k] for k in np.unique(pairs.index[attribute.of][bad])]
        raise NsimError(f"{attribute.source}: {name} is empty or infinite for zone {first_few(zones)}. Fill it in.")
    elsewhere = f" in {attribute.source}" if attribute.of == "costs" else ""
    pairs.refuse(bad, f"{name} is empty or infinite{elsewhere}", "Fill it in, or delete the row.")
