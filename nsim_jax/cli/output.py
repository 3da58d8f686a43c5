"""Between the command line and the Python API: keywords in, results to stdout, notes to stderr."""

import json
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from nsim_jax.api.summary import Summary

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
report_option = click.option("--report", metavar="HTML", help="Write a page with plots, tables and settings.")
checkpoint_option = click.option(
    "--checkpoint", metavar="DIR", help="Save progress here. After a kill, the same command resumes."
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that have a value. Each is a keyword of the same name in Python."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def print_summary(summary: "Summary") -> None:
    click.echo(summary.text(notes=False))
    print_notes(summary.notes)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: dict[str, Any]) -> None:
    """JSON has no NaN, so a missing number is null."""
    click.echo(json.dumps(_finite(result)))
