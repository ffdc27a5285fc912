"""A kernel keeps what is its own from move to move, and what depends on the data is renewed."""

from functools import partial
from typing import NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer.mcmc import MCMCKernel

import bayesbandit as bb
from bayesbandit.simulation.sweep import Setup
from tests.support import draws_of, errors_in_mcse, random_past, small_fgts

PAST = random_past(30, 3, 2)


class State(NamedTuple):
    position: jax.Array
    velocity: jax.Array
    force: jax.Array  # depends on the data, under a name that is not NumPyro's
    step_size: jax.Array
    count: int
    key: jax.Array


class Underdamped(MCMCKernel):
    """A user's own Langevin, which starts at rest and reports no acceptance."""

    sample_field = "position"

    def __init__(self, potential_fn, step_size=0.5):
        self.force = jax.grad(lambda position: -potential_fn(position))
        self.step_size = step_size

    def init(self, rng_key, num_warmup, init_params, model_args, model_kwargs):
        at_rest = jnp.zeros_like(init_params)
        return State(init_params, at_rest, self.force(init_params), self.step_size, 0, rng_key)

    def sample(self, state, model_args, model_kwargs):
        key, noise_key = jax.random.split(state.key)
        half_step = state.step_size / 2
        velocity = state.velocity + half_step * state.force
        position = state.position + half_step * velocity
        velocity = 0.8 * velocity + 0.6 * jax.random.normal(noise_key, position.shape)
        position = position + half_step * velocity
        force = self.force(position)
        velocity = velocity + half_step * force
        return State(position, velocity, force, state.step_size, state.count + 1, key)


def untilted(sampler):
    return small_fgts(1.0, inverse_temperature=2, feel_good=0, sampler=sampler)


def test_only_what_depends_on_the_data_is_renewed(x64):
    kernel = bb.samplers.Custom(partial(Underdamped, step_size=0.5))
    z, key = jnp.ones((1, 2)), jax.random.key(0)
    chain = kernel.chain_at(z, z, key)
    is_kept = State(*(array is not None for array in chain.kept))
    assert is_kept == State(False, True, False, True, True, False)

    move = kernel.run(lambda z: (z**2).sum() / 2, chain, key)
    chain = chain._replace(z=move.z, kept=move.kept)
    move = kernel.run(lambda z: 1000 * z.sum(), chain, key)
    assert State(*move.kept).count == 2
    assert (move.z < -100).all(), "the first half step must already feel the new force"


def test_a_step_size_that_the_driver_adapts_reaches_the_kernel(x64):
    class Leapfrog(bb.Kernel):
        kernel = bb.samplers.MALA.kernel

    z, key = jnp.ones((1, 2)), jax.random.key(0)
    chain = Leapfrog().chain_at(z, z, key)._replace(step_size=jnp.array(1e-4))
    move = Leapfrog().run(lambda z: (z**2).sum() / 2, chain, key)
    assert 0 < np.abs(move.z - z).max() < 1e-3


def test_a_momentum_lasts_from_draw_to_draw():
    played = PAST.features[np.arange(30), PAST.chosen]
    covariance = np.linalg.inv(4 * played.T @ played + np.eye(2))
    mean = 4 * covariance @ played.T @ PAST.rewards
    data = bb.Agent(untilted(Underdamped)).fit(*PAST).posterior(draws=4000)
    assert errors_in_mcse((draws_of(data) - mean) ** 2, np.diag(covariance)).max() < 4
    assert "no Metropolis test" in str(bb.diagnose(data))


def test_and_from_round_to_round_with_its_step_size_unchanged(tmp_path):
    policy = untilted(Underdamped)
    agent = bb.Agent(policy)
    for offer in PAST.features:
        agent.update(agent.choose(offer), 1.0)
    agent.save(tmp_path / "agent.bb")
    chain = bb.Agent.load(tmp_path / "agent.bb", policy=policy)._player.state.chain
    assert np.asarray(State(*chain.kept).count) == 30
    assert np.asarray(chain.step_size) == 0.5


@pytest.mark.parametrize("sampler", [Underdamped, "ula", "ulmc"], ids=str)
def test_a_kernel_without_acceptance_reports_nan_and_keeps_its_step(sampler):
    env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
    data = bb.simulate(env, bb.FGTS(sampler=sampler), rounds=200).data
    assert data["acceptance"].isnull().all()
    assert np.ptp(data["step_size"].values) == 0
    assert data["regret"].mean() < 0.1


def test_a_blackjax_kernel_is_saved_with_its_parameters(tmp_path):
    algorithm = partial(blackjax.hmc, step_size=0.3)
    masses = np.array([1.0, 2.0, 3.0])
    sampler = bb.samplers.Blackjax(algorithm, num_integration_steps=2, inverse_mass_matrix=masses)
    assert sampler.step_size == 0.3
    bb.Agent(bb.FGTS(sampler=sampler)).save(tmp_path / "agent.bb")
    assert bb.Agent.load(tmp_path / "agent.bb").policy.sampler == sampler


@pytest.mark.parametrize(
    ("algorithm", "parameters", "cause"),
    [
        ("mla", {}, "did you mean 'mala'"),
        (len, {}, "one of blackjax's"),
        (blackjax.mala, {"depth": 3}, "depth"),
        (blackjax.irmh, {}, "proposal_distribution"),
        (blackjax.svgd, {}, "population of particles"),
        (blackjax.orbital_hmc, {}, "weighted"),
        (blackjax.laplace_hmc, {}, "latent Gaussian"),
        (blackjax.meanfield_vi, {}, "no variational method"),
        (blackjax.elliptical_slice, {"step_size": 0.5}, "it has none"),
        (blackjax.slice_sampling, {"step_size": 0.5, "width": 1.0}, "width is given"),
        (blackjax.mgrad_gaussian, {"covariance": np.eye(2)}, "leave its mean and covariance out"),
    ],
)
def test_a_blackjax_kernel_that_cannot_serve_is_refused(algorithm, parameters, cause):
    with pytest.raises(bb.InputError, match=cause):
        bb.samplers.Blackjax(algorithm, **parameters)


def test_a_blackjax_kernels_own_parameters_can_be_swept():
    policy = bb.FGTS(sampler=bb.samplers.Blackjax("hmc", num_integration_steps=2))
    swept = Setup(None, {"FGTS": policy}).changed("FGTS.sampler.num_integration_steps", 5)
    assert swept.policies["FGTS"].sampler == bb.samplers.Blackjax("hmc", num_integration_steps=5)


def test_a_blackjax_algorithm_may_be_given_bare():
    assert bb.FGTS(sampler=blackjax.barker).sampler == bb.samplers.Blackjax("barker")
