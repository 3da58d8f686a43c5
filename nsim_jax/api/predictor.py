"""Applying a fitted model to another table."""

from typing import Any, NamedTuple

import numpy as np

from nsim_jax.api.summary import number
from nsim_jax.data.cells import check_spelled_alike
from nsim_jax.data.flows import ENDS, Flows, positions
from nsim_jax.data.read import read_flows
from nsim_jax.errors import NsimError, first_few
from nsim_jax.models.allocation import Setting, pairs_of, predicted_flows
from nsim_jax.models.cells import CONSTRAINED
from nsim_jax.models.labels import name_pairs, name_zones
from nsim_jax.models.model import Model
from nsim_jax.models.profile import Profile, input_ranges
from nsim_jax.models.terms import SIZES, raw_values
from nsim_jax.models.totals import Totals, resolve

_FAR = 0.25


class Predictor(NamedTuple):
    model: Model
    profile: Profile
    options: dict[str, Any]
    """How the fitted table was read."""

    def read(self, data: Any, options: dict[str, Any]) -> Flows:
        if data is None and not options:
            raise NsimError("A loaded model holds no table. Give the pairs to predict.")
        flows = read_flows(data, **(self.options | options))
        rules = [each["like"].get("absent") for each in (self.options, flows.options)]
        chosen = flows is data or "absent" in options
        if rules == ["zero", "unknown"] and not chosen and CONSTRAINED[self.model.constraint]:
            reason = " ".join(note for note in flows.notes if "that the table leaves out" in note)
            raise NsimError(
                f"{flows.source} leaves out pairs, and in the fit such pairs took a share of each total. {reason} "
                "Give --zones or --costs as for the fit, or share the totals among the listed pairs alone with "
                "--absent unknown."
            )
        return flows

    def after(self, base: Flows) -> "Predictor":
        """To read tables beside `base`, which may be the first to show how the costs follow from coordinates."""
        if (scale := base.options["like"].get("cost_scale")) is None:
            return self
        return self._replace(options=self.options | {"like": self.options["like"] | {"cost_scale": scale}})

    def predict(self, flows: Flows, notes: list[str]) -> tuple[Setting, np.ndarray]:
        setting = resolve(self.model, flows, pairs_of(self.model, flows), self.profile.totals, notes)
        notes += self.unfamiliar(flows, setting.pairs.open)
        return setting, predicted_flows(self.model, flows, setting)

    def baseline(self, flows: Flows, notes: list[str]) -> tuple[Setting, np.ndarray, Totals]:
        """A prediction, restated with totals that cover all pairs, which a changed table then inherits."""
        setting, predicted = self.predict(flows, notes)
        totals = Totals.of(flows, predicted, flows.possible)
        if not (setting.counted | ~flows.possible).all():
            whole = (np.nan_to_num(getattr(totals, end)).ravel() for end in CONSTRAINED[self.model.constraint])
            setting = setting._replace(counted=flows.possible, totals=tuple(whole))
            return setting, predicted_flows(self.model, flows, setting), totals
        # The same numbers as the base was given, so that an unchanged table changes nothing, to the last bit.
        given = zip(CONSTRAINED[self.model.constraint], map(np.asarray, setting.totals), strict=True)
        exact: dict[str, Any] = {
            end: np.where(np.isnan(t := getattr(totals, end)), np.nan, total.reshape(t.shape)) for end, total in given
        }
        return setting._replace(counted=flows.possible), predicted, totals._replace(**exact)

    def changed(self, flows: Flows, inherited: Totals, notes: list[str]) -> Setting:
        setting = resolve(self.model, flows, pairs_of(self.model, flows), inherited, notes, use_flows=False)
        notes += self.unfamiliar(flows, setting.pairs.open)
        return setting

    def unfamiliar(self, flows: Flows, used: np.ndarray) -> list[str]:
        """Notes on zones that the fit never saw, and on inputs far outside the range that it did."""
        notes = []
        for end in ENDS:
            known, zones = getattr(self.model, f"{end}s"), getattr(flows, f"{end}s")
            if known and len(new := zones[positions(known, zones) < 0]):
                check_spelled_alike(flows.source, zones, "the fit", known)
                notes.append(f"New {end}s have no effect of their own, and count as typical: {first_few(new)}.")
        for column, (least, most) in input_ranges(self.model, flows, used).items():
            low, high = self.profile.ranges[column]
            terms = [term for term in self.model.terms if term.column == column]
            margin = _FAR * (high - low)
            lower = low * (1 - 2 * _FAR) if low > 0 and any(term.log for term in terms) else low - margin
            if least < lower or most > high + margin:
                raw, role = raw_values(terms[0], flows), terms[0].role
                far = ((raw < lower) | (raw > high + margin)) & used
                if role == "cost" and flows.intrazonal is not None:
                    far &= ~flows.intrazonal
                where = name_zones(flows, role.removesuffix("_size"), far) if role in SIZES else name_pairs(flows, far)
                notes.append(
                    f"{column} lies far outside the fitted range, {number(low)} to {number(high)}, for {where}."
                )
        return notes
