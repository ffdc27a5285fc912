import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import bayesbandit as bb
from bayesbandit.analysis import arviz
from tests.support import paper_fgts, random_past

pytestmark = pytest.mark.arviz

NORMAL = np.random.default_rng(0).normal(size=(4, 1000))


def data_of(values, **stats):
    def dataset(**arrays):
        return xr.Dataset({name: (("chain", "draw"), array) for name, array in arrays.items()})

    return arviz.assemble(posterior=dataset(theta=values), sample_stats=dataset(**stats))


def test_independent_draws_pass():
    diagnosis = bb.diagnose(data_of(NORMAL))
    assert diagnosis.ok
    assert diagnosis.table.mcse_mean.item() == pytest.approx(4000**-0.5, rel=0.1)
    assert "pass every check" in str(diagnosis)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: data_of(NORMAL + 5 * np.eye(4)[:, :1]), "a mode of their own"),
        (lambda: data_of(NORMAL[:, :50]), "independent draws"),
        (lambda: data_of(NORMAL, diverging=NORMAL > 3), "diverged"),
        (lambda: data_of(np.where(NORMAL > 3, np.nan, NORMAL)), "not finite"),
        (lambda: data_of(0 * NORMAL), "No chain moves"),
        (lambda: data_of(NORMAL, acceptance_rate=0 * NORMAL), "under 5%"),
    ],
)
def test_each_sickness_is_named(data, words):
    diagnosis = bb.diagnose(data())
    assert not diagnosis.ok
    assert words in str(diagnosis)


@pytest.mark.parametrize(
    ("search", "note", "can_add_jumps"),
    [
        ("jumps", "sought only from the optimistic points", False),
        ("starts", "whether each mode has its share", True),
        ("off", "no search for other modes", True),
        ("none", "no search for other modes", False),
    ],
)
def test_the_verdict_says_what_was_done_about_modes(search, note, can_add_jumps):
    data = data_of(NORMAL + 5 * np.eye(4)[:, :1])
    data.posterior.attrs["mode_search"] = search
    diagnosis = bb.diagnose(data)
    assert note in diagnosis.notes[0]
    assert ("jump=True" in diagnosis.problems[0]) == can_add_jumps


def test_what_cannot_be_diagnosed_is_refused():
    for data, cause in ((NORMAL, "ArviZ data"), (data_of(NORMAL[:1]), "2 chains")):
        with pytest.raises(bb.InputError, match=cause):
            bb.diagnose(data)


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning", "ignore::FutureWarning"
)
def test_arviz_takes_a_posterior_as_it_is():
    features, chosen, rewards = random_past(30, 2, 1)
    arms = ["red", "green"]
    agent = bb.Agent(bb.FGTS(), arms=arms).fit(features[:, 0], np.array(arms)[chosen], rewards)
    data = agent.posterior(draws=200)
    az = arviz._arviz()
    assert "theta[green, intercept]" in az.summary(data).index
    np.testing.assert_array_equal(data.observed_data["reward"], rewards)
    assert data.constant_data["feel_good"] == data.posterior.attrs["feel_good"] > 0
    assert "no credible intervals" in data.posterior.attrs["note"]
    for plot in (az.plot_trace, az.plot_rank, az.plot_pair, az.plot_energy):
        plot(data)
        assert any(ax.has_data() for ax in plt.gcf().axes)
        plt.close("all")


def test_a_policy_is_not_taken_for_an_agent():
    with pytest.raises(bb.InputError, match=r"takes a bb\.Agent"):
        bb.compare_samplers(bb.LinTS())


def test_exact_draws_are_not_biased():
    agent = bb.Agent(bb.LinTS()).fit(*random_past(20, 4, 3))
    comparison = bb.compare_samplers(agent, {"plain": "exact"}, draws=1000)
    assert list(comparison.biased) == [False]
    ax = comparison.plot()
    assert [text.get_text() for text in ax.texts] == ["plain"]
    plt.close(ax.figure)


def test_a_comparison_shows_the_bias_that_r_hat_cannot():
    policy = paper_fgts(1.0, inverse_temperature=2, feel_good=0)
    agent = bb.Agent(policy, seed=1).fit(*random_past(20, 3, 6))
    comparison = bb.compare_samplers(agent, ["mala", "ula"], draws=4000)
    assert comparison.attrs["reference"] == "exact draws"
    assert (comparison.r_hat < 1.01).all()
    assert list(comparison.biased) == [False, True]
    assert comparison.variance_error["ula"] == pytest.approx(1 / (1 - 0.6**2 / 4) - 1, abs=0.04)
    ax = comparison.plot()
    assert [text.get_text() for text in ax.texts] == ["mala", "ula (biased)"]
    plt.close(ax.figure)
