import numpy as np
import pandas as pd
import pytest
import toy

import nsim_jax as nsim
from nsim_jax.models import changes
from nsim_jax.models.cells import CONSTRAINED

CHANGES = ["change", "change_low", "change_high"]


def faster(frame, zone="Z004", factor=0.6):
    helped = (frame["destination"] == zone) & (frame["origin"] < "Z010")
    return frame.assign(distance=frame["distance"] * np.where(helped, factor, 1))


def new_site(frame, like, code):
    return frame[frame["destination"] == like].assign(destination=code, flow=np.nan)


@pytest.fixture(scope="module")
def neural():
    return nsim.fit(toy.table(), replicates=10)


@pytest.mark.parametrize(
    ("model", "constraint"),
    [*(("gravity", c) for c in CONSTRAINED), ("neural", "origin"), ("radiation", "origin")],
)
def test_no_change_changes_nothing_and_totals_hold(model, constraint):
    frame = toy.table()
    fit = nsim.fit(frame, model=model, constraint=constraint, replicates=10)
    same = fit.scenario(frame, frame.copy())
    for table in (same.pairs, same.origins, same.destinations):
        np.testing.assert_allclose(table[CHANGES], 0, atol=1e-9)
    result = fit.scenario(frame, faster(frame))
    np.testing.assert_allclose(result.pairs["changed"], fit.predict(faster(frame))["predicted"], rtol=1e-9)
    assert result.pairs["change"].abs().max() > 1
    for end in CONSTRAINED[constraint]:
        np.testing.assert_allclose(
            toy.sums(frame, end, result.pairs["changed"]), toy.sums(frame, end, frame["flow"]), rtol=1e-6
        )


def test_intervals_are_percentiles_of_each_replicates_change(monkeypatch):
    frame = toy.table(40)
    fit = nsim.fit(frame, model="gravity", replicates=39)
    monkeypatch.setattr(changes, "memory_at_hand", lambda: 0)  # several blocks
    changed = faster(frame)[frame["destination"] != "Z007"]

    def shared_out(table, size, decay):
        weight = (table["destination_size"] ** size * table["distance"] ** decay).reindex(frame.index, fill_value=0)
        return weight * frame["origin"].map(
            toy.sums(frame, "origin", frame["flow"]) / toy.sums(frame, "origin", weight)
        )

    drawn = pd.DataFrame([shared_out(changed, *c) - shared_out(frame, *c) for c in fit.replicate_coef.to_numpy()]).T
    result = fit.scenario(frame, changed)
    for table, values in (
        (result.pairs, drawn),
        (result.destinations, drawn.groupby(frame["destination"]).sum()),
    ):
        ordered = np.sort(values, axis=1)
        np.testing.assert_allclose(table["change_low"], np.minimum(ordered[:, 1], table["change"]), atol=1e-7)
        np.testing.assert_allclose(table["change_high"], np.maximum(ordered[:, -2], table["change"]), atol=1e-7)


def test_intervals_cover_the_true_change():
    frame, rng = toy.table(40), np.random.default_rng(0)
    sent, covered = toy.sums(frame, "origin", frame["expected"]), []
    weight = frame["expected"] * (faster(frame)["distance"] / frame["distance"]) ** -1.3
    truth = weight * frame["origin"].map(sent / toy.sums(frame, "origin", weight)) - frame["expected"]
    base = frame.drop(columns="flow").assign(origin_total=frame["origin"].map(sent))
    for seed in range(80):
        drawn = frame.assign(flow=rng.poisson(frame["expected"] * rng.gamma(25, 1 / 25, len(frame))))
        pairs = nsim.fit(drawn, model="gravity", replicates=39, seed=seed).scenario(base, faster(base)).pairs
        covered.append(truth.between(pairs["change_low"], pairs["change_high"])[truth.abs() > 1e-9].mean())
    assert 0.83 < np.mean(covered) < 0.96


def test_a_changed_size_moves_flows_despite_the_zones_effect(neural):
    frame = toy.table()
    grown = frame.assign(destination_size=frame["destination_size"] * np.where(frame["destination"] == "Z002", 1.5, 1))
    row = neural.scenario(frame, grown).destinations.set_index("destination").loc["Z002"]
    assert row["changed"] / row["base"] == pytest.approx(1.5**0.8, rel=0.15)
    assert row["change_low"] > 0


