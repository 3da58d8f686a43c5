import numpy as np
import pytest

from nsim_jax.ice import msd


@pytest.mark.parametrize("degree", ["linear", "quadratic"])
@pytest.mark.parametrize("n", [1, 2, 3])
def test_monte_carlo_agrees_with_the_closed_forms_and_not_with_the_paper(n, degree):
    sampled = msd.monte_carlo(n, degree, 1_000_000)
    assert abs(sampled.msd - msd.expected_msd(n, degree)) < 4 * sampled.msd_se < 0.02
    assert abs(sampled.volume - msd.volume(n, degree)) < 4 * sampled.volume_se < 0.12
    assert abs(sampled.msd - msd.PRINTED_MSD[degree][n - 1]) > 8 * sampled.msd_se


def test_the_quadratic_closed_form_agrees_with_a_grid_search_in_a_wider_box():
    coefficients = np.random.default_rng(0).uniform(-1, 1, (200_000, 3)) * [1.2, 1.2, 2.4]
    x = np.linspace(-1, 1, 81)
    values = coefficients @ np.vander(x, 3, increasing=True).T
    inside = np.abs(values).max(axis=1) <= 1
    assert inside.mean() * 8 * 1.2 * 1.2 * 2.4 == pytest.approx(msd.volume(1, "quadratic"), rel=0.015)
    mean_square = np.trapezoid(values[inside] ** 2, x).mean() / 2
    assert mean_square == pytest.approx(msd.expected_msd(1, "quadratic"), rel=0.01)


def test_the_standard_errors_match_the_scatter_between_seeds():
    runs = np.array([msd.monte_carlo(1, "linear", 100_000, seed) for seed in range(30)])
    assert runs[:, ::2].std(axis=0, ddof=1) == pytest.approx(runs[:, 1::2].mean(axis=0), rel=0.35)
