"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nsim_jax import NsimError, read_flows
from nsim_jax.data.cells import numbers
from nsim_jax.data.distance import distances, pair_distances
from nsim_jax.data.tables import read_table

LONG = "origin,destination,flow,distance\n01,NA,1200,150.5\nNA,1E5,30,7\n1E5,01,0,1310.25\n"
ROWS = [("01", "NA", 1200), ("NA", "1E5", 30), ("1E5", "01", 0)]
WIDE = ",01,02\n01,1,1200\n02,30.5,4\n"
CELLS = [("01", "01", 1), ("01", "02", 1200), ("02", "01", 30.5), ("02", "02", 4)]
EUROPEAN = LONG.replace(",", ";").replace(".", ",")


def rows(flows):
    origins, destinations = flows.origins[flows.row_origin], flows.destinations[flows.row_destination]
    return list(zip(origins, destinations, flows.row_flow.tolist(), strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "\ufeff" + LONG.replace("\n", "\r\n"),
        LONG.replace("\n", "\r"),
        LONG.replace(",", "\t"),
        LONG.replace(",", " "),
        LONG.replace(",", " , "),
        LONG.replace("\n", ",\n\n") + ",,,,\n  \n",
        "Trips, 2020\nExported:,today\n\n" + LONG.replace("origin", "ORIGIN"),
        LONG.replace("1200", '"1,200"'),
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1200", "1.200").replace("1310", "1\xa0310"),
    ],
)
def test_long_tables(saved, text):
    flows = read_flows(saved(text))
    assert rows(flows) == ROWS
    assert flows.columns["distance"].ravel()[flows.row_cell].tolist() == [150.5, 7, 1310.25]


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        "A title\n\n" + WIDE,
        WIDE[1:],
        "origin\\destination,01,02,Total\n01,1,1200,1201\n02,30.5,4,34.5\nTotal,31.5,1204,1235.5\n",
        "zone,01,02\n1,1,1200\n2,30.5,4\n",
        "name,zone,01,02\nNorth,01,1,1200\nSouth,02,30.5,4\n",
        WIDE.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    ],
)
def test_wide_matrices(saved, text):
    assert rows(read_flows(saved(text))) == CELLS


def test_a_matrix_with_destinations_in_its_rows(saved):
    flipped = [(destination, origin, flow) for origin, destination, flow in CELLS]
    assert rows(read_flows(saved("Destination" + WIDE))) == flipped
    assert rows(read_flows(saved(WIDE), rows="destinations")) == flipped


def test_matrix_totals_in_any_language(saved):
    matrix = pd.DataFrame(np.arange(9).reshape(3, 3) + 1, index=list("ABC"), columns=list("ABC"))
    matrix["Gesamt"] = matrix.sum(axis=1)
    matrix.loc["Gesamt"] = matrix.sum()
    assert read_flows(saved(matrix.to_csv())).row_flow.tolist() == list(range(1, 10))


@pytest.mark.parametrize("codes", [["A", "B"], [7, 5], [1, 0]])
def test_matrix_frames(codes):
    matrix = pd.DataFrame([[1, 2], [3, 4]], index=codes, columns=codes)
    for frame in (
        matrix,
        matrix.rename_axis("zone").reset_index(),
        matrix.rename_axis(index="origin", columns="destination").stack(),
    ):
        assert rows(read_flows(frame))[1] == (str(codes[0]), str(codes[1]), 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (LONG.partition("\n")[0], "no rows"),
        (LONG.partition("\n")[2], "header"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("origin,A,B\nTotal,1,2\n", "nothing but totals"),
        ("A,B,C\n0,1,2\n3,0,4\n5,6,0\n", "no codes for its rows"),
        (",home,work,trips\n0,1,2,3\n1,2,1,4\n", "no column 'origin'"),
        ("title\n\n" + LONG.replace("30", "3O"), "row 5, column flow: '3O'"),
        (LONG.replace("30,7", "30,7,5"), "row 3, has more cells"),
        (LONG + "x,y,1,1\n" * 200 + "x,z,1,1,5\n", "row 205, has more cells"),
        (LONG.replace("30", '"30'), "quote"),
        (LONG + "Total,,1230,\n", "row 5, has no destination"),
        ("origin;destination;flow\nA;B;1.200\nB;A;30\n", "row 2.*'1.200' is in doubt"),
        ('origin,destination,flow\nA,B,"1,200"\nB,A,30\n', "row 2.*'1,200' is in doubt"),
        (LONG.replace("NA", "Wörgl").encode("cp1252"), "--encoding"),
    ],
)
def test_refusals(saved, content, message):
    with pytest.raises(NsimError, match=message):
        read_flows(saved(content))


