"""Which bounds fit a result, whether their assumptions hold, and how they are drawn."""

import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import bayesbandit as bb
from bayesbandit import envs, priors, theory
from bayesbandit.simulation.result import Result, gathered

ROUNDS = 20_000
COINS = envs.MultiArmed([0.1, 0.8])
MEMBERS = np.vstack([priors.Finite.net(dim=2, epsilon=0.1).thetas, COINS.means])
NET = priors.Finite(MEMBERS[..., None])
RADIUS = theory.tuning.oful_radius(dim=2, rounds=ROUNDS, noise=0.5)
PROVEN = {
    "Appendix D": bb.FGTS(NET, inverse_temperature=0.01, feel_good=0.1),
    "OFUL": bb.LinUCB(radius=RADIUS, ridge=1),
    "Theorem 5.1": bb.DSOFUL.from_theorem(dim=2, gap=0.7, noise=0.5),
}
SIZES = {"dim": 4, "arms": 3, "noise": 0.1}
MISSPECIFIED = envs.Arrays([[1.0], [0.5]], [0.2, 0.6], noise=0)
DRIFTING = envs.Drifting(path_length=0.1, **SIZES)
LIFELONG = envs.Lifelong(tasks=9, rank=1, **SIZES)
MDP = envs.LinearMDP(states=2, actions=2, stages=2, dim=2)


@pytest.fixture(scope="module")
def proven():
    return bb.simulate(COINS, PROVEN, rounds=ROUNDS, runs=2)


def recorded(env, policy, rounds=100):
    """A result whose regret is 0.02·√t, with nothing simulated."""
    regret = np.diff(0.02 * np.sqrt(np.arange(rounds + 1)))[None, None]
    coords = {"policy": ["it"], "run": [0], "round": range(rounds)}
    data = xr.Dataset({"regret": (tuple(coords), regret)}, coords, attrs={"seed": 0})
    return Result(data, env, {"it": policy})


def row(result, bound):
    return theory.compare(result).set_index("bound").loc[bound]


def test_regret_stays_under_each_bound_whose_assumptions_hold(proven):
    table = theory.compare(proven).set_index(["policy", "bound"]).sort_index()
    for name, above in zip(PROVEN, (False, False, True), strict=True):
        found = table.loc[name, name].squeeze()
        assert found.assumptions_hold, found.note
        assert 0 < found.regret < found.value
        assert found.above_trivial == above
    thin = theory.compare(proven.thinned(300))
    np.testing.assert_allclose(thin.regret, theory.compare(proven).regret, rtol=1e-4)


def algorithm_1(prior=NET, **settings):
    return bb.FGTS(prior, **{"inverse_temperature": 0.01, "feel_good": 0.1} | settings)


@pytest.mark.parametrize(
    ("bound", "env", "policy", "words"),
    [
        ("Appendix D", envs.MultiArmed([0.1, 0.8], noise=0.1), algorithm_1(), "within ±1"),
        ("Appendix D", envs.MultiArmed([0.8, 0.9]), algorithm_1(), "‖θ‖"),
        ("Appendix D", COINS, algorithm_1(inverse_temperature=1), "β"),
        ("Appendix D", COINS, algorithm_1(feel_good=0), "λ"),
        ("Appendix D", COINS, algorithm_1(clip=0.5), "clipped"),
        ("Appendix D", COINS, algorithm_1(priors.Finite([[[0], [-1]]])), "cover"),
        ("Appendix D", COINS, algorithm_1(priors.Finite(2 * NET.thetas)), "unit ball"),
        ("OFUL", COINS, bb.Doubling(PROVEN["OFUL"]), "Doubling"),
        ("OFUL", COINS, bb.LinUCB(radius=1, ridge=1), "radius"),
        ("OFUL", COINS, bb.LinUCB(radius=9), "ridge"),
        ("OFUL", MISSPECIFIED, PROVEN["OFUL"], "widened"),
        ("OFUL", envs.Linear(degrees_of_freedom=3, **SIZES), PROVEN["OFUL"], "sub-Gaussian"),
        ("Theorem 5.1", COINS, bb.DSOFUL.from_gap(gap=0.7, dim=2), "not the theorem's"),
        ("Theorem 5.1", MISSPECIFIED, bb.DSOFUL(), "ζ = 0.4"),
        (
            "Theorem 5.4",
            envs.HardInstance(dim=4, arms=3, gap=0.1),
            bb.Uniform(),
            "more rounds than arms",
        ),
        ("H⁵d³ log K/Δ", MDP, bb.DSLSVI(), "only their orders"),
    ],
)
def test_a_broken_assumption_is_named(bound, env, policy, words):
    found = row(recorded(env, policy), bound)
    assert not found.assumptions_hold
    assert words in found.note


