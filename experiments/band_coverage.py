"""How often do the 90% bands hold the truth? python -m experiments.band_coverage [TABLES [FIRST_SEED]]

Flows are simulated from known decay curves. Each table gets a fit with 60 replicates, its decay curve between the
5th and 95th percentiles of trip cost, and a scenario that cuts the costs to one zone by 30%.
"""

import sys

import numpy as np

import nsim_jax as nsim
from experiments.simulate import flow_table, tanner
from experiments.tables import print_table

ZONES = 40


def stepped(distance):
    """No gravity model has this shape: a drop around 150 km."""
    return -0.7 * np.log(distance) - 1.5 / (1 + np.exp(-(distance - 150) / 25))


CASES = [
    ("gravity", tanner, 0.3),
    ("neural", tanner, 0.3),
    ("neural", stepped, 0.0),
    ("neural", stepped, 0.3),
]


def trial(model, log_decay, noise, seed):
    table = flow_table(ZONES, seed, log_decay, noise)
    fit = nsim.fit(table, model=model, decay="tanner", replicates=60, seed=seed)
    costs = np.geomspace(*np.percentile(np.repeat(table["distance"], table["flow"]), [5, 95]), 20)
    curve, truth = fit.decay_curve(costs), np.exp(log_decay(costs) - log_decay(fit.profile.median_cost))

    total = table.groupby("origin")["expected"].transform("sum")
    base = table.drop(columns="flow").assign(origin_total=total)
    helped = table["destination"] == "Z00000"
    changed = base.assign(distance=base["distance"] * np.where(helped, 0.7, 1))
    weight = table["expected"] * np.exp(log_decay(changed["distance"]) - log_decay(base["distance"]))
    change = total * weight / weight.groupby(table["origin"]).transform("sum") - table["expected"]
    result = fit.scenario(base, changed)
    held, zone = (
        change.between(result.pairs["change_low"], result.pairs["change_high"]),
        result.destinations.iloc[0],
    )
    return {
        "Curve's error": abs(np.log(curve["decay"] / truth)).mean(),
        "Curve": ((curve["decay_low"] <= truth) & (truth <= curve["decay_high"])).mean(),
        "Change of a helped pair": held[helped].mean(),
        "Change of the helped zone": zone["change_low"] <= change[helped].sum() <= zone["change_high"],
    }


def main():
    tables, rows = int(sys.argv[1]) if sys.argv[1:] else 50, []
    first = int(sys.argv[2]) if sys.argv[2:] else 1000
    for model, log_decay, noise in CASES:
        trials = [trial(model, log_decay, noise, first + k) for k in range(tables)]
        means = {name: f"{np.mean([each[name] for each in trials]):.0%}" for name in trials[0]}
        rows.append({"Model": model, "True curve": log_decay.__name__, "Noise": noise} | means)
    print_table(rows)


if __name__ == "__main__":
    main()
