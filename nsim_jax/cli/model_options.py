"""The options that `fit` and `compare` share."""

import click

from nsim_jax.cli.data_options import Function

_OPTIONS = (
    click.option(
        "--constraint",
        type=click.Choice(["origin", "destination", "double", "none"]),
        default="origin",
        help="Whose totals the predictions meet.",
    ),
    click.option("--censored-below", default=0, metavar="N", help="Absent pairs have a flow under N, not zero."),
    click.option("--hidden", default=4, help="The number of units of the paper's model."),
    click.option("--seed", default=0, help="Of starting weights, folds and replicates."),
)


def model_options(command: Function) -> Function:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
