"""A fitted model, as users hold it."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.api import scenario, screening, storage
from nsim_jax.api.arguments import check_files, check_options
from nsim_jax.api.changed import Reading
from nsim_jax.api.curves import decay_curve, rising_note
from nsim_jax.api.intervals import interval, interval_notes
from nsim_jax.api.predictor import Predictor
from nsim_jax.api.reporting import write_report
from nsim_jax.api.summary import Result, Summary, number
from nsim_jax.api.tables import pair_frames, row_frames, with_row_labels
from nsim_jax.data.flows import Flows
from nsim_jax.data.write import check_format, write_table
from nsim_jax.errors import NsimError, counted
from nsim_jax.files import PathLike, existing_files
from nsim_jax.models.model import Estimate
from nsim_jax.models.profile import Profile, measure, profile_of, scored
from nsim_jax.models.response import elasticities
from nsim_jax.models.settings import Settings
from nsim_jax.models.totals import observed_flows

_CONSTRAINT_WORDS = {
    "origin": "Origin-constrained",
    "destination": "Destination-constrained",
    "double": "Doubly constrained",
    "none": "Unconstrained",
}


@lru_cache(64)
def _index(*names: str) -> pd.Index:
    """Building an index of text takes a tenth of a small gravity fit."""
    return pd.Index(names, dtype=str)


class Fit(Result):
    """Made by `fit` and `load`. `flows` is the table that was fitted, and None after `load`."""

    def __init__(
        self,
        estimate: Estimate,
        settings: Settings,
        source: str,
        options: dict[str, Any],
        flows: Flows | None = None,
        profile: Profile | None = None,
        files: tuple[Path, ...] = (),
    ) -> None:
        self.model, self.settings, self.source, self.flows = estimate.model, settings, source, flows
        self.statuses = estimate.statuses
        self._estimate, self._options, self._profile = estimate, options, profile
        self._files = files

    @property
    def profile(self) -> Profile:
        """Worked out on first use, from predictions for the fitted table."""
        if self._profile is None:
            assert self.flows is not None
            self._profile = profile_of(self.model, self.flows)
        return self._profile

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.model, self.profile, self._options)

    @cached_property
    def coef(self) -> pd.Series:
        """Gravity's coefficients, or a network's elasticities averaged over trips, under the same names."""
        named = self._estimate.coefficients
        if self.model.is_network:
            named = {name: v[0] for name, v in elasticities(self.model, self.model.weights, self.profile.trips).items()}
        return pd.Series(np.array(list(named.values()), float), _index(*named).view(), name="coef")

    @cached_property
    def replicate_coef(self) -> pd.DataFrame:
        """`coef` in each bootstrap replicate."""
        if (replicates := self.model.replicates) is None:
            return pd.DataFrame(columns=self.coef.index, dtype=float)
        if self.model.is_network:
            return pd.DataFrame(elasticities(self.model, replicates, self.profile.trips))
        return pd.DataFrame(replicates.attraction, columns=[term.name for term in self.model.terms])[self.coef.index]

    @property
    def vcov(self) -> pd.DataFrame:
        """The sandwich covariance of gravity's coefficients, or else that of the replicates."""
        if self._estimate.covariance is None and self.model.replicates is not None:
            return self.replicate_coef.cov()
        return pd.DataFrame(self._estimate.covariance, self.coef.index, self.coef.index, float)

    @property
    def se(self) -> pd.Series:
        """Standard errors; NaN for a fixed coefficient, and for a network without replicates."""
        variance = np.diag(self.vcov if self._estimate.covariance is None else self._estimate.covariance)
        return pd.Series(np.sqrt(np.where(variance >= 0, variance, np.nan)), self.coef.index, name="se")

    @property
    def metrics(self) -> dict[str, float]:
        """On the fitted table. `compare` measures on held-out flows."""
        return dict(self.profile.metrics)

    @property
    def pairs(self) -> int:
        return self.profile.pairs

    @cached_property
    def notes(self) -> list[str]:
        notes = [*self._estimate.notes, *rising_note(self.model, self.profile)]
        if troubles := Counter(status for status in self.statuses if status != "converged"):
            counts = "; ".join(f"{count} {status}" for status, count in troubles.items())
            kept = 0 if self.model.replicates is None else len(self.model.replicates.attraction)
            notes.append(f"Of {len(self.statuses)} replicates, {counts}. Intervals rest on {kept}.")
        if self.statuses:
            notes += interval_notes(self.model)
        return notes

    def tidy(self, level: float = 0.9) -> pd.DataFrame:
        """Each coefficient with its standard error and interval: from the replicates if any, else normal."""
        low, high = interval(self.coef.to_numpy(), self.replicate_coef.to_numpy(), level)
        if self.model.replicates is None:
            margin = NormalDist().inv_cdf((1 + level) / 2) * self.se
            low, high = self.coef - margin, self.coef + margin
        return pd.DataFrame({"coef": self.coef, "se": self.se, "low": low, "high": high}).rename_axis("term")

    def decay_curve(self, costs: Any = None, level: float = 0.9) -> pd.DataFrame:
        """Attraction by cost, relative to the median trip's, and its elasticity, each with a bootstrap band."""
        return decay_curve(self.model, self.profile, costs, level)

    @property
    def title(self) -> str:
        kind = {"gravity": f"{self.settings.decay} gravity", "paper": "product-unit"}.get(
            self.model.kind, self.model.kind
        )
        return f"{_CONSTRAINT_WORDS[self.model.constraint]} {kind} model of {self.source}"

    def _coefficient_table(self) -> dict[str, pd.DataFrame]:
        table, network = self.tidy().reset_index(), self.model.is_network
        heading = "Elasticities, averaged over trips" if network else "Coefficients"
        if table["se"].isna().all():
            return {heading + " (fit with replicates for intervals)" * network: table[["term", "coef"]]}
        errors = "bootstrap" if network else "robust"
        if self.settings.cluster:
            errors = f"clustered ({self.settings.cluster})"
        intervals = "normal" if self.model.replicates is None else "bootstrap"
        return {f"{heading}, {errors} standard errors and 90% {intervals} intervals": table}

    def summary(self) -> Summary:
        scores, finding, tables = self.metrics, f"{counted(self.pairs)}.", self._coefficient_table()
        if scores:
            predicted, observed = (number(scores[f"mean_cost_{kind}"]) for kind in ("predicted", "observed"))
            finding += (
                f" On the fitted flows, {scores['cpc']:.0%} of the flow is placed on the right pair (CPC), and the "
                f"mean cost is {predicted} against {observed} observed."
            )
            tables["Fit"] = pd.DataFrame([scores]).iloc[:, :5]
        return Summary(self.title, finding, tables, tuple(self.notes))

    def predict(self, data: Any = None, *, all_pairs: bool = False, out: PathLike | None = None, **options: Any) -> Any:
        """Predict each row of `data`, by default the fitted table. Further keywords go to `read_flows`.

        Returns a DataFrame with the index of `data`, and the notes in `attrs["notes"]`. With `out`, the rows stream
        to that file and the notes are returned. `all_pairs` gives every pair that takes part, listed or not.
        """
        data = self.flows if data is None and not options else data
        check_options(self.predict, options, data)
        check_files([out], None, [self.flows, *self._files, data, *options.values()])
        if out is not None:
            check_format(out)
        flows = self.predictor.read(data, options)
        notes = list(flows.notes)
        predicted = self.predictor.predict(flows, notes)[1]
        frames = (pair_frames if all_pairs else row_frames)(flows, predicted)
        if out is not None:
            write_table(frames, out)
            return notes
        frame = pd.concat(frames, ignore_index=True)
        frame = frame if all_pairs else with_row_labels(frame, flows)
        frame.attrs["notes"] = notes
        return frame

    def score(self, data: Any, **options: Any) -> dict[str, float]:
        """`metrics` on another table with flows, such as a held-out year. Its totals are taken as given."""
        check_options(self.score, options, data)
        flows = self.predictor.read(data, options)
        observed = observed_flows(flows, self.model.censored_below)
        if not (observed > 0).any():
            raise NsimError(f"{flows.source} has no flow above zero to score against.")
        return measure(flows, observed, self.predictor.predict(flows, [])[1], scored(self.model, observed))

    def scenario(self, base: Any, changed: Any = None, **keywords: Any) -> scenario.Scenario:
        """How flows change from `base` to `changed`, with intervals.

        Keywords: `level` (0.9), `out` and `report` (files to write), and those of `read_flows`.
        `changed_zones`, `changed_destination_zones` and `changed_costs` stand in for those tables in the change.
        With any of them, `changed` may be left out and is then `base`.
        """
        return self._study(scenario.run, "pairs", base, changed, **keywords)

    def scenarios(
        self, base: Any, changed: Mapping[str, Any], *, by: str = "accessibility", **keywords: Any
    ) -> screening.Ranking:
        """Ranked by the rise in `accessibility`, `flow` or `opened_inflow`, or the fall in `mean_cost`."""
        return self._study(partial(screening.rank_scenarios, by=by), "ranking", base, changed, **keywords)

    def sites(self, base: Any, candidates: Any = None, **keywords: Any) -> screening.Sites:
        """Open each destination of `candidates` alone, and rank them by the flow that they draw.

        The candidates may come as a zone table instead, in `changed_destination_zones`.
        """
        return self._study(screening.rank_sites, "table", base, candidates, **keywords)

    def _study(
        self,
        study: Callable[..., Any],
        table: str,
        base: Any,
        changed: Any,
        /,
        *,
        changed_zones: Any = None,
        changed_destination_zones: Any = None,
        changed_costs: Any = None,
        level: float = 0.9,
        out: PathLike | None = None,
        report: PathLike | None = None,
        **options: Any,
    ) -> Any:
        is_missing = changed is None
        if is_missing and table == "pairs":
            changed = base
        others = list(changed.values()) if table == "ranking" and isinstance(changed, Mapping) else [changed]
        check_options(self._study, options, base, *others)
        offered = {"zones": changed_zones, "destination_zones": changed_destination_zones, "costs": changed_costs}
        replaced = {name: each for name, each in offered.items() if each is not None}
        if is_missing and not replaced:
            raise NsimError(
                "Give the changed table, or --changed-zones, --changed-destination-zones or --changed-costs."
            )
        if replaced and any(isinstance(each, Flows) for each in others):
            raise NsimError(f"changed_{min(replaced)} needs a file or a frame: this table has been read already.")
        check_files([out], report, [self.flows, *self._files, base, *others, *options.values(), *replaced.values()])
        if out is not None:
            check_format(out, of_pairs=table == "pairs")
        result = study(self.predictor, base, changed, level, Reading(options, options | replaced))
        if out is not None:
            write_table(getattr(result, table), out)
        write_report(result, report, self)
        return result

    def save(self, path: PathLike) -> None:
        check_files([path], None, [self.flows])
        saved = storage.Saved(self._estimate, self.settings, Path(self.source).name, self._options, self.profile)
        storage.write(path, saved)


def load(path: PathLike) -> Fit:
    """Open a model that `Fit.save` wrote. No code in the file is run."""
    return Fit(**storage.read(path)._asdict(), files=existing_files([path]))
