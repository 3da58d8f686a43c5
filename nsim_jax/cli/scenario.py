"""`nsim scenario`."""

from typing import Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.output import given, print_summary, report_option
from nsim_jax.cli.startup import start_jax


@click.command("scenario", cls=Command)
@click.argument("model")
@click.argument("base")
@click.argument("changed", nargs=-1)
@click.option("--out", metavar="FILE", required=True, help="The change for each pair, or the ranking.")
@click.option("--sites", is_flag=True, help="CHANGED lists candidate destinations; open each alone and rank them.")
@click.option(
    "--by",
    type=click.Choice(["accessibility", "mean_cost", "flow", "opened_inflow"]),
    help="What ranks several CHANGED tables.  [default: accessibility]",
)
@click.option("--changed-zones", metavar="FILE", help="Stands in for --zones in the change.")
@click.option("--changed-destination-zones", metavar="FILE", help="Likewise; with --sites, the candidates.")
@click.option("--changed-costs", metavar="FILE", help="Stands in for --costs in the change.")
@click.option("--level", default=0.9, help="Of the intervals.")
@report_option
@data_options
def command(model: str, base: str, changed: tuple[str, ...], sites: bool, **options: Any) -> None:
    """How flows change from BASE to CHANGED under a saved MODEL. Several CHANGED tables are ranked.

    CHANGED may be left out where only the zone or cost table changes.
    """
    if options["by"] and len(changed) < 2:
        raise click.UsageError("--by ranks several CHANGED tables. Leave it out, or give more of them.")
    if sites and len(changed) > 1:
        raise click.UsageError("With --sites, give one table that lists all the candidates.")
    start_jax()
    from nsim_jax.api.fitted import load

    fitted, keywords = load(model), given(options)
    if sites:
        print_summary(fitted.sites(base, *changed, **keywords).summary())
    elif len(changed) > 1:
        print_summary(fitted.scenarios(base, {name: name for name in changed}, **keywords).summary())
    else:
        print_summary(fitted.scenario(base, *changed, **keywords).summary())
