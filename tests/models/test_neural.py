import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import toy
from scipy import stats

import nsim_jax as nsim
from nsim_jax.core.attraction import Inputs, Network
from nsim_jax.core.loss import censored_poisson
from nsim_jax.models import cells, thinning


def kinked(distance):
    return -0.5 * np.log(distance) - 2 / (1 + np.exp(-(distance - 45) / 6))


@pytest.fixture(scope="module")
def bent():
    frame = toy.table(40, noise=0.1, log_decay=kinked)
    return frame, nsim.fit(frame, replicates=20)


def test_network_and_jacobian_match_the_formula():
    rng = np.random.default_rng(0)
    terms, weights = (
        [rng.normal(size=shape) for shape in ((1, 3, 4), (1, 1, 4), (1, 3, 1))],
        rng.normal(size=3 + 2 * 4),
    )
    expected = sum(w * x for w, x in zip(weights, terms, strict=False))
    for v, first, second, bias in weights[3:].reshape(2, 4):
        product = np.exp(bias) * np.exp(terms[0]) ** first * np.exp(terms[1]) ** second
        expected = expected + v * (product**2 - 1) / (product**2 + 1)
    with jax.enable_x64(True):
        network, inputs, weights = (
            Network(2),
            Inputs(tuple(map(jnp.asarray, terms)), jnp.zeros(())),
            jnp.asarray(weights),
        )
        np.testing.assert_allclose(network(weights, inputs), expected, rtol=1e-12)
        automatic = jnp.moveaxis(jax.jacfwd(network)(weights, inputs), -1, 0)
        np.testing.assert_allclose(network.jacobian(weights, inputs, (1, 3, 4)), automatic, atol=1e-12)


