"""The model, its losses and the bootstrap, against plain NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper import reference
from scipy import optimize, stats

import nsim_jax as nsim
from nsim_jax.api.paired import paired_difference
from nsim_jax.core.interpolation import distance_basis, interpolated_units
from nsim_jax.core.product_units import initial_weights, product_units
from nsim_jax.core.resampling import bootstrap, sample_sizes
from nsim_jax.models.paper.hybrid import Guarded
from nsim_jax.models.paper.objective import Exact, Interpolated, Sample, admissible, predicted_flows
from nsim_jax.models.paper.scores import score_gravity, score_weights
from nsim_jax.models.paper.table import lay_out

FRAME = reference.small_table()
LAYOUT = lay_out(nsim.read_flows(FRAME))
IN_UNITS = FRAME.assign(flow=FRAME["flow"] / LAYOUT.unit)
TABLE = LAYOUT.table._replace(basis=distance_basis(LAYOUT.table.distance) * LAYOUT.table.possible.T[:, None])
SAMPLES = bootstrap(len(FRAME), 0, [0])
SAMPLE = Sample(*(LAYOUT.place(counts)[0] for counts in SAMPLES[:2]))
WEIGHTS = np.array([[1.1, 0.4, -0.2], [-1.3, 0.5, 2.0], [0.8, 0.3, -0.05]])


def losses(objective, weights, table):
    own = objective(table, SAMPLE)
    return *jax.value_and_grad(own.train)(weights), own.validation(weights), own.exact_validation(weights)


LOSSES = jax.jit(losses, static_argnums=0)


@pytest.mark.parametrize("objective", [Exact, Interpolated])
@pytest.mark.parametrize(("x64", "tolerance"), [(True, 1e-7), (False, 2e-5)])
def test_losses_and_gradient_match_numpy(objective, x64, tolerance):
    with jax.enable_x64(x64):
        train, gradient, validation, exact = map(np.asarray, LOSSES(objective, WEIGHTS, TABLE))
    assert train.dtype == (np.float64 if x64 else np.float32)
    expected = [reference.loss(WEIGHTS, IN_UNITS, counts[0]) for counts in SAMPLES[:2]]
    np.testing.assert_allclose([train, validation, exact], [*expected, expected[1]], rtol=tolerance)
    slope = reference.slope(lambda w: reference.loss(w, IN_UNITS, SAMPLES.train[0]), WEIGHTS)
    np.testing.assert_allclose(gradient, slope, atol=tolerance * abs(slope).max())


@pytest.mark.parametrize("objective", [Exact, Interpolated])
def test_weights_that_predict_a_negative_flow_are_barred_yet_can_be_left(objective):
    weights = WEIGHTS - [[0, 0, 0], [0, 0, 0], [0, 0, 3]]
    assert reference.predicted(weights, FRAME).min() < 0
    train, _, validation, exact = LOSSES(objective, weights, TABLE)
    assert np.isfinite(train) and validation == exact == np.inf


def test_negative_attractions_throughout_are_admissible_and_near_cancellation_is_not():
    check = jax.jit(admissible)
    assert check(WEIGHTS * [[1], [1], [-1]], TABLE)
    assert not check(np.array([[1, 1, 0], [-1, -1, 0], [1, -0.999999, 0]]), TABLE)


def test_the_hybrids_derivatives_are_those_of_its_loss():
    @jax.jit
    def both(weights, table):
        objective = Guarded(table, SAMPLE)
        jacobian = jax.jacfwd(lambda w: jnp.log(predicted_flows(w, table)[TABLE.possible]))(weights)
        return objective.derivatives(weights), jax.grad(objective.train)(weights), jacobian

    with jax.enable_x64(True):
        (gradient, information), expected, jacobian = jax.tree.map(np.asarray, both(WEIGHTS, TABLE))
    np.testing.assert_allclose(gradient, expected.ravel(), rtol=1e-9)
    curvature = SAMPLES.train[0] * reference.predicted(WEIGHTS, IN_UNITS) + 0.012 * IN_UNITS["flow"].mean()
    jacobian = jacobian.reshape(len(FRAME), -1)
    ridge = np.diag([10.0] * 6 + [0] * 3)
    np.testing.assert_allclose(information, jacobian.T * curvature @ jacobian + ridge, rtol=1e-9, atol=1e-9)


@given(st.integers(0, 10**6))
def test_interpolation_is_close_over_the_exponents_that_searches_reach(seed):
    random = np.random.default_rng(seed)
    weights = random.uniform([[-3], [-3], [0.1]], [[5], [8], [1]], (3, 9))
    size, distance = TABLE.size[0], TABLE.distance
    exact = sum(gamma * size**b1 * distance**b2 for b1, b2, gamma in weights.T)
    quick = jax.jit(interpolated_units)(weights, np.log(size), distance_basis(distance)).T
    largest = sum(gamma * size**b1 * max(0.1**b2, 0.9**b2) for b1, b2, gamma in weights.T)
    assert (abs(quick - exact) < 2e-4 * largest).all()


@pytest.mark.parametrize("hidden", [1, 6])
def test_starts_lie_in_the_papers_range_and_predict_positive_flows(hidden):
    starts = np.asarray(
        jax.jit(jax.vmap(lambda key: initial_weights(key, hidden)))(jax.random.split(jax.random.key(0), 200))
    )
    assert -0.3 <= starts.min() < -0.29 and 0.29 < starts.max() <= 0.3
    size, distance = np.random.default_rng(0).uniform(0.1, 0.9, (2, 500, 1, 1))
    attraction = (starts[:, 2] * size ** starts[:, 0] * distance ** starts[:, 1]).sum(-1)
    assert (attraction * np.sign(attraction[0]) > 0.09).all()


def test_product_units_work_under_a_users_own_transformations():
    slopes = jax.jit(jax.vmap(jax.grad(product_units), (0, None, None)))(WEIGHTS[None], 0.5, 0.25)
    np.testing.assert_allclose(slopes[0, 2], 0.5 ** WEIGHTS[0] * 0.25 ** WEIGHTS[1], rtol=1e-5)


def irregular_tables():
    random = np.random.default_rng(1)
    yield FRAME
    yield pd.concat([FRAME.assign(period="a"), reference.small_table(seed=1).assign(period="b")], ignore_index=True)
    wide = reference.small_table(40)
    yield wide[random.uniform(size=len(wide)) < 0.06].reset_index(drop=True)


@pytest.mark.parametrize("frame", list(irregular_tables()), ids=["grid", "periods", "sparse"])
def test_scores_match_numpy_and_origin_totals_are_met(frame):
    layout = lay_out(nsim.read_flows(frame, absent="unknown", period="period" if "period" in frame else None))
    samples, mu = bootstrap(len(frame), 3, [0]), reference.predicted(WEIGHTS, frame)
    scores = score_weights(layout, WEIGHTS[None, None], samples)
    expected = [reference.klic(frame["flow"], mu, counts[0]) for counts in samples]
    np.testing.assert_allclose(scores.klic[0, 0], expected, rtol=1e-10)
    np.testing.assert_allclose(scores.least_flow, mu[mu > 0].min(), rtol=1e-10)
    ours = np.asarray(jax.jit(predicted_flows)(WEIGHTS, layout.table)) * layout.unit
    totals = frame.groupby([name for name in ("period", "origin") if name in frame])["flow"].sum()
    np.testing.assert_allclose(ours.sum(1), totals, rtol=1e-5)


@pytest.mark.parametrize(("decay", "terms"), [("power", 2), ("tanner", 3)])
def test_gravity_baselines_match_a_general_optimiser(decay, terms):
    x = np.array([np.log(FRAME["destination_size"]), np.log(FRAME["distance"]), FRAME["distance"] / 50])[:terms]

    def predict(weights):
        return reference.share_out(FRAME, np.exp(weights @ x))

    def loss(weights):
        return SAMPLES.train[0] @ (predict(weights) - FRAME["flow"] * np.log(predict(weights)))

    mu = predict(optimize.minimize(loss, np.zeros(terms), jac="3-point").x)
    expected = [reference.klic(FRAME["flow"], mu, counts[0]) for counts in SAMPLES]
    np.testing.assert_allclose(score_gravity(LAYOUT, decay, SAMPLES).klic[0], expected, rtol=1e-4)


@given(st.integers(0, 300), st.integers(0, 2**32 - 1), st.integers(0, 1000))
def test_samples_are_disjoint_whole_and_independent_of_their_company(items, seed, replicate):
    alone = np.array(bootstrap(items, seed, replicate))
    assert ((alone > 0).sum(0) <= 1).all()
    assert tuple(alone.sum(1)) == sample_sizes(items) and alone.sum() == items
    np.testing.assert_array_equal(np.array(bootstrap(items, seed, [7, replicate]))[:, 1], alone)


def test_samples_have_the_papers_sizes_and_are_drawn_evenly_with_replacement():
    assert sample_sizes(992) == (496, 248, 248)
    train = bootstrap(992, 0, range(400)).train
    assert (train > 0).mean() == pytest.approx((1 - np.exp(-1)) / 2, abs=0.002)
    assert abs(train.mean(0) - 0.5).max() < 0.2
    assert (train[0] != train[1]).any() and (train[0] != bootstrap(992, 1, 0).train).any()


def test_paired_difference_widens_the_t_interval_by_nadeau_and_bengios_factor():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    plain, found = stats.ttest_rel(first, second), paired_difference(first, second, 0)
    np.testing.assert_allclose(found[1:4], [*plain.confidence_interval(), plain.pvalue])
    wide = paired_difference([*first, np.nan], [*second, 1], 0.5)
    assert wide.high - wide.low == pytest.approx((found.high - found.low) * np.sqrt(1 + 30 * 0.5))
    assert (wide.replicates, wide.share_lower) == (30, np.mean(first < second))
    assert np.isnan(paired_difference([1], [2], 0.5).low) and paired_difference([1, 2], [1, 2], 0.5).p_value == 1