def test_options_settle_doubt(saved):
    path = saved("origin;destination;flow\nA;Wörgl;1.200\n".encode("cp1252"))
    assert rows(read_flows(path, decimal=",", encoding="cp1252")) == [("A", "Wörgl", 1200)]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet", "a.omx", "a.geojson"])
def test_damaged_files(saved, name):
    with pytest.raises(NsimError, match=name):
        read_flows(saved(gzip.compress(LONG.encode())[:30], name))


def test_other_containers(saved, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["origin", "destination", "flow"])
    frame.to_parquet(tmp_path / "a.parquet")
    packed = saved(gzip.compress(LONG.encode()), "a.CSV.GZ")
    for data in (packed, tmp_path / "a.parquet", pl.from_pandas(frame), pl.from_pandas(frame).lazy()):
        assert rows(read_flows(data)) == ROWS


def test_workbooks(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["origin", "destination", "flow"])
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Trips in 2020"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.assign(flow=["1.200", "30,0", "\uff10"]).to_excel(
            book, sheet_name="Trips", index=False, startrow=2, startcol=1
        )
        pd.DataFrame({"zone": ["01", "NA", "1E5"], "jobs": [1, 2, 3]}).to_excel(book, sheet_name="Zones")
    flows = read_flows(path, zones=f"{path}#Zones", size="jobs")
    assert rows(flows) == ROWS
    assert flows.columns["destination_jobs"].ravel().tolist() == [1, 3, 2]
    with pytest.raises(NsimError, match="several sheets: Trips, Zones"):
        read_flows(path, zones=path)


def test_streams_of_numbers(saved):
    table = read_table(saved("x;y\n1,5;NA\n\n2;3\n"))
    np.testing.assert_array_equal([numbers(table, name, "") for name in "xy"], [[1.5, 2], [np.nan, 3]])
    assert numbers(read_table(saved("my value\n1.5\n2\n")), "my value", "").tolist() == [1.5, 2]


@pytest.mark.parametrize("body", ["01,2\n" * 600_000 + "a,2\n", "a,2\n" + "01,2\n" * 600_000], ids=["last", "first"])
def test_one_word_among_many_codes(saved, body):
    assert set(read_table(saved("x,y\n" + body), codes=["x"])["x"]) == {"01", "a"}
    assert set(read_table(saved("x,y\n" + body))["x"]) == {"01", "a"}


def test_geojson_gives_centres_and_areas(saved):
    def square(west):
        return [[[west, 0], [west + 1, 0], [west + 1, 1], [west, 1], [west, 0]]]

    shapes = {"A": [square(170)], "B": [square(179), square(-180)]}
    features = [
        {"properties": {"code": code}, "geometry": {"type": "MultiPolygon", "coordinates": parts}}
        for code, parts in shapes.items()
    ]
    zones = saved(json.dumps({"features": features}), "zones.geojson")
    flows = read_flows({"origin": ["A", "B"], "destination": ["B", "A"]}, zones=zones, size="area_km2")
    assert flows.origin_xy.tolist() == [[170.5, 0.5], [180, 0.5]]
    assert flows.columns["origin_area_km2"].ravel() == pytest.approx([12364, 24728], rel=1e-3)


def test_great_circle_distances_against_haversine():
    xy = np.random.default_rng(0).uniform([-180, -90], [180, 90], (300, 2))
    xy[1] = xy[0] + 1e-5
    lon, lat = np.radians(xy).T
    half = (
        np.sin((lat[:, None] - lat) / 2) ** 2
        + np.outer(np.cos(lat), np.cos(lat)) * np.sin((lon[:, None] - lon) / 2) ** 2
    )
    found = distances(xy, xy, True)
    np.testing.assert_allclose(found, 2 * 6371.0088 * np.arcsin(np.sqrt(half)), rtol=1e-7)
    np.testing.assert_array_equal(pair_distances(xy, xy, True, *np.indices((300, 300)).reshape(2, -1)), found.ravel())
