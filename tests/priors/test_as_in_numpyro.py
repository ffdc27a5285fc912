"""Models as people write them. Each means what it does in NumPyro, or is refused with the cause."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.contrib.module import eqx_module, random_eqx_module
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import constrain_fn, potential_energy
from numpyro.primitives import mutable

import bayesbandit as bb
from bayesbandit.adapter import history_survey as of_history
from bayesbandit.adapter.regression_function import Function, Units
from bayesbandit.adapter.regression_survey import outline, survey
from bayesbandit.adapter.regression_target import RegressionTarget
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.observations import Rows
from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.target import Whitening

pytestmark = pytest.mark.usefixtures("x64")

ROWS = 150  # a page and a part of one
PROBLEM = bb.Problem(arms=3, dim=2, per_arm=True)
RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=ROWS), RNG.integers(5, 9, ROWS)])
ARMS = RNG.integers(3, size=ROWS)
REALS = RNG.normal(size=ROWS)
COUNTS = RNG.integers(4, size=ROWS).astype(float)


def line(x):
    return sample("a", dist.Normal()) + sample("b", dist.Normal()) * x[:, 0]


def noise():
    return sample("sigma", dist.Exponential(1))


def with_likelihood(likelihood, observed=lambda y: y):
    """A model whose rewards have the distribution `likelihood(mean, x, y)`."""

    def model(x, arm, y=None):
        sample("y", likelihood(line(x), x, y), obs=None if y is None else observed(y))

    return model


def with_extra(extra):
    def model(x, arm, y=None):
        extra(x, y)
        sample("y", dist.Normal(line(x)), obs=y)

    return model


def under(handler):
    def model(x, arm, y=None):
        mean = line(x)
        with handler(x, y):
            sample("y", dist.Normal(mean), obs=y)

    return model


def normal(mean, x, y):
    return dist.Normal(mean)


@handlers.reparam(config={"offset": LocScaleReparam()})
def varying_intercepts(x, arm, arms, y=None):
    spread = sample("spread", dist.HalfNormal())
    with plate("groups", arms):
        offset = sample("offset", dist.Normal(0, spread))
    mean, sigma = line(x) + offset[arm], noise()
    with plate("data", len(x)):
        sample("obs", dist.Normal(numpyro.deterministic("mean", mean), sigma), obs=y)


def weighted_and_masked(x, arm, y=None):
    likelihood = dist.StudentT(4 + sample("df", dist.Exponential(0.1)), line(x), noise())
    with handlers.scale(scale=x[:, 1] / 5), handlers.mask(mask=x[:, 0] > -1):
        sample("y", likelihood, obs=y)


def module_with_priors(x, arm, y=None):
    layer = random_eqx_module("net", eqx.nn.Linear(2, 1, key=jax.random.key(0)), dist.Normal())
    column = None if y is None else y[:, None]
    sample("y", dist.Normal(jnp.tanh(jax.vmap(layer)(x))).to_event(2), obs=column)


def ordinal(mean, x, y):
    ordered = dist.ImproperUniform(dist.constraints.ordered_vector, (), (3,))
    return dist.OrderedLogistic(mean, sample("cuts", ordered))


def mixture(mean, x, y):
    shares = dist.Categorical(sample("shares", dist.Dirichlet(jnp.ones(2))))
    return dist.MixtureSameFamily(shares, dist.Normal(jnp.stack([mean, 2 + mean], -1)))


def zero_inflated(mean, x, y):
    return dist.ZeroInflatedPoisson(sample("gate", dist.Uniform()), jnp.exp(jnp.tanh(mean)))


def whole(y):
    return y.astype(int)


AGREE = {
    "varying intercepts": (varying_intercepts, REALS),
    "weights, a mask and learnt tails": (weighted_and_masked, REALS),
    "a module, a column and to_event": (module_with_priors, REALS),
    "trials in a column": (
        with_likelihood(lambda m, x, y: dist.Binomial(whole(x[:, 1]), logits=m), whole),
        COUNTS,
    ),
    "ordinal": (with_likelihood(ordinal, whole), COUNTS),
    "mixture": (with_likelihood(mixture), REALS),
    "zero inflation": (with_likelihood(zero_inflated), COUNTS),
}


@pytest.mark.parametrize(("model", "rewards"), AGREE.values(), ids=AGREE)
def test_it_has_numpyros_density_gradient_and_mean(model, rewards):
    function = Function(model, PROBLEM)
    survey(function).support.check(rewards)
    latents = outline(function).latents
    extras = {"arms": 3} if model is varying_intercepts else {}
    is_count = rewards is COUNTS
    grid, spacing = (np.arange(40), 1) if is_count else (np.arange(-6000, 6001) / 20, 1 / 20)

    def ours(z):
        padded = (jnp.concatenate([each, 0 * each]) for each in Rows.of(X, ARMS, rewards))
        rows = FirstRows(Rows(*padded), jnp.array(ROWS))
        sets = ArmSets.empty(PROBLEM, 1, jax.random.key(0))._replace(rounds=jnp.array(ROWS))
        identity = Whitening.diagonal(0 * z, 1 + 0 * z)
        target = RegressionTarget(function, rows, Units.empty(2), sets, identity, 1, 0, *[None] * 3)
        means = target.scores(z, bb.Offer(jnp.array(X[0]), jnp.ones(3, bool)))
        return jax.value_and_grad(target.untilted)(z), means

    def numpyros(z):
        def potential(z):
            return potential_energy(model, (X, ARMS), extras | {"y": rewards}, latents.unflatten(z))

        new = jnp.tile(X[0], (3, 1)), jnp.arange(3)
        values = constrain_fn(model, (X, ARMS), extras | {"y": rewards}, latents.unflatten(z))
        predictive = handlers.substitute(model, values | {"y": 0, "obs": 0})
        *_, site = handlers.trace(predictive).get_trace(*new, **extras).values()
        reward = site["fn"]
        while isinstance(reward, dist.Independent | dist.MaskedDistribution):
            reward = reward.base_dist
        densities = jax.vmap(lambda y: jnp.exp(reward.log_prob(y)).ravel())(grid)
        return jax.value_and_grad(potential)(z), spacing * grid @ densities

    z = np.random.default_rng(1).normal(size=(1, latents.size)) / 2
    with jax.numpy_rank_promotion("allow"):
        found, expected = jax.jit(lambda z: (ours(z), numpyros(z)))(z)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(other).all()
        np.testing.assert_allclose(one, other, rtol=1e-6)


def subsampled(x, arm, y=None):
    a = sample("a", dist.Normal())
    with plate("data", len(x), subsample_size=min(len(x), 1000)) as batch:
        sample("y", dist.Normal(a * x[batch, 0]), obs=y[batch])


def autoregression(x, arm, y=None):
    a = sample("a", dist.Normal())

    def step(last, reward):
        now = sample("y", dist.Normal(a * last), obs=reward)
        return now, None

    scan(step, 0.0, y)


def imputed(x, arm, y=None):
    sample("y", dist.Normal(line(x)), obs=y, obs_mask=~jnp.isnan(y))


def hurdle_in_two_sites(x, arm, y=None):
    mean = line(x)
    sample("any", dist.Bernoulli(logits=mean), obs=y > 0)
    sample("amount", dist.LogNormal(mean).mask(y > 0), obs=y)


def module(wrap):
    def likelihood(mean, x, y):
        return dist.Normal(mean + jax.vmap(wrap(eqx.nn.Linear(2, "scalar", key=KEY)))(x))

    return with_likelihood(likelihood)


def shifted_by(term):
    return with_likelihood(lambda mean, x, y: dist.Normal(mean + term(x, y)))


def censored(x, y):
    numpyro.factor("censored", jnp.where(y >= 10, jnp.log(dist.Normal().cdf(-y)), 0))


KEY = np.zeros(2, np.uint32)
CHANGED = "does not observe the rewards as they are"
OTHER_ROWS = "depends on other rows"
REFUSED = {
    "scaled by y": (
        with_likelihood(lambda m, x, y: dist.Normal(y.mean() + y.std() * m)),
        "depends on the rewards",
    ),
    "lag of y": (autoregression, "depends on the rewards"),
    "noise from y": (with_likelihood(lambda m, x, y: dist.Normal(m, 1 + y.std())), OTHER_ROWS),
    "centred x": (shifted_by(lambda x, y: x[:, 0] - x[:, 0].mean()), OTHER_ROWS),
    "trend": (shifted_by(lambda x, y: jnp.arange(len(x)) / 100), OTHER_ROWS),
    "window": (
        under(lambda x, y: handlers.mask(mask=jnp.arange(len(x)) >= len(x) - 1000)),
        OTHER_ROWS,
    ),
    "mean for a sum": (under(lambda x, y: handlers.scale(scale=1 / len(x))), OTHER_ROWS),
    "log of y": (with_likelihood(normal, jnp.log), CHANGED),
    "clipped y": (with_likelihood(normal, lambda y: jnp.minimum(y, 1e5)), CHANGED),
    "other branch": (shifted_by(lambda x, y: 100.0 if y is None else 0.0), "when y is None"),
    "prior from len(x)": (
        with_extra(lambda x, y: sample("tau", dist.HalfCauchy(len(x) ** -0.5))),
        "'tau' depends on the rows",
    ),
    "censoring": (with_extra(censored), "'censored' depends on the rows"),
    "counted twice": (under(lambda x, y: plate("twice", 2, dim=-2)), "more than once"),
    "NumPy's randomness": (shifted_by(lambda x, y: RNG.normal()), "another density each time"),
    "dropout": (
        shifted_by(lambda x, y: jax.random.uniform(numpyro.prng_key())),
        "another density each time",
    ),
    "no mean": (with_likelihood(lambda m, x, y: dist.Cauchy(m)), "Cauchy, has no mean"),
    "tails too heavy": (with_likelihood(lambda m, x, y: dist.StudentT(1, m)), "has no mean"),
    "subsample": (subsampled, "'data' takes a subsample"),
    # Tracing is enough for the rest.
    "param": (shifted_by(lambda x, y: numpyro.param("c", 0.0)), "'c' is a numpyro.param"),
    "mutable": (shifted_by(lambda x, y: mutable("c", 0.0)), "'c' is a numpyro.mutable"),
    "module without priors": (module(lambda net: eqx_module("net", net)), "numpyro.param"),
    "module with some": (
        module(lambda net: random_eqx_module("net", net, {"weight": dist.Normal()})),
        "numpyro.param",
    ),
    "process": (
        with_likelihood(lambda m, x, y: dist.MultivariateNormal(m, x @ x.T + jnp.eye(len(x)))),
        "multivariate",
    ),
    "sum": (with_likelihood(lambda m, x, y: dist.Normal(m.sum()), jnp.sum), "a sum"),
    "column against row": (
        with_likelihood(lambda m, x, y: dist.Normal(m[:, None])),
        r"shape \(3, 3\).*squeeze",
    ),
    "plate of a fixed size": (under(lambda x, y: plate("data", 100)), "any number of rows"),
    "latent for each row": (
        shifted_by(lambda x, y: sample("z", dist.Normal(jnp.zeros(len(x))))),
        "'z' depends on the rows",
    ),
    "obs_mask": (imputed, "'y_unobserved' depends on the rows"),
    "discrete": (with_extra(lambda x, y: sample("z", dist.Bernoulli(0.5))), "'z' is discrete"),
    "two sites": (hurdle_in_two_sites, r"several observed sites, \['any', 'amount'\]"),
    "forgotten obs": (lambda x, y=None: sample("y", dist.Normal(line(x))), "no observed site"),
    "NumPy on x": (shifted_by(lambda x, y: np.log(x[:, 1])), "jax.numpy"),
    "missing column": (shifted_by(lambda x, y: x[:, 2]), "index 2 is out of bounds"),
}


@pytest.mark.parametrize(("model", "cause"), REFUSED.values(), ids=REFUSED)
def test_it_is_refused_with_the_cause(model, cause):
    with pytest.raises(bb.InputError, match=cause):
        bb.regression(model).support_check(PROBLEM)


def test_a_threshold_serves_only_rewards_that_it_leaves_alone():
    model = with_likelihood(lambda m, x, y: dist.Bernoulli(logits=m), lambda y: y > 0)
    check = bb.regression(model).support_check(PROBLEM)
    check(np.array([0.0, 1.0]))
    with pytest.raises(bb.InputError, match="3 is impossible"):
        check(np.array([0.0, 3.0]))


def on_history(likelihood, observed=lambda rewards: rewards, masked=True):
    def model(history):
        theta = sample("theta", dist.Normal().expand(history.theta_shape).to_event())
        reward = likelihood(history.predictions(theta), history)
        sample("y", reward.mask(history.mask if masked else True), obs=observed(history.rewards))

    return model


def by_arm(history):
    return sample("level", dist.Normal().expand([3]).to_event())[history.chosen]


PADDING = "changes with the padding"
REFUSED_HISTORIES = {
    "unmasked": (on_history(lambda m, h: dist.Normal(m, noise()), masked=False), PADDING),
    "noise from y": (on_history(lambda m, h: dist.Normal(m, h.rewards.std())), PADDING),
    "log of y": (on_history(lambda m, h: dist.Normal(m), jnp.log1p), CHANGED),
    "column against row": (on_history(lambda m, h: dist.Normal(m[:, None])), "squeeze"),
    "levels outside theta": (on_history(lambda m, h: dist.Normal(m + by_arm(h))), "ranks arms"),
    "param": (on_history(lambda m, h: dist.Normal(m + numpyro.param("c", 0.0))), "numpyro.param"),
    "latent for each row": (
        on_history(lambda m, h: dist.Normal(sample("z", dist.Normal(m)))),
        "'z' depends on the rows",
    ),
}


@pytest.mark.parametrize(("model", "cause"), REFUSED_HISTORIES.values(), ids=REFUSED_HISTORIES)
def test_a_model_of_a_history_is_refused_with_the_cause(model, cause):
    with pytest.raises(bb.InputError, match=cause):
        jax.eval_shape(lambda: bb.FGTS(model=model).init(PROBLEM, jax.random.key(0)))


@pytest.mark.parametrize(("link", "has_link"), [(jnp.asarray, False), (jax.nn.softplus, True)])
def test_a_rising_link_may_play_and_is_noted_for_predict(link, has_link):
    model = on_history(lambda m, h: dist.Poisson(link(m)), whole)
    assert of_history.survey(model, PROBLEM).has_link == has_link


def test_a_site_with_too_few_arms_is_refused():
    def model(x, arm, y=None):
        sample("y", dist.Normal(sample("a", dist.Normal().expand([2]))[arm]), obs=y)

    with pytest.raises(bb.InputError, match="by arm past its end"):
        survey(Function(model, PROBLEM))
    survey(Function(model, bb.Problem(arms=2, dim=2, per_arm=True)))


def test_a_chance_beyond_one_has_the_mean_of_its_draws():
    model = with_likelihood(lambda mean, x, y: dist.Bernoulli(mean, validate_args=False))
    x = np.array([[-1.0, 0], [0.3, 0], [2, 0]])
    means = Function(model, PROBLEM).means(
        {"a": 0.0, "b": 1.0}, Rows.of(x, ARMS[:3], np.ones(3)), Units.empty(2)
    )
    np.testing.assert_allclose(means, [0, 0.3, 1])
