"""`nsim compare`."""

from typing import Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.model_options import model_options
from nsim_jax.cli.output import checkpoint_option, given, json_option, print_json, print_summary, report_option
from nsim_jax.cli.startup import start_jax

_MODELS = "neural, neural-plain, power, exponential, tanner, radiation, paper, alopex, gradient"


@click.command("compare", cls=Command)
@click.argument("data")
@click.option("--models", default="neural,power,tanner", metavar="LIST", help=f"Any of {_MODELS}.")
@click.option("--holdout", type=click.Choice(["pairs", "origins"]), default="pairs", help="What the fits do not see.")
@click.option("--replicates", default=60, help="Bootstrap samples; each model is fitted to every one.")
@model_options
@click.option("--out", metavar="DIR", help="Write replicates.csv and comparison.png here.")
@report_option
@json_option
@checkpoint_option
@data_options
def command(data: str, as_json: bool, **options: Any) -> None:
    """Score models on the same held-out flows of DATA: a table of flows, us-flights or austria-telecom."""
    start_jax()
    from nsim_jax.api.comparison import compare

    result = compare(data, progress=not as_json, **given(options))
    if not as_json:
        print_summary(result.summary())
        return
    tables = {"models": result.table.to_dict("records"), "differences": result.differences.to_dict("records")}
    print_json({"verdict": result.verdict, **tables, "notes": result.notes})
