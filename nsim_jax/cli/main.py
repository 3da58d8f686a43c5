"""The command group. Commands import JAX and pandas inside their bodies, so that help is instant."""

from importlib import import_module
from typing import Any

import click

from nsim_jax import __version__
from nsim_jax.errors import NsimError

COMMANDS = ("fit", "predict", "compare", "scenario", "reproduce", "ice")


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"nsim_jax.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NsimError as error:
            raise _Refusal(str(error)) from error
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise _Refusal("The job ran out of memory. Limit each origin's destinations with --max-cost.") from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="nsim")
def main() -> None:
    """Neural and gravity models of flows between places."""
