"""Which pairs take part, with what values, against tables small enough to check by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsim_jax import NsimError, read_flows
from nsim_jax.errors import TooLargeError


def table(*rows, columns="origin destination flow distance"):
    return pd.DataFrame(rows, columns=columns.split())


def cells(flows, name=None):
    """The possible pairs' flows, or a column's values, by their labels."""
    values = flows.observed() if name is None else flows.columns[name]
    period, origin, destination, values = (
        np.broadcast_to(array, flows.shape)[flows.possible]
        for array in (flows.period, flows.origin, flows.destination, values)
    )
    keys = zip(flows.periods[period], flows.origins[origin], flows.destinations[destination], strict=True)
    return {"".join(key): value for key, value in zip(keys, values.tolist(), strict=True)}


def noted(flows, text):
    return any(text in note for note in flows.notes)


ZONES = table(("C", 0, 4, 30), ("A", 0, 0, 10), ("B", 3, 0, 20), columns="zone x y jobs")
SPARSE = table(("A", "B", 5), ("B", "A", 7), ("C", "A", 2), ("A", "C", 1), columns="origin destination flow")
TRIPS = table(("A", "A", 9, 0), ("A", "B", 5, 3), ("B", "A", 7, 3), ("B", "B", 4, 1))


def test_absent_pairs_are_zeros_when_coordinates_give_their_cost():
    flows = read_flows(SPARSE, zones=ZONES, size="jobs")
    assert cells(flows) == {"AB": 5, "AC": 1, "BA": 7, "BC": 0, "CA": 2, "CB": 0}
    assert cells(flows, "distance") == {"AB": 3, "AC": 4, "BA": 3, "BC": 5, "CA": 4, "CB": 5}
    assert flows.columns[flows.destination_size_name].tolist() == [[[10, 20, 30]]]
    assert flows.columns[flows.origin_size_name].tolist() == [[[10], [20], [30]]]
    assert noted(flows, "zeros: 2 pairs")


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (SPARSE.assign(flow=[5, 7, 2, 0]), {"zones": ZONES}, "zeros of its own"),
        (SPARSE, {"zones": ZONES, "absent": "unknown"}, "as asked"),
        (SPARSE.assign(distance=[3, 3, 4, 4]), {}, "cost is not known"),
        (SPARSE.assign(distance=[30, 31, 12, 90]), {"zones": ZONES}, "does not follow from the coordinates"),
        (SPARSE.assign(either=[1, 2, 2, 1]), {"zones": ZONES, "covariates": ["either"]}, "either is not"),
        (SPARSE.assign(toll=[1, 2, 3, 4]), {"zones": ZONES, "covariates": ["toll"]}, "toll is not known"),
    ],
)
def test_absent_pairs_otherwise_take_no_part(data, options, reason):
    flows = read_flows(data, **options)
    assert set(cells(flows)) == {"AB", "BA", "CA", "AC"}
    assert noted(flows, reason)


def test_zeros_that_cannot_be_had_are_refused():
    with pytest.raises(NsimError, match="cannot be zeros"):
        read_flows(SPARSE.assign(distance=1.0), absent="zero")


def test_absent_pairs_get_the_tables_unit_and_its_zone_columns():
    data = SPARSE.assign(distance=[3000, 3000, 4000, 4000], destination_size=[2, 1, 1, 3])
    data["origin_coast"] = data["origin"].map({"A": "yes", "B": "no", "C": "no"})
    flows = read_flows(data, zones=ZONES, covariates=["origin_coast"])
    assert cells(flows, "distance")["BC"] == 5000
    assert cells(flows, "destination_size")["BC"] == 3
    assert flows.levels["origin_coast"][int(cells(flows, "origin_coast")["BC"])] == "no"


def test_a_zone_that_receives_nothing_is_still_a_destination():
    zones = pd.DataFrame({"zone": list("ABCD"), "x": [0, 1, 2, 3], "y": 0})
    data = table(*[(o, d, 1, "ABCD".index(o) + 1, "ABCD".index(d) + 1) for o, d in ("AB", "BC", "CA", "DA")],
                 columns="origin destination flow origin_size destination_size")  # fmt: skip
    flows = read_flows(data, zones=zones)
    assert len(cells(flows)) == 12
    assert cells(flows, "destination_size")["AD"] == 4


@pytest.mark.parametrize("cost", [0, np.nan, 1e-300, 1e-9])
def test_a_pair_within_a_zone_needs_a_real_cost(cost):
    flows = read_flows(TRIPS.assign(distance=[cost, 3, 3, 1]))
    assert cells(flows) == {"AB": 5, "BA": 7, "BB": 4}
    assert noted(flows, "36% of the flow")
    assert not flows.row_impossible.any()


def test_intrazonal_choices():
    assert set(cells(read_flows(TRIPS, intrazonal="exclude"))) == {"AB", "BA"}
    flows = read_flows(TRIPS.assign(distance=[np.nan, 3, 3, 1]), intrazonal="model")
    assert cells(flows, "distance") == {"AA": 0, "AB": 3, "BA": 3, "BB": 1}
    assert flows.intrazonal.tolist() == [[[True, False], [False, True]]]


def test_homes_and_shops_numbered_alike_are_different_places():
    random = np.random.default_rng(0)
    rows = [(home, shop, 1, random.uniform(1, 9)) for home in range(1, 13) for shop in range(1, 9)]
    flows = read_flows(table(*rows))
    assert not flows.same_zones
    assert flows.possible.all()
    homes, shops = (pd.DataFrame({"zone": range(1, n), "x": range(1, n), "y": y}) for n, y in ((13, 0), (9, 2)))
    flows = read_flows(table(*rows).drop(columns="distance"), zones=homes, destination_zones=shops)
    assert cells(flows, "distance")["55"] == 2


def test_unknown_and_impossible_pairs():
    flows = read_flows(
        table(("A", "B", None, 3), ("B", "A", 7, 3), ("A", "C", 1, np.inf), ("C", "A", 2, 9)), max_cost=5
    )
    assert cells(flows) == pytest.approx({"AB": np.nan, "BA": 7}, nan_ok=True)
    assert flows.row_impossible.tolist() == [False, False, True, True]
    assert noted(flows, "30% of the flow")


def test_a_zone_without_a_size_is_left_out():
    flows = read_flows(SPARSE, zones=ZONES.assign(jobs=[None, 1, 2]), size="jobs")
    assert cells(flows) == {"AB": 5, "BA": 7}
    assert noted(flows, "zone C, with 20% of the flow")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"destination": list("ABAA")}, {}, r"row 3 \(B to A\): the pair is also in row 2"),
        ({"flow": [1, -2, 3, 4]}, {}, r"row 1 \(A to B\): the flow is negative"),
        ({"flow": [1, 2, "many", 4]}, {}, "row 2, column flow: 'many' is not a number"),
        ({"distance": [0, None, 3, 1]}, {}, "row 1 .* the cost is empty"),
        ({"distance": [0, -1, 3, 1]}, {}, "row 1 .* the cost is negative"),
        ({"origin": ["A", None, "B", "B"]}, {}, "row 1, has no origin"),
        ({"origin": ["A", "a", "B", "B"]}, {}, "spelled two ways"),
        ({"origin": ["A", "A", "Total", "Total"]}, {}, "row 2 .* is a total"),
        ({"toll": [1, 2, None, 4]}, {"covariates": "toll"}, "row 2 .* toll is empty"),
        ({"toll": [1, 2, "x", 4]}, {"covariates": "toll"}, "row 2, column toll"),
        ({"destination_size": [1, -2, 1, -2]}, {}, "negative or infinite for zone B"),
        ({"origin_total": [1, 2, 3, 3]}, {}, "row 0 .* origin_total differs"),
        ({}, {"flow": "trips"}, "no column 'trips'; it has origin"),
        ({}, {"size": "jobs"}, "no column 'jobs'"),
        ({}, {"zones": ZONES[:2]}, "lacks 1 of the zones in the table: B"),
        ({}, {"zones": pd.concat([ZONES, ZONES[1:2]])}, "zone A twice"),
        ({}, {"zones": ZONES, "covariates": "jobs"}, "origin_jobs or destination_jobs"),
        (
            {},
            {"costs": table(("A", "B", 1), ("B", "A", None), columns="from to time")},
            "B to A.* has no cost",
        ),
        ({}, {"max_cost": 0.1}, "No pair"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(NsimError, match=message):
        read_flows(TRIPS.assign(**change), **options)


def test_codes_that_differ_in_case_alone_can_be_zones():
    assert len(cells(read_flows(table(("a", "X", 1, 1), ("A", "X", 2, 1))))) == 2


def test_periods_totals_and_zone_attributes_by_period():
    data = pd.concat([SPARSE.assign(week=week) for week in ("w10", "w9")])
    zones = pd.concat([ZONES.assign(week="w9", origin_total=1), ZONES.assign(week="w10", jobs=7, origin_total=2)])
    flows = read_flows(data, zones=zones, period="week", covariates=["log(origin_jobs)"])
    assert list(flows.periods) == ["w9", "w10"]
    assert flows.columns["origin_jobs"][:, :, 0].tolist() == [[10, 20, 30], [7, 7, 7]]
    assert flows.origin_total.tolist() == [[1, 1, 1], [2, 2, 2]]
    assert cells(flows)["w10BC"] == 0


def test_the_zone_tables_code_column_is_found_by_its_values():
    zones = ZONES.rename(columns={"zone": "district"}).assign(name=["Cork", "Ayr", "Bath"])
    assert cells(read_flows(SPARSE, zones=zones), "distance")["BC"] == 5
    assert cells(read_flows(SPARSE, zones=zones.set_index("district")), "distance")["BC"] == 5
    with pytest.raises(NsimError, match="Choose with --zone"):
        read_flows(SPARSE, zones=zones.assign(parent=list("ABC")))


def test_a_cost_matrix_is_joined_by_code():
    costs = pd.DataFrame([[0, 6, 5], [4, 0, 3], [2, 1, 0]], index=list("CBA"), columns=list("CBA"))
    flows = read_flows(SPARSE, costs=costs)
    assert cells(flows, "distance") == {"AB": 1, "AC": 2, "BA": 3, "BC": 4, "CA": 5, "CB": 6}
    assert cells(read_flows(costs=costs), "distance") == cells(flows, "distance")
    assert read_flows(zones=ZONES).row_flow is None


def test_numpy_matrices_follow_the_zone_tables_order():
    matrix = np.arange(9.0).reshape(3, 3)
    flows = read_flows(matrix, costs=10 * matrix + 1, zones=ZONES, intrazonal="exclude")
    assert (cells(flows)["CA"], cells(flows, "distance")["BA"]) == (1, 71)
    assert flows.row_flow.tolist() == list(range(9))
    flows = read_flows(matrix, costs=matrix + 1, zones=pd.DataFrame({"size": [5, 6, 7]}), size="size")
    assert flows.columns["destination_size"].tolist() == [[[5, 6, 7]]]


def test_options_read_a_like_table():
    own = SPARSE.rename(columns={"origin": "home", "flow": "trips"})
    flows = read_flows(own, origin="home", flow="trips", zones=ZONES, size="jobs")
    options = json.loads(json.dumps(flows.options))
    again = read_flows(own.drop(columns="trips"), zones=ZONES, **options)
    assert again.row_flow is None
    assert cells(again, "destination_jobs") == cells(flows, "destination_jobs")
    plain = read_flows(SPARSE.assign(distance=2.0, destination_size=3.0), **options)
    assert cells(plain, flows.destination_size_name) == dict.fromkeys(["AB", "AC", "BA", "CA"], 3)
    assert noted(plain, "zeros in the fit")


@pytest.mark.parametrize("rule", [{"same_zones": False}, {"absent": "zero"}])
def test_options_keep_the_rules_that_were_asked_for(rule):
    tables = {"zones": ZONES, "costs": np.ones((3, 3))}
    options = read_flows(SPARSE, **tables, **rule).options
    assert len(cells(read_flows(SPARSE, **tables, **options))) == 9


def test_distances_do_not_stand_in_for_the_fits_times():
    options = read_flows(SPARSE.assign(time=2.0), cost="time").options
    with pytest.raises(NsimError, match="cost was time"):
        read_flows(SPARSE, zones=ZONES, **options)


def test_the_frame_and_the_flows_are_independent():
    frame = TRIPS.astype({"flow": float, "distance": float})
    before = frame.copy()
    flows = read_flows(frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[1, ["flow", "distance"]] = 99.0
    assert (cells(flows)["AB"], cells(flows, "distance")["AB"]) == (5, 3)


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category", int, float, "Int64"])
def test_every_kind_of_code_column(dtype):
    origin, destination = np.random.default_rng(0).permutation(np.indices((80, 80)).reshape(2, -1).T).T
    codes = np.arange(80) if dtype in (int, float, "Int64") else np.arange(80).astype(str).astype(object)
    frame = pd.DataFrame({"origin": codes[origin], "destination": codes[destination]}).astype(dtype)
    flows = read_flows(frame)
    assert list(flows.origins) == sorted(map(str, range(80)))
    assert list(flows.destinations[flows.row_destination]) == list(map(str, destination))


@given(st.integers(0, 999), st.sampled_from([None, 0.2, 0.9]), st.sampled_from(["xy", "costs", "column"]))
def test_grid_and_list_match_brute_force_in_any_order(seed, max_cost, cost_from):
    random = np.random.default_rng(seed)
    zones = pd.DataFrame({"zone": [f"{k:02}" for k in range(12)], "x": random.random(12), "y": random.random(12)})
    zones.loc[1, ["x", "y"]] = zones.loc[0, ["x", "y"]] + 0.01
    every = zones.merge(zones, how="cross").rename(columns={"zone_x": "origin", "zone_y": "destination"})
    every["distance"] = np.hypot(every.x_x - every.x_y, every.y_x - every.y_y)
    every["flow"] = random.integers(1, 9, 144) * ((random.random(144) < 0.2) | (every.distance < 0.02))
    listed = every[every.flow > 0].sample(frac=1, random_state=seed)
    wanted = listed if cost_from == "column" else every
    wanted = wanted[(wanted.distance > 0) & (wanted.distance <= (max_cost or 9))]
    options = {
        "xy": {"zones": zones.sample(frac=1, random_state=seed)},
        "costs": {"costs": every.sample(frac=1, random_state=seed)},
        "column": {},
    }[cost_from]
    names = ["origin", "destination", "flow"] + ["distance"] * (cost_from == "column")
    flows = read_flows(listed[names], max_cost=max_cost, **options)

    keys = wanted.origin + wanted.destination
    assert list(cells(flows).items()) == sorted(zip(keys, wanted.flow, strict=True))
    assert cells(flows, "distance") == pytest.approx(dict(zip(keys, wanted.distance, strict=True)))
    assert list(flows.origins[flows.row_origin]) == list(listed.origin)
    assert flows.row_impossible.tolist() == (listed.distance > (max_cost or 9)).tolist()


def test_a_billion_pairs_are_refused_and_max_cost_is_the_remedy(monkeypatch):
    monkeypatch.setattr("nsim_jax.memory.memory_at_hand", lambda: 4 * 2**30)
    zone = np.arange(32_000)
    zones = pd.DataFrame({"zone": zone, "x": zone, "y": 0})
    data = pd.DataFrame({"origin": zone, "destination": np.roll(zone, 1), "flow": 1})
    with pytest.raises(TooLargeError, match=r"152\.6 GiB.*4\.0 GiB.*--max-cost"):
        read_flows(data, zones=zones)
    assert read_flows(data, zones=zones, max_cost=2).possible.sum() == 4 * 32_000 - 6
