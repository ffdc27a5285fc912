"""What every prior does, in both layouts. A new one must have an example here."""

import itertools
import json
import zipfile

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit import priors
from bayesbandit.core.component import exported_components
from bayesbandit.storage import specs
from tests.support import draws_of

PRIORS = list(exported_components(priors))
ROUNDS = 160
NAMES = ["a", "b", "c"]
THETAS = {False: np.array([0.8, -0.6]), True: np.array([[0.8, -0.6], [-0.6, 0.8], [-0.5, -0.5]])}


def example(name, named):
    theta = THETAS[named]
    arguments = {
        "Auto": {},
        "Drifting": {},
        "Finite": {"thetas": [theta, -theta, 0 * theta, theta[..., ::-1]]},
        "Gaussian": {},
        "LowRank": {"rank": 1, "tasks": 2},
        "Pooled": {},
        "Switching": {},
    }
    return getattr(bb.priors, name)(**arguments[name])


# The layouts take turns, and the combinations in tests/model have named arms.
every_prior = pytest.mark.parametrize(
    ("name", "named"), [*zip(PRIORS, itertools.cycle([False, True]))]
)


def new_agent(name, named, **settings):
    policy = bb.FGTS(example(name, named), **settings)
    return bb.Agent(policy, arms=NAMES if named else None, intercept=False)


def play(agent, turns):
    """The arms chosen, and whether each was the best."""
    named = agent.arms is not None
    arms, best = [], []
    for turn in turns:
        generator = np.random.default_rng(turn)
        features = generator.normal(size=2 if named else (3, 2))
        means = THETAS[named] @ features if named else features @ THETAS[named]
        decision = agent.choose(features, task=turn % 2)
        arm = NAMES.index(decision.arm) if named else decision.arm
        agent.update(decision, means[arm] + 0.1 * generator.normal())
        arms.append(arm)
        best.append(arm == means.argmax())
    return arms, np.array(best)


def without_caches(source, target):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        kept = [member for member in old.namelist() if not member.startswith("cache")]
        assert len(kept) < len(old.namelist())
        for member in kept:
            new.writestr(member, old.read(member))


@every_prior
def test_it_learns_and_its_file_holds_all_that_it_learnt(name, named, tmp_path):
    agent = new_agent(name, named)
    _, best = play(agent, range(ROUNDS))
    assert best[ROUNDS // 2 :].mean() > 0.85

    agent.save(tmp_path / "whole.bb")
    without_caches(tmp_path / "whole.bb", tmp_path / "bare.bb")
    later = range(ROUNDS, ROUNDS + 40)
    arms, _ = play(agent, later)
    assert play(bb.Agent.load(tmp_path / "whole.bb"), later)[0] == arms
    # An agent that had forgotten would err in its first rounds.
    _, best = play(bb.Agent.load(tmp_path / "bare.bb"), later)
    assert best[:10].mean() >= 0.9
    assert best.mean() > 0.85


@pytest.mark.parametrize(("name", "named"), [("Drifting", True), ("Pooled", True)])
def test_its_posterior_finds_theta_and_reports_the_given_temperatures(name, named):
    agent = new_agent(name, named, inverse_temperature=50, feel_good=0.01)
    play(agent, range(ROUNDS))
    data = agent.posterior(draws=200, warmup=100)
    theta = draws_of(data).reshape(-1, THETAS[named].size)
    np.testing.assert_allclose(theta.mean(0), THETAS[named].ravel(), atol=0.2)
    assert data.posterior.attrs["inverse_temperature"] == pytest.approx(50)
    assert data.posterior.attrs["feel_good"] == pytest.approx(0.01)


@every_prior
def test_only_available_arms_are_chosen(name, named):
    agent = new_agent(name, named)
    features = np.ones(2) if named else np.ones((3, 2))
    available = NAMES[1:] if named else [1, 2]
    chosen = {agent.choose(features, available=available, task=0).arm for _ in range(30)}
    assert chosen <= set(available)


@pytest.mark.parametrize("name", PRIORS)
def test_it_is_described_by_every_argument(name):
    prior = example(name, named=False)
    spec = json.loads(json.dumps(specs.describe(prior)))
    assert spec["arguments"].keys() == prior.all_arguments().keys()
    assert repr(specs.build(spec)) == repr(prior)
