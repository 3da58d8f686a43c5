"""Real tables, where NSIM_DATA holds them, and the data sets that go by name."""

import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from nsim_jax import NsimError, read_flows
from nsim_jax.data import datasets


@pytest.fixture
def files(data_folder):
    return data_folder.parent / "files"


def test_us_flights():
    flows = read_flows("us-flights")
    assert (flows.shape, flows.possible.sum(), flows.geographic) == ((1, 60, 60), 3540, True)
    cell = 0, flows.origins.get_loc("JFK"), flows.destinations.get_loc("LAX")
    assert flows.columns["distance"][cell] == pytest.approx(3974, abs=10)
    assert flows.origin_xy[cell[1]] == pytest.approx([-73.78, 40.64], abs=0.01)


def test_austria_telecom(data_folder):
    expected = pd.read_csv(data_folder / "austria_telecom_1991/flows.csv")
    pd.testing.assert_frame_equal(datasets.dataset("austria-telecom"), expected, check_dtype=False)


def test_the_download_is_checked_and_cached(tmp_path, monkeypatch):
    (tmp_path / "calls.rda").write_bytes(b"calls")
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/calls.rda"
    monkeypatch.delenv("NSIM_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(datasets, "AUSTRIA_URL", url)
    try:
        with pytest.raises(NsimError, match="wrong checksum"):
            datasets.dataset("austria-telecom")
        monkeypatch.setattr(datasets, "AUSTRIA_SHA256", hashlib.sha256(b"calls").hexdigest())
        cached = datasets._austria_file()
        (tmp_path / "calls.rda").unlink()
        assert datasets._austria_file().read_bytes() == b"calls"
        cached.unlink()
        with pytest.raises(NsimError, match=f"{url}.*NSIM_DATA.*us-flights"):
            datasets.dataset("austria-telecom")
    finally:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("size", [None, "population_2020"])
def test_us_counties(data_folder, size):
    folder = data_folder / "us_county_migration_2018"
    flows = read_flows(folder / "flows.csv.gz", zones=folder / "zones.csv", size=size)
    assert flows.possible.sum() == 3138 * 3137
    assert any("02261" in note for note in flows.notes)


def test_polygons_give_the_reference_table(files, data_folder):
    flows = read_flows(
        files / "NY_commuting_flows_2011.csv", zones=files / "NY_counties_2011.geojson", size="population"
    )
    reference = read_flows(data_folder / "ny_county_commuting_2011/flows.csv")
    np.testing.assert_array_equal(flows.observed(), reference.observed())
    np.testing.assert_allclose(flows.columns["distance"], reference.columns["distance"], rtol=5e-3)
    np.testing.assert_array_equal(flows.columns["destination_population"], reference.columns["destination_size"])


@pytest.mark.parametrize(
    ("name", "options", "pairs", "origin", "destination", "flow"),
    [
        ("austria.csv", {"flow": "Data", "cost": "Dij"}, 72, "AT11", "AT12", 1131),
        (
            "LondonCommuting2001.csv",
            {"origin": "OrigCode", "destination": "DestCode", "flow": "Total"},
            1089,
            "00AA",
            "00AB",
            6,
        ),
        ("OD_matrix.csv", {}, 399**2, "Acton Town", "Aldgate", 3),
        ("US_State_migration_2014_flows.csv", {}, 52**2, "AK", "AL", 1136),
        ("US_state_migration_2013_flows.xlsx", {}, 52**2, "2", "1", 1026),
    ],
)
def test_files_that_load(files, name, options, pairs, origin, destination, flow):
    flows = read_flows(files / name, **options)
    assert flows.possible.sum() == pairs
    assert flows.observed()[0, flows.origins.get_loc(origin), flows.destinations.get_loc(destination)] == flow


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Van_2014.csv", "lacks a header"),
        ("State_to_State_Migrations_Table_2019.xls", "report"),
        ("example.omx", "FARE, IVT"),
    ],
)
def test_files_that_are_refused(files, name, message):
    with pytest.raises(NsimError, match=message):
        read_flows(files / name)


def test_a_planning_packages_omx(files):
    assert read_flows(costs=files / "example.omx", cost="IVT", covariates=["FARE"]).shape == (1, 485, 485)
