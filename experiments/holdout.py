"""Held-out accuracy: five folds of whole origins, with each test origin's total given.

    python -m experiments.holdout TABLE... [--models neural,tanner] [--shuffle SEED]

A TABLE has the columns origin, destination, flow, distance, origin_size and destination_size.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nsim_jax as nsim
from experiments import rivals
from nsim_jax.core.metrics import cpc, klic

INPUTS = ["distance", "origin_size", "destination_size"]


def ours(train, test, **settings):
    return nsim.fit(train, **settings).predict(test)["predicted"]


MODELS = {
    "power": partial(ours, model="gravity"),
    "tanner": partial(ours, model="gravity", decay="tanner"),
    "tanner-effects": rivals.tanner_effects,
    "trees": rivals.boosted_trees,
    "deep": rivals.deep_gravity,
    "neural-plain": partial(ours, pair_effects=False),
    "neural": ours,
}


def load(path):
    table = pd.read_csv(path, dtype={"origin": str, "destination": str})[["origin", "destination", "flow", *INPUTS]]
    table = table[(table["origin"] != table["destination"]) & table[INPUTS].gt(0).all(axis=1)]
    table = table.assign(total=table.groupby("origin")["flow"].transform("sum"))
    return table[table["total"] > 0].reset_index(drop=True)


def score(table, model, shuffle):
    """KLIC and CPC of the pooled predictions, and the seconds of the quickest fold."""
    origin = pd.factorize(table["origin"], sort=True)[0]
    fold = (origin if shuffle is None else np.random.default_rng(shuffle).permutation(origin.max() + 1)[origin]) % 5
    attraction, seconds = np.empty(len(table)), []
    for k in range(5):
        train = table[fold != k].drop(columns="total").reset_index(drop=True)
        test = table[fold == k].drop(columns="flow").rename(columns={"total": "origin_total"})
        start = time.perf_counter()
        attraction[fold == k] = model(train, test.reset_index(drop=True))
        seconds.append(time.perf_counter() - start)
    predicted = table["total"].to_numpy() * attraction / np.bincount(origin, attraction)[origin]
    flow = table["flow"].to_numpy(float)
    return {"klic": float(klic(flow, predicted)), "cpc": float(cpc(flow, predicted)), "seconds": min(seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--shuffle", type=int, help="Deal origins to folds at random, not in order of code.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="pyfixest")
    scores = {}
    for path in options.tables:
        table, name = load(path), path.parent.name if path.name.startswith("flows.") else path.stem
        scores |= {(name, m): score(table, MODELS[m], options.shuffle) for m in options.models.split(",")}
    for measure, column in pd.DataFrame(scores).T.items():
        wide = column.unstack(sort=False)
        print(f"\n{measure}\n{wide.to_string(float_format='{:.4f}'.format)}")


if __name__ == "__main__":
    main()
