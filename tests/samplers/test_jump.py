import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import special

import bayesbandit as bb
from benchmarks import trap
from tests.support import Past, draws_of, errors_in_mcse, moments, quadrature, regret, small_fgts

TWO_MODES = {"scale": 0.5, "inverse_temperature": 12.5, "feel_good": 0.15}


def two_mode_past(jitter):
    rng = np.random.default_rng(0)
    chosen = np.arange(60) % 2
    return Past(np.eye(2) + jitter * rng.normal(size=(60, 2, 2)), chosen, 0.5 + 0.005 * chosen)


@pytest.mark.parametrize(
    ("jitter", "sampler", "clip"),
    [
        (0, "exact", {}),
        (0.02, "auto", {"clip": 0.6}),
    ],
)
def test_each_mode_gets_the_mass_that_quadrature_gives_it(jitter, sampler, clip):
    past = two_mode_past(jitter)
    points, mass = quadrature(past, reach=1.2, **TWO_MODES | clip)
    share = mass @ (points[:, 0] > points[:, 1])
    assert 0.1 < share < 0.9
    agent = bb.Agent(small_fgts(**TWO_MODES | clip)).fit(*past)
    theta = draws_of(agent.posterior(draws=5000, sampler=sampler))
    in_first_mode = theta[..., :1] > theta[..., 1:]
    assert errors_in_mcse(in_first_mode.astype(float), share).max() < 4
    assert errors_in_mcse(moments(theta), mass @ moments(points)).max() < 4


def test_without_the_jump_the_diagnosis_sees_the_two_modes():
    past = two_mode_past(0)._replace(rewards=np.ones(60))
    agent = bb.Agent(small_fgts(**TWO_MODES | {"feel_good": 0.25})).fit(*past)
    verdict = bb.diagnose(agent.posterior(sampler="mala"))
    assert "a mode of their own. Give the kernel jump=True" in str(verdict)
    assert bb.diagnose(agent.posterior(sampler=bb.samplers.MALA(steps=3, jump=True))).ok


def test_named_arms_jump_as_exact_draws_say():
    chosen = np.arange(90) % 3
    agent = bb.Agent(small_fgts(**TWO_MODES), arms=[0, 1, 2]).fit(None, chosen, 0.5 + chosen / 500)

    def best_arms(sampler):
        theta = draws_of(agent.posterior(draws=5000, sampler=sampler))
        return np.eye(3)[theta.argmax(-1)]

    exact = best_arms("exact")
    auto = best_arms("auto")
    assert errors_in_mcse(auto - exact, 0).max() < 4


def test_auto_escapes_the_trap():
    totals = regret(trap.world(0.02), trap.policy(), rounds=trap.ROUNDS, runs=16)
    assert totals.mean() < 100
    assert totals.max() < 200


def test_an_arm_that_the_last_offer_lacks_keeps_its_mode():
    agent = bb.Agent(trap.policy()).fit(np.tile(np.eye(2), (200, 1, 1)), [0] * 200, [0.5] * 200)
    theta = draws_of(agent.fit([[[1, 0], [1, 0]]], [0], [0.5]).posterior())
    assert (theta[..., 1] > theta[..., 0]).all()


def test_mala_stays_in_the_trap():
    totals = regret(trap.world(), trap.policy(sampler="mala"), rounds=trap.ROUNDS, runs=16)
    assert totals.mean() > 400


SCALES = np.array([1, 0.1])
TILTED = {"inverse_temperature": 1, "feel_good": 1.25}


def by_task(x, y, task, tasks):
    w = numpyro.sample("w", dist.Normal(0, SCALES).expand([tasks, 2]).to_event())
    numpyro.sample("y", dist.Normal((x * w[task]).sum(1), 0.2), obs=y)


def with_link(x, y):
    w = numpyro.sample("w", dist.Normal(0, SCALES).to_event())
    numpyro.sample("y", dist.Normal(jnp.exp(x @ w) / 4, 0.2), obs=y)


@pytest.mark.parametrize(
    "policy",
    [
        bb.FGTS(model=bb.regression(by_task), clip=None, **TILTED),
        bb.FGTS(bb.priors.LowRank(rank=1, tasks=2, scale=SCALES), **trap.SETTINGS),
    ],
    ids=["regression", "LowRank"],
)
def test_every_task_escapes_the_trap(policy):
    """A task that stays in it loses 125. Exact draws for each task lose up to 40."""
    world = bb.envs.Arrays(np.eye(2), [0.5, 1], noise=0.2, task=np.arange(500) % 2)
    assert regret(world, policy, runs=4).max() < 100


def test_a_regression_with_a_link_and_a_clip_has_the_modes_of_quadrature():
    rounds = 132
    first, second = np.meshgrid(np.linspace(0.4, 1.2, 300), np.linspace(-0.6, 2.4, 3000))
    best = np.minimum(np.exp(np.maximum(first, second)) / 4, 1.5)
    of_a_round = 1.25 * best - (0.5 - np.exp(first) / 4) ** 2 / (2 * 0.2**2)
    mass = special.softmax(rounds * of_a_round - (first**2 + (second / 0.1) ** 2) / 2)
    share = mass[second > first].sum()
    assert 0.1 < share < 0.9

    agent = bb.Agent(bb.FGTS(model=bb.regression(with_link), clip=1.5, **TILTED))
    agent.fit(np.tile(np.eye(2), (rounds, 1, 1)), [0] * rounds, [0.5] * rounds)
    w = draws_of(agent.posterior(draws=2000), "w")
    assert errors_in_mcse((w[..., 1:] > w[..., :1]).astype(float), share).max() < 4
