"""Second-half RMSE of ICE and its peers, each row predicted before it is learnt.

    python -m experiments.ice_accuracy [CSV ...]

A CSV file has the target in its last column. With no file, real streams inside river and scikit-learn serve.
"""

import sys
from pathlib import Path

import pandas as pd

from experiments import ice_streams as streams
from experiments.tables import print_table
from nsim_jax.ice import ICERegressor


def compare(name, X, y):
    predictions = {
        "ICE": ICERegressor().learn_many(X, y),
        "ICE, quadratic": ICERegressor("quadratic").learn_many(X, y),
        "ICE, paper's rule": ICERegressor(rule="prototypes").learn_many(X, y),
        "least squares": streams.recursive_linear(X, y, 1.0),
        "forgetting 0.98": streams.recursive_linear(X, y, 0.98),
    }
    for peer, model in streams.river_models().items():
        predictions[peer] = streams.one_by_one(model, streams.as_dicts(X), y)
    errors = {model: streams.second_half_rmse(predicted, y) for model, predicted in predictions.items()}
    return {"stream": f"{name} ({len(y):,} x {X.shape[1]})"} | errors


if __name__ == "__main__":
    tables = {Path(path).stem: pd.read_csv(path).to_numpy(float) for path in sys.argv[1:]}
    chosen = {name: (table[:, :-1], table[:, -1]) for name, table in tables.items()} or streams.real_streams()
    print_table([compare(name, X, y) for name, (X, y) in chosen.items()])
