import io

import numpy as np
import pandas as pd
import pytest
import toy
from matplotlib.collections import LineCollection
from matplotlib.colors import same_color
from matplotlib.figure import Figure

import nsim_jax as nsim
from nsim_jax import NsimError, plots
from nsim_jax.report.agreement import Agreement
from nsim_jax.report.drawing import BLUE, ORANGE

OF_A_TABLE = (plots.observed_predicted, plots.trip_lengths, plots.residuals, plots.flow_map)


def names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def segments(ax):
    (lines,) = (each for each in ax.collections if isinstance(each, LineCollection))
    return lines.get_segments()


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


@pytest.fixture(scope="module")
def known(fit, table):
    return table.assign(predicted=fit.predict(table)["predicted"]).dropna()


def test_every_known_pair_is_a_point_and_zeros_have_a_row(fit, known, ax):
    assert plots.observed_predicted(fit, ax=ax) is ax
    x, y = np.asarray(ax.collections[0].get_offsets()).T
    zero = ax.get_yticks()[0]
    expected = known.sort_values("predicted")
    np.testing.assert_allclose(np.sort(x), expected["predicted"])
    np.testing.assert_allclose(y[np.argsort(x)], expected["flow"].replace(0, zero))
    assert (known["flow"] == 0).any() and names(ax)[0] == "0" and ax.get_ylim()[0] < zero < 1


def test_trip_lengths_are_histograms_of_the_flows(fit, known, ax):
    plots.trip_lengths(fit, ax=ax)
    for steps, column in zip(ax.patches, ("flow", "predicted"), strict=True):
        shares, edges, _ = steps.get_data()
        expected = np.histogram(known["distance"], edges, weights=known[column])[0] / known[column].sum()
        np.testing.assert_allclose(shares, expected, atol=1e-12)
        assert shares.sum() >= 0.995


def test_residuals_are_pearsons_and_unknown_pairs_are_blank(fit, known, ax):
    pearson = known.assign(value=(known["flow"] - known["predicted"]) / np.sqrt(known["predicted"]))
    expected = pearson.pivot(index="origin", columns="destination", values="value")
    np.testing.assert_allclose(plots.residuals(fit, ax=ax).images[0].get_array().filled(np.nan), expected)


def test_the_decay_curve_has_the_fitted_slope_and_a_band(fit, ax):
    cost, value = plots.decay(fit, ax=ax).lines[0].get_data()
    np.testing.assert_allclose(np.diff(np.log(value)) / np.diff(np.log(cost)), fit.coef["log(distance)"])
    assert "90% interval" in ax.get_legend_handles_labels()[1]


def test_the_flow_map_joins_the_largest_pairs_clockwise(table, ax):
    drawn = np.array(segments(plots.flow_map(table, lines=3, ax=ax)))[::-1]
    top = table.nlargest(3, "flow")
    np.testing.assert_allclose(drawn[:, 0], top[["origin_x", "origin_y"]])
    np.testing.assert_allclose(drawn[:, -1], top[["destination_x", "destination_y"]])
    out, on = drawn[:, 1] - drawn[:, 0], drawn[:, -1] - drawn[:, 1]
    assert (out[:, 0] * on[:, 1] < out[:, 1] * on[:, 0]).all()


def test_the_change_map_colours_gains_and_losses(scenario, ax):
    plots.change_map(scenario, lines=30, ax=ax)
    change = scenario.pairs["change"][scenario.pairs["change"].abs().nlargest(30).index]
    colours = ax.collections[1].get_colors()[::-1, :3]
    assert same_color(colours, [BLUE if each > 0 else ORANGE for each in change]) and change.min() < 0


def test_a_map_does_not_break_at_the_date_line(ax):
    zones = pd.DataFrame({"zone": ["Suva", "Apia"], "lon": [178.4, -171.8], "lat": [-18.1, -13.8]})
    flows = nsim.read_flows({"origin": ["Suva"], "destination": ["Apia"], "flow": [5]}, zones=zones)
    (line,) = segments(plots.flow_map(flows, ax=ax))
    assert line[-1, 0] - line[0, 0] == pytest.approx(9.8 * np.cos(np.radians(15.95)), rel=0.02)


def test_bars_and_whiskers_are_the_results_own_figures(scenario, ranking, sites, comparison):
    zones = scenario.destinations.sort_values("change", ascending=False)
    for plot, result, rows in (
        (
            lambda result, ax: plots.changes(result, top=99, ax=ax),
            scenario,
            zones.filter(regex="^change(_|$)"),
        ),
        (plots.ranking, ranking, ranking.ranking.filter(like="mean_cost")),
        (plots.ranking, sites, sites.ranking.filter(like="inflow")),
        (plots.differences, comparison, comparison.differences[["difference", "low", "high"]]),
    ):
        ax = plot(result, ax=Figure().add_subplot())
        np.testing.assert_allclose(widths(ax), rows.iloc[:, 0])
        np.testing.assert_allclose(np.array(segments(ax))[:, :, 0], rows.iloc[:, 1:])


