import numpy as np
import pytest

import bayesbandit as bb
from tests.support import draws_of, errors_in_mcse, moments, random_past


@pytest.mark.parametrize(
    ("policy", "radius", "zeta"),
    [(bb.LinUCB(radius=0.7, ridge=2, misspecification=0.05), 0.7, 0.05), (bb.Greedy(ridge=2), 0, 0)],
)
def test_choices_equal_the_formula(policy, radius, zeta):
    features = random_past(300, 4, 3).features
    data = bb.simulate(bb.envs.Arrays(features, features[..., 0] * 0.1, noise=1), policy).data.squeeze()
    gram, moment = 2 * np.eye(3), np.zeros(3)
    for t, (offer, arm, reward) in enumerate(zip(features, data.arm.values, data.reward.values, strict=True)):
        inverse = np.linalg.inv(gram)
        scores = offer @ inverse @ moment + (radius + zeta * t**0.5) * np.sqrt(np.diag(offer @ inverse @ offer.T))
        assert scores[arm] == scores.max()
        gram, moment = gram + np.outer(offer[arm], offer[arm]), moment + reward * offer[arm]


def test_lints_draws_from_the_stated_gaussian():
    past = random_past(10, 3, 2)
    played = past.features[np.arange(10), past.chosen]
    gram = played.T @ played + 2 * np.eye(2)
    theta = draws_of(bb.Agent(bb.LinTS(scale=0.5, ridge=2)).fit(*past).posterior())
    whitened = (theta - np.linalg.solve(gram, played.T @ past.rewards)) @ np.linalg.cholesky(gram) / 0.5
    assert errors_in_mcse(moments(whitened), [0, 0, 1, 1, 0, 0, 0]).max() < 4
