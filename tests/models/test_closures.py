"""Opening and closing zones, above all where the pairs that a table leaves out are zeros."""

import numpy as np
import pandas as pd
import pytest

import nsim_jax as nsim

HOMES = pd.DataFrame({"zone": ["h1", "h2", "h3", "h4"], "x": [0.0, 3, 6, 9], "y": 1.0})
SHOPS = pd.DataFrame({"zone": ["A", "B", "C"], "x": [1.0, 5, 8], "y": 0.0, "area": [10.0, 30, 20]})
PLACES = {"zones": HOMES, "destination_zones": SHOPS}


def visits():
    """h1 was seen at A alone, and nobody at A but h1 and h2."""
    rows = [("h1", "A", 9), ("h2", "A", 3), ("h2", "B", 5), ("h3", "B", 7), ("h3", "C", 2), ("h4", "B", 1)]
    table = pd.DataFrame([*rows, ("h4", "C", 8)], columns=["origin", "destination", "flow"])
    across = table["origin"].map(HOMES.set_index("zone")["x"]) - table["destination"].map(SHOPS.set_index("zone")["x"])
    return table.assign(distance=np.hypot(across, 1))


@pytest.fixture(scope="module")
def fit():
    return nsim.fit(visits(), size="area", model="gravity", jit=False, **PLACES)


def by_hand(fit, shops):
    """Each shop's inflow."""
    size, decay = fit.coef
    pull = shops["area"].to_numpy() ** size * np.hypot(HOMES[["x"]].to_numpy() - shops["x"].to_numpy(), 1) ** decay
    return visits().groupby("origin")["flow"].sum().to_numpy() @ (pull / pull.sum(1, keepdims=True))


def test_infinite_costs_close_a_shop_to_unlisted_homes_too(fit):
    changed = visits().assign(distance=lambda t: t["distance"].mask(t["destination"] == "A", np.inf))
    result = fit.scenario(visits(), changed, **PLACES)
    np.testing.assert_allclose(result.destinations["changed"], [0, *by_hand(fit, SHOPS[1:])])
    assert any(note.startswith("Closed") and "destination A" in note for note in result.notes)


def test_a_home_whose_only_listed_pair_is_cut_keeps_its_total(fit):
    changed = visits().assign(distance=lambda t: t["distance"].mask(t["origin"] == "h1", np.inf))
    np.testing.assert_allclose(fit.scenario(visits(), changed, **PLACES).origins["change"], 0)


@pytest.mark.parametrize("constraint", ["origin", "none"])
def test_a_home_cannot_vanish_with_its_only_shop(constraint):
    fit = nsim.fit(visits(), size="area", model="gravity", constraint=constraint, jit=False, **PLACES)
    with pytest.raises(nsim.NsimError, match="no row left for origin h1"):
        fit.scenario(visits(), visits().query("destination != 'A'"), **PLACES)


def test_a_home_that_is_deleted_is_closed_and_named(fit):
    result = fit.scenario(visits(), visits().query("origin != 'h3'"), **PLACES)
    assert list(result.origins["change"]) == pytest.approx([0, 0, -9, 0])
    assert any("origin h3. Their flow is lost" in note for note in result.notes)


def test_a_change_in_the_zone_table_alone(fit):
    grown = SHOPS.assign(area=[10.0, 30, 50])
    result = fit.scenario(visits(), changed_destination_zones=grown, **PLACES)
    np.testing.assert_allclose(result.destinations["base"], by_hand(fit, SHOPS))
    np.testing.assert_allclose(result.destinations["changed"], by_hand(fit, grown))


def test_a_change_in_the_cost_table_alone(fit):
    costs = HOMES.merge(SHOPS, how="cross")
    costs = pd.DataFrame({"origin": costs.zone_x, "destination": costs.zone_y, "distance": 1.0})
    result = fit.scenario(visits(), changed_costs=costs, **PLACES)
    pull = SHOPS["area"] ** fit.coef.iloc[0]
    np.testing.assert_allclose(result.destinations["changed"], visits()["flow"].sum() * pull / pull.sum())


def test_sites_from_a_zone_table(fit):
    sites = pd.DataFrame({"zone": ["S", "T"], "x": [2.0, 7], "y": 0.0, "area": 25.0})
    ranking = fit.sites(visits(), changed_destination_zones=sites, **PLACES).ranking.set_index("site")
    for row, code in enumerate(sites["zone"]):
        assert ranking["inflow"][code] == pytest.approx(by_hand(fit, pd.concat([SHOPS, sites[row : row + 1]]))[-1])


def test_a_new_origin_alone_needs_a_total(fit):
    homes = pd.concat([HOMES, pd.DataFrame({"zone": ["h5"], "x": 5.0, "y": 1.0})])
    new = pd.DataFrame({"origin": ["h5"], "destination": "B", "distance": 1.0, "origin_total": 40.0})
    result = fit.scenario(visits(), pd.concat([visits(), new]), changed_zones=homes, **PLACES)
    assert list(result.origins["change"]) == pytest.approx([0, 0, 0, 0, 40])
    assert "Opened: origin h5." in result.notes


