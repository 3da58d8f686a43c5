"""`nsim.reproduce`: the experiment of Fischer (2002), on his data or any other."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.api.arguments import check_files, check_options, in_folder, listed
from nsim_jax.api.reporting import write_report
from nsim_jax.api.reproduce_result import FILES, KLICS, Reproduction
from nsim_jax.core.resampling import Samples, bootstrap
from nsim_jax.data.read import read_flows
from nsim_jax.errors import NsimError, check_count, check_switch
from nsim_jax.files import PathLike
from nsim_jax.models.paper import settings as paper
from nsim_jax.models.paper.fitting import fit_paper
from nsim_jax.models.paper.scores import GRAVITY_TERMS, Scores, has_gravity, score_gravity, score_weights
from nsim_jax.models.paper.table import Layout, lay_out
from nsim_jax.run.options import RunOptions


def reproduce(
    data: Any = "austria-telecom",
    *,
    method: str | Sequence[str] = ("gradient", "alopex"),
    hidden: int | str | Sequence[int] = paper.HIDDEN,
    step: float | None = None,
    grid: bool = False,
    replicates: int = paper.REPLICATES,
    patience: int = paper.PATIENCE,
    max_steps: int = paper.MAX_STEPS,
    seed: int = 0,
    exact: bool = False,
    redraw: bool = False,
    out: PathLike | None = None,
    report: PathLike | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> Reproduction:
    """Run the paper's bootstrap for each method and number of units, with gravity on the same replicates.

    Args:
        data: What `read_flows` takes or returns. Further keywords go to `read_flows`.
        method: Any of `gradient`, `alopex` and `hybrid`.
        hidden: The numbers of product units.
        step: The learning rate or Alopex's step, for one method. By default, those of the paper's Table 1.
        grid: Try every step of the paper's grid, and report the one with the lowest validation KLIC.
        patience: A search ends after this many steps without a better validation loss, or at `max_steps`.
        exact: Search on the exact model and not on its interpolation. Scores are exact either way.
        redraw: Start a gradient descent that blows up at once again from new weights. The paper does not.
        out: A folder for the tables and plots.
        report: An HTML page to write.
        checkpoint: A folder in which to save progress. The same call resumes from it.
    """
    methods, sizes = listed("method", method), [_whole(each) for each in listed("hidden", hidden)]
    for each in methods:
        for units in sizes:
            paper.check_settings(each, units, step, seed, patience, max_steps)
    check_count("replicates", replicates, 1, 10_000)
    if step is not None and (grid or np.ndim(step)):
        raise NsimError("Give one step, or grid to try the paper's steps, but not both.")
    if step is not None and "gradient" in methods and len(methods) > 1:
        raise NsimError("A learning rate and Alopex's step differ a thousandfold. With step, name one method.")
    for option, value in {"grid": grid, "exact": exact, "redraw": redraw}.items():
        check_switch(option, value)
    check_options(reproduce, options, data)
    check_files(in_folder(out, FILES), report, [data, *options.values()])

    flows = read_flows(data, **options)
    layout = lay_out(flows, replicates * (len(paper.STEP_GRIDS["alopex"]) if grid else 1))
    if len(layout.known) < 4:
        raise NsimError(f"{flows.source} has {len(layout.known)} pairs with a flow; the bootstrap takes at least 4.")
    samples = bootstrap(len(layout.known), seed, np.arange(replicates))
    run = RunOptions(progress=progress, checkpoint=checkpoint)
    search = {
        "seed": int(seed),
        "patience": int(patience),
        "max_steps": int(max_steps),
        "exact": bool(exact),
        "redraw": bool(redraw),
    }

    notes, gravity = list(flows.notes), []
    if has_gravity(layout):
        gravity = [_rows(score_gravity(layout, name, samples, run), model=name) for name in GRAVITY_TERMS]
    else:
        notes.append("Gravity is left out: it takes logarithms, and a size or a distance is not above zero.")
    cells = []
    for each in methods:
        for units in dict.fromkeys(map(int, sizes)):
            steps = paper.STEP_GRIDS[each] if grid else [step or paper.default_step(each, units)]
            cells.append(_cell(layout, samples, each, units, steps, search, run))

    searched, curves, weights, seconds = zip(*cells, strict=True)
    chosen = {"method": methods, "hidden": list(dict.fromkeys(map(int, sizes))), "step": step and float(step)}
    result = Reproduction(
        searches=pd.concat(searched, ignore_index=True),
        gravity=pd.concat(gravity or [pd.DataFrame(columns=["model", "replicate", *KLICS])], ignore_index=True),
        curves=pd.concat(curves, ignore_index=True),
        weights={cell: found for each in weights for cell, found in each.items()},
        seconds={row: taken for each in seconds for row, taken in each.items()},
        settings={
            "data": flows.source,
            **chosen,
            "grid": bool(grid),
            "replicates": int(replicates),
            **search,
        },
        on_papers_data=len(layout.known) == paper.PAIRS and abs(layout.unit - 1) < 1e-6,
        data_notes=tuple(notes),
    )
    if out is not None:
        result.save(out)
    write_report(result, report)
    return result


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _rows(scores: Scores, **labels: Any) -> pd.DataFrame:
    columns = {"replicate": np.arange(len(scores.klic)), **dict(zip(KLICS, scores.klic.T, strict=True))}
    return pd.DataFrame(labels | columns)


def _cell(
    layout: Layout,
    samples: Samples,
    method: str,
    hidden: int,
    steps: Sequence[float],
    search: dict[str, Any],
    run: RunOptions,
) -> tuple[pd.DataFrame, pd.DataFrame, dict, dict]:
    """All replicates at all of one row's steps, as one job: their scores, curves, weights and wall time."""
    count = len(samples.train)
    step, replicate = np.repeat(np.asarray(steps, float), count), np.tile(np.arange(count), len(steps))
    samples = Samples(*(counts[replicate] for counts in samples))
    start, label = time.perf_counter(), f"{method}, H = {hidden}"
    fit = fit_paper(
        layout,
        *samples[:2],
        method=method,
        hidden=hidden,
        step=step,
        replicates=replicate,
        label=label,
        run=run,
        **search,
    )
    seconds = time.perf_counter() - start
    scores = score_weights(layout, np.concatenate([fit.history, fit.weights[:, None]], 1), samples)

    row = {"method": method, "hidden": hidden}
    ended = {"step": step, "replicate": replicate, "steps": fit.steps, "status": fit.status}
    searched = pd.DataFrame(row | ended | dict(zip(KLICS, scores.klic[:, -1].T, strict=True)))
    searched = searched.assign(best_step=fit.best_step, least_flow=scores.least_flow[:, -1])

    marks = len(fit.marks)
    at_marks = {
        "step": np.repeat(step, marks),
        "steps": np.tile(np.minimum(fit.marks, fit.steps.max()), len(step)),
    }
    at_marks |= dict(zip(KLICS, scores.klic[:, :-1].reshape(-1, 3).T, strict=True))
    curves = pd.DataFrame(row | at_marks).groupby([*row, "step", "steps"], as_index=False).mean()
    weights = {(method, hidden, each): fit.weights[step == each] for each in steps}
    return searched, curves, weights, {(method, hidden): seconds}
