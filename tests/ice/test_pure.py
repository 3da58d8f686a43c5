import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsim_jax import ice
from nsim_jax.ice import fields, local

smallest = jax.jit(fields.smallest, static_argnums=1)


@given(st.lists(st.floats(0, 2.0**60, width=32, allow_subnormal=False), min_size=40, max_size=40))
def test_smallest_agrees_with_a_sort(values):
    values = np.float32(values)
    slots = np.asarray(smallest(values, 4))
    assert len(set(slots)) == 4
    np.testing.assert_allclose(values[slots], np.sort(values)[:4], rtol=1e-4)


@pytest.mark.parametrize("inputs", [3, 20])
def test_no_field_is_active_above_lambda_at_another_prototype(inputs):
    points = np.random.default_rng(0).normal(size=(12, inputs)).astype(np.float32)
    state, ones, place = fields.init(inputs, 16), np.ones(inputs, np.float32), jax.jit(fields.place)
    for point in points:
        state = place(state, state.size, point, ones, ones)
    apart = ((points[:, None] - points) ** 2).sum(axis=-1) + np.diag(np.full(12, np.inf))
    np.testing.assert_allclose(1 / state.inverse_reach[:12], apart.min(axis=1), rtol=1e-5)


def test_kalman_steps_give_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(30, 3)), rng.normal(size=30), rng.uniform(size=30)
    coef, covariance, kalman = np.zeros(3), 2 * np.eye(3), jax.jit(local.kalman)
    for row, target, weight in zip(X, y, weights, strict=True):
        gain, covariance = jax.device_get(kalman(covariance, row, 0.5, weight))
        coef = coef + gain * (target - row @ coef)
    expected = np.linalg.solve(X.T * weights @ X + 0.25 * np.eye(3), X.T @ (weights * y))
    np.testing.assert_allclose(coef, expected, atol=1e-5)


@pytest.mark.parametrize(("inputs", "size"), [(3, 4), (3, 10), (9, 19)])
def test_a_recentred_model_is_the_same_polynomial(inputs, size):
    rng = np.random.default_rng(0)
    (old, new, x), coef = rng.normal(size=(3, inputs)), rng.normal(size=size)
    moved = jax.jit(local.recentred)(local.Model(old, coef, *[None] * 4), new)
    value = jax.jit(local.value)
    assert value(new, moved, x) == pytest.approx(float(value(old, coef, x)), abs=1e-4)


def test_update_scans_and_vmaps_over_streams_and_settings_like_the_estimator(stream):
    X, y = (part[:600].reshape(2, 300, *part.shape[1:]) for part in stream)
    alphas = np.array([0.5, 2.0])

    def run(alpha, X, y):
        state = ice.init(2, ice.Settings(alpha=alpha), degree="quadratic")
        return jax.lax.scan(lambda state, row: ice.update(state, *row), state, (X, y))[1]

    with jax.enable_x64(True):
        batched = jax.device_get(jax.jit(jax.vmap(run))(alphas, X, y))
    assert batched.models[0, -1] > batched.models[1, -1] > 1
    for k, alpha in enumerate(alphas):
        alone = ice.ICERegressor("quadratic", settings=ice.Settings(alpha=alpha)).learn_many(X[k], y[k])
        np.testing.assert_allclose(batched.value[k], alone, atol=1e-4)


def test_the_pure_functions_learn_in_single_precision(stream):
    X, y = stream
    state, before = jax.jit(lambda X, y: ice.scan(ice.init(2, ice.Settings()), X, y))(X, y)
    assert before.value.dtype == np.float32
    assert np.std((before.value - y)[1500:]) < 0.07
    slope = jax.jit(jax.grad(lambda x, state: ice.predict(state, x).value))(np.float32([0, 0.5]), state)
    np.testing.assert_allclose(slope, [3, 1], atol=0.6)
