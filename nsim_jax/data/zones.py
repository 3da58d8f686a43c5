"""A table whose rows are zones, joined to the pairs by code."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import Header, labels, lacking_codes, loose, name_key, numbers
from nsim_jax.data.geometry import with_centres
from nsim_jax.data.request import Request
from nsim_jax.data.tables import read_table, source_name
from nsim_jax.errors import NsimError, counted, first_few

_CODE_NAMES = ("zone", "zone_id", "zone_code", "taz", "code", "tile_id", "geoid", "fips", "id")
GEOGRAPHIC_AXES = (("lon", "lat"), ("longitude", "latitude"), ("lng", "lat"), ("long", "lat"))
AXES = (*GEOGRAPHIC_AXES, ("x", "y"), ("easting", "northing"))


class Zones:
    def __init__(self, data: Any, request: Request) -> None:
        self.source = source_name(data, "the zone table")
        self.request = request
        table = read_table(data, codes=None, decimal=request.decimal, encoding=request.encoding)
        if hasattr(table, "crs") and hasattr(table, "geometry"):
            plain = pd.DataFrame(table.drop(columns=table.geometry.name))
            table = with_centres(plain, list(table.geometry), table.crs, self.source)
        self.index_column = None
        if table.index.dtype.kind != "i" or any(table.index.names):
            table = table.reset_index(drop=table.index.name in table.columns)
        elif not source_name(data, ""):
            self.index_column = labels(table.index)
        if not len(table):
            raise NsimError(f"{self.source} has no rows of data.")
        self.table = table
        self.header = Header(table, self.source)
        self.period_column = self.header.find(*request.names("period"))
        self.code_column: Any = None
        self.named = request.zone or self.header.find(*request.names("zone"))
        self.codes: list[str] = []

    def own_codes(self) -> list[str]:
        """The zones in the table's order, for when no table of pairs names them."""
        if self.named is not None:
            self.code_column = self.header.require(self.named)
        else:
            self.code_column = self.header.find(*_CODE_NAMES)
            if self.code_column is None and self.index_column is None:
                self.code_column = self.header.names[0]
        self.codes = self.index_column or [] if self.code_column is None else labels(self.table[self.code_column])
        return [code for code in dict.fromkeys(self.codes) if code]

    def match(self, wanted: set[str], other: str, notes: list[str]) -> None:
        """Find the column that holds these codes, and refuse codes that it lacks."""
        if self.named is not None:
            self.own_codes()
        elif not self.codes:
            self._find_codes(wanted, notes)
        if missing := sorted(wanted.difference(self.codes)):
            remedy = "Add them, or name the column of codes with --zone."
            raise lacking_codes(self.source, self.codes, missing, f"zones in {other}", remedy)
        if unused := len(set(self.codes) - wanted - {""}):
            notes.append(f"Taking no part: {counted(unused, 'zone')} of {self.source} that {other} lacks.")

    def _find_codes(self, wanted: set[str], notes: list[str]) -> None:
        usual = [column for name in _CODE_NAMES if (column := self.header.find(name)) is not None]
        if usual and name_key(usual[0]) == "zone" and wanted.intersection(self.own_codes()):
            return
        columns = {name: labels(self.table[name]) for name in self.header.names}
        shared = {name: len(wanted.intersection(codes)) for name, codes in columns.items()}
        alike = {name: len(set(map(loose, wanted)) & set(map(loose, codes))) for name, codes in columns.items()}
        # A row counter can hold every code by chance, so it comes after any column that holds most.
        likely = [name for name in columns if 2 * alike[name] > len(wanted)]
        likely = [name for name in likely if not str(name).startswith("Unnamed: ")] or likely
        if not likely and self.index_column is not None and wanted.issubset(self.index_column):
            self.codes = self.index_column
            return
        if len({tuple(map(loose, columns[name])) for name in likely}) > 1:
            raise NsimError(
                f"The columns {first_few(likely)} of {self.source} could each hold the zone codes. Choose with --zone."
            )
        self.code_column = max(likely or [*usual, *columns], key=shared.__getitem__)
        self.codes = columns[self.code_column]
        notes.append(f"{self.source} is joined by its column {self.code_column}.")

    def rows(self, codes: list[str], periods: list[str]) -> np.ndarray:
        """Each zone's row, `(1 or periods, zones)`; -1 where a period lacks the zone."""
        by_period = self.period_column is not None and periods != [""]
        own_periods = labels(self.table[self.period_column]) if by_period else [""] * len(self.codes)
        place: dict[tuple[str, str], int] = {}
        wanted = set(codes)
        for row, key in enumerate(zip(own_periods, self.codes, strict=True)):
            if key[1] in wanted and place.setdefault(key, row) != row:
                both = " and ".join(str(self.table.index[k]) for k in (place[key], row))
                raise NsimError(f"{self.source} has zone {key[1]} twice, in rows {both}. Keep one.")
        return np.array([[place.get((p, code), -1) for code in codes] for p in (periods if by_period else [""])])

    def numbers(self, column: Any, rows: np.ndarray) -> np.ndarray:
        """Only these rows are read, so that a footnote or a zone that is not used does no harm."""
        part = self.table[[column]].iloc[rows[rows >= 0]]
        values = np.full(rows.shape, np.nan)
        values[rows >= 0] = numbers(part, column, self.source)
        return values

    def axes(self) -> tuple[Any, Any, bool] | None:
        """The coordinate columns, and whether they are longitude and latitude."""
        earlier = self.request.like.get("coordinates", ())
        if named := self.request.coordinates or (all(map(self.header.find, earlier)) and earlier):
            x, y = (self.header.require(name) for name in named)
            x, y = (y, x) if "lat" in name_key(x) and "lat" not in name_key(y) else (x, y)
            return x, y, "lat" in name_key(y)
        for across, up in AXES:
            found = [(self.header.find(across), self.header.find(up))]
            if None in found[0]:  # Such as x_utm and y_utm, or centroid_lon and centroid_lat.
                word = re.compile(rf"(?<![a-z]){across}(?![a-z])")
                names = [name for name in self.header.names if word.search(str(name).lower())]
                found = [(name, self.header.find(word.sub(up, str(name).lower()))) for name in names]
            found = [pair for pair in found if None not in pair]
            if len(found) > 1:
                raise NsimError(
                    f"{self.source} has several sets of coordinates. "
                    f"Choose with --coordinates {found[0][0]},{found[0][1]}."
                )
            if found:
                return *found[0], (across, up) in GEOGRAPHIC_AXES
        return None

    def attributes(self) -> list[Any]:
        taken = {self.code_column, self.period_column, *(self.axes() or ())[:2]}
        return [name for name in self.header.names if name not in taken and not str(name).startswith("Unnamed: ")]
