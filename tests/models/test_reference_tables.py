"""Published figures, and agreement with pyfixest, on real tables."""

import numpy as np
import pandas as pd
import pytest

import nsim_jax as nsim

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")
TABLES = [
    "austria_telecom_1991",
    "austria_migration_2006",
    "australia_migration_2011",
    "kansas_commuting_2000",
    "world_trade_cepii",
]
EFFECTS = {
    "origin": ["origin"],
    "destination": ["destination"],
    "double": ["origin", "destination"],
    "none": [],
}
DECAY_TERMS = {"power": ["log_distance"], "exponential": ["distance"], "tanner": ["log_distance", "distance"]}


def read(folder, name):
    frame = pd.read_csv(next((folder / name).glob("flows.csv*")), dtype={"origin": str, "destination": str})
    frame = frame[frame["origin"] != frame["destination"]]
    logged = frame.columns.intersection(["distance", "origin_size", "destination_size"])
    return frame.assign(**{f"log_{column}": np.log(frame[column]) for column in logged})


def assert_agrees(ours, frame, terms, effects, vcov="hetero"):
    pyfixest = pytest.importorskip("pyfixest")
    formula = f"flow ~ {' + '.join(terms)}" + (f" | {' + '.join(effects)}" if effects else "")
    # pyfixest's standard errors lose digits when flows or distances are large, so it gets them rescaled.
    unit = frame["distance"].mean()
    scaled = frame.assign(distance=frame["distance"] / unit)
    theirs = pyfixest.fepois(
        formula, scaled, vcov=vcov, iwls_tol=1e-12, demeaner=pyfixest.MapDemeaner(fixef_tol=1e-11), iwls_maxiter=100
    )
    units = np.where(theirs.coef().index == "distance", unit, 1)
    np.testing.assert_allclose(ours.coef, theirs.coef() / units, rtol=1e-6)
    np.testing.assert_allclose(ours.se, theirs.se() / units, rtol=1e-4)


@pytest.mark.parametrize("constraint", EFFECTS)
@pytest.mark.parametrize("name", TABLES)
def test_agrees_with_pyfixest(data_folder, name, constraint):
    frame = read(data_folder, name)
    sizes = [f"log_{end}_size" for end in ("origin", "destination") if end not in EFFECTS[constraint]]
    for decay, terms in DECAY_TERMS.items():
        ours = nsim.fit(frame, model="gravity", constraint=constraint, decay=decay)
        assert_agrees(ours, frame, sizes + terms, EFFECTS[constraint])


@pytest.mark.parametrize("cluster", ["origin", "destination", "both"])
def test_clustered_errors_agree_with_pyfixest(data_folder, cluster):
    vcov = {"CRV1": "origin+destination" if cluster == "both" else cluster}
    frame = read(data_folder, "austria_telecom_1991")
    ours = nsim.fit(frame, model="gravity", cluster=cluster)
    assert_agrees(ours, frame, ["log_destination_size", "log_distance"], ["origin"], vcov)


def test_spint_primer(data_folder):
    fit = nsim.fit(data_folder / "austria_migration_2006/flows.csv", model="gravity", decay="exponential")
    assert fit.coef["log(destination_size)"] == pytest.approx(0.90285, abs=5e-6)
    assert fit.coef["distance"] == pytest.approx(-0.0072617, abs=5e-8)


def test_tdlm_vignette(data_folder):
    path = data_folder / "kansas_commuting_2000/flows.csv"
    fit = nsim.fit(path, model="gravity", constraint="double", decay="exponential", fix={"distance": -0.075})
    assert fit.metrics["cpc"] == pytest.approx(0.8552, abs=5e-5)


def test_dennett_tutorial(data_folder):
    fit = nsim.fit(data_folder / "australia_migration_2011/flows.csv", model="gravity", constraint="double")
    assert fit.coef["log(distance)"] == pytest.approx(-1.589, abs=5e-4)
    assert fit.metrics["r2"] == pytest.approx(0.866, abs=5e-4)


def test_trade_panel(data_folder):
    frame = read(data_folder, "trade_agtpa_1986_2006").query("year % 4 == 2")
    covariates = ["contig", "comlang", "colony"]
    fit = nsim.fit(frame, model="gravity", constraint="double", period="year", covariates=covariates, cluster="both")
    np.testing.assert_allclose(fit.coef, [-0.8409, 0.4374, 0.2475, -0.2225], atol=5e-5)
    effects = ["origin^year", "destination^year"]
    assert_agrees(fit, frame, ["log_distance", *covariates], effects, {"CRV1": "origin+destination"})


def test_telecom(data_folder):
    fit = nsim.fit(data_folder / "austria_telecom_1991/flows.csv", model="gravity")
    np.testing.assert_allclose(fit.coef, [0.781689, -1.123337], atol=1e-6)
    np.testing.assert_allclose(fit.se, [0.0309, 0.0626], atol=5e-5)
    assert fit.metrics["klic"] == pytest.approx(0.2032, abs=5e-5)