def test_censored_poisson_matches_scipy():
    mean, step = np.geomspace(1e-6, 300, 40), 1e-4
    loss = [-stats.poisson.logcdf(19, mean * np.exp(k * step)) for k in (-1, 0, 1)]
    with jax.enable_x64(True):
        value, slope, curvature = map(np.asarray, censored_poisson(jnp.asarray(mean), 20))
    np.testing.assert_allclose(value, loss[1], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(slope, (loss[2] - loss[0]) / (2 * step), rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(curvature, np.diff(loss, 2, 0)[0] / step**2, rtol=1e-4, atol=1e-5)


def test_recovers_a_decay_that_gravity_cannot(bent):
    frame, fit = bent
    costs = np.linspace(8, 90, 12)
    curve = fit.decay_curve(costs)
    np.testing.assert_allclose(np.log(curve["decay"]), kinked(costs) - kinked(fit.profile.median_cost), atol=0.12)
    assert (curve["decay_low"] < curve["decay_high"]).all()
    assert fit.coef["log(destination_size)"] == pytest.approx(0.8, abs=0.05)
    tanner = nsim.fit(frame, model="gravity", decay="tanner")
    errors = [stats.entropy(frame["expected"], each.predict()["predicted"]) for each in (fit, tanner)]
    assert errors[0] < errors[1] / 4


def test_predicts_zones_that_it_never_saw(bent):
    frame = toy.table(40, seed=5, noise=0.1, log_decay=kinked)
    frame[["origin", "destination"]] = "new " + frame[["origin", "destination"]]
    predicted = bent[1].predict(frame)
    assert stats.entropy(frame["expected"], predicted["predicted"]) < 0.005
    assert any("New destinations" in note for note in predicted.attrs["notes"])


def test_says_where_flow_rises_with_cost(bent):
    humped = toy.table(40, noise=0.1, log_decay=lambda d: 2 * np.log(d) - d / 15)
    assert any("rises with cost from" in note for note in nsim.fit(humped).notes)


def test_pair_effects_learn_from_return_flows_and_only_where_they_help():
    frame = toy.table(40, noise=0)
    i, j = (frame[end].str[1:].astype(int) for end in ("origin", "destination"))
    tie = np.random.default_rng(0).normal(0, 0.4, (40, 40))

    def gain(ties):
        tied = frame.assign(flow=frame["expected"] * np.exp(ties[i, j]))
        train, test = tied.assign(flow=tied["flow"].where(i % 5 > 0)), i % 5 == 0
        given = tied.drop(columns="flow").assign(origin_total=tied.groupby("origin")["flow"].transform("sum"))
        scores = [
            stats.entropy(tied["flow"][test], nsim.fit(train, pair_effects=on).predict(given)["predicted"][test])
            for on in (True, False)
        ]
        return scores[0] / scores[1]

    assert gain(tie + tie.T) < 0.6
    assert gain(tie) < 1.02


def test_a_seed_repeats_and_units_do_not_matter():
    frame = toy.table()
    first = nsim.fit(frame).predict()["predicted"]
    pd.testing.assert_series_equal(nsim.fit(frame.sample(frac=1, random_state=0)).predict(frame)["predicted"], first)
    rescaled = frame.assign(flow=frame["flow"] * 1e9, distance=frame["distance"] * 1e3)
    np.testing.assert_allclose(nsim.fit(rescaled).predict()["predicted"] / 1e9, first, rtol=0.01)


@pytest.mark.parametrize("constraint", ["origin", "destination", "double", "none"])
def test_every_constraint_meets_its_totals_without_sizes(constraint):
    frame = toy.table().drop(columns=["origin_size", "destination_size"])
    predicted = nsim.fit(frame, constraint=constraint).predict()["predicted"]
    for end in cells.CONSTRAINED[constraint]:
        np.testing.assert_allclose(toy.sums(frame, end, predicted), toy.sums(frame, end, frame["flow"]), rtol=1e-7)
    assert predicted.sum() == pytest.approx(frame["flow"].sum(), rel=1e-3)
    assert stats.entropy(frame["expected"], predicted) < 0.05


def test_a_tiny_table_gets_power_gravity():
    frame = toy.table(5)
    neural, gravity = nsim.fit(frame), nsim.fit(frame, model="gravity")
    np.testing.assert_allclose(neural.coef[gravity.coef.index], gravity.coef, atol=0.01)
    assert any("too small" in note for note in neural.notes)


def test_a_sample_of_the_pairs_gives_nearly_the_same_fit(bent, monkeypatch):
    monkeypatch.setattr(thinning, "MOST_WHOLE", 1000)
    monkeypatch.setattr(thinning, "SAMPLE_SIZE", 900)
    monkeypatch.setattr(thinning, "CELLS_PER_ZONE", 22)
    frame, _ = bent
    fit = nsim.fit(frame)
    assert any("weighted sample of 900" in note for note in fit.notes)
    assert stats.entropy(frame["expected"], fit.predict()["predicted"]) < 0.006


def test_a_sample_of_many_small_origins_is_not_biased(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_WHOLE", 1000)
    monkeypatch.setattr(thinning, "SAMPLE_SIZE", 10_000)
    rng = np.random.default_rng(0)
    homes, shops, area = rng.uniform(0, 25, (2000, 2)), rng.uniform(0, 25, (60, 2)), rng.uniform(1, 10, 60)
    distance = np.linalg.norm(homes[:, None] - shops, axis=2)
    share = area**0.9 * np.exp(-0.3 * distance)
    share /= share.sum(1, keepdims=True)
    i, j = np.indices(share.shape).reshape(2, -1)
    columns = {
        "flow": rng.multinomial(40, share).ravel(),
        "distance": distance.ravel(),
        "destination_size": area[j],
    }
    fit = nsim.fit(pd.DataFrame({"origin": i, "destination": 5000 + j} | columns))
    assert fit.coef["log(destination_size)"] == pytest.approx(0.9, abs=0.04)
    assert stats.entropy(share.ravel(), fit.predict()["predicted"]) < 0.003


def test_censored_flows():
    frame = toy.table(40, noise=0, level=25)
    fit = nsim.fit(frame.assign(flow=frame["flow"].where(frame["flow"] >= 20, 0)), censored_below=20)
    assert stats.entropy(frame["expected"], fit.predict()["predicted"]) < 0.02


def test_a_checkpoint_repeats_the_fit_and_refuses_other_data(tmp_path):
    frame, settings = toy.table(), {"replicates": 10, "checkpoint": tmp_path}
    first = nsim.fit(frame, **settings).tidy()
    assert any(tmp_path.iterdir())
    pd.testing.assert_frame_equal(nsim.fit(frame, **settings).tidy(), first)
    with pytest.raises(nsim.NsimError, match="checkpoint"):
        nsim.fit(toy.table(seed=1), **settings)
