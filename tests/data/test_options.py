import inspect

import click
from click.testing import CliRunner

from nsim_jax import read_flows
from nsim_jax.cli.data_options import data_options
from nsim_jax.cli.output import given


@click.command()
@data_options
def command(**options):
    click.echo(sorted(given(options).items()))


def test_every_keyword_has_an_option():
    keywords = set(inspect.signature(read_flows).parameters) - {"data", "like", "covariate"}
    assert {option.name for option in command.params} == keywords


def test_only_the_options_given_are_passed():
    assert CliRunner().invoke(command, []).output == "[]\n"
    output = CliRunner().invoke(command, ["--covariate", "a", "--covariate", "log(b)", "--separate-zones"]).output
    assert output == "[('covariates', ('a', 'log(b)')), ('same_zones', False)]\n"
