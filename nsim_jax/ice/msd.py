"""The paper's error analysis: E(MSD) over the local models whose error stays within alpha on [-1, 1]^n.

Everything is in units of alpha = 1. docs/ice.md has the derivation.
"""

from fractions import Fraction
from math import factorial
from typing import Any, NamedTuple

import numpy as np

from nsim_jax.errors import check_choice, check_count
from nsim_jax.ice.settings import DEGREES

PRINTED_MSD = {"linear": (0.4444, 9.6, 2.9556), "quadratic": (0.2492, 0.3269, 0.6603)}
PRINTED_VOLUME = {"linear": (2.0, 4 / 3, None), "quadratic": (3.73313, None, None)}
_BLOCK = 2**16


class Estimate(NamedTuple):
    msd: float
    msd_se: float
    volume: float
    volume_se: float


def expected_msd(n: int, degree: str) -> Fraction:
    check_choice("degree", degree, DEGREES)
    if degree == "linear":
        return Fraction(2, 3 * (n + 2))
    return Fraction(863 * n + 595, 595 * (n + 1) * (2 * n + 3))


def volume(n: int, degree: str) -> Fraction:
    check_choice("degree", degree, DEGREES)
    if degree == "linear":
        return Fraction(2 ** (n + 1), factorial(n + 1))
    return 2 * Fraction(34, 3) ** n / factorial(2 * n + 1)


def monte_carlo(n: int, degree: str, samples: int, seed: int = 0) -> Estimate:
    """Rejection sampling of a + sum(b x + c x^2) from the box |a|, |b| <= 1, |c| <= 2 around the set."""
    check_choice("degree", degree, DEGREES)
    check_count("samples", samples, 100_000, 10**9)
    check_count("seed", seed, 0, 2**63 - 1)
    rng, quadratic = np.random.default_rng([seed, n]), degree == "quadratic"
    kept = []
    for first in range(0, samples, _BLOCK):
        size = min(_BLOCK, samples - first)
        a, b = rng.uniform(-1, 1, size), rng.uniform(-1, 1, (n, size))
        c = rng.uniform(-2, 2, (n, size)) if quadratic else np.zeros_like(b)
        vertex = np.clip(-b / (2 * c), -1, 1) if quadratic else 1
        extremes = np.stack([c - b, c + b, vertex * (b + c * vertex)])
        inside = (a + extremes.max(axis=0).sum(axis=0) <= 1) & (a + extremes.min(axis=0).sum(axis=0) >= -1)
        a, b, c = a[inside], b[:, inside], c[:, inside]
        msd = (a + c.sum(axis=0) / 3) ** 2 + np.sum(b**2 / 3 + 4 * c**2 / 45, axis=0)
        kept.append([len(msd), msd.sum(), np.sum(msd**2)])
    count, total, squares = np.sum(kept, axis=0).tolist()
    box, share = 2 * (8 if quadratic else 2) ** n, count / samples
    mean = total / count if count else np.nan
    se = ((squares / count - mean**2) / (count - 1)) ** 0.5 if count > 1 else np.nan
    return Estimate(mean, se, box * share, box * (share * (1 - share) / samples) ** 0.5)


def table(samples: int = 1_000_000, seed: int = 0) -> list[dict[str, Any]]:
    """A row for each degree and n = 1, 2, 3: closed form, Monte Carlo and what the paper prints."""
    rows = []
    for degree in DEGREES:
        for n in (1, 2, 3):
            sampled = monte_carlo(n, degree, samples, seed)
            rows.append(
                {
                    "degree": degree,
                    "n": n,
                    "msd": float(expected_msd(n, degree)),
                    "msd_sampled": sampled.msd,
                    "msd_se": sampled.msd_se,
                    "msd_printed": PRINTED_MSD[degree][n - 1],
                    "volume": float(volume(n, degree)),
                    "volume_sampled": sampled.volume,
                    "volume_se": sampled.volume_se,
                    "volume_printed": PRINTED_VOLUME[degree][n - 1],
                }
            )
    return rows


def markdown(rows: list[dict[str, Any]]) -> str:
    lines = [
        "| model     | n | E(MSD) | Monte Carlo (se) | printed | volume | Monte Carlo (se) | printed |",
        "|-----------|---|--------|------------------|---------|--------|------------------|---------|",
    ]
    for row in rows:
        printed = "" if row["volume_printed"] is None else f"{row['volume_printed']:.4f}"
        lines.append(
            "| {degree:9} | {n} | {msd:.4f} | {msd_sampled:.4f} ({msd_se:.4f})  | {msd_printed:.4f}  "
            "| {volume:.4f} | {volume_sampled:.4f} ({volume_se:.4f})  | {:7} |".format(printed, **row)
        )
    return "\n".join(lines)
