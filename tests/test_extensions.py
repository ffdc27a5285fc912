"""A model, a kernel, a policy and a world from outside the package work wherever its own do."""

import inspect
from pathlib import Path
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.infer
import pytest

import bayesbandit as bb
from bayesbandit.linear import Statistics
from bayesbandit.posterior import ArmSets, Loss, Target, Whitening, optimism_of
from tests.support import draws_of, errors_in_mcse, moments, random_past

SETTINGS = {"inverse_temperature": 2.0, "feel_good": 0.1}


class Belief(NamedTuple):
    statistics: Statistics
    sets: ArmSets


class Saturating(Target):
    """The posterior of `Saturated`, whose scores tanh(a·θ) are not linear in θ."""

    belief: Belief
    loss: Loss
    scale: float

    @property
    def rounds(self):
        return self.belief.sets.rounds

    @property
    def whitening(self):
        statistics = self.belief.statistics
        beta, _ = self.loss.given_temperatures()
        precision = 2 * beta * statistics.gram[0] + jnp.eye(self.belief.sets.dim) / self.scale**2
        covariance = jnp.linalg.inv(precision)
        mean = 2 * beta * covariance @ statistics.moment[0]
        return Whitening.of(mean[None], jnp.linalg.cholesky(covariance)[None])

    def potential(self, z):
        beta, lambda_ = self.loss.given_temperatures()
        optimism = optimism_of(lambda offer: self.scores(z, offer), self.belief.sets, self.loss)
        return (z**2).sum() / 2 - beta * lambda_ * optimism

    def scores(self, z, offer):
        return jnp.tanh(offer.scores(self.whitening.raw(z)))

    def sites(self, z):
        return {"theta": self.whitening.raw(z)}


class Saturated(bb.Model):
    """A Gaussian prior under which no arm feels better than 1."""

    scale: float = 1.0

    def init(self, problem, loss, key):
        return Belief(Statistics.empty(problem), ArmSets.empty(problem, loss.memory, key))

    def update(self, belief, loss, observation):
        return Belief(belief.statistics.add(observation), belief.sets.add(observation.offer))

    def temperatures(self, belief, loss):
        return loss.given_temperatures()

    def target(self, belief, loss):
        return Saturating(belief, loss, self.scale)


class TwoLeapfrogs(bb.Kernel):
    def kernel(self, potential, step_size, key):
        return numpyro.infer.HMC(
            potential_fn=potential,
            step_size=step_size / 2,
            num_steps=2,
            trajectory_length=None,
            adapt_step_size=False,
        )


class Gradient(bb.Component):
    """Greedy play on weights that follow the gradient of the squared error."""

    rate: float = 0.2

    def init(self, problem, key):
        return {"theta": jax.random.normal(key, (problem.blocks, problem.dim))}

    def choose(self, state, offer, key):
        return state, offer.scores(state["theta"]), {}

    def update(self, state, offer, arm, reward):
        error = reward - offer.scores(state["theta"])[arm]
        return {"theta": state["theta"] + self.rate * error * offer.gradient(arm)}, {"error": error}


class Square(bb.Component):
    """Arms that are uniform on a square, and pay their first coordinate."""

    arms: int = eqx.field(static=True, default=3)
    noise: float = 0.1

    @property
    def problem(self):
        return bb.Problem(arms=self.arms, dim=2)

    def init(self, key, rounds):
        return jnp.array([1.0, 0.0])

    def block(self, theta, key, times):
        features_key, noise_key = jax.random.split(key)
        features = jax.random.uniform(features_key, (len(times), self.arms, 2), minval=-1)
        means = features @ theta
        rewards = means + self.noise * jax.random.normal(noise_key, means.shape)
        return bb.Rounds(bb.Offer(features, jnp.ones(means.shape, bool)), means, rewards)


class RoundRobin:
    """A plain class, which is no pytree. It counts the rewards since the last fresh start."""

    reward_range = (-5.0, 5.0)

    def init(self, problem, key):
        return 0

    def choose(self, turn, offer, key):
        arms = jnp.arange(offer.mask.size)
        return turn, jnp.where(arms == turn % arms.size, 1.0, 0.0), {}

    def update(self, turn, offer, arm, reward):
        return turn + 1, {}


POLICIES = {
    "fgts": bb.FGTS(Saturated(), sampler=TwoLeapfrogs(), **SETTINGS),
    "gradient": Gradient(),
}


