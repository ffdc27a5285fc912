"""One walk through every ability of an agent. Tests and `benchmarks/combinations.py` share it."""

import io

import numpy as np

import bayesbandit as bb
from tests.model import examples
from tests.model.examples import ARMS, LIKELIHOODS, PRIORS, THETA

WRAPPERS = {
    "plain": lambda policy: policy,
    "Nonlinear": lambda policy: bb.Nonlinear(policy, size=4),
    "PerTask": bb.PerTask,
}
ROUNDS = 600
CONTEXT = [1.5]  # in which "a" leads


def policy_of(prior, likelihood, wrapper="plain"):
    if (prior, wrapper) == ("LowRank", "PerTask"):  # it tells tasks apart itself
        wrapper = "plain"
    return WRAPPERS[wrapper](bb.FGTS(PRIORS[prior], model=LIKELIHOODS[likelihood], memory=64))


def fitted(policy, likelihood):
    """An agent after even rounds with fractional weights, for two tasks that pay alike."""
    contexts, chosen, rewards = examples.even_rounds(likelihood, ROUNDS)
    agent = bb.Agent(policy, arms=[*ARMS, "spare"], default_reward=0)
    weights = np.resize([0.5, 0.5, 1.5, 1.5], ROUNDS)
    tasks = np.arange(ROUNDS) % 2
    return agent.fit(contexts, np.array(ARMS)[chosen], rewards, weights=weights, task=tasks)


def assert_knows_the_truth(agent, likelihood):
    table = agent.predict(CONTEXT, task=0, level=0.999, available=ARMS)
    truth = examples.expected_rewards(likelihood, THETA @ [*CONTEXT, 1])
    assert ((table.low < truth) & (truth < table.high)).all(), (table, truth)
    assert table.p_best["a"] > 0.7, table


def use_every_ability(policy, likelihood):
    agent = fitted(policy, likelihood)
    assert_knows_the_truth(agent, likelihood)

    late = agent.choose_batch([CONTEXT] * 20, available=["b"], task=0)
    assert agent.expire() == 20
    before = agent.predict(CONTEXT, task=0)["mean"]["b"]
    agent.update_batch(late[::2], [examples.PRICE if likelihood == "revenue" else 1.0] * 10)
    assert agent.predict(CONTEXT, task=0)["mean"]["b"] > before

    agent.forget_arm("spare")
    agent.add_arm("new")
    assert agent.arms == [*ARMS, "new"]
    file = io.BytesIO()
    agent.save(file)
    file.seek(0)
    loaded = bb.Agent.load(file, policy=policy)

    def arms_chosen(each):
        arms = []
        for _ in range(40):
            decision = each.choose(CONTEXT, available=ARMS, task=0)
            each.retract(decision)  # or its silence would count against its arm
            arms.append(decision.arm)
        return arms

    arms = arms_chosen(agent)
    assert arms_chosen(loaded) == arms
    assert arms.count("a") > 25, arms
    assert agent.snapshot(draws=200).probabilities(CONTEXT, available=ARMS, task=0)[0] > 0.65
    return agent


def inspect_the_draws(agent):
    data = agent.posterior(draws=50, warmup=50, chains=2)
    assert np.isfinite(data.posterior["theta"]).all()
    assert data.posterior["theta"].sizes["arm"] == len(agent.arms)
    assert agent.trace().posterior["theta"].sizes["draw"] == 40
    assert len(agent.diagnose().table)