@pytest.mark.parametrize(
    ("env", "policy", "last"),
    [
        (envs.Linear(misspecification=0.1, **SIZES), bb.FGTS(), 60),
        (envs.Linear(**SIZES), bb.Doubling(bb.LinTS()), 80),
        (envs.Linear(**SIZES), bb.Greedy(), None),
        (envs.Linear(dim=4, arms=3, clicks=True), bb.FGTS(), None),
        (envs.FixedArms(gap=0.2, **SIZES), bb.DSOFUL(), 80),
        (envs.Switching(switches=9, **SIZES), bb.FGTS(priors.Switching()), 120),
        (envs.Switching(switches=9, **SIZES), bb.LinUCB(), None),
        (DRIFTING, bb.FGTS(priors.Drifting()), 40 + 10 * 4 ** (5 / 6)),
        (LIFELONG, bb.FGTS(priors.LowRank(rank=1, tasks=9)), 100),
        (LIFELONG, bb.PerTask(bb.LinUCB()), 120),
        (None, None, None),
    ],
)
def test_the_rate_fits_world_and_policy(env, policy, last):
    rate = theory.rate(recorded(env, policy).thinned(30), "it")
    if last is None:
        assert rate is None
    else:
        assert len(rate) == 4
        assert rate[-1] == pytest.approx(last)


def test_a_sweep_has_rows_and_constants_for_each_point():
    worlds = {arms: envs.MultiArmed(np.arange(arms) / 9) for arms in (2, 4)}
    points = {(arms,): recorded(env, bb.LinUCB()) for arms, env in worlds.items()}
    swept = gathered(["env.arms"], points)
    rows = theory.compare(swept).query("kind == 'rate' and side == 'upper'")
    constants = dict(zip(rows["env.arms"], rows.constant, strict=True))
    assert constants == pytest.approx({2: 0.01, 4: 0.005})
    with pytest.raises(bb.InputError, match="pick one point"):
        theory.rate(swept, "it")


def test_worlds_without_theory(proven):
    clicks = theory.compare(recorded(envs.Linear(dim=4, arms=3, clicks=True), bb.FGTS()))
    assert clicks[["bound", "value"]].values.tolist() == [["trivial", 100]]
    lost = dataclasses.replace(proven, env=None)
    with pytest.warns(UserWarning, match="was not saved"):
        assert theory.compare(lost).value.isna().all()
    with pytest.warns(UserWarning, match="was not saved"):
        plt.close(lost.plot(theory=True).figure)


def test_bounds_rates_and_fits_have_columns_of_their_own():
    table = theory.compare(recorded(COINS, bb.LinUCB())).set_index(["kind", "side"])
    filled = table[["value", "rate", "constant", "above_trivial"]].notna()
    assert {row: list(filled.columns[cells]) for row, cells in filled.iterrows()} == {
        ("explicit", "upper"): ["value", "above_trivial"],
        ("rate", "upper"): ["rate", "constant"],
        ("rate", "lower"): ["rate"],
    }
    assert table.rate.dropna().tolist() == pytest.approx([20, 20])  # d√T


def legend_of(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize("placed_by_hand", [False, True])
def test_bounds_get_a_panel_and_leave_the_curves_their_scale(placed_by_hand):
    ax = plt.figure().add_axes((0.2, 0.2, 0.7, 0.7)) if placed_by_hand else None
    curves, bounds = recorded(COINS, bb.LinUCB()).plot(ax=ax, theory=True).figure.axes
    assert bounds.get_position().y1 < curves.get_position().y0
    assert (curves.get_yscale(), bounds.get_yscale()) == ("linear", "log")
    assert curves.get_ylim() == pytest.approx((0, 0.2), rel=0.1)
    assert list(legend_of(curves)) == ["it", "Fit to it: 0.01 × [d√T]"]

    (label, oful), (trivial_label, trivial) = legend_of(bounds).items()
    assert label.endswith("assumptions not met, above trivial")
    assert trivial_label == "Trivial bound: 70"
    assert (oful.get_color(), trivial.get_color()) == ("0.6", "black")
    low, high = bounds.get_ylim()
    assert all(low < line.get_ydata()[-1] < high for line in bounds.lines)
    assert bounds.lines[0].get_ydata()[-1] == pytest.approx(0.2)  # the measured curve, again
    plt.close("all")


def test_a_bound_that_policies_share_is_drawn_once(proven):
    _, bounds = proven.thinned(300).plot(theory=True).figure.axes
    assert len(legend_of(bounds)) == len(PROVEN) + 1
    plt.close("all")