def test_taken_shows_one_sites_losers(sites, ax):
    site = sites.taken.index[1]
    np.testing.assert_allclose(widths(plots.taken(sites, site, top=3, ax=ax)), -sites.taken.loc[site].nlargest(3))
    with pytest.raises(NsimError, match="no site 'moon'"):
        plots.taken(sites, "moon", ax=ax)


def test_the_comparison_puts_each_score_in_its_models_row(comparison, ax):
    score, height = np.asarray(plots.comparison(comparison, ax=ax).collections[0].get_offsets()).T
    for row, model in enumerate(comparison.table["model"]):
        assert names(ax)[row].startswith(model)
        own = comparison.replicates.query("model == @model")["klic_test"]
        np.testing.assert_allclose(score[height.round() == row], own)


def test_an_unchanged_scenario_says_so(fit, table, ax):
    same = fit.scenario(table, table)
    assert plots.change_map(same, ax=ax).get_legend().get_title().get_text() == "No pair changes"
    assert plots.changes(same, ax=Figure().add_subplot()).texts[0].get_text() == "No inflow changes"


def test_what_cannot_be_drawn_is_explained(fit, table, nearer, tmp_path, ax):
    fit.save(tmp_path / "model.nsim")
    loaded = nsim.load(tmp_path / "model.nsim")
    with pytest.raises(NsimError, match="holds no table"):
        plots.residuals(loaded, ax=ax)
    with pytest.raises(NsimError, match="no observed flow"):
        plots.trip_lengths(loaded, nearer, ax=ax)
    with pytest.raises(NsimError, match="no coordinates"):
        plots.flow_map(toy.table(), ax=ax)
    assert plots.residuals(loaded, table, ax=ax).images


def test_without_axes_a_plot_makes_a_figure(fit):
    from matplotlib import pyplot

    figure = plots.decay(fit).figure
    assert pyplot.fignum_exists(figure.number)
    pyplot.close(figure)


def _simulated(origins, destinations, periods, **options):
    """Flows with a stand-in for predictions, so that no shape has to be compiled."""
    rng = np.random.default_rng(0)
    homes, shops = (
        pd.DataFrame({"zone": [f"{prefix}{k}" for k in range(count)]}).assign(
            x=rng.uniform(0, 100, count), y=rng.uniform(0, 100, count)
        )
        for prefix, count in (("", origins), ("s", destinations))
    )
    pairs = pd.MultiIndex.from_product([range(periods), homes["zone"], shops["zone"]])
    frame = pairs.to_frame(False, ["year", "origin", "destination"])
    frame["flow"] = np.where(rng.random(len(frame)) < 0.05, np.nan, rng.poisson(2, len(frame)))
    flows = nsim.read_flows(frame, period="year", zones=homes, destination_zones=shops, **options)
    return Agreement(flows, flows.observed(), flows.possible * rng.uniform(0.5, 3, flows.shape))


@pytest.mark.parametrize(("options", "dimensions"), [({}, 3), ({"max_cost": 25}, 1)])
def test_large_rectangular_panels_are_binned_and_lose_nothing(options, dimensions):
    both = _simulated(400, 30, 3, **options)
    flows, known = both.flows, ~np.isnan(both.observed)
    assert len(flows.shape) == dimensions
    scatter, _, matrix, chart = (plot(both, ax=Figure().add_subplot()) for plot in OF_A_TABLE)
    assert scatter.collections[0].get_array().sum() == known.sum() > 4000

    cells = pd.DataFrame(
        {
            "origin": flows.origins[both.at(flows.origin, flows.possible)].astype(int),
            "destination": flows.destinations[both.at(flows.destination, flows.possible)],
            "observed": both.observed[flows.possible],
            "predicted": both.predicted[flows.possible],
        }
    )
    sums = cells.dropna().assign(origin=cells["origin"] // 4).groupby(["origin", "destination"]).sum()
    expected = ((sums["observed"] - sums["predicted"]) / np.sqrt(sums["predicted"])).unstack()
    np.testing.assert_allclose(matrix.images[0].get_array().filled(np.nan), expected, atol=1e-9)

    greatest = cells.groupby(["origin", "destination"])["predicted"].sum().max()
    assert len(segments(chart)) == 300 and chart.get_legend().texts[0].get_text() == f"{greatest:.4g}"
    for ax in (scatter, matrix, chart):
        ax.figure.savefig(file := io.BytesIO(), format="svg")
        assert file.tell() < 300_000
