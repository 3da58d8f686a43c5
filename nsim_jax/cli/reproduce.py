"""`nsim reproduce`."""

from typing import Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.output import checkpoint_option, given, json_option, print_json, print_summary, report_option
from nsim_jax.cli.startup import start_jax


@click.command("reproduce", cls=Command)
@click.argument("table", metavar="[DATA]", required=False)
@click.option("--data", metavar="DATA", help="The same as the argument.")
@click.option("--method", default="gradient,alopex", metavar="LIST", help="Any of gradient, alopex, hybrid.")
@click.option("--hidden", default="2,4,6,8,10,12,14", metavar="LIST", help="Numbers of product units.")
@click.option("--step", type=float, help="The learning rate or Alopex's step, if not Table 1's.")
@click.option("--grid", is_flag=True, help="Try the paper's whole grid of steps; choose by validation KLIC.")
@click.option("--replicates", default=60, help="Of the bootstrap.")
@click.option("--patience", default=40_000, help="Stop after so many steps without a better validation loss.")
@click.option("--max-steps", default=400_000, help="Stop a search here whatever it does.")
@click.option("--seed", default=0, help="Of samples, starting weights and Alopex's moves.")
@click.option("--exact", is_flag=True, help="Search without interpolation, more slowly. Scores are always exact.")
@click.option("--redraw", is_flag=True, help="Start a descent that blows up at once again from new weights.")
@click.option("--out", metavar="DIR", help="Write replicates.csv, the other tables and the plots here.")
@report_option
@json_option
@checkpoint_option
@data_options
def command(table: str | None, as_json: bool, **options: Any) -> None:
    """Run Fischer's (2002) experiment on DATA: by default, all of his Table 1 on austria-telecom."""
    if table and options["data"]:
        raise click.UsageError("Give DATA once: as the argument, or with --data.")
    options["data"] = table or options["data"]
    start_jax()
    from nsim_jax.api.reproduce import reproduce

    result = reproduce(progress=not as_json, **given(options))
    if not as_json:
        print_summary(result.summary())
        return
    tables = {"table": result.table, "gravity": result.gravity_table, "differences": result.differences}
    records = {name: each.to_dict("records") for name, each in tables.items()}
    print_json({"verdict": result.verdict, **records, "settings": result.settings, "notes": result.notes})
