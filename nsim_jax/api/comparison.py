"""`nsim.compare`: several models on the same held-out flows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.api.arguments import check_files, check_options, in_folder, listed
from nsim_jax.api.paired import paired_difference
from nsim_jax.api.reporting import write_plot, write_report
from nsim_jax.api.summary import Result, Summary
from nsim_jax.api.tables import read_training
from nsim_jax.core.resampling import Samples, bootstrap
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.data.write import write_table
from nsim_jax.errors import NsimError, check_choice, check_count, counted
from nsim_jax.files import PathLike
from nsim_jax.models.allocation import pairs_of, predicted_flows, setting_of
from nsim_jax.models.estimators import estimate
from nsim_jax.models.model import Estimate
from nsim_jax.models.profile import measure, scored
from nsim_jax.models.settings import Settings
from nsim_jax.models.totals import by_zone, observed_flows
from nsim_jax.run.options import RunOptions
from nsim_jax.run.progress import progress_bar

CONTENDERS: dict[str, dict[str, Any]] = {
    "neural": {"model": "neural"},
    "neural-plain": {"model": "neural", "pair_effects": False},
    **{decay: {"model": "gravity", "decay": decay} for decay in ("power", "exponential", "tanner")},
    "radiation": {"model": "radiation"},
    "paper": {"model": "paper"},
    **{method: {"model": "paper", "method": method} for method in ("alopex", "gradient")},
}
_TEST_TO_TRAIN = 1 / 3


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    replicates: pd.DataFrame
    """model, replicate, status, klic_test, cpc_test."""
    settings: dict[str, Any]
    notes: list[str]
    flows: Flows

    @property
    def table(self) -> pd.DataFrame:
        """Each model's mean and standard deviation over the replicates, best first."""
        by_model = self.replicates.groupby("model", sort=False)
        named = {
            f"{m}{suffix}": (f"{m}_test", how)
            for m in ("klic", "cpc")
            for suffix, how in (("", "mean"), ("_sd", "std"))
        }
        return by_model.agg(**named).sort_values("klic").reset_index()

    @property
    def differences(self) -> pd.DataFrame:
        """Each other model's KLIC less the best one's, with a 95% interval that allows for the replicates' overlap."""
        scores = self.replicates.pivot(index="replicate", columns="model", values="klic_test")
        best, *others = self.table["model"]
        rows = [(name, *paired_difference(scores[name], scores[best], _TEST_TO_TRAIN)[:3]) for name in others]
        return pd.DataFrame(rows, columns=["model", "difference", "low", "high"])

    @property
    def verdict(self) -> str:
        best, differences = self.table.iloc[0], self.differences
        verdict = f"{best.model} has the lowest KLIC on held-out {self.settings['holdout']}, {best.klic:.4f}."
        beaten = differences["low"] > 0
        if beaten.any():
            verdict += f" It is better than {' and '.join(differences['model'][beaten])}."
        if not beaten.all():
            verdict += f" These data cannot tell it from {' or '.join(differences['model'][~beaten])}."
        return verdict

    def summary(self) -> Summary:
        tables = {"Held-out scores: lower KLIC and higher CPC are better": self.table}
        if len(self.differences):
            tables[f"KLIC above that of {self.table['model'][0]}, with 95% intervals"] = self.differences
        title = f"Models of {self.flows.source} on {counted(self.settings['replicates'], 'replicate')}"
        return Summary(title, self.verdict, tables, tuple(self.notes))


