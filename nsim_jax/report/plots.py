"""The plots. Each draws on the matplotlib axes `ax`, or on a new figure, and returns the axes."""

from nsim_jax.report.fit_plots import decay, observed_predicted, residuals, trip_lengths
from nsim_jax.report.map_plots import change_map, flow_map
from nsim_jax.report.rank_plots import changes, comparison, differences, ranking, taken

__all__ = [
    "change_map",
    "changes",
    "comparison",
    "decay",
    "differences",
    "flow_map",
    "observed_predicted",
    "ranking",
    "residuals",
    "taken",
    "trip_lengths",
]
