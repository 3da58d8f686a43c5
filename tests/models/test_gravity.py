import numpy as np
import pandas as pd
import pytest
import toy
from scipy import optimize, stats

import nsim_jax as nsim
from nsim_jax.models import thinning

EFFECTS = {
    "origin": ["origin"],
    "destination": ["destination"],
    "double": ["origin", "destination"],
    "none": [],
}


def gravity(data, **options):
    return nsim.fit(data, model="gravity", **options)


def logs(frame, *names):
    return [np.log(frame[name]) for name in names]


@pytest.mark.parametrize("constraint", EFFECTS)
def test_matches_a_regression_with_dummies(constraint):
    frame, effects = toy.table(), EFFECTS[constraint]
    sizes = [f"{end}_size" for end in ("origin", "destination") if end not in effects]
    columns = [np.ones(len(frame))] * (not effects) + logs(frame, *sizes, "distance")
    coef, fitted = toy.dummy_poisson(frame, columns, effects)
    fit = gravity(frame, constraint=constraint)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-7)
    np.testing.assert_allclose(fit.predict(frame)["predicted"], fitted, rtol=1e-6)


def test_sparse_tables_take_the_list_form_and_the_same_answer():
    frame = toy.table(40).query("distance < 30")
    assert len(nsim.read_flows(frame).shape) == 1
    coef, fitted = toy.dummy_poisson(frame, logs(frame, "distance"), EFFECTS["double"])
    fit = gravity(frame, constraint="double")
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-6)
    np.testing.assert_allclose(fit.predict()["predicted"], fitted, rtol=1e-5)


def test_metrics_follow_their_definitions():
    frame = toy.table()
    fit = gravity(frame)
    y, m = frame["flow"], fit.predict()["predicted"]
    assert fit.pairs == len(frame)
    assert fit.metrics == pytest.approx(
        {
            "klic": stats.entropy(y, m),
            "cpc": 2 * np.minimum(y, m).sum() / (y.sum() + m.sum()),
            "srmse": np.sqrt(((y - m) ** 2).mean()) / y.mean(),
            "r2": np.corrcoef(y, m)[0, 1] ** 2,
            "deviance": 2 * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, m)).sum(),
            "mean_cost_observed": np.average(frame["distance"], weights=y),
            "mean_cost_predicted": np.average(frame["distance"], weights=m),
        }
    )


def test_shuffling_changes_only_the_order():
    frame = toy.table()
    shuffled = frame.sample(frac=1, random_state=0)
    first, second = gravity(frame), gravity(shuffled)
    pd.testing.assert_series_equal(first.coef, second.coef)
    np.testing.assert_allclose(second.predict()["predicted"], first.predict()["predicted"][shuffled.index])


def test_covariates_by_name_with_the_unidentified_ones_named():
    frame, rng = toy.table(), np.random.default_rng(1)
    frame = frame.assign(toll=rng.uniform(1, 2, len(frame)), kind=rng.choice(["air", "rail", "road"], len(frame)))
    frame = frame.assign(double_toll=2 * frame["toll"] + 1, wage=np.sqrt(frame["origin_size"]))
    fit = gravity(frame, covariates=["toll", "double_toll", "wage", "kind", "log(toll)"])
    columns = [
        *logs(frame, "destination_size", "distance"),
        frame["toll"],
        frame["kind"] == "rail",
        frame["kind"] == "road",
    ]
    assert list(fit.coef.index[2:]) == ["toll", "kind[rail]", "kind[road]", "log(toll)"]
    np.testing.assert_allclose(
        fit.coef, toy.dummy_poisson(frame, columns + logs(frame, "toll"), ["origin"])[0], rtol=1e-6
    )
    assert any("Unidentified" in note and "double_toll, wage" in note for note in fit.notes)
    with pytest.raises(nsim.NsimError, match="boat, which the fit never saw"):
        fit.predict(frame.replace({"kind": {"air": "boat"}}))


def test_a_model_with_nothing_to_estimate_predicts_the_margins():
    frame = toy.table().assign(distance=5.0).drop(columns=["origin_size", "destination_size"])
    fit = gravity(frame)
    assert fit.coef.empty
    np.testing.assert_allclose(fit.predict()["predicted"], frame.groupby("origin")["flow"].transform("mean"))
    assert "Unidentified" in repr(fit.summary())


def test_origin_specific_decay():
    frame = toy.table()
    own = [np.log(frame["distance"]) * (frame["origin"] == code) for code in frame["origin"].unique()]
    fit = gravity(frame, origin_decay=True)
    np.testing.assert_allclose(
        fit.coef, toy.dummy_poisson(frame, logs(frame, "destination_size") + own, ["origin"])[0], rtol=1e-6
    )
    assert fit.coef.index[1] == "log(distance)[Z000]"


