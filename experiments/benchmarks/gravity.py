"""From a DataFrame to coefficients and robust standard errors, beside pyfixest and spint."""

import warnings
from functools import partial
from statistics import geometric_mean

import numpy as np
import pyfixest
from spint.gravity import Doubly, Production

import nsim_jax as nsim
from experiments.benchmarks.timing import first_and_warm, seconds
from experiments.simulate import flow_table
from experiments.tables import print_table

FORMULAS = {
    "origin": "flow ~ log_size + log_distance | origin",
    "double": "flow ~ log_distance | origin + destination",
}
MOST_FOR_SPINT = 200_000


def ours(table, constraint):
    return nsim.fit(table, model="gravity", constraint=constraint).se


def with_pyfixest(table, constraint):
    return pyfixest.fepois(FORMULAS[constraint], table, vcov="hetero").se()


def with_spint(table, constraint):
    model, other = (Production, "destination_size") if constraint == "origin" else (Doubly, "destination")
    return model(*(table[name].to_numpy() for name in ("flow", "origin", other, "distance")), "pow").std_err


def main():
    warnings.simplefilter("ignore")
    rows, ratios = [], {constraint: [] for constraint in FORMULAS}
    for zones in (33, 101, 317, 1001):
        table = flow_table(zones, seed=11)
        table = table.assign(log_size=np.log(table["destination_size"]), log_distance=np.log(table["distance"]))
        for constraint in FORMULAS:
            first, warm = first_and_warm(partial(ours, table, constraint))
            their_first, their_warm = first_and_warm(partial(with_pyfixest, table, constraint))
            np.testing.assert_allclose(ours(table, constraint), with_pyfixest(table, constraint), rtol=1e-3)
            spint = seconds(partial(with_spint, table, constraint)) if len(table) < MOST_FOR_SPINT else None
            ratios[constraint].append(their_warm / warm)
            rows.append(
                {
                    "Pairs": f"{len(table):,}",
                    "Constraint": constraint,
                    "nsim_jax, ms": f"{warm * 1e3:,.1f}",
                    "pyfixest, ms": f"{their_warm * 1e3:,.0f}",
                    "Ratio": f"{their_warm / warm:.1f}",
                    "spint, ms": f"{spint * 1e3:,.0f}" if spint else "",
                    "nsim_jax's first call, s": f"{first:.2f}",
                    "pyfixest's first call, s": f"{their_first:.2f}",
                }
            )
    print_table(rows)
    print("Geometric mean of the ratios:", {name: round(geometric_mean(r), 1) for name, r in ratios.items()})


if __name__ == "__main__":
    main()
