"""The switching and drifting priors against the plain models, and on worlds that change."""

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.analysis import arviz
from bayesbandit.priors.changing.drifting import WALK_WINDOWS
from bayesbandit.priors.changing.filters import with_wider_prior
from benchmarks import trap
from models.drifting import drifting
from models.switching import switching
from tests.support import (
    Past,
    draws_of,
    errors_in_mcse,
    importance_sample,
    random_past,
    state_after,
    target_of,
    theta_moments,
)

SETTINGS = {"inverse_temperature": 0.6, "feel_good": 0.5}
PAST = Past(
    features=random_past(5, 3, 1, seed=1).features,
    chosen=np.zeros(5, int),
    rewards=np.array([1.0, -0.4, 0.9, -1.2, 0.6]),
)


def weighted_prior_draws(model, **settings):
    return importance_sample(model, *PAST, scale=1.0, **SETTINGS | settings)


def theta_errors(data, truth, weights):
    return errors_in_mcse(theta_moments(draws_of(data)), weights @ theta_moments(truth["theta"]))


def test_switching_matches_the_plain_model():
    truth, weights = weighted_prior_draws(switching, hazard=None)
    policy = bb.FGTS(bb.priors.Switching(scale=1), **SETTINGS)
    data = bb.Agent(policy).fit(*PAST).posterior(draws=1200)
    assert theta_errors(data, truth, weights).max() < 4
    change_points = draws_of(data, "change_point").astype(float)
    assert errors_in_mcse(change_points, weights @ truth["change_point"]).max() < 4


def test_a_learnt_drift_matches_the_plain_model():
    step_lengths = (1.2 * np.mean(PAST.features**2)) ** -0.5 / WALK_WINDOWS
    truth, weights = weighted_prior_draws(drifting, step_lengths=step_lengths)
    policy = bb.FGTS(bb.priors.Drifting(scale=1), **SETTINGS)
    data = bb.Agent(policy).fit(*PAST).posterior(draws=1200)
    assert theta_errors(data, truth, weights).max() < 4
    assert errors_in_mcse(draws_of(data, "drift"), weights @ truth["drift"]).max() < 4


@pytest.mark.parametrize(
    ("prior", "model", "settings"),
    [
        (bb.priors.Switching(switches=30, scale=1), switching, {"hazard": 0.3}),
        (bb.priors.Drifting(path_length=50, scale=1), drifting, {"step_lengths": np.array([0.5])}),
    ],
)
def test_without_feel_good_the_filters_are_exact(prior, model, settings, x64):
    truth, weights = weighted_prior_draws(model, feel_good=0.0, **settings)
    policy = bb.FGTS(prior, horizon=100, **SETTINGS | {"feel_good": 0})
    target = target_of(policy, state_after(policy, *PAST).belief)
    (filters,) = target.parts
    means, variances = filters.means.ravel(), filters.covariances.ravel() / 1.2
    filtered = np.exp(target.log_weights) @ np.stack([means, means**2 + variances], -1)
    np.testing.assert_allclose(filtered, weights @ theta_moments(truth["theta"]), atol=0.015)


@pytest.mark.parametrize("prior", [bb.priors.Switching(), bb.priors.Drifting()])
def test_named_arms_follow_a_change_whatever_the_units_and_level_of_rewards(prior):
    def arms(unit, level):
        agent = bb.Agent(bb.FGTS(prior), arms=[0, 1])
        chosen = []
        for turn, noise in enumerate(np.random.default_rng(0).normal(size=600)):
            best = 0 if turn < 300 else 1
            decision = agent.choose()
            reward = float(decision.arm == best) + 0.2 * noise
            agent.update(decision, level + unit * reward)
            chosen.append(decision.arm)
        return np.array(chosen)

    plain = arms(1, 0)
    assert plain[100:300].mean() < 0.15
    assert plain[400:].mean() > 0.85
    assert np.mean(arms(1000, 1e5) == plain) > 0.95


@pytest.mark.parametrize("prior", [bb.priors.Switching(), bb.priors.Drifting()])
def test_a_tiny_first_value_does_not_fix_a_features_units(prior):
    contexts = np.random.default_rng(0).normal(size=(200, 1))
    contexts[0] = 1e-9
    agent = bb.Agent(bb.FGTS(prior, sampler="exact", feel_good=0), arms=[-1, 1])
    right = []
    for context in contexts:
        decision = agent.choose(context)
        agent.update(decision, decision.arm * context[0])
        right.append(decision.arm * context[0] > 0)
    assert np.mean(right[50:]) > 0.9


