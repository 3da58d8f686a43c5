"""What the default learner makes of easy and of hostile streams. The noise has sd 0.05 throughout."""

import jax
import numpy as np
import psutil
import pytest

from nsim_jax.ice import ICERegressor, Settings, engine


def late_rmse(predicted, y):
    assert np.isfinite(predicted).all()
    return np.sqrt(np.mean((predicted - y)[len(y) // 2 :] ** 2))


def test_it_comes_close_to_the_noise(stream, one_pass):
    assert 0.048 < late_rmse(one_pass, stream[1]) < 0.056


def test_no_prediction_depends_on_its_own_label_or_on_later_rows(stream, one_pass):
    X, y = (part.copy() for part in stream)
    y[700:] += 1
    X[701:] *= 3
    changed = ICERegressor().learn_many(X, y)
    np.testing.assert_array_equal(changed[:701], one_pass[:701])
    assert changed[701] != one_pass[701]


def test_a_delayed_label_is_first_used_after_the_delay(stream, tmp_path):
    X, y = stream
    model = ICERegressor(delay=3)
    first = model.learn_many(X[:702], y[:702])
    model.save(tmp_path / "waiting.nsim")
    plain = np.append(first, ICERegressor.load(tmp_path / "waiting.nsim").learn_many(X[702:], y[702:]))
    changed = ICERegressor(delay=3).learn_many(X, y + (np.arange(len(y)) == 700))
    np.testing.assert_array_equal(changed[:704], plain[:704])
    assert changed[704] != plain[704]
    assert late_rmse(plain, y) < 0.056


@pytest.mark.parametrize(("scale", "offset"), [(1e-15, 0), (1e9, 1e13)])
def test_units_do_not_matter(stream, one_pass, scale, offset):
    X, y = stream
    predicted = ICERegressor().learn_many(X * [scale, 1] + [offset, 0], y * scale + offset)
    assert late_rmse((predicted - offset) / scale, one_pass) < 0.005


def test_the_error_estimate_is_calibrated_and_follows_the_noise(stream):
    X, y = stream
    noisy = X[:, 0] > 0
    y = y + 0.3 * noisy * np.random.default_rng(1).normal(size=len(y))
    predicted, std = ICERegressor().learn_many(X, y, return_std=True)
    assert 0.92 < np.mean((abs(predicted - y) < 2 * std)[500:]) < 0.98
    assert np.median(std[noisy]) > 1.3 * np.median(std[~noisy])


@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("rows", [[4], [900, 901, 902], slice(100, 1500, 100)])
def test_wild_values_do_no_lasting_harm(stream, rows, column):
    table = np.column_stack(stream)
    table[rows, column] = -9999
    assert late_rmse(ICERegressor().learn_many(table[:, :2], table[:, 2]), stream[1]) < 0.065


def test_it_recovers_when_the_function_changes(stream):
    X, y = stream
    y = np.where(np.arange(len(y)) < 1000, y, -y)
    assert late_rmse(ICERegressor().learn_many(X, y), y) < 0.12


def test_a_full_network_follows_inputs_that_move_away(stream):
    X, y = np.vstack([stream[0], stream[0] + 3, stream[0] + 3]), np.tile(stream[1], 3)
    model = ICERegressor().partial_fit(X[:3000], y[:3000])
    assert model.n_prototypes_[0] == model.capacity
    model.partial_fit(X[3000:], y[3000:])
    assert (model.prototypes(0) > 1.5).all(axis=1).mean() > 0.7


def test_it_uses_errors_that_persist_from_row_to_row(stream):
    X, y = stream
    shocks = 0.2 * np.random.default_rng(1).normal(size=len(y))
    y = y + np.convolve(shocks, 0.9 ** np.arange(50))[: len(y)]  # sd 0.46, of which 0.2 is new
    assert late_rmse(ICERegressor().learn_many(X, y), y) < 0.3


def test_degenerate_streams(stream):
    X, y = stream
    assert late_rmse(ICERegressor().learn_many(X, np.full(len(y), 5.0)), np.full(len(y), 5.0)) == 0
    assert late_rmse(ICERegressor().learn_many(0 * X, y), y) < 1.03 * np.std(y)
    assert late_rmse(ICERegressor().learn_many(X, X @ [2, 3]), X @ [2, 3]) < 1e-6


def test_inputs_too_many_for_one_kernel():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 70))
    y = X.sum(axis=1) + 0.05 * rng.normal(size=1000)
    assert late_rmse(ICERegressor(settings=Settings(), capacity=4).learn_many(X, y), y) < 0.1


def test_a_million_drifting_rows_with_constant_and_duplicated_inputs():
    rng, model, resident = np.random.default_rng(0), ICERegressor(), []
    for block in range(10):
        time = block + np.arange(100_000) / 100_000
        a, b = rng.uniform(-1, 1, (2, len(time)))
        y = np.sin(3 * a + 2 * time) * b + time + 0.05 * rng.normal(size=len(time))
        predicted, std = model.learn_many(np.column_stack([a, a, np.full_like(a, 7), b]), y, return_std=True)
        assert late_rmse(predicted, y) < 0.06
        assert np.isfinite(std[2:]).all()
        resident.append(psutil.Process().memory_info().rss)
    assert resident[-1] - resident[2] < 20 * 2**20
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model.state_[1:]))


def test_streams_of_any_length_share_one_program(stream, one_pass):
    programs = engine._scan._cache_size()
    ICERegressor().partial_fit(stream[0][:17], stream[1][:17]).partial_fit(*stream)
    assert engine._scan._cache_size() == programs


def test_it_beats_tuned_lwpr_on_the_reference_streams(data_folder):
    lwpr = {"mackey_glass": 0.0028, "cross2d": 0.0571, "drift2d": 0.114, "gas_furnace": 0.389}
    ratios = []
    for name, theirs in lwpr.items():
        table = np.loadtxt(data_folder.parent / "streams" / f"{name}.csv", delimiter=",", skiprows=1)
        ratios.append(late_rmse(ICERegressor().learn_many(table[:, :-1], table[:, -1]), table[:, -1]) / theirs)
    assert max(ratios) < 1.1
    assert np.exp(np.mean(np.log(ratios))) < 0.9
