"""The options of long runs."""

import click

checkpoint_option = click.option(
    "--checkpoint", metavar="DIR", help="Save progress here. After a kill, the same command resumes."
)
