"""`nsim predict`."""

from typing import Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.output import given, print_notes
from nsim_jax.cli.startup import start_jax


@click.command("predict", cls=Command)
@click.argument("model")
@click.argument("data", required=False)
@click.option("--out", metavar="FILE", required=True, help="CSV, TSV, Parquet or OMX.")
@click.option("--all-pairs", is_flag=True, help="Predict the pairs that DATA leaves out too.")
@data_options
def command(model: str, data: str | None, **options: Any) -> None:
    """Predict each row of DATA with a saved MODEL."""
    start_jax()
    from nsim_jax.api.fitted import load

    print_notes(load(model).predict(data, **given(options)))
