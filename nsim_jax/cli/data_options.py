"""The options that every command on flows shares. Each is a keyword of `read_flows`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])


def _column(text: str) -> dict[str, Any]:
    return {"metavar": "COLUMN", "help": text}


def _choice(choices: str, text: str) -> dict[str, Any]:
    return {"type": click.Choice(choices.split()), "help": text}


_OPTIONS: dict[str, dict[str, Any]] = {
    "origin": _column("The origin's code."),
    "destination": _column("The destination's code."),
    "flow": _column("The flow; in an OMX file, its matrix."),
    "cost": _column("The cost, if not 'distance'; in an OMX file, its matrix."),
    "size": _column("The destination's size. A column of --zones sizes both ends."),
    "origin_size": _column("The origin's size."),
    "covariates": {"metavar": "TERM", "multiple": True, "help": "NAME, log(NAME) or C(NAME). Repeatable."},
    "period": _column("The period, such as a year."),
    "zones": {"metavar": "FILE", "help": "Zone attributes and coordinates: a table or GeoJSON."},
    "destination_zones": {"metavar": "FILE", "help": "The same for destinations, if they have their own."},
    "zone": _column("The code column of --zones."),
    "coordinates": {"metavar": "X,Y", "help": "The coordinate columns of --zones, if not lon,lat or x,y."},
    "costs": {"metavar": "FILE", "help": "Costs: a matrix or a long table."},
    "absent": _choice("zero unknown", "What the pairs that the table leaves out are."),
    "intrazonal": _choice("auto exclude model", "Leave out pairs within a zone, or give them a term."),
    "max_cost": {"type": float, "metavar": "COST", "help": "Make dearer pairs impossible."},
    "same_zones": {"help": "Whether origin 5 and destination 5 are one place."},
    "rows": _choice("origins destinations", "What the rows of a wide matrix are."),
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook."},
    "mapping": {"metavar": "NAME", "help": "The mapping that holds an OMX file's zone codes."},
    "decimal": _choice(". ,", "The decimal mark, where a file leaves it in doubt."),
    "encoding": {"metavar": "NAME", "help": "The encoding of text files, if not UTF-8."},
}
_FLAGS = {"covariates": "--covariate", "same_zones": "--same-zones/--separate-zones"}


def data_options(command: Function) -> Function:
    """Add every data option to a click command; collect them with `**options`."""
    for name, settings in reversed(_OPTIONS.items()):
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        command = click.option(flag, name, default=None, **settings)(command)
    return command
