"""`trace` gives the draws that were played, and `diagnose` judges those."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.analysis import arviz, play_diagnosis
from tests.support import draws_of

ARMS = np.eye(2)
TRAP = bb.envs.Arrays(ARMS, [0.5, 1], noise=0.2)
ROUNDS = 1000


def trapped(sampler, feel_good=0.1):
    prior = bb.priors.Gaussian(scale=[1, 0.1])
    return bb.FGTS(prior, inverse_temperature=12.5, feel_good=feel_good, sampler=sampler)


def played_by(agent, rounds, **options):
    arms = []
    for noise in np.random.default_rng(0).normal(0, 0.2, rounds):
        decision = agent.choose(ARMS, **options)
        agent.update(decision, [0.5, 1][decision.arm] + noise)
        arms.append(decision.arm)
    return arms


@pytest.fixture(scope="module")
def result():
    policies = {"mala": trapped("mala"), "auto": trapped("auto"), "UCB": bb.UCB()}
    return bb.simulate(TRAP, policies, rounds=ROUNDS)


@pytest.fixture(scope="module")
def diagnosis(result):
    return bb.diagnose(result)


@pytest.mark.arviz
def test_a_trace_holds_the_draws_that_picked_the_arms(result):
    trace = result.trace("auto")
    played = result.data.sel(policy="auto", run=0)
    np.testing.assert_array_equal(draws_of(trace)[0].argmax(1), played["arm"])
    stats = arviz.group(trace, "sample_stats")
    np.testing.assert_allclose(stats["acceptance_rate"][0], played["acceptance"], atol=1e-6)


def test_a_stuck_run_is_flagged_although_fresh_chains_pass(result, diagnosis):
    assert result.data["arm"].sel(policy="mala")[0, 100:].max() == 0
    assert bb.diagnose(result.posterior("mala", sampler="auto")).ok
    assert not diagnosis.ok
    assert diagnosis.followed.to_dict() == {("mala", 0): False, ("auto", 0): True}
    text = repr(diagnosis)
    assert " to 999 arm 0 had 100% of the choices, where the posterior gives it " in text
    assert "Try giving the sampler jump=True" in text
    assert "Not checked: modes that need several arms" in text
    assert "for want of a sampler: 'UCB'" in text


def test_the_plot_has_four_panels_and_marks_the_failed_windows(diagnosis):
    figure = diagnosis.plot()
    labels = [ax.get_ylabel().split()[0] for ax in figure.axes]
    assert labels == ["Acceptance", "Step", "R-hat", "Distance"]
    crosses = [line for line in figure.axes[-1].lines if line.get_color() == "black"]
    assert sum(len(line.get_xdata()) for line in crosses) == (~diagnosis.table["ok"]).sum() > 0
    plt.close(figure)


def test_samplers_are_compared_in_a_world_by_regret_error_and_verdict():
    samplers = {"auto": "auto", "mala": "mala", "wild ula": bb.samplers.ULA(step_size=3.0)}
    comparison = bb.compare_samplers(TRAP, samplers, policy=trapped("auto"), rounds=ROUNDS, runs=1)
    assert comparison["ok"].tolist() == [True, False, False]
    assert comparison.loc["mala", "regret"] > 5 * comparison.loc["auto", "regret"]
    assert "diverged" in comparison.loc["wild ula", "problem"]
    assert comparison.loc["auto", "mean_error"] < 0.1
    assert abs(comparison.loc["auto", "variance_error"]) < 0.1
    assert comparison.loc["auto", "ess"] > 0.7 * ROUNDS
    assert comparison.loc["mala", "mean_error"] > 10
    assert comparison.loc["wild ula", ["ess_per_second", "mean_error"]].isna().all()
    figure = comparison.plot().figure
    assert len(figure.axes) == 4
    assert "Diverged: wild ula" in [text.get_text() for text in figure.legends[0].texts]
    plt.close(figure)


def test_the_bias_of_a_long_ula_step_is_flagged_and_measured():
    policy = trapped(bb.samplers.ULA(step_size=1.5), feel_good=0.0)
    diagnosis = bb.diagnose(bb.simulate(TRAP, policy, rounds=ROUNDS))
    assert "biased by its step. Try giving the sampler step_size=0.75" in diagnosis.problems[0]
    assert diagnosis.table["variance_ratio"].mean() == pytest.approx(1 / (1 - 1.5**2 / 4), rel=0.2)


def test_a_trace_shows_an_arm_that_has_since_been_removed():
    agent = bb.Agent(bb.FGTS(sampler="exact"), arms=["red", "green", "blue"])
    played = [agent.choose().arm for _ in range(20)]
    agent.remove_arm("red")
    trace = agent.trace()
    names = trace.posterior["arm"].values
    assert "red" in played
    assert names[trace.observed_data["chosen"].values].tolist() == played


def test_a_stuck_agent_is_caught_also_from_its_file_and_then_cured(tmp_path):
    agent = bb.Agent(trapped("mala"))
    arms = played_by(agent, 1100)
    assert draws_of(agent.trace())[0].argmax(1).tolist() == arms[512:]
    assert not bb.diagnose(agent).ok

    agent.save(tmp_path / "agent.bb")
    loaded = bb.Agent.load(tmp_path / "agent.bb")
    with pytest.raises(bb.InputError, match="no decision since it was made, loaded"):
        loaded.trace()
    verdict = bb.diagnose(loaded)
    assert not verdict.ok
    assert "judges the next 512 choices" in verdict.notes[0]

    agent.use_sampler("auto")
    arms = played_by(agent, 300)
    assert draws_of(agent.trace())[0].argmax(1).tolist() == arms
    assert np.mean(arms) > 0.5


def test_a_trace_marks_the_draws_that_a_propensity_replaced():
    agent = bb.Agent(trapped("auto"))
    arms = played_by(agent, 3) + played_by(agent, 2, propensity=True)
    arms += [decision.arm for decision in agent.choose_batch([ARMS] * 2)]
    trace = agent.trace()
    played = arviz.group(trace, "sample_stats")["played"].values[0]
    assert played.tolist() == [True, True, True, False, False, True, True]
    assert arviz.group(trace, "observed_data")["chosen"].values.tolist() == arms


SIZES = {"dim": 2, "arms": 3, "noise": 0.3}


@pytest.mark.parametrize(
    "policy",
    [
        bb.FGTS(bb.priors.LowRank(rank=1, tasks=2)),
        bb.Restart(bb.PerTask(bb.FGTS(bb.priors.Finite.net(dim=2, epsilon=0.2))), every=100),
    ],
    ids=["LowRank", "Finite, in wrappers"],
)
def test_sound_play_passes_under_other_priors(policy):
    result = bb.simulate(bb.envs.Lifelong(tasks=2, rank=1, **SIZES), policy, rounds=130)
    diagnosis = bb.diagnose(result)
    assert diagnosis.ok, diagnosis
    assert len(diagnosis.table) == 1


LOW_RANK = bb.priors.LowRank(rank=1, tasks=2)
WALK = {"inverse_temperature": 1, "feel_good": 0.1, "horizon": 100}


@pytest.mark.parametrize(
    ("policy", "offered", "withheld"),
    [
        (bb.FGTS(model=bb.recipes.network, sampler="nuts"), "sampler jump=True", "NUTS"),
        (bb.FGTS(sampler=bb.samplers.MALA(jump=True, step_size=2)), "step_size=None", "jump"),
        (bb.FGTS(sampler=bb.samplers.Auto(chains=16, spaced=False)), "steps=4", "Auto"),
        (bb.FGTS(LOW_RANK), "HMC(jump=True)", "chains"),
        (bb.FGTS(bb.priors.Drifting(path_length=1), sampler="lmc", **WALK), "Auto", "jump"),
    ],
)
def test_advice_is_what_the_policy_accepts_and_lacks(policy, offered, withheld):
    evidence = play_diagnosis.Evidence(np.arange(1), {}, {}, policy)
    advice = play_diagnosis._advice(play_diagnosis.Fault.ARMS, evidence)
    assert offered in advice
    assert withheld not in advice


def test_play_on_minibatches_is_said_to_make_no_jumps():
    reports = {"acceptance": np.full(1, np.nan), "step_size": np.ones(1), "jumped": np.zeros(1)}
    evidence = play_diagnosis.Evidence(np.arange(1), reports, {}, bb.FGTS(model=bb.recipes.network))
    assert "makes no jumps" in evidence.unchecked[0]


def test_a_run_that_goes_another_way_is_refused(result, tmp_path):
    result.save(tmp_path / "result.nc")
    changed = bb.load_result(tmp_path / "result.nc", policies={"auto": trapped("auto", 0.05)})
    with pytest.raises(bb.InputError, match=r"cannot be replayed as it was played.* in round \d"):
        changed.trace("auto")


def test_what_cannot_be_judged_is_refused_with_the_reason(result):
    with pytest.raises(bb.InputError, match="UCB"):
        result.trace("UCB")
    with pytest.raises(bb.InputError, match="too few decisions"):
        bb.diagnose(bb.Agent(bb.FGTS()))
    with pytest.raises(bb.InputError, match="at least 32 rounds"):
        bb.compare_samplers(TRAP, ["mala"], rounds=10)
    with pytest.raises(bb.InputError, match="are for a world"):
        bb.compare_samplers(bb.Agent(bb.FGTS()), rounds=100)
    with pytest.raises(bb.InputError, match="are for an agent's posterior"):
        bb.compare_samplers(TRAP, draws=100)
