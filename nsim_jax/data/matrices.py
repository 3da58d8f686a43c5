"""Wide matrices, turned into long tables with one row for each cell."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import is_number, labels, name_key, numbers
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory

TOTALS = frozenset({"total", "totals", "grand total", "subtotal"})
MAYBE_TOTALS = frozenset({"all", "sum"})  # Also the codes of real airports.
_ROLE = re.compile(r"(?<![a-z])(?:(origins?|orig|from|o)|destinations?|dest|to|d)(?![a-z])")
_NOT_ZONES = frozenset({"origin", "destination", "flow", "distance", "cost", "lon", "lat", "population"})


def one_system(origins: Collection[str], destinations: Collection[str]) -> bool:
    """Whether these look like one set of zones, of which a few send or receive nothing."""
    return 3 * min(len(origins), len(destinations)) > 2 * len({*origins, *destinations})


def cell_table(
    origins: Sequence[str],
    destinations: Sequence[str],
    matrices: dict[str, Any],
    source: str,
    flip: bool = False,
) -> pd.DataFrame:
    """Row by row through the matrices. With `flip`, `origins` label the rows but are destinations."""
    rows, columns = len(origins), len(destinations)
    require_memory(
        rows * columns * (48 + 8 * len(matrices)),
        f"Reading the {rows:,} by {columns:,} cells of {source}",
        "Give a long table of the pairs that matter, or coordinates with --max-cost.",
    )
    down = pd.Categorical.from_codes(np.repeat(np.arange(rows, dtype=np.int32), columns), origins)
    across = pd.Categorical.from_codes(np.tile(np.arange(columns, dtype=np.int32), rows), destinations)
    values = {name: np.asarray(matrix, float).ravel() for name, matrix in matrices.items()}
    table = pd.DataFrame(
        {"origin": across if flip else down, "destination": down if flip else across, **values}, copy=False
    )
    table.attrs["axes"] = (
        (tuple(destinations), tuple(origins)) if flip else (tuple(origins), tuple(destinations))
    )
    return table


def has_no_codes(table: pd.DataFrame) -> bool:
    """As a NumPy matrix has none."""
    return all(isinstance(axis, pd.RangeIndex) and axis.start == 0 for axis in table.axes)


def from_wide(
    table: pd.DataFrame, source: str, name: str, rows: str | None, in_file: bool, notes: list[str]
) -> pd.DataFrame | None:
    """The long form of a matrix, with its values in column `name`; None if the table is no matrix."""
    if table.shape[1] < 1 or table.columns.nlevels > 1 or table.index.nlevels > 1:
        return None
    index = table.index
    plain_index = index.name is None and index.dtype.kind == "i"
    if plain_index and not isinstance(index, pd.RangeIndex):  # Either shuffled rows, or zone numbers.
        plain_index = set(labels(index)) != set(labels(table.columns)) and isinstance(table.columns[0], str)
    elif plain_index:
        plain_index = isinstance(table.columns[0], str) and set(labels(index)) != set(labels(table.columns))
    if in_file or plain_index or table.dtypes.iloc[0].kind not in "fiub":
        corner, down, table = str(table.columns[0]), labels(table.iloc[:, 0]), table.iloc[:, 1:]
    else:
        corner, down = str(index.name or ""), labels(index)
    across = labels(table.columns)
    shared = set(down) & set(across)
    repeated = [
        code for axis in (down, across) for code, count in Counter(axis).items() if code and count > 1
    ]
    if not across or (not shared and (repeated or _NOT_ZONES & set(map(name_key, across)))):
        return None
    if repeated:
        raise NsimError(
            f"{source} is a matrix, but lists {first_few(repeated)} twice. Keep one row and column each."
        )

    role = _ROLE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", corner).lower())
    unnamed = not corner or corner.startswith("Unnamed: ")
    unlabelled = len(down) == len(across) + 1 and not shared and all(map(is_number, down))
    if not (role or unnamed or rows) and unlabelled:
        raise NsimError(
            f"{source} looks like a matrix with no codes for its rows. Add them as a first column, "
            "or give --rows origins if that column holds them."
        )
    if nameless := [k for k, code in enumerate(across) if not code or code.startswith("Unnamed: ")]:
        raise NsimError(
            f"{source}: column {nameless[0] + 2} has no name. A matrix needs one row of zone codes above it, "
            "and a long table the columns origin and destination."
        )
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in table.dtypes):
        values = table.to_numpy(float)
    else:
        values = np.column_stack([numbers(table, column, source) for column in table.columns])

    keep_rows, keep_columns = ~_margins(down, values), ~_margins(across, values.T)
    for row in np.flatnonzero(keep_rows):
        if not down[row] or (shared and down[row] not in shared and np.isnan(values[row]).all()):
            lack = f"({down[row][:60]!r}) has no numbers" if down[row] else "has no zone code"
            raise NsimError(f"{source}, row {table.index[row]} {lack}. Delete it if it is a note or a total.")
    if not (keep_rows.all() and keep_columns.all()):
        notes.append(f"The totals at the edge of {source} are not read as a zone.")
        values = values[np.ix_(keep_rows, keep_columns)]
        down = [code for code, kept in zip(down, keep_rows, strict=True) if kept]
        across = [code for code, kept in zip(across, keep_columns, strict=True) if kept]

    flip = not role[1] if role else rows == "destinations"
    if role and rows and flip != (rows == "destinations"):
        notes.append(f"--rows does not apply to {source}, whose corner cell says {corner!r}.")
    notes.append(f"{source} is read as a matrix with {'destinations' if flip else 'origins'} in its rows.")
    return cell_table(down, across, {name: values}, source, flip)


def _margins(codes: list[str], values: np.ndarray) -> np.ndarray:
    """The rows that hold totals: by their name, or in any language by being the sum of the rest."""
    found = np.array([code.casefold().rstrip(":") in TOTALS for code in codes], bool)
    named = [k for k, code in enumerate(codes) if code.casefold() in MAYBE_TOTALS]
    for row in {*named, 0, len(codes) - 1} if len(codes) > 2 and not found.any() else ():
        own = np.nan_to_num(values[row])
        telling = row in named or (len(codes) > 3 and np.count_nonzero(own) > 2)
        if telling and own.any() and np.isfinite(values[row]).all():
            rest = np.nansum(values, axis=0) - own
            found[row] = np.allclose(own, rest, rtol=1e-3 if row in named else 1e-6, atol=0)
    return found
