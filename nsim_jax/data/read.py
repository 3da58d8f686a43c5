"""From a user's tables to Flows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from nsim_jax.data.assemble import assemble
from nsim_jax.data.flows import Flows
from nsim_jax.data.request import Request
from nsim_jax.data.sources import open_tables
from nsim_jax.files import existing_files


def _terms(given: str | Sequence[str] | None) -> Sequence[str]:
    return [given] if isinstance(given, str) else () if given is None else given


def read_flows(
    data: Any = None,
    *,
    origin: str | None = None,
    destination: str | None = None,
    flow: str | None = None,
    cost: str | None = None,
    size: str | None = None,
    origin_size: str | None = None,
    covariates: str | Sequence[str] = (),
    covariate: str | Sequence[str] = (),
    period: str | None = None,
    zones: Any = None,
    destination_zones: Any = None,
    zone: str | None = None,
    coordinates: str | Sequence[str] | None = None,
    costs: Any = None,
    absent: str | None = None,
    intrazonal: str | None = None,
    max_cost: float | None = None,
    same_zones: bool | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    mapping: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    like: dict[str, Any] | None = None,
) -> Flows:
    """Read and check a table of flows.

    Args:
        data: A long table or a wide matrix: a file, a frame, a NumPy matrix or a data set's name. With None,
            the pairs are those of `costs`, or all pairs of `zones`. A `Flows` comes back as it is.
        origin, destination, flow, cost: Columns, if not named so (the cost: `distance`).
        size, origin_size: Columns, if not `destination_size` and `origin_size`. A `size` from the zone table
            serves both ends.
        covariates: Terms `name`, `log(name)` or `C(name)`. Column X of the zone table is `origin_X` and
            `destination_X`. `covariate`, as the command's option is named, adds to them.
        period: The column that tells periods apart.
        zones: A table or GeoJSON file of zones, with attributes and coordinates.
        destination_zones: The same for destinations, where they have a table of their own.
        zone, coordinates: The zone table's code column and its two coordinate columns, if in doubt.
        costs: A matrix or a long table of costs; it may hold pair covariates too.
        absent: `zero` or `unknown`: what the pairs that the table leaves out are.
        intrazonal: `exclude` leaves out all pairs within a zone; `model` keeps them, for a term of their own.
        max_cost: Dearer pairs are impossible.
        same_zones: Whether an origin and a destination with one code are one place.
        rows: `origins` or `destinations`: the rows of a matrix whose corner cell does not say.
        sheet, mapping: The sheet of a workbook, and the mapping of an OMX file that holds the zone codes.
        decimal, encoding: Of text files.
        like: An earlier table's names and rules, used where they apply. `Flows.options` supplies it.
    """
    if isinstance(data, Flows):
        return data
    request = Request(
        origin=origin,
        destination=destination,
        flow=flow,
        cost=cost,
        size=size,
        origin_size=origin_size,
        covariates=[*_terms(covariates), *_terms(covariate)],
        period=period,
        zone=zone,
        coordinates=coordinates,
        absent=absent,
        intrazonal=intrazonal,
        max_cost=max_cost,
        same_zones=same_zones,
        rows=rows,
        mapping=mapping,
        decimal=decimal,
        encoding=encoding,
        like=like or {},
    )
    notes: list[str] = []
    tables = open_tables(data, zones, destination_zones, costs, sheet, request, notes)
    is_long_frame = isinstance(data, pd.DataFrame | pd.Series) and tables.pairs.axes is None
    files = existing_files([data, zones, destination_zones, costs])
    return assemble(tables, notes, files, data.index if is_long_frame else None)
