"""What `nsim.reproduce` returns."""

import json
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.api.paired import paired_difference
from nsim_jax.api.reporting import write_paper_plots
from nsim_jax.api.summary import Result, Summary
from nsim_jax.data.write import write_table
from nsim_jax.errors import counted
from nsim_jax.files import PathLike, replacing
from nsim_jax.models.paper.settings import METHODS, TABLE_1, PublishedRow
from nsim_jax.run.processes import position

KLICS = ("klic_train", "klic_validation", "klic_test")
_CELL = ["method", "hidden", "step"]
_COLUMNS = [*_CELL, "replicate", "steps", "status", *KLICS]
_TEST_TO_TRAIN = 1 / 2
_TABLE_FILES = ("replicates", "gravity", "table", "differences", "curves")
FILES = (*(f"{name}.csv" for name in _TABLE_FILES), "settings.json", "klic.png", "curves.png")


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    searches: pd.DataFrame
    """The columns of `replicates`, with `best_step` and `least_flow`, the smallest predicted flow."""
    gravity: pd.DataFrame
    """model, replicate and the three KLICs."""
    curves: pd.DataFrame
    """For each method, hidden and step, the mean KLICs of the best weights found within so many `steps`."""
    weights: dict[tuple[str, int, float], np.ndarray]
    """By method, hidden and step: `(replicates, 3, hidden)`."""
    seconds: dict[tuple[str, int], float]
    """The wall time of each row's searches, with their compilation."""
    settings: dict[str, Any]
    on_papers_data: bool
    data_notes: tuple[str, ...]

    @property
    def replicates(self) -> pd.DataFrame:
        """One row for each search: method, hidden, step, replicate, steps, status and the three KLICs."""
        return self.searches[_COLUMNS]

    @property
    def cells(self) -> pd.DataFrame:
        """Means and standard deviations over the replicates, for every step that was tried."""
        return self.searches.groupby(_CELL, sort=False).agg(**_moments(), steps=("steps", "mean")).reset_index()

    @property
    def table(self) -> pd.DataFrame:
        """Table 1: each row at its best step by validation KLIC; on the paper's data, with its figures."""
        cells = self.cells
        best = cells["klic_validation"].fillna(np.inf).groupby([cells["method"], cells["hidden"]], sort=False)
        table = cells.loc[best.idxmin()].reset_index(drop=True)
        if not self.on_papers_data:
            return table
        absent = PublishedRow(*[np.nan] * len(PublishedRow._fields))
        published = [TABLE_1.get(row, absent) for row in zip(table["method"], table["hidden"], strict=True)]
        return table.join(pd.DataFrame(published).add_prefix("published_"))

    @property
    def gravity_table(self) -> pd.DataFrame:
        return self.gravity.groupby("model", sort=False).agg(**_moments()).reset_index()

    @property
    def differences(self) -> pd.DataFrame:
        """Test KLIC of `first` less `second`, with a 95% interval that allows for the replicates' overlap.

        `share_lower` is the share of replicates in which `first` is the better.
        """
        chosen = self.searches.merge(self.table[_CELL])
        gravity = {name: rows["klic_test"] for name, rows in self.gravity.groupby("model", sort=False)}
        found = []
        for hidden, row in chosen.groupby("hidden", sort=False):
            methods = [name for name in reversed(METHODS) if name in self.settings["method"]]
            scores = {name: row["klic_test"][row["method"] == name] for name in methods} | gravity
            found += [
                (hidden, first, second, *paired_difference(scores[first], scores[second], _TEST_TO_TRAIN)[:5])
                for first, second in combinations(scores, 2)
                if first in methods
            ]
        names = ["hidden", "first", "second", "difference", "low", "high", "p_value", "share_lower"]
        return pd.DataFrame(found, columns=names)

    @property
    def verdict(self) -> str:
        """In words, each search against the others and against Tanner gravity."""
        known = self.differences.dropna(subset="difference").query("second != 'power'")
        return " ".join(_sentence(rows) for _, rows in known.groupby(["first", "second"], sort=False))

    @property
    def notes(self) -> list[str]:
        notes, counts = list(self.data_notes), self.searches["status"].value_counts()
        of = f"of {len(self.searches):,} searches"
        if "step_limit" in counts:
            limit = self.settings["max_steps"]
            notes.append(
                f"{counts['step_limit']:,} {of} ended at the limit of {limit:,} steps. Raise --max-steps to go on."
            )
        if "diverged" in counts:
            notes.append(
                f"{counts['diverged']:,} {of} diverged and keep their best weights before that. "
                + ("Try a smaller --step." if self.settings["redraw"] else "--redraw starts most of them again.")
            )
        if empty := self.searches["replicate"][self.searches[list(KLICS)].isna().any(axis=1)].nunique():
            notes.append(f"In {counted(empty, 'replicate')} a sample holds no flow, so the means lack its KLIC.")
        return notes

    def summary(self) -> Summary:
        table = self.table
        shown = table[["method", "hidden"]].assign(step=table["step"].map("{:g}".format), **_with_sd(table, "klic_"))
        if self.on_papers_data:
            shown["published test"] = _with_sd(table, "published_")["test"]
        tables = {"KLIC, mean (sd) over the replicates": shown.assign(steps=table["steps"].map("{:,.0f}".format))}
        if len(self.gravity):
            gravity = self.gravity_table
            tables["Gravity on the same replicates"] = gravity[["model"]].assign(**_with_sd(gravity, "klic_"))
        if len(differences := self.differences):
            tables["Test KLIC of first less second, with 95% intervals"] = (
                differences.sort_values(["first", "second"], kind="stable").drop(columns="p_value").round(4)
            )
        replicates = counted(self.settings["replicates"], "replicate")
        title = f"Fischer's (2002) experiment on {self.settings['data']}, {replicates}"
        return Summary(title, self.verdict, tables, tuple(self.notes))

    def save(self, folder: PathLike) -> None:
        """Write the tables as CSV, settings.json and two plots. Of several processes, the first writes."""
        if position()[0] > 0:
            return
        for name in _TABLE_FILES:
            write_table(getattr(self, name), Path(folder, f"{name}.csv"))
        with replacing(Path(folder, "settings.json")) as temporary:
            temporary.write_text(json.dumps(self.settings, indent=2) + "\n", encoding="utf-8")
        write_paper_plots(self, folder)