def test_zones_and_dummies_without_flow_are_set_aside():
    frame = toy.table()
    frame["ferry"] = (np.arange(len(frame)) % 11 == 0).astype(int)
    dead = (frame["origin"] == "Z001") | (frame["destination"] == "Z002") | (frame["ferry"] == 1)
    frame.loc[dead, "flow"] = 0
    fit = gravity(frame, constraint="double", covariates="ferry")
    coef, fitted = toy.dummy_poisson(frame[~dead], logs(frame[~dead], "distance"), EFFECTS["double"])
    predicted = fit.predict()["predicted"]
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-6)
    np.testing.assert_allclose(predicted[~dead], fitted, rtol=1e-6)
    np.testing.assert_allclose(predicted[dead], 0, atol=1e-12)
    assert sum("set aside" in note for note in fit.notes) == 2


def test_a_size_of_zero_closes_a_zone_unless_it_has_flow():
    frame = toy.table()
    shut = frame["destination"] == "Z003"
    frame.loc[shut, "destination_size"] = 0
    with pytest.raises(nsim.NsimError, match="Z000 to Z003"):
        gravity(frame)
    frame.loc[shut, "flow"] = 0
    assert (gravity(frame).predict()["predicted"][shut] == 0).all()


def test_zero_cost_between_zones_names_the_pair():
    frame = toy.table()
    frame.loc[0, "distance"] = 0
    with pytest.raises(nsim.NsimError, match="Z000 to Z001"):
        gravity(frame)
    assert gravity(frame, decay="exponential").coef["distance"] < 0


@pytest.mark.parametrize("constraint", EFFECTS)
@pytest.mark.parametrize(("flow_unit", "cost_unit"), [(1e-9, 1e6), (1e12, 1e-6)])
def test_units_leave_elasticities_alone(constraint, flow_unit, cost_unit):
    frame = toy.table()
    scaled = frame.assign(flow=frame["flow"] * flow_unit, distance=frame["distance"] * cost_unit)
    first, second = (gravity(each, constraint=constraint).tidy().filter(like="log", axis=0) for each in (frame, scaled))
    pd.testing.assert_frame_equal(first, second, rtol=1e-6)


@pytest.mark.parametrize("constraint", ["origin", "double"])
def test_flows_across_fifteen_orders_of_magnitude(constraint):
    frame = toy.table()
    weight = dict(zip(frame["origin"].unique(), np.geomspace(1e-3, 1e11, toy.ZONES), strict=True))
    frame["flow"] = frame["origin"].map(weight) * frame["destination_size"] * frame["distance"] ** -2.0
    fit = gravity(frame, constraint=constraint)
    assert fit.coef["log(distance)"] == pytest.approx(-2, rel=1e-6)
    np.testing.assert_allclose(fit.predict()["predicted"], frame["flow"], rtol=1e-5)


def test_one_vast_flow_does_not_hide_the_others():
    frame = toy.table()
    frame["flow"] *= 1e-3
    frame.loc[0, "flow"] = 1e12
    fit = gravity(frame, constraint="double")
    predicted = fit.predict()["predicted"]
    assert np.isfinite(fit.coef).all()
    np.testing.assert_allclose(
        toy.sums(frame, "destination", predicted), toy.sums(frame, "destination", frame["flow"]), rtol=1e-6
    )


@pytest.mark.parametrize("constraint", ["origin", "double"])
def test_unknown_flows_are_predicted_and_not_taken_for_zero(constraint):
    frame = toy.table()
    known = np.arange(len(frame)) % 4 > 0
    columns = logs(frame, "distance", "destination_size")[: 1 + (constraint == "origin")]
    fitted = toy.dummy_poisson(frame, columns, EFFECTS[constraint], known)[1]
    fit = gravity(frame.assign(flow=frame["flow"].where(known)), constraint=constraint)
    np.testing.assert_allclose(fit.predict()["predicted"], fitted, rtol=1e-6)


def test_given_and_partly_fixed_coefficients():
    frame, given = toy.table(), {"log(destination_size)": 1.0, "log(distance)": -2.0}
    bare = frame.drop(columns="flow").assign(origin_total=10.0)
    attraction = frame["destination_size"] / frame["distance"] ** 2
    predicted = gravity(bare, fix=given).predict()["predicted"]
    np.testing.assert_allclose(predicted, 10 * attraction / attraction.groupby(frame["origin"]).transform("sum"))
    with pytest.raises(nsim.NsimError, match=r"estimate log\(distance\)"):
        gravity(bare, fix={"log(destination_size)": 1})
    free = gravity(frame)
    held = gravity(frame, fix={"log(distance)": free.coef["log(distance)"]})
    np.testing.assert_allclose(held.coef, free.coef, rtol=1e-7)
    assert np.isnan(held.se["log(distance)"])
    with pytest.raises(nsim.NsimError, match="Cannot fix distance"):
        gravity(frame, fix={"distance": -1})


