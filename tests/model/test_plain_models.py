"""The fast forms against the plain statements in `models/`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer.util import potential_energy
from scipy import optimize, special

import bayesbandit as bb
from bayesbandit.model import laplace
from bayesbandit.priors.pooled import coordinates_of, hierarchy_of
from models import likelihoods
from models.pooled import pooled
from tests.model.examples import Smooth, even_rounds, rewards_for
from tests.support import random_past, state_after

pytestmark = pytest.mark.usefixtures("x64")

BETA, LAMBDA, SCALE = 1.5, 0.2, 0.8
GIVEN = {"inverse_temperature": BETA, "feel_good": LAMBDA, "clip": None, "memory": 64}


@jax.jit
def settled(policy, state):
    """What the model has learnt, once its prior and its noise have settled on each other."""
    model, loss = policy.reward_model, policy.loss
    belief = jax.lax.fori_loop(0, 8, lambda _, b: model.refitted(b, loss), state.belief)
    return model.learnt(belief, loss), model.target(belief, loss)


def assert_alike_up_to_a_constant(fast, plain, shape):
    points = np.random.default_rng(0).normal(size=(6, *shape))
    values = [jax.jit(jax.vmap(potential))(points) for potential in (fast, plain)]
    np.testing.assert_allclose(*(each - each[0] for each in values), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "kind"), [("logistic", "clicks"), ("counts", "counts"), ("revenue", "revenue")]
)
def test_a_likelihood_has_the_potential_of_its_plain_model(name, kind):
    features, chosen, scores = random_past(60, 3, 3)
    past = features, chosen, rewards_for(kind, 2 * scores, np.random.default_rng(1))
    policy = bb.FGTS(bb.priors.Gaussian(scale=SCALE), model=getattr(bb.recipes, name), **GIVEN)
    learnt, target = settled(policy, state_after(policy, *past))

    readout = learnt.readout
    settings = {"power": 2 * BETA * readout.variance, "tilt": BETA * LAMBDA * readout.slope}
    if kind == "clicks":
        rate = (past[2].sum() + 0.5) / 61
        np.testing.assert_allclose([readout.variance, readout.slope], rate * (1 - rate))
    elif kind == "counts":
        settings["dispersion"] = learnt.fits[0].dispersion
    else:
        settings |= {"noise": readout.noises[1] ** 0.5, "miss_rate": readout.miss_rate}

    def plain(z):
        sites = {site: value[0] for site, value in target.sites(z).items()}
        arguments = tuple(map(jnp.asarray, past))
        return potential_energy(
            getattr(likelihoods, name), arguments, settings | {"scale": SCALE}, sites
        )

    assert_alike_up_to_a_constant(target.potential, plain, target.shape)


def test_the_pooled_prior_has_the_mean_and_covariance_of_its_plain_model():
    numbers, chosen, rewards = even_rounds("numbers", 60)
    contexts = np.column_stack([100 + 10 * numbers, np.ones(60)])
    policy = bb.FGTS(bb.priors.Pooled(), **GIVEN | {"feel_good": 0})
    learnt, target = settled(policy, state_after(policy, contexts, chosen, rewards, arms=3))
    likelihood, sums = learnt.parts[0].likelihood, learnt.fits[0].statistics
    posterior = jax.jit(hierarchy_of)(
        likelihood, sums, coordinates_of(sums), likelihood.noise(sums)
    )

    # The plain model gets the standardised number and the level. The intercept is spanned by those.
    standardised = np.column_stack([(numbers - numbers.mean()) / numbers.std(), np.ones(60)])
    scales = np.sqrt(posterior.prior_variance[:, [0, 2]] / (2 * BETA))
    settings = {"shared_scale": scales[0], "own_scale": scales[1:], "feel_good": 0.0}
    past = standardised, chosen, rewards - rewards.mean()

    def energy(rows):
        sites = {"shared": rows[:2], "own": rows[2:].reshape(3, 2)}
        return potential_energy(pooled, past, settings | {"inverse_temperature": BETA}, sites)

    covariance = np.linalg.inv(jax.hessian(energy)(np.zeros(8)))
    mean = -covariance @ jax.grad(energy)(np.zeros(8))
    to_scores = np.vstack([np.kron(np.append(1, arm), standardised[:2]) for arm in np.eye(3)])

    def scores(z):
        return (target.theta(z) @ contexts[:2].T).ravel()

    root = jax.jacobian(scores)(np.zeros(target.shape)).reshape(6, -1)
    expected = to_scores @ mean + rewards.mean()
    np.testing.assert_allclose(scores(np.zeros(target.shape)), expected, atol=1e-4)
    np.testing.assert_allclose(root @ root.T, to_scores @ covariance @ to_scores.T, atol=1e-5)


def test_your_own_prior_gives_the_posterior_of_dense_algebra():
    features, chosen, rewards = random_past(60, 3, 3)
    policy = bb.FGTS(Smooth(), **GIVEN)
    _, target = settled(policy, state_after(policy, features, chosen, rewards))
    played = features[np.arange(60), chosen]
    precision = Smooth().distribution(3).precision_matrix + 2 * BETA * played.T @ played
    root = target.spread * target.root[0]
    np.testing.assert_allclose(root @ root.T, np.linalg.inv(precision), atol=1e-9)
    np.testing.assert_allclose(precision @ target.mean[0], 2 * BETA * rewards @ played)


def test_past_the_window_the_fit_stays_close_to_that_of_all_rows():
    numbers, chosen, rewards = even_rounds("clicks", 3 * laplace.WINDOW)
    contexts = np.column_stack([numbers, np.ones(len(numbers))])
    policy = bb.FGTS(model=bb.likelihoods.Bernoulli(scale=2.0), memory=8)
    fit = state_after(policy, contexts, chosen, rewards, arms=3).belief.fit.fit
    x, y = contexts[chosen == 1], rewards[chosen == 1]

    def potential(theta):
        return np.logaddexp(0, x @ theta).sum() - y @ x @ theta + fit.penalty.ridge @ theta**2 / 2

    mode = optimize.minimize(potential, np.zeros(2)).x
    chances = special.expit(x @ mode)
    precision = x.T * (chances * (1 - chances)) @ x + np.diag(fit.penalty.ridge)
    error = fit.mean[1] - mode
    assert error @ precision @ error < 0.2**2
    np.testing.assert_allclose(fit.root[1].T @ precision @ fit.root[1], np.eye(2), atol=0.06)
