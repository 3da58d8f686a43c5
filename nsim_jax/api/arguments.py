"""Checks of a call's keywords and files, made before any long work."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

from nsim_jax.data.flows import Flows
from nsim_jax.data.read import read_flows
from nsim_jax.data.write import SUFFIXES
from nsim_jax.errors import NsimError
from nsim_jax.files import PathLike, check_outputs

_READING = frozenset(signature(read_flows).parameters) - {"data"}
_RULES = ("absent", "intrazonal", "max_cost")


def check_options(call: Callable[..., Any], options: dict[str, Any], *tables: Any) -> None:
    """Refuse what `call` would hand to `read_flows` in vain: an unknown keyword, or any for tables that are read."""
    for name in options:
        if name not in _READING:
            own = [each.name for each in signature(call).parameters.values() if each.kind == each.KEYWORD_ONLY]
            near = get_close_matches(name, [*own, *_READING], 1)
            raise NsimError(f"There is no keyword {name!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
    read = [table.options["like"] | table.options for table in tables if isinstance(table, Flows)]
    # Beside a table that is still to be read, only a rule can do harm: it would hold for that table alone.
    idle = [
        n for n in options if len(read) == len(tables) or (n in _RULES and any(r.get(n) != options[n] for r in read))
    ]
    if idle:
        raise NsimError(f"Give {', '.join(idle)} to read_flows: a table here has been read already.")


def listed(option: str, value: Any) -> list:
    """From one value, several, or text with commas."""
    if isinstance(value, str):
        value = [part.strip().lower() for part in value.split(",") if part.strip()]
    values = list(dict.fromkeys(value)) if isinstance(value, Iterable) else [value]
    if not values:
        raise NsimError(f"{option} is empty; give at least one.")
    return values


def check_files(outputs: Iterable[PathLike | None], report: PathLike | None, inputs: Iterable[object]) -> None:
    """`inputs` are the call's arguments. A `Flows` among them stands for the files that it was read from."""
    read = [file for each in inputs for file in (each.files if isinstance(each, Flows) else [each])]
    check_outputs([*outputs, report], read)
    if report is not None and Path(report).suffix.lower() not in ("", ".html", ".htm"):
        raise NsimError(f"Cannot write {report}: a report is a web page. End the name with .html.")


def in_folder(folder: PathLike | None, names: Iterable[str]) -> list[Path]:
    if folder is None:
        return []
    if Path(folder).name.lower().endswith(SUFFIXES) and not Path(folder).is_dir():
        raise NsimError(f"Cannot write {folder}: --out names a folder here, for several files. Leave out the suffix.")
    return [Path(folder, name) for name in names]
