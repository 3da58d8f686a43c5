"""Table 1 of Fischer (2002) beside the published figures, as the Markdown of docs/paper.md.

python -m experiments.table1 [--grid] [--redraw] [--seed 0] [--out DIR] [--checkpoint DIR]
"""

import argparse

import pandas as pd

import nsim_jax as nsim
from experiments.tables import print_table
from nsim_jax.cli.startup import start_jax

SAMPLES = ("train", "validation", "test")


def with_sd(row: pd.Series, prefix: str) -> list[str]:
    return [f"{row[prefix + sample]:.4f} ({row[f'{prefix}{sample}_sd']:.4f})" for sample in SAMPLES]


def scores(table: pd.DataFrame, gravity: pd.DataFrame) -> list[dict]:
    rows = [
        [
            *(row.method, row.hidden, f"{row.step:g}", *with_sd(row, "klic_")),
            *(with_sd(row, "published_")[-1], f"{row.klic_test - row.published_test:+.4f}"),
        ]
        for _, row in table.iterrows()
    ]
    rows += [[f"{row.model} gravity", "", "", *with_sd(row, "klic_"), "", ""] for _, row in gravity.iterrows()]
    header = ["Search", "H", "Step", *map(str.capitalize, SAMPLES), "Published test", "Gap"]
    return [dict(zip(header, row, strict=True)) for row in rows]


def paired(differences: pd.DataFrame) -> list[dict]:
    shown = differences[differences["second"] != "power"]
    cells = shown.assign(
        pair=shown["first"] + " less " + shown["second"],
        cell=[f"{d.difference:+.4f} ({d.low:+.3f}, {d.high:+.3f}), {d.share_lower:.0%}" for d in shown.itertuples()],
    ).pivot(index="hidden", columns="pair", values="cell")
    return cells.reset_index(names="H").to_dict("records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--grid", action="store_true", help="choose each row's step from the paper's whole grid")
    parser.add_argument("--redraw", action="store_true", help="start descents that blow up at once again")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a folder for the tables and plots")
    parser.add_argument("--checkpoint", help="a folder in which to save progress")
    options = vars(parser.parse_args())
    start_jax()
    result = nsim.reproduce(progress=True, **options)
    print_table(scores(result.table, result.gravity_table))
    print_table(paired(result.differences))
    print(result.verdict, *result.notes, sep="\n")


if __name__ == "__main__":
    main()
