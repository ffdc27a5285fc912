"""`posterior(bayes=True)`, against densities and posteriors that are known."""

import pickle
from functools import cache

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesbandit as bb
from bayesbandit.analysis import arviz
from bayesbandit.likelihoods import densities
from bayesbandit.likelihoods.tabulated import tabulated

ROUNDS = 200
RNG = np.random.default_rng(0)
CONTEXTS = RNG.normal(size=(ROUNDS, 2))
ARMS = RNG.integers(2, size=ROUNDS)
SCORES = CONTEXTS @ [0.5, -0.3] + 0.5 * ARMS
NUMBERS = SCORES + 0.5 * RNG.normal(size=ROUNDS)
CLICKS = RNG.binomial(1, special.expit(SCORES - 2.5))
REVENUE = RNG.binomial(1, 0.4, ROUNDS) * RNG.lognormal(3 + SCORES, 0.5)
SETTINGS = {"bayes": True, "draws": 400, "warmup": 100}


def fitted(policy, rewards):
    return bb.Agent(policy, arms=[0, 1]).fit(CONTEXTS, ARMS, rewards)


@cache
def of_numbers():
    return fitted(bb.LinTS(), NUMBERS).posterior(**SETTINGS)


def values(data, group, name="reward"):
    return arviz.group(data, group)[name].values


def scores_in(data, site="theta"):
    """a·θ by chain, draw and round, from nothing but the data."""
    weights = values(data, "posterior", site)[:, :, values(data, "constant_data", "chosen")]
    return (weights * values(data, "constant_data", "features")).sum(-1)


def loo(data):
    found = arviz._arviz().loo(data)
    return (found.elpd, found.p) if hasattr(found, "elpd") else (found.elpd_loo, found.p_loo)


@pytest.mark.arviz
@pytest.mark.filterwarnings("ignore")
def test_arviz_needs_no_help():
    az, data = arviz._arviz(), of_numbers()
    elpd, parameters = loo(data)
    assert parameters == pytest.approx(6, abs=1.5)
    assert elpd == pytest.approx(stats.norm(SCORES, 0.5).logpdf(NUMBERS).sum() - 3, abs=6)

    blind = bb.Agent(bb.LinTS(), arms=[0, 1]).fit(0 * CONTEXTS, ARMS, NUMBERS)
    assert az.compare({"blind": blind.posterior(**SETTINGS), "full": data}).index[0] == "full"
    if az.__version__.startswith("0."):
        az.plot_ppc(data, num_pp_samples=5), az.plot_ppc(data, group="prior", num_pp_samples=5)
    else:
        az.plot_ppc_dist(data), az.plot_ppc_dist(data, group="prior_predictive")


@pytest.mark.arviz
def test_large_groups_are_filled_only_when_read_and_are_the_same_in_parts():
    predictive = arviz.group(fitted(bb.LinTS(), NUMBERS).posterior(**SETTINGS), "prior_predictive")
    assert not predictive["reward"].variable._in_memory
    part = predictive["reward"].isel(round=slice(120, 140)).values
    copied = pickle.loads(pickle.dumps(predictive))
    np.testing.assert_array_equal(part, predictive["reward"].values[..., 120:140])
    np.testing.assert_array_equal(copied["reward"], predictive["reward"])


def test_the_plain_intervals_cover_the_truth_and_stand_beside_the_played_ones():
    env = bb.envs.Linear(dim=40, arms=5, noise=0.2)
    result = bb.simulate(env, bb.FGTS(), rounds=100, runs=8)
    covered = []
    for run in range(8):
        data = result.posterior("FGTS", run=run, **SETTINGS)
        low, high = np.quantile(values(data, "posterior", "theta"), [0.05, 0.95], axis=(0, 1))
        truth = values(data, "constant_data", "true_theta")
        covered.append((low < truth) & (truth < high))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)

    played = result.posterior("FGTS", run=7, draws=400, warmup=100)
    assert "log_likelihood" not in played
    plain, cold = bb.plot_posterior(played).axes[0].containers
    widths = [np.ptp(each[2][0].get_segments(), axis=1)[:, 1] for each in (plain, cold)]
    np.testing.assert_allclose(widths[0], high - low, rtol=0.2)
    assert (widths[1] < widths[0] / 2).all()


def test_clicks_are_judged_by_probabilities_under_either_likelihood():
    logistic = fitted(bb.FGTS(model=bb.recipes.logistic), CLICKS).posterior(**SETTINGS)
    expected = stats.bernoulli(special.expit(scores_in(logistic))).logpmf(CLICKS)
    np.testing.assert_allclose(values(logistic, "log_likelihood"), expected, atol=1e-9)
    assert values(logistic, "posterior_predictive").mean() == pytest.approx(CLICKS.mean(), abs=0.01)
    # The Gaussian's density would beat this by 40.
    gaussian = fitted(bb.LinTS(), CLICKS).posterior(**SETTINGS)
    assert loo(gaussian)[0] == pytest.approx(loo(logistic)[0], abs=8)


