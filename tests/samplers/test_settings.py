"""A sampler's setting is honoured or refused."""

from functools import partial

import blackjax
import jax
import numpy as np
import pytest
from numpyro.infer import HMC, NUTS, BarkerMH, init_to_median

import bayesbandit as bb
from bayesbandit.posterior.target import Target, Whitening
from bayesbandit.samplers import SGLD, Blackjax, Custom
from bayesbandit.samplers.ula import LangevinStep


class UnitGaussian(Target):
    whitening = Whitening(np.zeros((1, 3)), np.eye(3)[None], np.eye(3)[None])
    rounds = 0
    scores = sites = None

    def potential(self, z):
        return (z**2).sum() / 2


class ScaledWalk(LangevinStep):
    """A user's kernel with a vector setting, which moves each coordinate by its entry."""

    def __init__(self, potential_fn, scale):
        self.scale = scale

    def sample(self, state, model_args, model_kwargs):
        return state._replace(z=state.z + self.scale)


def reports(kernel):
    with jax.enable_x64(True):
        _, info = Custom(kernel).sample(UnitGaussian(), jax.random.key(0), 4, 500, 300)
    return info


@pytest.mark.parametrize(("kernel", "target"), [(NUTS, 0.99), (BarkerMH, 0.25)])
def test_the_target_of_acceptance_is_reached(kernel, target):
    """Left out it is 0.8. Each tolerance is a small part of the way from there."""
    acceptance = reports(partial(kernel, target_accept_prob=target))["acceptance"].mean()
    assert abs(acceptance - target) < abs(0.8 - target) / 6


def test_a_step_size_that_must_not_adapt_stays_at_numpyros_default():
    assert (reports(partial(BarkerMH, adapt_step_size=False))["step_size"] == 1).all()


@pytest.mark.parametrize(
    ("kernel", "settings", "cause"),
    [
        (NUTS, {"target_accept_prob": 0.9, "step_size": 0.1}, "leave one of them out"),
        (NUTS, {"adapt_step_size": True, "step_size": 0.1}, "leave one of them out"),
        (NUTS, {"target_accept_prob": 0.9, "adapt_step_size": False}, "leave one of them out"),
        (NUTS, {"target_accept_prob": 95}, "target_accept_prob must be"),
        (NUTS, {"adapt_mass_matrix": True}, "adapt_mass_matrix would have no effect"),
        (BarkerMH, {"dense_mass": True}, "dense_mass would have no effect"),
        (NUTS, {"init_strategy": init_to_median}, "init_strategy would have no effect"),
        (HMC, {"find_heuristic_step_size": True}, "would have no effect"),
        (NUTS, {"trajectory_length": 2.0}, "trajectory_length"),
        (HMC, {"trajectory_length": 2.0, "num_steps": 4}, "trajectory_length"),
        (NUTS, {"depth": 2}, "depth"),
    ],
)
def test_a_numpyro_setting_without_effect_is_refused(kernel, settings, cause):
    with pytest.raises(bb.InputError, match=cause):
        Custom(partial(kernel, **settings))


def test_a_blackjax_setting_without_a_name_is_refused():
    with pytest.raises(bb.InputError, match="by name"):
        Blackjax(partial(blackjax.mala, 0.1))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Custom(partial(NUTS, inverse_mass_matrix=np.ones(3))), "for 3 coordinates"),
        (lambda: Blackjax("hmc", inverse_mass_matrix=np.ones(1)), "for 1 coordinates"),
        (lambda: Blackjax("ghmc", momentum_inverse_scale=np.ones(5)), "inverse_scale is for 5 "),
        (lambda: Custom(partial(ScaledWalk, scale=np.ones(5))), "scale is for 5 "),
        (lambda: SGLD(batch=8), "only a bb.regression has minibatches"),
        (lambda: Blackjax("sgld", batch=8), "only a bb.regression has minibatches"),
    ],
)
def test_a_setting_that_does_not_fit_the_posterior_is_refused(make, cause, x64):
    policy = bb.FGTS(sampler=make())
    with pytest.raises(bb.InputError, match=cause):
        jax.eval_shape(lambda: policy.init(bb.Problem(arms=3, dim=2), jax.random.key(0)))


def test_a_vector_setting_runs_over_the_coordinates_of_all_blocks(x64):
    kernel = Custom(partial(ScaledWalk, scale=np.arange(6.0)))
    z, key = jax.numpy.zeros((3, 2)), jax.random.key(0)
    move = kernel.run(lambda z: z[2, 1], kernel.chain_at(z, z, key), key)
    np.testing.assert_array_equal(move.z, [[0, 1], [2, 3], [4, 5]])
    assert move.potential == 5


def test_a_dense_mass_matrix_keeps_its_correlations(x64):
    kernel = Custom(partial(HMC, inverse_mass_matrix=np.array([[1, 1 - 1e-9], [1 - 1e-9, 1]])))
    z, key = jax.numpy.zeros((1, 2)), jax.random.key(0)
    move = jax.jit(lambda chain: kernel.run(lambda z: 0 * z.sum(), chain, key))
    ((first, second),) = move(kernel.chain_at(z, z, key)).z
    assert abs(first - second) < 0.01 * abs(first)
