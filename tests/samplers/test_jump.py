import numpy as np
import pytest

import bayesbandit as bb
from tests.support import Past, draws_of, errors_in_mcse, moments, paper_fgts, quadrature

TWO_MODES = {"scale": 0.5, "inverse_temperature": 12.5, "feel_good": 0.15}


def two_mode_past(jitter):
    rng = np.random.default_rng(0)
    chosen = np.arange(60) % 2
    return Past(np.eye(2) + jitter * rng.normal(size=(60, 2, 2)), chosen, 0.5 + 0.005 * chosen)


@pytest.mark.parametrize("jitter", [0.0, 0.02])
def test_each_mode_gets_the_mass_that_quadrature_gives_it(jitter):
    past = two_mode_past(jitter)
    points, mass = quadrature(past, reach=1.2, **TWO_MODES)
    share = mass @ (points[:, 0] > points[:, 1])
    assert 0.1 < share < 0.9
    theta = draws_of(bb.Agent(paper_fgts(**TWO_MODES)).fit(*past).posterior(draws=5000))
    assert errors_in_mcse(1.0 * (theta[..., :1] > theta[..., 1:]), share).max() < 4
    assert errors_in_mcse(moments(theta), mass @ moments(points)).max() < 4