@pytest.mark.parametrize(
    "close",
    [
        lambda f: f[f["destination"] != "Z002"],
        lambda f: f.assign(destination_size=f["destination_size"].mask(f["destination"] == "Z002", 0)),
        lambda f: f.assign(distance=f["distance"].mask(f["destination"] == "Z002", np.inf), flow=np.nan),
    ],
)
def test_a_closed_zone_gives_its_flow_to_the_others(neural, close):
    result = neural.scenario(toy.table(), close(toy.table()))
    assert result.destinations.set_index("destination").loc["Z002", "changed"] == 0
    np.testing.assert_allclose(result.origins["change"], 0, atol=1e-7)


def test_deleting_a_zones_rows_closes_it_where_absent_pairs_are_zeros():
    frame = toy.table(level=3)
    listed, costs = frame[frame["flow"] > 0], frame[["origin", "destination", "distance"]]
    fit = nsim.fit(listed, costs=costs, model="gravity")
    result = fit.scenario(listed, listed[listed["destination"] != "Z002"], costs=costs)
    closed = result.destinations.set_index("destination").loc["Z002"]
    assert closed["changed"] == 0 < closed["base"]


def test_sites_and_rankings_agree_with_single_scenarios(neural):
    frame = toy.table()
    candidates = {code: new_site(frame, like, code) for like, code in (("Z001", "A"), ("Z005", "B"), ("Z009", "C"))}
    tables = {code: pd.concat([frame, rows]) for code, rows in candidates.items()}
    sites = neural.sites(frame, pd.concat(candidates.values()))
    ranking = neural.scenarios(frame, tables, by="opened_inflow").ranking
    assert list(ranking["scenario"]) == list(sites.ranking["site"])
    assert sites.ranking["inflow"].is_monotonic_decreasing
    np.testing.assert_allclose(ranking.filter(like="opened"), sites.ranking.filter(like="inflow"), rtol=1e-5)
    single = neural.scenario(frame, tables["B"]).destinations.set_index("destination")
    np.testing.assert_allclose(sites.taken.loc["B"], -single["change"].drop("B"), rtol=1e-4)
    np.testing.assert_allclose(sites.ranking.set_index("site").loc["B"].iloc[:3], single.loc["B", CHANGES], rtol=1e-5)


@pytest.mark.parametrize("constraint", ["origin", "double"])
def test_schemes_rank_by_their_benefit_though_trips_get_longer(constraint):
    frame = toy.table()
    fit = nsim.fit(frame, model="gravity", constraint=constraint, decay="exponential")
    far = frame["distance"] > 60
    schemes = {f"saves {k}": frame.assign(distance=frame["distance"] - k * far) for k in (1, 3, 2)}
    ranking = fit.scenarios(frame, schemes).ranking
    assert list(ranking["scenario"]) == ["saves 3", "saves 2", "saves 1"]
    pairs = fit.scenario(frame, schemes["saves 3"]).pairs
    rule_of_half = (3 * far * (pairs["base"] + pairs["changed"]) / 2).sum() / pairs["base"].sum()
    assert ranking["accessibility_change"][0] / -fit.coef["distance"] == pytest.approx(rule_of_half, rel=0.01)


def test_notes_name_far_inputs_and_missing_replicates():
    frame = toy.table()
    result = nsim.fit(frame, model="gravity").scenario(frame, faster(frame, factor=50))
    assert result.pairs["change_low"].isna().all()
    assert any("--replicates 60" in note for note in result.notes)
    assert any("distance lies far outside" in note and "Z000 to Z004" in note for note in result.notes)


def test_unknown_base_flows_keep_an_unchanged_scenario_unchanged():
    frame = toy.table()
    frame.loc[::5, "flow"] = np.nan
    fit = nsim.fit(frame, model="gravity", constraint="double")
    result = fit.scenario(frame, frame)
    np.testing.assert_allclose(result.pairs["change"], 0, atol=1e-9)
    np.testing.assert_allclose(result.pairs["base"], fit.predict()["predicted"], rtol=1e-7)
