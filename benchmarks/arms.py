"""What the default prior costs a live agent with named arms, beside the Gaussian prior in one run.

    python -m benchmarks.arms [--arms 10 100 1000] [--rounds 2000]

A round is `choose` and `update` at 20 features, with clicks near 5%. Each agent first learns ten
times as many rounds from its own batches, so that its refits come as rarely as they do in service.
"""

import argparse
import time

import jax
import numpy as np

import bayesbandit as bb

FEATURES, BATCH = 20, 1000
POLICIES = {"Gaussian": bb.FGTS(bb.priors.Gaussian()), "default": bb.FGTS()}


def cost(policy, arms, rounds):
    """Microseconds a round, and the megabytes of the policy's state."""
    rng = np.random.default_rng(0)
    rates = 0.05 * rng.lognormal(0, 0.3, arms)
    agent = bb.Agent(policy, arms=range(arms))

    def play(count):
        began = time.perf_counter()
        for context, uniform in zip(
            rng.normal(size=(count, FEATURES)), rng.random(count), strict=True
        ):
            decision = agent.choose(context)
            agent.update(decision, float(uniform < rates[decision.arm]))
        return (time.perf_counter() - began) / count

    for _ in range(10 * rounds // BATCH):
        shown = agent.choose_batch(rng.normal(size=(BATCH, FEATURES)))
        agent.update_batch(shown, rng.binomial(1, rates[[each.arm for each in shown]]))
    play(200)  # it compiles
    seconds = play(rounds)
    return 1e6 * seconds, sum(leaf.nbytes for leaf in jax.tree.leaves(agent._player.state)) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--rounds", type=int, default=2000)
    options = parser.parse_args()
    for arms in options.arms:
        costs = {name: cost(policy, arms, options.rounds) for name, policy in POLICIES.items()}
        line = "  ".join(f"{name} {us:.0f} µs {mb:.1f} MB" for name, (us, mb) in costs.items())
        ratio = costs["default"][0] / costs["Gaussian"][0]
        print(f"{arms:5} arms: {line}  ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