def _sentence(rows: pd.DataFrame) -> str:
    """One pair's differences, over all numbers of units."""
    first, second, gap = rows["first"].iloc[0], rows["second"].iloc[0], rows["difference"].mean()
    way, clear = "below" if gap < 0 else "above", []
    said = f"{first.capitalize()}'s mean test KLIC is {abs(gap):.4f} {way} {second}'s"
    if len(rows) > 1:
        said += f", and is the lower at {(rows['difference'] < 0).sum()} of {len(rows)} values of H"
    for word, shown in (("better", rows["high"] < 0), ("worse", rows["low"] > 0)):
        if shown.any():
            clear.append(f"clearly {word} at H = {', '.join(map(str, rows['hidden'][shown]))}")
    return f"{said}; it is {' and '.join(clear)}." if clear else f"{said}; the intervals cannot tell them apart."


def _moments() -> dict[str, tuple[str, str]]:
    return {name + suffix: (name, how) for name in KLICS for suffix, how in (("", "mean"), ("_sd", "std"))}


def _with_sd(table: pd.DataFrame, prefix: str) -> dict[str, list[str]]:
    def cell(mean: float, sd: float) -> str:
        return "" if np.isnan(mean) else f"{mean:.4f}" if np.isnan(sd) else f"{mean:.4f} ({sd:.4f})"

    samples = ("train", "validation", "test")
    return {name: list(map(cell, table[prefix + name], table[f"{prefix}{name}_sd"])) for name in samples}
