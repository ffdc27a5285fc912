"""Each arm on offer gets at least the floor, and propensities stay exact."""

from collections import Counter

import numpy as np
import pytest

import bayesbandit as bb
from tests.live.helpers import assert_frequency, reloaded

ARMS = ["a", "b", "c"]
CHANCES = {"a": 0.8, "b": 0.1, "c": 0.1}


@pytest.fixture(params=["agent", "snapshot"])
def chooser(request):
    agent = reloaded(bb.Agent(bb.Greedy(), arms=ARMS, floor=0.1).fit(None, ARMS, [2, 1, 0]))
    return agent if request.param == "agent" else reloaded(agent.snapshot(), seed=0)


@pytest.mark.parametrize("propensity", [False, True])
def test_every_way_to_choose_keeps_the_floor(chooser, propensity):
    for decisions in [
        [chooser.choose(propensity=propensity) for _ in range(300)],
        chooser.choose_batch([{}] * 300, propensity=propensity),
        [chooser.rank(n=2, propensity=propensity)[0] for _ in range(300)],
    ]:
        counts = Counter(each.arm for each in decisions)
        for arm, chance in CHANCES.items():
            assert_frequency(counts[arm], 300, chance)
        for each in decisions if propensity else ():
            assert each.propensity == pytest.approx(CHANCES[each.arm])


def test_it_holds_for_the_arms_on_offer_and_in_every_slot(chooser):
    np.testing.assert_allclose(chooser.probabilities(), list(CHANCES.values()))
    np.testing.assert_allclose(chooser.probabilities(available=["b", "c"]), [0, 0.9, 0.1])
    seconds = [chooser.rank(n=2, propensity=True)[1] for _ in range(200)]
    assert {each.arm: round(each.propensity, 9) for each in seconds} == {
        "a": 0.1,
        "b": 0.8,
        "c": 0.1,
    }


def test_a_floor_that_cannot_be_kept_is_refused():
    with pytest.raises(bb.InputError, match="more than 1"):
        bb.Agent(bb.Greedy(), arms=ARMS, floor=0.4)
    with pytest.raises(bb.InputError, match="more than 1"):
        bb.Agent(bb.Greedy(), arms=ARMS, floor=0.3).add_arm("d")
    with pytest.raises(bb.InputError, match="more than 1"):
        bb.Agent(bb.Greedy(), floor=0.3).choose(np.eye(4))
