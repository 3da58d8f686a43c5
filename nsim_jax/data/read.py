"""From a user's table to Flows."""

from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.flows import Flows
from nsim_jax.data.tables import numbers, read_table


def read_flows(
    data: Any,
    *,
    origin: str | None = None,
    destination: str | None = None,
    flow: str | None = None,
    cost: str | None = None,
    size: str | None = None,
    origin_size: str | None = None,
    covariates: Any = (),
    period: str | None = None,
    intrazonal: str | None = None,
    **rest: Any,
) -> Flows:
    """Read a clean long table."""
    if isinstance(data, Flows):
        return data
    table = read_table(data)
    source = "the table" if isinstance(data, pd.DataFrame) else str(data)
    given = {"flow": flow, "distance": cost, "destination_size": size, "origin_size": origin_size}
    flow, cost, size, origin_size = ((v or k) if (v or k) in table else None for k, v in given.items())
    o, origins = pd.factorize(table[origin or "origin"].astype(str), sort=True)
    d, destinations = pd.factorize(table[destination or "destination"].astype(str), sort=True)
    p, periods = pd.factorize(table[period].astype(str), sort=True) if period else (0 * o, pd.Index([""]))
    shape = (len(periods), len(origins), len(destinations))
    cell = np.ravel_multi_index((p, o, d), shape)
    columns, levels = {}, {}
    for term in filter(None, (cost, size, origin_size, *covariates)):
        name = term.removeprefix("log(").removeprefix("C(").removesuffix(")")
        columns[name] = np.full(shape, np.nan)
        if term.startswith("C("):
            columns[name].flat[cell], labels = pd.factorize(table[name].astype(str), sort=True)
            levels[name] = list(labels)
        else:
            columns[name].flat[cell] = numbers(table, name, source)
    possible = np.zeros(shape, bool)
    possible.flat[cell] = True
    within = (origins.to_numpy()[:, None] == destinations.to_numpy())[None]
    if intrazonal == "exclude":
        possible &= ~within
    elif cost and intrazonal != "model":
        possible &= ~within | (columns[cost] > 1e-100)
    cells = np.indices(shape, sparse=True)
    return Flows(
        origins,
        destinations,
        periods,
        True,
        shape,
        *cells,
        possible,
        within if intrazonal == "model" else None,
        columns,
        levels,
        cost,
        origin_size,
        size,
        tuple(covariates),
        cell,
        p,
        o,
        d,
        numbers(table, flow, source) if flow else None,
        np.zeros(len(cell), bool),
        None,
        None,
        None,
        None,
        True,
        source,
        {
            "origin": origin,
            "destination": destination,
            "flow": flow,
            "cost": cost,
            "size": size,
            "origin_size": origin_size,
            "covariates": list(covariates),
            "period": period,
            "intrazonal": intrazonal,
        },
        (),
    )