def test_revenue_has_the_density_of_its_own_currency():
    data = fitted(bb.FGTS(model=bb.recipes.revenue), REVENUE).posterior(**SETTINGS)
    paid = REVENUE > 0
    of_amounts = stats.lognorm(0.5, scale=np.exp(3 + SCORES[paid])).logpdf(REVENUE[paid])
    truth = stats.bernoulli(0.4).logpmf(paid).sum() + of_amounts.sum()
    assert loo(data)[0] == pytest.approx(truth - 6, abs=9)
    assert values(data, "posterior_predictive").mean() == pytest.approx(REVENUE.mean(), rel=0.15)


def counted(x, y=None):
    w = numpyro.sample("w", dist.Normal(0, 0.5).expand([x.shape[1]]).to_event(1))
    numpyro.sample("y", dist.Poisson(jnp.exp(x @ w)), obs=y)


def test_a_regression_has_its_own_likelihood_and_prior():
    counts = np.random.default_rng(1).poisson(np.exp(SCORES))
    data = fitted(bb.FGTS(model=bb.regression(counted)), counts).posterior(**SETTINGS)
    expected = stats.poisson(np.exp(scores_in(data, "w"))).logpmf(counts)
    np.testing.assert_allclose(values(data, "log_likelihood"), expected, atol=1e-9)
    assert values(data, "prior", "w").std() == pytest.approx(0.5, rel=0.05)
    predicted = values(data, "posterior_predictive")
    assert predicted.dtype == values(data, "observed_data").dtype == int
    assert predicted.mean() == pytest.approx(counts.mean(), rel=0.05)


def test_each_task_explains_its_own_rounds_and_a_saved_agent_keeps_them(tmp_path):
    tasks = np.arange(ROUNDS) % 2
    rewards = np.where(tasks, NUMBERS, 10 - NUMBERS)
    agent = bb.Agent(bb.PerTask(bb.LinTS()), arms=[0, 1]).fit(CONTEXTS, ARMS, rewards, task=tasks)
    wrong, gone = (agent.choose(context, task=1) for context in CONTEXTS[:2])
    agent.update(wrong, 5.0), agent.update(gone, 0.5)
    agent.correct(wrong, 0.0), agent.retract([gone])
    agent.save(tmp_path / "agent.bb")

    data = bb.Agent.load(tmp_path / "agent.bb").posterior(**SETTINGS)
    np.testing.assert_array_equal(values(data, "observed_data"), [*rewards, 0])
    features = values(data, "constant_data", "features")
    np.testing.assert_array_equal(features[:, :2], [*CONTEXTS, CONTEXTS[0]])
    errors = values(data, "posterior_predictive").mean((0, 1))[:-1] - rewards
    assert errors.std() == pytest.approx(0.5, rel=0.15)


def test_rounds_that_the_draws_are_not_of_get_no_likelihood():
    agent = fitted(bb.Restart(bb.LinTS(), every=150), NUMBERS)
    with pytest.warns(UserWarning, match="present θ alone") as caught:
        data = agent.posterior(**SETTINGS)
    assert "log_likelihood" not in data
    assert caught[0].filename == __file__


def fitted_at(scores, rewards):
    return densities.Fitted(scores[None, None], rewards, np.ones(len(rewards)))


def test_counts_that_vary_more_than_poisson_get_a_negative_binomial():
    rng = np.random.default_rng(2)
    scores, family = np.full(4000, np.log(4)), stats.nbinom(2, 1 / 3)
    counts = family.rvs(4000, random_state=rng).astype(float)
    density = densities.counts(fitted_at(scores, counts))
    found = density.log_prob(scores[None, None], counts)
    assert found.mean() == pytest.approx(family.logpmf(counts).mean(), abs=0.003)
    assert density.rewards(scores[None, None], rng).var() == pytest.approx(12, rel=0.15)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    ("log_prob", "low", "family"),
    [
        (lambda s, r: -s - r * jnp.exp(-s), 0, lambda s: stats.expon(scale=np.exp(s))),
        (lambda s, r: -jnp.abs(r - s), -1e30, stats.laplace),  # which lacks a constant
        (lambda s, r: dist.Poisson(jnp.exp(s)).log_prob(r), 0, lambda s: stats.poisson(np.exp(s))),
    ],
)
def test_a_likelihood_of_ones_own_is_drawn_from_by_its_log_density(log_prob, low, family):
    rng = np.random.default_rng(3)
    scores = rng.normal(1, 0.5, 4000)
    truth = family(scores)
    rewards = truth.rvs(random_state=rng).astype(float)
    density = tabulated(log_prob, (low, 1e30), fitted_at(scores, rewards))
    expected = getattr(truth, "logpmf" if density.are_whole else "logpdf")(rewards)
    np.testing.assert_allclose(
        density.log_prob(scores[None, None], rewards)[0], expected, atol=2e-3
    )
    errors = (density.rewards(scores[None, None], rng)[0] - truth.mean()) / truth.std()
    assert errors.mean() == pytest.approx(0, abs=0.06)
    assert errors.std() == pytest.approx(1, abs=0.1)


@pytest.mark.usefixtures("x64")
def test_no_rewards_are_drawn_from_part_of_a_density():
    counts = np.arange(50.0) % 5
    without_factorial = tabulated(
        lambda s, r: r * s - jnp.exp(s), (0, 1e30), fitted_at(np.ones(50), counts)
    )
    assert without_factorial.rewards is None
