import csv

import numpy as np
import openmatrix
import pandas as pd
import pytest

from nsim_jax import NsimError, read_flows
from nsim_jax.data.write import check_format, write_table

CODES = ["01001", "NA", "1E5", "=SUM(A1)", "'=x", "@a", "-1", "<b>", 'a,"b"', "Wörgl"]


def all_pairs(codes):
    frame = pd.MultiIndex.from_product([codes, codes], names=["origin", "destination"]).to_frame(index=False)
    return frame.assign(flow=np.append(np.nan, np.random.default_rng(0).lognormal(0, 9, len(frame) - 1)))


def by_pair(flows):
    index = [flows.origins[flows.row_origin], flows.destinations[flows.row_destination]]
    return pd.Series(flows.row_flow, index=index).sort_index()


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "omx"])
@pytest.mark.parametrize("codes", [CODES, CODES + [f"z{k}" for k in range(140)]], ids=["short", "long"])
def test_what_is_streamed_reads_back(tmp_path, suffix, codes):
    frame = all_pairs(codes)
    blocks = (block.astype({"origin": "category"}) for block in (frame[:7], frame[7:]))
    write_table(blocks, path := tmp_path / f"out.{suffix}")
    flows = read_flows(path)
    assert list(flows.origins) == sorted(codes)
    pd.testing.assert_series_equal(by_pair(flows), by_pair(read_flows(frame)), rtol=1e-9, atol=0)


def test_formulas_are_inert(tmp_path):
    write_table(all_pairs(CODES), path := tmp_path / "out.csv")
    written = {row[0] for row in csv.reader(path.read_text("utf-8").splitlines())}
    assert {cell for cell in written if cell[0] in "=+-@"} == {"-1"}


def test_openmatrix_reads_our_omx_and_we_read_its(tmp_path):
    frame = all_pairs([10, 9]).assign(flow=[1.0, 2, 3, 4])
    write_table(pd.concat([frame.assign(period="am"), frame.assign(period="pm")]), tmp_path / "a.omx")
    with openmatrix.open_file(str(tmp_path / "a.omx")) as file:
        assert file.mapping("zone") == {9: 0, 10: 1}
        assert np.array(file["flow_pm"]).tolist() == [[4, 3], [2, 1]]
    with openmatrix.open_file(str(tmp_path / "b.omx"), "w") as file:
        file["trips"] = np.array([[1.0, 2], [3, 4]])
        file.create_mapping("taz", [10, 9])
        file.create_mapping("other", [1, 2])
    assert by_pair(read_flows(tmp_path / "b.omx", mapping="taz"))["10", "9"] == 2
    with pytest.raises(NsimError, match="--mapping"):
        read_flows(tmp_path / "b.omx")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "omx"])
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    def blocks():
        yield all_pairs(CODES)
        raise KeyboardInterrupt

    (path := tmp_path / f"out.{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(blocks(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_suffix_is_refused():
    with pytest.raises(NsimError, match=r"\.parquet"):
        check_format("out.xlsx")
