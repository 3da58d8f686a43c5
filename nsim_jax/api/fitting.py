"""`nsim.fit`."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from nsim_jax.api.arguments import check_files, check_options
from nsim_jax.api.fitted import Fit
from nsim_jax.api.reporting import write_report
from nsim_jax.api.tables import read_training
from nsim_jax.errors import NsimError, check_switch
from nsim_jax.files import PathLike
from nsim_jax.models.estimators import estimate
from nsim_jax.models.settings import Settings
from nsim_jax.models.totals import observed_flows
from nsim_jax.run.options import RunOptions


def fit(
    data: Any = None,
    *,
    model: str = "neural",
    constraint: str = "origin",
    decay: str | None = None,
    origin_decay: bool = False,
    fix: Mapping[str, float] | None = None,
    cluster: str | None = None,
    censored_below: int = 0,
    pair_effects: bool = True,
    replicates: int = 0,
    seed: int = 0,
    method: str = "hybrid",
    hidden: int = 4,
    jit: bool = True,
    save: PathLike | None = None,
    report: PathLike | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> Fit:
    """Fit a model to a table of flows.

    Args:
        data: What `read_flows` takes or returns. Further keywords go to `read_flows`.
        model: `neural`, `gravity`, `radiation`, or `paper` for Fischer's model as printed.
        constraint: Whose totals the predictions meet: `origin`, `destination`, `double` or `none`.
        decay: Gravity's `power` (the default), `exponential` or `tanner`.
        origin_decay: Give each origin its own decay coefficients (gravity).
        fix: Coefficients to hold at given values, by name. With all of them given, no flows are needed.
        cluster: Standard errors and replicates by `origin`, `destination` or `both`.
        censored_below: Flows under this, absent pairs included, are known only to be so.
        pair_effects: Let the neural model learn from return flows and from neighbouring origins.
        replicates: How many bootstrap replicates to fit, for intervals. 60 is usual.
        seed: Of starting weights, folds and replicates.
        method, hidden: The paper model's search and number of units.
        jit: False fits gravity to a small table without compiling, as the command does. That is quicker for a few
            fits of one shape, and slower for hundreds.
        save, report: Write the model, or an HTML page about it, to this file.
        progress: Show progress bars on stderr.
        checkpoint: A folder from which the same call resumes after a kill.
    """
    check_options(fit, options, data)
    check_switch("jit", jit)
    if not isinstance(fix, Mapping | pd.Series | None):
        raise NsimError(f'fix is {fix!r}; give names with values, as in {{"log(distance)": -1.5}}.')
    settings = Settings(
        model=model,
        constraint=constraint,
        decay=decay or "power",
        origin_decay=origin_decay,
        fixed={} if fix is None else dict(fix),
        cluster=cluster,
        censored_below=censored_below,
        pair_effects=pair_effects,
        replicates=replicates,
        seed=seed,
        method=method,
        hidden=hidden,
    )
    check_files([save], report, [data, *options.values()])
    flows = read_training(data, censored_below, options)
    run = RunOptions(progress=progress, checkpoint=checkpoint, repeats=math.inf if jit else 1)
    found = estimate(flows, observed_flows(flows, censored_below), settings, run)
    notes = [*flows.notes, *found.notes]
    for option, is_set, owner in (
        ("--decay", decay is not None, "gravity"),
        ("--no-pair-effects", not pair_effects, "neural"),
        ("--method", method != Settings.method, "paper"),
        ("--hidden", hidden != Settings.hidden, "paper"),
    ):
        if is_set and model != owner:
            notes.append(f"{option} is not used: it applies to --model {owner} alone, and this model is {model}.")
    if censored_below:
        notes.append(f"Flows under {censored_below} count as censored. The metrics cover the others.")
    result = Fit(found._replace(notes=notes), settings, flows.source, flows.options, flows=flows)
    if save is not None:
        result.save(save)
    write_report(result, report)
    return result
