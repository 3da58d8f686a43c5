import base64
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.image import imread

import nsim_jax as nsim
from nsim_jax.report import plots
from nsim_jax.report.page import write_main_plot, write_page

SCRIPT = "<script>document.title='ran'</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def plot_texts(self):
        images = (each.partition(",")[2] for each in self.addresses if each.startswith("data:"))
        return [list(ElementTree.fromstring(base64.b64decode(each)).itertext()) for each in images]


@pytest.fixture
def page_of(tmp_path):
    def write(result, fit=None):
        write_page(result, tmp_path / "page.html", fit)
        return Page((tmp_path / "page.html").read_text("utf-8"))

    return write


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "pictures"),
    [("fit", 5), ("comparison", 2), ("scenario", 4), ("ranking", 2), ("sites", 3), ("reproduction", 2)],
)
def test_a_page_holds_the_whole_summary_in_order_and_needs_nothing_else(kind, pictures, fit, page_of, request):
    result = request.getfixturevalue(kind)
    page, summary = page_of(result, fit), result.summary()
    wanted = [summary.finding, "Plots", *summary.tables, *summary.notes, "Settings and versions", "jaxlib"]
    rest = iter(page.texts)
    assert [text for text in wanted if text and text not in rest] == []
    assert len(page.plot_texts()) == pictures
    assert all(address.startswith(("data:image/svg+xml", "#")) for address in page.addresses)
    assert not page.tags & {"script", "link", "iframe"}


def test_names_stay_text_in_tables_and_plots(scenario, fit, page_of):
    page = page_of(scenario, fit)
    assert {SCRIPT, "$x$", "_a", "東京"} <= set(page.texts)
    assert {"$x$", r"$\frac$", "_a", "東京", "a b&amp;"} <= set(page_of(fit).plot_texts()[3])


def test_a_browser_keeps_a_zone_named_script_as_text(scenario, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    write_page(scenario, path := tmp_path / "page.html")
    dom = subprocess.run([*command, path.as_uri()], capture_output=True, check=True, timeout=120).stdout.decode()
    assert "<td>&lt;script&gt;document.title='ran'&lt;/script&gt;</td>" in dom
    assert "script" not in Page(dom).tags and dom.count("<img") == dom.count("<figure>")
    assert re.search("<title>(.*)</title>", dom)[1] == scenario.summary().title


def test_the_settings_that_repeat_a_fit_are_there(table, page_of):
    fit = nsim.fit(table, model="gravity", seed=77, fix={"log(distance)": -1.5}, max_cost=5000)
    texts = page_of(fit).texts
    listed = dict(pairwise(texts))
    assert (listed["seed"], listed["fix"], float(listed["max_cost"])) == ("77", "log(distance)=-1.5", 5000)
    assert listed["nsim_jax"] == nsim.__version__ and "hidden" not in listed


def test_plots_that_do_not_apply_are_left_out(fit, table, nearer, page_of, tmp_path):
    fit.save(tmp_path / "model.nsim")
    assert len(page_of(nsim.load(tmp_path / "model.nsim")).plot_texts()) == 1
    radiation = nsim.fit(table.filter(regex="(?<!_[xy])$"), model="radiation")
    assert len(page_of(radiation).plot_texts()) == 3
    given = nsim.fit(nearer, model="gravity", fix=fit.coef.to_dict(), constraint="origin")
    assert "Observed against predicted" not in page_of(given).texts


def test_a_scenario_with_periods_has_a_page(scenario, page_of):
    tables = {
        name: pd.concat([getattr(scenario, name).assign(period=year) for year in ("2020", "2021")], ignore_index=True)
        for name in ("pairs", "origins", "destinations")
    }
    on_map, by_zone, _ = page_of(replace(scenario, **tables)).plot_texts()
    assert f"Destination gains {2 * scenario.destinations['change'].max():,.4g}" in on_map
    assert "$x$, 2021" in by_zone


def test_the_users_style_neither_changes_nor_shows(ranking, tmp_path):
    write_page(ranking, tmp_path / "plain.html")
    with matplotlib.rc_context({"figure.facecolor": "black", "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        write_page(ranking, tmp_path / "styled.html")
        assert matplotlib.rcParams.copy() == before
    assert (tmp_path / "plain.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_pages_do_not_load_pyplot():
    code = "import sys, nsim_jax.report.page; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("write", [write_page, write_main_plot])
def test_a_failure_leaves_the_old_file(write, comparison, tmp_path, monkeypatch):
    (path := tmp_path / "old").write_text("kept")
    monkeypatch.setattr(plots, "comparison", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write(comparison, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "kept"


def test_the_keywords_write_the_page_and_the_plot(table, tmp_path):
    nsim.compare(table, models="power", replicates=1, out=tmp_path, report=tmp_path / "page.html")
    assert imread(tmp_path / "comparison.png").std() > 0
    assert len(Page((tmp_path / "page.html").read_text("utf-8")).plot_texts()) == 1
