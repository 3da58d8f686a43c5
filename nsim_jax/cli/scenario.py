"""`nsim scenario`."""

from typing import Any

import click

from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.output import given, print_summary, report_option
from nsim_jax.cli.startup import start_jax


@click.command("scenario")
@click.argument("model")
@click.argument("base")
@click.argument("changed", nargs=-1, required=True)
@click.option("--out", metavar="FILE", required=True, help="The change for each pair, or the ranking.")
@click.option("--sites", is_flag=True, help="CHANGED lists candidate destinations; open each alone and rank them.")
@click.option(
    "--by",
    type=click.Choice(["accessibility", "mean_cost", "flow", "opened_inflow"]),
    default="accessibility",
    help="What ranks several CHANGED tables.",
)
@click.option("--level", default=0.9, help="Of the intervals.")
@report_option
@data_options
def command(model: str, base: str, changed: tuple[str, ...], sites: bool, by: str, **options: Any) -> None:
    """How flows change from BASE to CHANGED under a saved MODEL. Several CHANGED tables are ranked."""
    if sites and len(changed) > 1:
        raise click.UsageError("With --sites, give one table that lists all the candidates.")
    start_jax()
    from nsim_jax.api.fitted import load

    fitted, keywords = load(model), given(options)
    if sites:
        print_summary(fitted.sites(base, changed[0], **keywords).summary())
    elif len(changed) > 1:
        print_summary(fitted.scenarios(base, {name: name for name in changed}, by=by, **keywords).summary())
    else:
        print_summary(fitted.scenario(base, changed[0], **keywords).summary())