def test_algorithm_2_draws_near_the_plain_model():
    """It has no Metropolis test, so it is held to a looser limit."""
    truth, weights = weighted_prior_draws(drifting, step_lengths=np.array([0.5]))
    policy = bb.FGTS(bb.priors.Drifting(path_length=4, scale=1), horizon=8, **SETTINGS)
    sampler = bb.samplers.LMC(step_size=0.01)
    data = bb.Agent(policy).fit(*PAST).posterior(draws=200, warmup=20, sampler=sampler)
    found = theta_moments(draws_of(data)).mean((0, 1))
    np.testing.assert_allclose(found, weights @ theta_moments(truth["theta"]), atol=0.2)


def test_algorithm_2_refuses_rounds_past_its_horizon():
    agent = bb.Agent(bb.FGTS(bb.priors.Drifting(path_length=4, scale=1), horizon=8, **SETTINGS))
    with pytest.raises(bb.InputError, match="raise horizon"):
        agent.fit(*random_past(70, 3, 1)).posterior(sampler="lmc")


def test_the_cut_posterior_finds_the_change_point():
    features, chosen, _ = random_past(300, 3, 2)
    played = features[np.arange(300), chosen]
    slope = np.where(np.arange(300) < 180, 1, -1)
    rewards = played[:, 0] * slope + 0.2 * np.random.default_rng(1).normal(size=300)
    data = bb.Agent(bb.FGTS(bb.priors.Switching())).fit(features, chosen, rewards).posterior()
    posterior = arviz.group(data, "posterior")
    assert abs(posterior["change_point"].median() - 180) <= 3
    np.testing.assert_allclose(posterior["theta"].median(("chain", "draw")), [-1, 0], atol=0.1)
    assert bb.diagnose(data).table.r_hat.max() < 1.01


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bb.FGTS(bb.priors.Switching(switches=4)), "horizon"),
        (lambda: bb.FGTS(bb.priors.Drifting(path_length=4)), "horizon"),
        (lambda: bb.priors.Switching(switches=-1), "at least 0"),
        (lambda: bb.FGTS(bb.priors.Switching(), sampler="lmc"), "piecewise constant"),
        (lambda: bb.FGTS(bb.priors.Drifting(), sampler="lmc"), "Algorithm 2"),
    ],
)
def test_what_cannot_work_is_refused(call, cause):
    with pytest.raises(bb.InputError, match=cause):
        call()


def test_the_plot_shows_the_truth():
    env = bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1)
    result = bb.simulate(env, bb.FGTS(bb.priors.Switching()), rounds=200)
    data = result.posterior("FGTS", draws=200)
    truth = result.truth()
    assert data.constant_data["true_change_point"] == np.flatnonzero(truth.step)[-1]
    figure = bb.plot_posterior(data)
    np.testing.assert_array_equal(figure.axes[0].lines[-1].get_ydata(), truth.theta[-1])
    plt.close(figure)


@pytest.mark.parametrize(
    ("memory", "slots"), [(None, 3000), (2000, 2000), (4096, 3000), ("auto", 512)]
)
def test_a_given_memory_is_used_as_it_is(memory, slots):
    policy = bb.FGTS(bb.priors.Switching(), memory=memory)
    problem = bb.Problem(arms=2, dim=2, rounds=3000)
    with jax.enable_x64(True):
        state = jax.eval_shape(policy.init, problem, jax.random.key(0))
    assert state.belief.sets.weights.shape == (slots,)


@pytest.mark.parametrize("kind", [bb.priors.Switching, bb.priors.Drifting])
def test_the_automatic_feel_good_term_escapes_the_trap(kind):
    result = bb.simulate(trap.world(), bb.FGTS(kind(scale=[1, 0.1])), rounds=400, runs=4)
    assert result.data.regret.sum("round").max() < 25  # a run that stays in the trap loses 200


def test_a_wider_prior_gives_the_regression_under_that_prior(x64):
    gram, moment = np.array([[3.0, 1.0], [1.0, 2.0]]), np.array([1.0, -2.0])
    precision, most = np.array([40.0, 0.5]), np.array([2.0, 1.0])
    narrow = np.linalg.inv(gram + np.diag(precision))
    wide = np.linalg.inv(gram + np.diag([2.0, 0.5]))
    filter_ = (narrow @ moment)[None], np.linalg.cholesky(narrow)[None]
    (mean,), (root,) = with_wider_prior(*filter_, precision[None], most)
    np.testing.assert_allclose(root @ root.T, wide)
    np.testing.assert_allclose(mean, wide @ moment)


def test_switching_does_not_take_a_rare_click_for_a_change():
    rates = np.tile([0.02, 0.06], (4000, 1))
    policy = bb.FGTS(bb.priors.Switching())
    env = bb.envs.Arrays([1.0], rates, clicks=True, arms=range(2))
    assert bb.simulate(env, policy, runs=2).data.change_point[..., -1].mean() < 2000