@dataclass(frozen=True)
class _Trial:
    flows: Flows
    observed: np.ndarray
    holdout: str
    replicates: int
    seed: int

    def samples(self, replicate: int) -> Samples:
        """Counts for each cell."""
        known = ~np.isnan(self.observed)
        items = (
            known if self.holdout == "pairs" else by_zone(self.flows, "origin", np.fmax(self.observed, 0)).sum(0) > 0
        )
        if items.sum() < 4:
            raise NsimError(
                f"{self.flows.source} has {items.sum()} {self.holdout} with flows; holding some out takes at least 4."
            )
        counts = np.zeros((3, *items.shape), np.uint8)
        counts[:, items] = bootstrap(int(items.sum()), self.seed, replicate)
        return Samples(*(counts if self.holdout == "pairs" else counts[:, self.flows.origin] * known))

    def estimates(self, settings: Settings, run: RunOptions) -> Iterator[Estimate | NsimError]:
        if settings.model == "paper":
            from nsim_jax.models.paper.estimator import fit_on_samples

            yield from fit_on_samples(self.flows, settings, map(self.samples, range(self.replicates)), run)
            return
        for replicate in range(self.replicates):
            train, validation, _ = self.samples(replicate)
            counts = train + validation
            try:
                yield estimate(
                    self.flows,
                    np.where(counts > 0, self.observed, np.nan),
                    settings,
                    run,
                    counts,
                )
            except NsimError as error:
                yield error

    def score(self, found: Estimate | NsimError, replicate: int) -> tuple[str, float, float]:
        """As in the paper, totals are prior knowledge: a model shares them out over all of a zone's known pairs."""
        if isinstance(found, NsimError):
            raise found
        flows, model, flow = self.flows, found.model, np.fmax(self.observed, 0)
        known = scored(model, self.observed)
        test = self.samples(replicate).test * known
        if not (test * flow).any():
            return "no test flow", np.nan, np.nan
        totals = {end: by_zone(flows, end, flow) for end in ENDS}
        predicted = predicted_flows(model, flows, setting_of(model, flows, pairs_of(model, flows), totals, known))
        scores = measure(flows, self.observed, predicted, test)
        return found.status, scores["klic"], scores["cpc"]


def _rows(trial: _Trial, name: str, settings: Settings, run: RunOptions, notes: list[str]) -> list[tuple]:
    rows, errors = [], []
    with progress_bar(name if run.progress else None, trial.replicates) as show:
        for replicate, found in enumerate(trial.estimates(settings, replace(run, progress=False))):
            try:
                rows.append((name, replicate, *trial.score(found, replicate)))
            except NsimError as error:
                errors.append(error)
                rows.append((name, replicate, "failed", np.nan, np.nan))
            show(replicate + 1)
    if len(errors) == trial.replicates:
        raise type(errors[0])(f"Model {name}: {errors[0]}")
    if errors:
        failed = counted(len(errors), "replicate")
        notes.append(f"{name} failed in {failed}, which its scores leave out. The first: {errors[0]}")
    return rows


def compare(
    data: Any,
    *,
    models: str | Sequence[str] = ("neural", "power", "tanner"),
    holdout: str = "pairs",
    constraint: str = "origin",
    censored_below: int = 0,
    replicates: int = 60,
    seed: int = 0,
    hidden: int = 4,
    out: PathLike | None = None,
    report: PathLike | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Fit each model to the same bootstrap samples, and score it on the same held-out flows.

    Args:
        data: What `read_flows` takes or returns. Further keywords go to `read_flows`.
        models: Any of `neural`, `neural-plain` (without pair effects), `power`, `exponential`, `tanner`,
            `radiation`, and Fischer's model as `paper` (hybrid search), `alopex` or `gradient`.
        holdout: `pairs`, the paper's bootstrap, or whole `origins`.
        out: A folder for replicates.csv and comparison.png.
        constraint, censored_below, replicates, seed, hidden, report, progress, checkpoint: As in `fit`.
    """
    check_options(compare, options, data)
    names = listed("models", models)
    for name in names:
        check_choice("models", name, CONTENDERS)
    check_choice("holdout", holdout, ("pairs", "origins"))
    check_count("replicates", replicates, 1, 10_000)
    shared = Settings(constraint=constraint, censored_below=censored_below, seed=seed, hidden=hidden)
    contenders = {name: replace(shared, **CONTENDERS[name]) for name in names}
    files = in_folder(out, ["replicates.csv", "comparison.png"])
    check_files(files, report, [data, *options.values()])
    flows = read_training(data, censored_below, options)
    trial = _Trial(flows, observed_flows(flows, censored_below), holdout, replicates, seed)
    trial.samples(0)
    run, notes = RunOptions(progress=progress, checkpoint=checkpoint, repeats=replicates), list(flows.notes)
    rows = [row for name, settings in contenders.items() for row in _rows(trial, name, settings, run, notes)]
    if "neural" in names and flows.same_zones:
        notes.append("neural learns from return flows in the training sample too; neural-plain does without them.")

    chosen = {"models": names, "holdout": holdout, "constraint": constraint, "censored_below": censored_below}
    frame = pd.DataFrame(rows, columns=["model", "replicate", "status", "klic_test", "cpc_test"])
    result = Comparison(frame, chosen | {"replicates": replicates, "seed": seed, "hidden": hidden}, notes, flows)
    if files:
        write_table(frame, files[0])
        write_plot(result, files[1])
    write_report(result, report)
    return result
