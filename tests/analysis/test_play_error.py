"""The error and the effective draws in play, on chains whose law is known."""

import numpy as np
import pytest
from scipy import signal

from bayesbandit.analysis import play_error, ranks
from bayesbandit.core.draws import REFERENCE_DRAWS, Choices

ROUNDS, RUNS, WEIGHTS = 1024, 4, 3


def independent(rng, *shape):
    return rng.normal(size=(*shape, WEIGHTS))


def with_rare_mode(rng, *shape):
    return independent(rng, *shape) + 40 * (rng.random((*shape, 1)) < 0.002)


def ula(step_size, chains=1):
    """So many stationary ULA chains on N(0, I), which take turns."""

    def draw(rng, rounds):
        memory = 1 - step_size**2 / 2
        noise = step_size * independent(rng, rounds // chains, chains)
        noise[0] /= np.sqrt(1 - memory**2)
        return signal.lfilter([1], [1, -memory], noise, axis=0).reshape(rounds, WEIGHTS)

    return draw


def quality(sampler, posterior=independent, chains=1):
    """On a posterior that drifts and narrows, and has one more weight, which is certain."""
    rng = np.random.default_rng(0)
    time = np.arange(ROUNDS)

    def choices(z, rows):
        theta = (np.sin(time / 50) + z.T / np.sqrt(1 + time)).T
        theta = np.concatenate([theta, np.full_like(theta[..., :1], 0.1)], -1)[rows]
        info = {"chain_number": rows % chains}
        return Choices(np.zeros(theta.shape[:-1], int), {"theta": theta}, info)

    runs = []
    for _ in range(RUNS):
        draws = sampler(rng, ROUNDS), *posterior(rng, 2, ROUNDS, REFERENCE_DRAWS)
        windows = ([choices(z, rows) for z in draws] for rows in np.split(time, 8))
        runs.append([ranks.among(*window, arms=1) for window in windows])
    return play_error.quality(runs, ROUNDS)


@pytest.mark.parametrize(("posterior", "noise"), [(independent, 0.01), (with_rare_mode, 0.07)])
def test_exact_draws_have_no_error_and_are_worth_one_a_round(posterior, noise):
    """With the Monte Carlo variance left in, the error of the mean would be 0.09."""
    found = quality(posterior, posterior)
    assert found.mean_error < 0.05
    assert abs(found.variance_error) < 4 * noise
    assert 0.85 * ROUNDS < found.ess <= ROUNDS


@pytest.mark.parametrize("shift", [0.3, 30])
def test_a_shift_is_measured_in_standard_deviations_however_large(shift):
    found = quality(lambda rng, rounds: independent(rng, rounds) + shift)
    assert found.mean_error == pytest.approx(shift, rel=0.1)


@pytest.mark.parametrize("step_size", [0.6, 1.0])
def test_ula_has_its_known_variance_and_effective_draws(step_size):
    found = quality(ula(step_size))
    share = step_size**2 / 4
    assert 1 + found.variance_error == pytest.approx(1 / (1 - share), rel=0.06)
    assert found.ess == pytest.approx(ROUNDS * share / (1 - share), rel=0.25)
    assert found.mean_error < 0.15


@pytest.mark.parametrize("chains", [1, 8, 64])
def test_chains_that_stand_still_are_worth_one_draw_each(chains):
    found = quality(ula(1e-4, chains), chains=chains)
    assert found.ess == pytest.approx(chains, rel=0.4, abs=1)
