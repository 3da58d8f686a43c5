"""Plots of an ICE learner. Each function draws on the axes it is given and returns them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsim_jax.errors import NsimError
from nsim_jax.ice.learner import Prediction
from nsim_jax.ice.regressor import ICERegressor

_POINTS = 200
_LEAST_ROWS = 10


def _root_mean_squares(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    total, count = (np.add.reduceat(part, starts) for part in (np.where(known, values, 0) ** 2, known))
    return np.sqrt(total / np.where(count, count, np.nan))


def plot_error(axes: Axes, trace: Prediction, y: np.ndarray) -> Axes:
    """The error of the predictions in stretches of rows, beside the learner's own estimate of it."""
    width = max(_LEAST_ROWS, len(y) // _POINTS)
    starts = np.arange(0, len(y), width)
    # The first predictions know nothing, and would set the scale.
    errors = np.where(np.isfinite(trace.std), trace.value - np.asarray(y, float), np.nan)
    measured = _root_mean_squares(errors, starts)
    axes.plot(starts + 1, measured, label="measured")
    axes.plot(starts + 1, _root_mean_squares(np.asarray(trace.std), starts), "--", label="expected")
    axes.set(xlabel="row", ylabel=f"RMSE over {width:,} rows", yscale="log" if (measured > 0).any() else "linear")
    axes.legend(frameon=False)
    return axes


def plot_growth(axes: Axes, trace: Prediction) -> Axes:
    shown = np.unique(np.linspace(0, len(trace.value) - 1, 10 * _POINTS).astype(int))
    axes.plot(shown + 1, trace.models[shown], label="local models")
    axes.plot(shown + 1, trace.prototypes[shown], ":", label="prototypes")
    axes.set(xlabel="row", ylabel="in all networks", ylim=(0, None))
    axes.legend(frameon=False)
    return axes


def plot_network(axes: Axes, model: ICERegressor, x: np.ndarray, network: int = 0) -> Axes:
    """A learner of one input along `x`: predictions, a band of two expected errors, and prototypes."""
    if model.n_features_in_ != 1:
        raise NsimError(f"Only a learner of one input can be drawn; this one has {model.n_features_in_}.")
    value, std = model.predict(np.reshape(x, (-1, 1)), return_std=True)
    (line,) = axes.plot(x, value, label="prediction")
    axes.fill_between(x, value - 2 * std, value + 2 * std, color=line.get_color(), alpha=0.2, linewidth=0)
    centres = model.prototypes(network)
    axes.plot(centres[:, 0], model.predict(centres), "o", color=line.get_color(), markersize=4, label="prototypes")
    return axes


def learning_figure(trace: Prediction, y: np.ndarray) -> Figure:
    figure = Figure(figsize=(8, 6), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    plot_error(above, trace, y).set_xlabel("")
    plot_growth(below, trace)
    return figure
