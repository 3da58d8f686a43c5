"""Text that reads well in a terminal and in a notebook."""

import textwrap
from dataclasses import dataclass, field
from html import escape

import numpy as np
import pandas as pd

_WIDTH = 100


def number(value: float) -> str:
    if not np.isfinite(value):
        return ""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


@dataclass(frozen=True, repr=False)
class Summary:
    title: str
    finding: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def _filled(self) -> dict[str, pd.DataFrame]:
        return {name: table for name, table in self.tables.items() if len(table)}

    def text(self, notes: bool = True) -> str:
        parts = [f"{self.title}\n{textwrap.fill(self.finding, _WIDTH)}"]
        for name, table in self._filled.items():
            parts.append(f"{name}\n{table.to_string(index=False, float_format=number, na_rep='')}")
        if notes and self.notes:
            listed = (textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in self.notes)
            parts.append("\n".join(["Notes", *listed]))
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        # The class keeps notebooks from typesetting a zone code that holds dollar signs.
        parts = [
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(self.title)}</h4><p>{escape(self.finding)}</p>'
        ]
        for name, table in self._filled.items():
            parts += [
                f"<h5>{escape(name)}</h5>",
                table.to_html(index=False, float_format=number, na_rep="", border=0),
            ]
        parts += ["<ul>", *(f"<li>{escape(note)}</li>" for note in self.notes), "</ul></div>"]
        return "".join(parts)


class Result:
    """What a command returns. It shows as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
