import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy

import nsim_jax as nsim

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def double():
    return nsim.fit(toy.table(), model="gravity", constraint="double")


def with_totals(frame, origin_total, destination_total):
    return frame.drop(columns="flow").assign(
        origin_total=frame["origin"].map(origin_total),
        destination_total=frame["destination"].map(destination_total),
    )


def test_totals_come_from_columns_then_flows_then_the_fit():
    frame = toy.table()
    fit = nsim.fit(frame, model="gravity")
    fitted = fit.predict()["predicted"]
    np.testing.assert_allclose(fit.predict(frame.drop(columns="flow"))["predicted"], fitted)
    np.testing.assert_allclose(fit.predict(frame.assign(flow=2 * frame["flow"]))["predicted"], 2 * fitted)
    np.testing.assert_allclose(toy.sums(frame, "origin", fit.predict(frame.assign(origin_total=7))["predicted"]), 7)
    with pytest.raises(nsim.NsimError, match="total of origin new"):
        fit.predict(frame.drop(columns="flow").replace({"Z000": "new"}))


def test_score_measures_another_table(double):
    other = toy.table(noise=0.6)
    y, m = other["flow"], double.predict(other)["predicted"]
    assert double.score(other)["cpc"] == pytest.approx(np.minimum(y, m).sum() / y.sum())


def test_origins_win_when_totals_differ(double):
    frame = toy.table()
    sent, received = (
        toy.sums(frame, "origin", frame["origin_size"]),
        toy.sums(frame, "destination", frame["flow"]),
    )
    result = double.predict(with_totals(frame, sent, received))
    expected = toy.furness(
        frame, frame["distance"] ** double.coef.iloc[0], sent, received * sent.sum() / received.sum()
    )
    np.testing.assert_allclose(result["predicted"], expected, rtol=1e-7)
    assert any("destination totals were scaled" in note for note in result.attrs["notes"])


def test_totals_that_cannot_be_met_name_the_zone(double):
    frame = toy.table()
    totals = toy.sums(frame, "origin", frame["flow"])
    totals["Z005"] = 3 * totals.sum()  # more than all the other zones can take from it
    with pytest.raises(nsim.NsimError, match=r"totals of origin.*Z005"):
        double.predict(with_totals(frame, totals, totals))


def test_balancing_holds_under_steep_decay():
    frame = toy.table()
    fit = nsim.fit(frame, model="gravity", constraint="double", decay="exponential", fix={"distance": -3.0})
    for end in ("origin", "destination"):
        np.testing.assert_allclose(
            toy.sums(frame, end, fit.predict()["predicted"]), toy.sums(frame, end, frame["flow"]), rtol=1e-7
        )


def test_an_impossible_pair_gets_zero(double):
    frame = toy.table()
    frame.loc[3, "distance"] = np.inf
    frame.loc[3, "flow"] = 0
    assert double.predict(frame)["predicted"][3] == 0


def test_a_table_that_lacks_the_fits_absent_pairs_is_refused():
    frame = toy.table(level=3)
    listed, costs = frame[frame["flow"] > 0], frame[["origin", "destination", "distance"]]
    fit = nsim.fit(listed, costs=costs, model="gravity")
    pd.testing.assert_frame_equal(fit.predict(listed, costs=costs), fit.predict())
    with pytest.raises(nsim.NsimError, match="--zones or --costs"):
        fit.predict(listed)
    assert len(fit.predict(listed, absent="unknown")) == len(listed)


@pytest.mark.parametrize("model", ["neural", "gravity"])
def test_a_saved_model_predicts_identically_in_a_new_process(tmp_path, model):
    frame = toy.table()
    fit = nsim.fit(frame, model=model, replicates=10, save=tmp_path / "m.nsim")
    frame.to_parquet(tmp_path / "in.parquet")
    command = ["predict", "m.nsim", "in.parquet", "--out", "out.parquet"]
    subprocess.run([sys.executable, "-m", "nsim_jax", *command], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")["predicted"], fit.predict()["predicted"])
    assert repr(nsim.load(tmp_path / "m.nsim").summary()) == repr(fit.summary())


@pytest.mark.parametrize("model", ["neural", "gravity", "paper"])
def test_format_1_still_opens(model):
    expected = pd.read_csv(FIXTURES / "format1.csv")
    fit = nsim.load(FIXTURES / f"format1-{model}.nsim")
    np.testing.assert_allclose(fit.predict(expected)["predicted"], expected[model], rtol=1e-4)
    assert fit.tidy().notna().all().all()


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=True)
    return buffer.getvalue()


WEIGHTS = "fit.estimate.model.weights.attraction.npy"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: m.update({"header.json": json.dumps(json.loads(m["header.json"]) | {"version": 99})}),
            "newer",
        ),
        (lambda m: m.pop(WEIGHTS), "damaged"),
        (lambda m: m.update({WEIGHTS: as_npy(np.zeros(7))}), "damaged"),
        (lambda m: m.update({WEIGHTS: as_npy(np.array([{}]))}), "damaged"),
        (lambda m: m.update({"header.json": "[]"}), "damaged"),
    ],
)
def test_a_changed_file_gets_a_message(double, tmp_path, change, message):
    double.save(tmp_path / "m.nsim")
    rewritten(tmp_path / "m.nsim", change)
    with pytest.raises(nsim.NsimError, match=message):
        nsim.load(tmp_path / "m.nsim")


def test_any_flipped_byte_is_caught_or_harmless(double, tmp_path):
    path = tmp_path / "m.nsim"
    double.save(path)
    content, caught = path.read_bytes(), 0
    for at in range(0, len(content), 23):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            np.testing.assert_array_equal(nsim.load(path).model.weights.attraction, double.model.weights.attraction)
        except nsim.NsimError:
            caught += 1
    assert caught > len(content) / 23 / 2


@pytest.mark.parametrize(
    "arrange",
    [
        lambda table: table.sample(frac=0.8, random_state=0),
        lambda table: table.set_index(["origin", "destination"]),
        lambda table: table.set_axis([7] * len(table)),
    ],
)
def test_predictions_assigned_to_the_input_land_on_their_rows(arrange):
    table = arrange(toy.table())
    fit = nsim.fit(table, model="gravity", jit=False)
    for predicted in (fit.predict(), fit.predict(table)):
        np.testing.assert_array_equal(table.assign(new=predicted["predicted"])["new"], predicted["predicted"])
        assert predicted.groupby("origin")["predicted"].sum().sum() == pytest.approx(table["flow"].sum())


def test_codes_that_lost_their_zeros_are_not_new_zones():
    table = toy.table().replace(r"^Z", "", regex=True)
    stripped = table.assign(destination=table["destination"].astype(int))
    for call in (
        lambda: nsim.fit(table).predict(stripped),
        lambda: nsim.fit(table, model="gravity", jit=False).scenario(table, stripped),
    ):
        with pytest.raises(nsim.NsimError, match=r"has '0' where .* has '000'"):
            call()