def test_radiation_matches_its_formula():
    frame = toy.table().round({"distance": -1}).query("distance > 0")
    nearer = np.array(
        [
            frame.query("origin == @r.origin and distance < @r.distance")["destination_size"].sum()
            for r in frame.itertuples()
        ]
    )
    m, n = frame["origin_size"], frame["destination_size"]
    share = m * n / ((m + nearer) * (m + n + nearer))
    expected = share * frame["origin"].map(toy.sums(frame, "origin", frame["flow"]) / toy.sums(frame, "origin", share))
    np.testing.assert_allclose(nsim.fit(frame, model="radiation").predict()["predicted"], expected, rtol=1e-9)


def test_pairs_within_a_zone_are_left_empty_or_given_a_term():
    frame = toy.table()
    own = frame.drop_duplicates("origin").assign(
        destination=lambda f: f["origin"], destination_size=lambda f: f["origin_size"]
    )
    frame = pd.concat([frame, own.assign(distance=0.0, flow=5000.0)], ignore_index=True)
    within = frame["distance"] == 0
    assert gravity(frame).predict()["predicted"].isna().equals(within.rename("predicted"))
    fit = gravity(frame, intrazonal="model")
    assert fit.predict()["predicted"][within].sum() == pytest.approx(frame["flow"][within].sum())


@pytest.mark.parametrize("cluster", [None, "origin"])
def test_bootstrap_spread_matches_the_sandwich(cluster):
    fit = gravity(toy.table(60), replicates=200, cluster=cluster)
    np.testing.assert_allclose(fit.replicate_coef.std(), fit.se, rtol=0.2)
    assert (abs(fit.replicate_coef.mean() - fit.coef) < 0.5 * fit.se).all()


def test_replicates_of_a_sample_spread_like_those_of_the_whole(monkeypatch):
    whole = gravity(toy.table(60, level=3), replicates=200)
    monkeypatch.setattr(thinning, "MOST_WHOLE", 2000)
    monkeypatch.setattr(thinning, "SAMPLE_SIZE", 1500)
    monkeypatch.setattr(thinning, "CELLS_PER_ZONE", 25)
    fit = gravity(toy.table(60, level=3), replicates=200)
    np.testing.assert_allclose(fit.replicate_coef.std(), whole.replicate_coef.std(), rtol=0.2)
    assert (abs(fit.replicate_coef.mean() - fit.coef) < 0.5 * fit.se).all()


def test_censoring_maximises_the_censored_likelihood():
    frame = toy.table(noise=0, level=30)
    x = np.column_stack([np.ones(len(frame)), *logs(frame, "origin_size", "destination_size", "distance")])
    hidden = frame["flow"] < 20

    def loss(coef):
        mean = np.exp(x @ coef)
        return -np.where(hidden, stats.poisson.logcdf(19, mean), stats.poisson.logpmf(frame["flow"], mean)).sum()

    fit = gravity(frame.assign(flow=frame["flow"].mask(hidden, 0)), constraint="none", censored_below=20)
    best = optimize.minimize(
        loss, fit.coef + 0.05, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10, "maxiter": 4000}
    )
    np.testing.assert_allclose(fit.coef, best.x, atol=1e-4)


@pytest.mark.parametrize("constraint", ["origin", "double"])
def test_censoring_recovers_the_truth_where_zeros_do_not(constraint):
    frame = toy.table(60, noise=0, level=25)
    listed, costs = (
        frame[frame["flow"] >= 20].drop(columns="distance"),
        frame[["origin", "destination", "distance"]],
    )
    fit = gravity(listed, costs=costs, constraint=constraint, censored_below=20)
    assert fit.coef["log(distance)"] == pytest.approx(-1.3, abs=0.02)
    assert gravity(listed, costs=costs, constraint=constraint).coef["log(distance)"] < -1.45
    assert fit.predict(all_pairs=True)["predicted"].sum() == pytest.approx(frame["flow"].sum(), rel=0.03)


def test_an_origins_unbounded_decay_is_named_and_has_no_error():
    frame = toy.table()
    own = frame[frame["origin"] == "Z003"]
    frame.loc[own.index.drop(own["distance"].idxmin()), "flow"] = 0
    fit = nsim.fit(frame, model="gravity", origin_decay=True, jit=False)
    assert list(fit.se.index[fit.se.isna()]) == ["log(distance)[Z003]"]
    assert any("origin Z003 has one cost" in note for note in fit.notes)
