"""`explain`, on rounds whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

ROUNDS = 6000


def assert_covers(parts, truth, slack=0.0):
    for column, value in truth.items():
        low, high = parts.loc[column, ["low", "high"]]
        assert low - slack <= value <= high + slack, column
        assert high - low < 0.2


@pytest.mark.parametrize("clicks", [False, True])
def test_each_columns_part_of_the_lead_is_found_and_they_add_up(clicks):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(20, 60, ROUNDS),
            "city": rng.choice(["Oslo", "Rome", "Lima", "Pune"], ROUNDS),
            "idle": rng.normal(size=ROUNDS),
        }
    )
    arms = rng.choice(["a", "b"], ROUNDS)
    means = 0.3 + 0.05 * frame.idle.clip(-3, 3)
    means += (arms == "b") * (0.005 * (frame.age - 40) + 0.4 * (frame.city == "Oslo"))
    rewards = rng.random(ROUNDS) < means if clicks else rng.normal(means, 0.3)
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"]).fit(frame, arms, rewards)

    context = {"age": 56, "city": "Oslo", "idle": 1.0}
    parts = agent.explain(context, level=0.999)
    assert_covers(parts.loc["b"], {"(baseline)": 0.1, "age": 0.08, "city": 0.3, "idle": 0})
    lead = agent.predict(context)["mean"].diff()["b"]
    np.testing.assert_allclose(parts["mean"].groupby("arm").sum(), [-lead, lead])


def test_items_and_unnamed_arms_are_explained_by_their_own_columns_too():
    rng = np.random.default_rng(0)
    # It takes many items to tell an effect of the price from effects of their own.
    prices = pd.DataFrame({"arm": ["a", "b", "c", *map(str, range(27))], "price": [1.0, 2, 3] * 10})
    thrift, chosen = rng.normal(size=ROUNDS), rng.integers(30, size=ROUNDS)
    rewards = rng.normal((0.2 - 0.1 * thrift) * prices.price[chosen], 0.3)
    shop = bb.Agent(bb.LinTS(), items=prices)
    shop.fit(pd.DataFrame({"thrift": thrift}), prices.arm[chosen], rewards)
    # c costs 1.5 more than the others. The two columns share what they do together.
    parts = shop.explain({"thrift": 1.0}, level=0.99, available=["a", "b", "c"]).loc["c"]
    assert_covers(parts, {"(baseline)": 0, "thrift": -0.075, "price": 0.225}, slack=1e-9)

    features = rng.normal(size=(ROUNDS, 2, 2))
    agent = bb.Agent(bb.LinTS()).fit(features, [0] * ROUNDS, rng.normal(features[:, 0, 0], 0.3))
    assert_covers(agent.explain([[1, 1], [0, 0]], level=0.999).loc[0], {0: 1, 1: 0})
    with pytest.raises(bb.InputError, match="at least two"):
        agent.explain([[1, 1], [0, 0]], available=[0])
