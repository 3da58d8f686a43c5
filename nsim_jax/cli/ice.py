"""`nsim ice`: learn a stream online, and print the paper's error analysis."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nsim_jax.cli.command import Command
from nsim_jax.cli.startup import start_jax
from nsim_jax.errors import NsimError
from nsim_jax.files import check_outputs, replacing
from nsim_jax.ice.settings import CAPACITY, DEGREES, RULES

if TYPE_CHECKING:
    from nsim_jax.ice.regressor import ICERegressor

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@click.group()
def command() -> None:
    """ICE networks: online regression with local models."""


def _check_paths(stream: str, resume: str | None, out: str, save: str | None, plot: str | None) -> None:
    check_outputs([out, save, plot], [stream])
    check_outputs([out, plot], [resume])  # --save may renew --resume
    if plot and Path(plot).suffix.lower() not in _PLOT_SUFFIXES:
        raise NsimError(f"Cannot draw {plot}: end the name with one of {', '.join(_PLOT_SUFFIXES)}.")


def _resumed(path: str, target: str, params: dict[str, Any]) -> "ICERegressor":
    from nsim_jax.data.cells import name_key
    from nsim_jax.ice.regressor import ICERegressor

    model = ICERegressor.load(path)
    for name, value in params.items():
        if value != (saved := getattr(model, name)):
            raise NsimError(f"{path} was begun with --{name} {saved}, not {value}. Leave the option out.")
    if name_key(saved := str(model.notes_.get("target", target))) != name_key(target):
        raise NsimError(f"{path} learnt to predict {saved}, not {target}. Start afresh without --resume.")
    return model


@command.command(cls=Command)
@click.argument("stream")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--out", required=True, metavar="FILE", help="Where to write the predictions.")
@click.option("--input", "inputs", multiple=True, metavar="COLUMN", help="An input; repeatable. Else all numbers.")
@click.option("--degree", type=click.Choice(DEGREES), help=f"Of the local models.  [default: {DEGREES[0]}]")
@click.option("--rule", type=click.Choice(RULES), help=f"'prototypes' is the paper's.  [default: {RULES[0]}]")
@click.option("--capacity", type=int, help=f"The most prototypes in a network.  [default: {CAPACITY}]")
@click.option("--delay", type=int, help="Rows that pass before a label may be used.  [default: 0]")
@click.option("--std", is_flag=True, help="Add a column with each prediction's expected error.")
@click.option("--save", metavar="STATE", help="Save the learner, to go on later.")
@click.option("--resume", metavar="STATE", help="Go on from a saved learner, with the rows that follow.")
@click.option("--plot", metavar="FILE", help="Draw the error and the networks' growth (.png, .svg, .pdf).")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--decimal", type=click.Choice(".,"), help="The decimal mark, where a file leaves it in doubt.")
@click.option("--encoding", metavar="NAME", help="The encoding of a text file, if not UTF-8.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
def learn(
    stream: str,
    target: str,
    out: str,
    inputs: tuple[str, ...],
    std: bool,
    save: str | None,
    resume: str | None,
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict each row of STREAM, then learn it."""
    import pandas as pd

    from nsim_jax.data.write import check_format, write_table
    from nsim_jax.ice.regressor import ICERegressor
    from nsim_jax.ice.stream import read_stream

    start_jax()
    _check_paths(stream, resume, out, save, plot)
    check_format(out, of_pairs=False)
    reading = {name: options.pop(name) for name in ("sheet", "decimal", "encoding")}
    params = {name: value for name, value in options.items() if value is not None}
    model = _resumed(resume, target, params) if resume else ICERegressor(**params)
    X, y, notes = read_stream(stream, target, inputs or list(getattr(model, "feature_names_in_", ())), **reading)
    skipped_before = getattr(model, "n_skipped_", 0)
    trace = model.trace(X, y)
    if model.n_skipped_ == model.n_rows_:
        raise NsimError(f"Every row of {stream} lacks a value. Fill the gaps, or name complete columns with --input.")

    write_table(pd.DataFrame({"predicted": trace.value} | ({"std": trace.std} if std else {})), out)
    if plot:
        from nsim_jax.report.ice_plots import learning_figure

        with replacing(plot) as temporary:
            learning_figure(trace, y).savefig(temporary)
    # Last, so that a run that fails can be repeated without learning its rows twice.
    if save:
        model.save(save, {"target": target})

    if (model.n_prototypes_ == model.capacity).all():
        notes.append(f"Every network is full at {model.capacity} prototypes and goes on learning; see --capacity.")
    for note in notes:
        click.echo(note, err=True)
    _summarise(
        model,
        list(X.columns),
        (trace.value - y)[len(y) // 2 :],
        len(y),
        model.n_skipped_ - skipped_before,
        as_json,
    )


def _summarise(model: "ICERegressor", inputs: list[Any], errors: Any, rows: int, skipped: int, as_json: bool) -> None:
    from nsim_jax.ice.scaling import is_known

    errors = errors[is_known(errors)]
    rmse = float((errors**2).mean() ** 0.5) if len(errors) else None
    prototypes = model.n_prototypes_.tolist()
    if as_json:
        summary = {
            "rows": rows,
            "skipped": skipped,
            "inputs": inputs,
            "rmse_second_half": rmse,
            "prototypes": prototypes,
        }
        click.echo(json.dumps(summary))
        return
    click.echo(f"Inputs: {', '.join(map(str, inputs))}\nRows: {rows - skipped:,} learnt, {skipped:,} skipped")
    click.echo(f"Prototypes in each network: {', '.join(map(str, prototypes))}")
    if rmse is not None:
        click.echo(f"RMSE over the second half: {rmse:.4g}")


@command.command(cls=Command)
@click.option("--samples", default=1_000_000, help="Monte Carlo draws for each row.")
@click.option("--seed", default=0)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def table(samples: int, seed: int, as_json: bool) -> None:
    """E(MSD) and the volume of the parameter space, beside the paper's figures."""
    from nsim_jax.ice import msd

    rows = msd.table(samples, seed)
    if as_json:
        closed = {degree: [row["msd"] for row in rows if row["degree"] == degree] for degree in DEGREES}
        click.echo(json.dumps(closed | {"rows": rows}))
    else:
        click.echo(msd.markdown(rows))
        click.echo("\nE(MSD) is in units of alpha^2, and volumes in alpha to the number of coefficients.")