def test_an_unchanged_table_says_so(fit):
    assert "No flow changes" in repr(fit.scenario(visits(), visits(), **PLACES))


def test_errors_name_the_changed_table(fit):
    with pytest.raises(nsim.NsimError, match=r"^In the changed table: .* negative"):
        fit.scenario(visits(), visits().assign(distance=-1.0), **PLACES)


@pytest.mark.parametrize(("cost", "rules"), [(np.inf, {}), (99.0, {"max_cost": 50})])
def test_a_cost_table_keeps_a_shop_open_to_unlisted_homes(cost, rules):
    costs = pd.DataFrame(2.0, HOMES["zone"], SHOPS["zone"])
    fit = nsim.fit(visits(), costs=costs, model="gravity", fix={"log(distance)": -1}, jit=False, **rules)
    dearer = costs.assign(A=[cost, cost, 2, 2])
    result = fit.scenario(visits(), costs=costs, changed_costs=dearer)
    assert result.destinations["changed"][0] == pytest.approx((9 + 9) / 3)


def test_sites_are_measured_in_the_unit_of_the_cost_column():
    sites, inflows = pd.DataFrame({"zone": ["S"], "x": 2.0, "y": 0.0, "area": 25.0}), []
    for unit in (1, 0.62):
        table = visits().assign(distance=lambda t, unit=unit: t["distance"] * unit)
        fit = nsim.fit(table, size="area", model="gravity", decay="exponential", jit=False, **PLACES)
        inflows.append(fit.sites(table, changed_destination_zones=sites, **PLACES).ranking["inflow"][0])
        inflows.append(fit.predict(**PLACES)["predicted"][0])
    assert inflows[:2] == pytest.approx(inflows[2:])


def test_straight_lines_do_not_stand_in_for_road_distances():
    roads = visits().assign(distance=lambda t: t["distance"] + np.arange(7))
    fit = nsim.fit(roads, size="area", model="gravity", jit=False, **PLACES)
    with pytest.raises(nsim.NsimError, match="only coordinates"):
        fit.sites(roads, changed_destination_zones=SHOPS.assign(zone=["S", "T", "U"]), **PLACES)


def test_a_size_that_the_flow_table_overrides_is_named():
    table = visits().assign(area=lambda t: t["destination"].map(SHOPS.set_index("zone")["area"]))
    fit = nsim.fit(table, size="area", model="gravity", jit=False, **PLACES)
    assert any(note.startswith("area comes from the column of") for note in fit.notes)


def test_a_total_of_zero_closes_a_home_and_is_named(fit):
    result = fit.scenario(visits(), visits().assign(origin_total=[0.0, *[np.nan] * 6]), **PLACES)
    assert list(result.origins["change"]) == pytest.approx([-9, 0, 0, 0])
    assert any("origin h1" in note for note in result.notes)


def test_deleting_a_row_that_could_close_either_end_is_refused():
    pairs = [("h1", "h2"), ("h2", "h1"), ("h2", "h3"), ("h3", "h1"), ("h3", "h4"), ("h4", "h1"), ("h4", "h3")]
    table = pd.DataFrame(pairs, columns=["origin", "destination"]).assign(flow=range(1, 8))
    fit = nsim.fit(table, zones=HOMES, model="gravity", jit=False)
    with pytest.raises(nsim.NsimError, match="origin h1 or destination h2"):
        fit.scenario(table, table[1:], zones=HOMES)


class TestTwoYears:
    base = pd.concat([visits().assign(year=1), visits().assign(year=2)], ignore_index=True)

    def changed(self, table, **more):
        fit = nsim.fit(self.base, period="year", size="area", model="gravity", jit=False, **PLACES)
        return fit, fit.scenario(self.base, table, **PLACES, **more)

    @pytest.mark.parametrize("totals", [{}, {"origin_total": lambda t: np.where(t["origin"] == "h3", 9, np.nan)}])
    def test_a_shop_closes_in_one_and_every_home_keeps_its_total(self, totals):
        fit, result = self.changed(self.base.query("not (destination == 'A' and year == 2)").assign(**totals))
        np.testing.assert_allclose(result.destinations["changed"], [*by_hand(fit, SHOPS), 0, *by_hand(fit, SHOPS[1:])])

    def test_a_shop_opens_in_one(self):
        shops = pd.concat([SHOPS, pd.DataFrame({"zone": ["S"], "x": 3.0, "y": 0.0, "area": 25.0})])
        row = pd.DataFrame({"origin": ["h2"], "destination": "S", "distance": 1.0, "year": 2})
        fit, result = self.changed(pd.concat([self.base, row]), changed_destination_zones=shops)
        np.testing.assert_allclose(result.destinations["changed"], [*by_hand(fit, SHOPS), 0, *by_hand(fit, shops)])
