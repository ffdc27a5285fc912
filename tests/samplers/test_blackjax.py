"""blackjax's algorithms, with no settings given."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from bayesbandit.posterior.target import Target, Whitening
from bayesbandit.samplers import Blackjax
from bayesbandit.samplers.blackjax_recipes import RECIPES
from tests.support import errors_in_mcse

SHAPE = 4.0
MEAN, SD = special.digamma(SHAPE), special.polygamma(1, SHAPE) ** 0.5
MOMENTS = [0, 1, special.polygamma(2, SHAPE) / SD**3]
KEY = jax.random.key(0)


class LogGamma(Target):
    """Standardised logarithms of Gamma variables, which are skewed. Estimates are noisy."""

    size: int
    rounds = 0
    scores = sites = None

    @property
    def whitening(self):
        return Whitening.diagonal(jnp.zeros((1, self.size)), jnp.ones((1, self.size)))

    def potential(self, z):
        return (jnp.exp(MEAN + SD * z) - SHAPE * SD * z).sum()

    def estimate(self, z, key, rows):
        return self.potential(z) + (z * jax.random.normal(key, z.shape)).sum() / rows**0.5


def draws_of(sampler, size, draws):
    target = LogGamma(size)

    def step(chain, key):
        chain, _ = sampler.transition(chain, target, key, adapting=chain.transitions < 300)
        return chain, chain.z[0]

    def run(key):
        chain = sampler.chain_at(jnp.zeros(target.shape), target, key)
        return jax.lax.scan(step, chain, jax.random.split(key, 300 + draws))[1][300:]

    return np.asarray(jax.jit(run)(KEY)).reshape(4, -1, size)


@pytest.mark.parametrize(
    ("name", "size"),
    [("ghmc", 2), ("mclmc", 5), ("adjusted_mclmc", 1), ("mgrad_gaussian", 2), ("sgld", 2)],
)
def test_moments_are_right_on_a_skewed_target(name, size, x64):
    """One of each way of setting up. The run is too short to show the unadjusted ones' bias."""
    z = draws_of(Blackjax(name), size, draws=8000)
    powers = np.stack([(z**power).mean(-1) for power in (1, 2, 3)], -1)
    assert errors_in_mcse(powers, MOMENTS).max() < 4


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"irmh"}))
def test_each_is_accepted_and_says_whether_it_is_adjusted(name):
    assert Blackjax(name).adjusted == (name not in ("mclmc", "sgld", "sghmc", "sgnht"))


@pytest.mark.parametrize(
    ("name", "lasting"),
    [("ghmc", {"momentum", "slice"}), ("mclmc", {"momentum"}), ("sgnht", {"momentum", "xi"})],
)
def test_a_momentum_is_kept_and_what_depends_on_the_data_is_not(name, lasting, x64):
    sampler, z = Blackjax(name), jnp.zeros((1, 3))
    kept = jax.eval_shape(lambda: sampler.chain_at(z, LogGamma(3), KEY)).kept
    state = jax.eval_shape(lambda: sampler.kernel(jnp.sum, 0.5, KEY).init(KEY, 0, z))
    inner = jax.tree.unflatten(jax.tree.structure(state), kept).inner
    assert {field for field, value in inner._asdict().items() if value is not None} == lasting


def test_a_part_of_a_gibbs_sweep_keeps_no_momentum(x64):
    part = jnp.zeros((1, 3))
    assert jax.eval_shape(lambda: Blackjax("ghmc").chain_at(part, part, KEY)).kept is None


def test_a_slice_that_overflowed_does_not_hold_the_chain(x64):
    sampler, z = Blackjax("ghmc", step_size=0.1), jnp.zeros((1, 2))

    @jax.jit
    def move():
        chain = sampler.chain_at(z, LogGamma(2), KEY)
        momentum, slice_ = [place for place, each in enumerate(chain.kept) if each is not None][:2]
        chain.kept[slice_] *= jnp.nan
        chain.kept[momentum] = jnp.array([50.0, -50.0])
        return sampler.run(lambda z: 0 * z.sum(), chain, KEY)

    assert move().z[0] == pytest.approx([4.5, -4.5], abs=0.2)


@pytest.mark.parametrize("precondition", [True, False])
def test_each_stochastic_step_reads_a_new_minibatch(precondition, x64):
    class Noise(LogGamma):
        def estimate(self, z, key, rows):
            return rows * (z * jax.random.normal(key, z.shape)).sum()

    sampler = Blackjax("sgld", steps=100, step_size=0.1, batch=1000, precondition=precondition)
    target = Noise(200)
    start = jnp.zeros(target.shape)
    move = jax.jit(lambda: sampler.move(sampler.chain_at(start, target, KEY), target, KEY))()
    assert move.z.std() == pytest.approx(0.1 * 1000 * 100**0.5, rel=0.2)
