"""`nsim fit`."""

from typing import Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.model_options import model_options
from nsim_jax.cli.output import checkpoint_option, given, json_option, print_json, print_summary, report_option
from nsim_jax.cli.startup import start_jax


def _fixed(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    try:
        fixed = {name.strip(): float(value) for name, value in (each.rsplit("=", 1) for each in given)}
    except ValueError:
        raise click.BadParameter("write NAME=VALUE, such as distance=-0.075") from None
    if len(fixed) < len(given):
        raise click.BadParameter("a coefficient is fixed twice")
    return fixed


@click.command("fit", cls=Command)
@click.argument("data", required=False)
@click.option("--model", type=click.Choice(["neural", "gravity", "radiation", "paper"]), default="neural")
@click.option("--decay", type=click.Choice(["power", "exponential", "tanner"]), help="Gravity's; power if not given.")
@model_options
@click.option("--origin-decay", is_flag=True, help="Give each origin its own decay (gravity).")
@click.option("--fix", metavar="NAME=VALUE", multiple=True, callback=_fixed, help="Hold a coefficient. Repeatable.")
@click.option("--cluster", type=click.Choice(["origin", "destination", "both"]), help="Errors and replicates.")
@click.option("--pair-effects/--no-pair-effects", default=True, help="Learn from return and neighbouring flows.")
@click.option(
    "--method",
    type=click.Choice(["hybrid", "alopex", "gradient"]),
    default="hybrid",
    help="The paper model's search.",
)
@click.option("--replicates", default=0, help="Bootstrap replicates, for intervals; 60 is usual.")
@click.option("--save", metavar="MODEL", help="Write the model to this file.")
@report_option
@json_option
@checkpoint_option
@data_options
def command(data: str | None, as_json: bool, **options: Any) -> None:
    """Fit a model to DATA: a table of flows, us-flights or austria-telecom."""
    start_jax()
    from nsim_jax.api.fitting import fit

    fitted = fit(data, jit=False, progress=not as_json, **given(options))
    if not as_json:
        print_summary(fitted.summary())
        return
    result = {
        "coef": fitted.coef.to_dict(),
        "se": fitted.se.to_dict(),
        "metrics": fitted.metrics,
        "pairs": fitted.pairs,
    }
    print_json(result | {"intervals": fitted.tidy()[["low", "high"]].to_dict("index"), "notes": fitted.notes})
