"""Streams and peers for the ICE experiments. Nothing here needs a download."""

import numpy as np
import pandas as pd
from river import datasets, forest, linear_model, neighbors, preprocessing, tree
from sklearn.datasets import load_breast_cancer, load_diabetes, make_friedman1


def lagged(series, lags):
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(series, float), lags + 1)
    return windows[:, :-1], windows[:, -1]


def waves(rows, inputs, noise=0.0, seed=1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, inputs))
    return X, np.sin(3 * X).sum(axis=1) + noise * rng.normal(size=rows)


def friedman(rows):
    return make_friedman1(rows, 10, noise=1.0, random_state=1)


def _from_river(dataset):
    inputs, targets = zip(*dataset, strict=True)
    return pd.DataFrame(inputs).select_dtypes("number").to_numpy(float), np.array(targets, float)


def real_streams():
    """Data inside river and scikit-learn, none of it in the search for the defaults."""
    shuttle, cells = _from_river(datasets.Shuttle().take(5000))[0], load_breast_cancer().data[:, :10]
    return {
        "approval polls": _from_river(datasets.TrumpApproval()),
        "water flow": lagged([y for _, y in datasets.WaterFlow()], 6),
        "chick weights": _from_river(datasets.ChickWeights()),
        "diabetes": load_diabetes(return_X_y=True, scaled=False),
        "stock returns": _from_river(datasets.SP500Stocks()),
        "shuttle sensors": (shuttle[:, 1:], shuttle[:, 0]),
        "cell concavity": (np.delete(cells, 6, axis=1), cells[:, 6]),
    }


def river_models():
    exact = neighbors.LazySearch(window_size=200)
    return {
        "adaptive forest": forest.ARFRegressor(seed=0),
        "adaptive tree": tree.HoeffdingAdaptiveTreeRegressor(seed=0),
        "k-NN": preprocessing.StandardScaler() | neighbors.KNNRegressor(engine=exact),
        "SGD linear": preprocessing.StandardScaler() | linear_model.LinearRegression(),
    }


def as_dicts(X):
    return [{f"x{k}": value for k, value in enumerate(row)} for row in X.tolist()]


def one_by_one(model, dicts, y):
    predicted = []
    for x, target in zip(dicts, y.tolist(), strict=True):
        predicted.append(model.predict_one(x))
        model.learn_one(x, target)
    return np.array(predicted, float)


def recursive_linear(X, y, forgetting):
    """Least squares on all earlier rows, each weighing `forgetting` times the next."""
    design = np.column_stack([np.ones(len(y)), X - X[0]])
    gram, moment = np.zeros((design.shape[1],) * 2), np.zeros(design.shape[1])
    predicted = []
    for row, target in zip(design, y, strict=True):
        predicted.append(row @ np.linalg.lstsq(gram, moment)[0])
        gram, moment = forgetting * gram + np.outer(row, row), forgetting * moment + row * target
    return np.array(predicted)


def second_half_rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y)[len(y) // 2 :] ** 2))
