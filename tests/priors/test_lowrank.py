import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import special

import bayesbandit as bb
from bayesbandit.priors.lowrank.jumps import jump_factors
from models.lowrank import lowrank
from tests.support import (
    draws_of,
    errors_in_mcse,
    importance_sample,
    in_blocks,
    random_past,
    theta_moments,
)

PAST = random_past(6, 2, 2, seed=3)
TASKS = np.arange(6) % 2
PRIOR = {"rank": 1, "tasks": 2, "scale": 0.7}
SETTINGS = {"inverse_temperature": 0.5, "feel_good": 0.6}
THREE_TASKS = bb.envs.Lifelong(dim=2, arms=2, noise=1, tasks=3, rank=1)
RANK_3 = bb.FGTS(bb.priors.LowRank(rank=3, tasks=2))


def small(**settings):
    return bb.FGTS(bb.priors.LowRank(**PRIOR), **SETTINGS | settings)


def test_the_posterior_matches_the_plain_model():
    contexts = PAST.features[:, 0, :1]
    dense = PAST._replace(features=in_blocks(contexts, 2))
    clip = np.abs(PAST.rewards).max()
    truth, weights = importance_sample(lowrank, *dense, TASKS, clip=clip, **PRIOR, **SETTINGS)
    expected = weights @ theta_moments(truth["theta"].reshape(-1, 4))

    agent = bb.Agent(small(), arms=[0, 1], intercept=False)
    tasks = np.array(["north", "south"])[TASKS]
    agent.fit(contexts, PAST.chosen, PAST.rewards, task=tasks)
    data = agent.posterior(draws=800)
    assert list(data.posterior["task"]) == ["north", "south"]
    assert errors_in_mcse(theta_moments(draws_of(data)), expected).max() < 4


@pytest.mark.parametrize(("sampler", "feel_good"), [("auto", 0.0), ("mala", 0.6)])
def test_the_online_chain_is_exact_where_it_claims_to_be(sampler, feel_good):
    settings = SETTINGS | {"feel_good": feel_good, "clip": 1.0}
    offer = PAST.features[0]
    truth, weights = importance_sample(lowrank, *PAST, TASKS, **PRIOR, **settings)
    expected = weights @ (truth["theta"][:, 1] @ offer.T).argmax(1)
    agent = bb.Agent(small(sampler=sampler, **settings)).fit(*PAST, task=TASKS)
    arms = [agent.choose(offer, task=1).arm for _ in range(3000)]
    chosen = np.array(arms, float).reshape(4, -1, 1)
    assert errors_in_mcse(chosen, expected).max() < 4


def test_the_jumps_leave_the_posterior_as_it_is(x64):
    """Prior draws keep their weighted moments, which a wrong Jacobian would shift."""
    policy = small(feel_good=2.0, clip=1.0, memory=8)
    target = policy.sampling(bb.Agent(policy).fit(*PAST, task=TASKS)._player.state.belief).target

    def change(key):
        prior_key, jump_key = jax.random.split(key)
        before = target.prior_draw(prior_key)
        after, _ = jump_factors(before, target, jump_key)
        squares = [ravel_pytree(each)[0] ** 2 for each in (before, after)]
        return target._of_prior(before) - target.potential(before), squares[1] - squares[0]

    keys = jax.random.split(jax.random.key(0), 20_000)
    log_weights, changes = jax.device_get(jax.lax.map(change, keys))
    terms = special.softmax(log_weights)[:, None] * changes
    assert (changes != 0).mean() > 0.3
    assert (np.abs(terms.sum(0)) < 4 * np.linalg.norm(terms, axis=0)).all()


def test_lmc_is_algorithm_4_on_the_same_noise(x64):
    dim = 4
    rank = 2
    beta = 100
    lambda_ = 0.3
    features, chosen, rewards = random_past(20, 3, dim)
    features = features / 4
    tasks = np.arange(20) % 3
    prior = bb.priors.LowRank(rank=rank, tasks=3)
    policy = bb.FGTS(prior, inverse_temperature=beta, feel_good=lambda_, sampler="lmc")
    state = bb.Agent(policy).fit(features, chosen, rewards, task=tasks)._player.state
    key = jax.random.key(1)
    basis = np.array(state.chain.z.basis[0])
    weights = np.array(state.chain.z.weights)
    np.testing.assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-12)

    played = features[np.arange(20), chosen]
    in_task = np.eye(3)[tasks]
    noises = np.array(jax.random.normal(key, (100, basis.size + weights.size)))
    for step, noise in enumerate(noises, start=1):
        scores = np.einsum("rad,rd->ra", features, (weights @ basis.T)[tasks])
        if step <= 10 or step % 10 == 0:
            best = features[np.arange(20), scores.argmax(1)]
        residuals = rewards - scores[np.arange(20), chosen]
        gradient = in_task.T @ (-2 * residuals[:, None] * played - lambda_ * best)
        eta = 1 / (dim * rank * step)
        basis_drift = eta * gradient.T @ weights + dim / rank * eta / beta * basis
        weights_drift = eta * gradient @ basis + rank * eta / beta * weights
        basis_noise, weights_noise = np.split(np.sqrt(2 * eta / beta) * noise, [basis.size])
        basis = basis - basis_drift + basis_noise.reshape(basis.shape)
        weights = weights - weights_drift + weights_noise.reshape(weights.shape)

    sampler, target = policy.sampling(state.belief)
    chain, _ = sampler.sweep(state.chain, target, key, True)
    np.testing.assert_allclose(chain.z.basis[0], basis, atol=1e-6)
    np.testing.assert_allclose(chain.z.weights, weights, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bb.Agent(small()).choose(np.eye(2)), "pass task="),
        (lambda: bb.Agent(small()).fit(*PAST, task=list("abcabc")), "unknown task 'c'"),
        (lambda: bb.Agent(small()).fit(*PAST, task=[0, 1]), "one for each of the 6"),
        (lambda: bb.Agent(small()).fit(*PAST, task=[0, None] * 3), "missing at position 1"),
        (lambda: bb.Agent(RANK_3).choose(np.eye(2), task=0), "above the dim"),
        (lambda: bb.simulate(bb.envs.MultiArmed([0.5]), small(), rounds=5), "has none"),
        (
            lambda: bb.simulate(bb.envs.MultiArmed([0.5]), bb.PerTask(bb.LinTS()), rounds=5),
            "has none",
        ),
        (lambda: bb.simulate(THREE_TASKS, small(), rounds=5), "3 tasks"),
        (lambda: bb.Agent(small()).choose(np.eye(2), task={"a": 1}), "a string or a number"),
        (lambda: bb.PerTask(small()), "uses tasks itself"),
        (lambda: small(sampler="exact"), "no independent draws"),
    ],
)
def test_what_cannot_work_is_refused(call, cause):
    with pytest.raises(bb.InputError, match=cause):
        call()
