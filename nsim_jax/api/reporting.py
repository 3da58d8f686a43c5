"""Keywords that ask for a page or a plot: the one place where this layer calls the one above it."""

from typing import Any

from nsim_jax.api.summary import Result
from nsim_jax.files import PathLike


def write_report(result: Result, path: PathLike | None, fit: Any = None) -> None:
    """`fit` is the model behind a scenario."""
    if path is not None:
        from nsim_jax.report.page import write_page

        write_page(result, path, fit)


def write_plot(result: Result, path: PathLike) -> None:
    from nsim_jax.report.page import write_main_plot

    write_main_plot(result, path)


def write_paper_plots(result: Any, folder: PathLike) -> None:
    from nsim_jax.report.paper_plots import write_plots

    write_plots(result, folder)