def test_they_learn_in_a_sweep_that_is_saved_and_handed_back(tmp_path):
    sweep = {"fgts.prior.scale": [1e-3, 1.0], "gradient.rate": [0.0, 0.2], "env.noise": [0.1]}
    result = bb.simulate(Square(), POLICIES, rounds=200, runs=4, sweep=sweep)
    late = result.data["regret"].isel(round=slice(100, None)).mean(["run", "round"]).squeeze()
    # Uniform play loses 0.5 a round, and so do a prior that allows no θ and a rate of zero.
    assert (late.isel({"fgts.prior.scale": 1, "gradient.rate": 1}) < 0.05).all()
    assert (late.isel({"fgts.prior.scale": 0, "gradient.rate": 0}) > 0.15).all()
    assert "error" in result.data

    result.save(tmp_path / "result.nc")
    loaded = bb.load_result(tmp_path / "result.nc", env=Square(), policies=POLICIES)
    point = loaded.at({"fgts.prior.scale": 1e-3, "gradient.rate": 0.0, "env.noise": 0.1})
    assert point.policies["fgts"].prior == Saturated(scale=1e-3)
    assert np.abs(draws_of(point.posterior("fgts", draws=20, warmup=20))).max() < 0.01


@pytest.mark.parametrize("name", POLICIES)
def test_an_agent_goes_on_after_loading(name, tmp_path):
    offers = random_past(60, 3, 2).features

    def play(agent, offers):
        arms = []
        for offer in offers:
            decision = agent.choose(offer)
            agent.update(decision, offer[decision.arm, 0] / 2)
            arms.append(decision.arm)
        return arms

    agent = bb.Agent(POLICIES[name])
    play(agent, offers[:30])
    agent.save(tmp_path / "agent.bb")
    with pytest.raises(bb.InputError, match="pass it as policy="):
        bb.Agent.load(tmp_path / "agent.bb")
    loaded = bb.Agent.load(tmp_path / "agent.bb", policy=POLICIES[name])
    arms = play(loaded, offers[30:])
    assert arms == play(agent, offers[30:])
    assert np.mean(arms == offers[30:, :, 0].argmax(1)) > 0.7


@pytest.mark.parametrize("sampler", [TwoLeapfrogs, "auto"])
def test_scores_that_are_not_linear_match_quadrature(sampler):
    features, chosen, rewards = random_past(6, 3, 2, seed=3)
    policy = bb.FGTS(Saturated(), inverse_temperature=0.5, feel_good=1.0, memory=8)
    data = bb.Agent(policy).fit(features, chosen, rewards).posterior(draws=3000, sampler=sampler)

    axis = np.linspace(-5, 5, 300)
    points = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    scores = np.einsum("rad,pd->pra", features, points)
    errors = rewards[None] - scores[:, np.arange(6), chosen]

    def distance(feel_good):
        losses = errors**2 - feel_good * np.tanh(scores).max(-1)
        mass = np.exp(-0.5 * losses.sum(1) - (points**2).sum(1) / 2)
        return errors_in_mcse(moments(draws_of(data)), mass @ moments(points) / mass.sum()).max()

    assert distance(feel_good=1.0) < 4
    assert distance(feel_good=0.0) > 8


def test_a_sampler_that_needs_more_of_a_target_says_so():
    with pytest.raises(bb.InputError, match="no independent draws"):
        bb.Agent(bb.FGTS(Saturated(), sampler="exact", **SETTINGS)).choose(np.eye(2))


def test_wrappers_take_a_plain_class():
    policy = bb.Restart(bb.PerTask(RoundRobin()), every=4)
    env = bb.envs.Arrays(np.eye(3), [0.1, 0.2, 0.3], noise=0.1, task="only")
    result = bb.simulate(env, policy, rounds=8, sweep={"Restart.every": [2, 4]})
    arms = result.data["arm"].squeeze().values.tolist()
    assert arms == [[0, 1, 0, 1, 0, 1, 0, 1], [0, 1, 2, 0, 0, 1, 2, 0]]
    assert "RoundRobin" in repr(policy)
    with pytest.raises(bb.InputError, match="from -5 to 5"):
        bb.Agent(bb.Restart(RoundRobin(), every=4), default_reward=6)
    with pytest.raises(bb.InputError, match=r"RoundRobin.* has no posterior"):
        bb.Agent(bb.Restart(RoundRobin(), every=4), arms=[0, 1]).fit(None, [0], [1]).posterior()


def test_a_round_reaches_the_model_through_the_files_that_the_manual_shows(monkeypatch):
    package = Path(bb.__file__).parent
    model = bb.priors.TiltedGaussian.model
    stacks = []

    def recording(target):
        paths = [Path(frame.filename) for frame in reversed(inspect.stack(0))]
        own = [path.relative_to(package).as_posix() for path in paths if package in path.parents]
        stacks.append(list(dict.fromkeys(own)))
        model(target)

    monkeypatch.setattr(bb.priors.TiltedGaussian, "model", recording)
    bb.Agent(bb.FGTS(memory=7)).choose(np.eye(2))  # no other test has traced this policy
    assert stacks[0] == [
        "core/compiled.py",
        "live/agent.py",
        "live/learner/choosing.py",
        "live/engine/player.py",
        "policies/fgts.py",
        "samplers/population.py",
        "samplers/crank_nicolson.py",
        "model/targets.py",
    ]
