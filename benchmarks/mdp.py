"""The MDP algorithms beside their plain NumPy versions, which refit on all kept episodes.

python -m benchmarks.mdp
"""

import argparse
import time

import numpy as np

import bayesbandit as bb
from tests import reference_mdp as reference

FEEL_GOOD = {"beta": 30.0, "feel_good": 0.01, "scale": 10.0}


def fglsvi_in_numpy(truth, episodes):
    rng = np.random.default_rng(0)
    transitions, rewards = truth.transitions.values, truth.rewards.values
    stages, states, actions = rewards.shape
    past = [np.zeros((episodes, stages), kind) for kind in (int, int, float, int)]
    for episode in range(episodes):
        q = reference.fglsvi([field[:episode] for field in past], states, actions, rng, **FEEL_GOOD)
        state = truth.start.values.argmax()
        for stage in range(stages):
            cell = stage, state, q[stage, state].argmax()
            state = transitions[cell].cumsum().searchsorted(rng.random())
            for field, value in zip(past, (*cell[1:], rewards[cell], state), strict=True):
                field[episode, stage] = value


def seconds_in_numpy(env, policy, episodes):
    truth = env.truth()
    chance, noise = reference.randomness(env, episodes)
    began = time.perf_counter()
    if isinstance(policy, bb.DSLSVI):
        reference.dslsvi(truth, chance, policy.threshold, policy.radius)
    elif isinstance(policy, bb.ThompsonLSVI):
        reference.thompson_lsvi(truth, chance, noise, policy.scale)
    else:
        fglsvi_in_numpy(truth, episodes)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--episodes", type=int, default=2000, help="The library also plays 10 times as many."
    )
    episodes = parser.parse_args().episodes

    paper = bb.envs.LinearMDP(states=6, actions=4, stages=2, dim=3, misspecification=0.005, seed=0)
    cases = {
        "DSLSVI, Γ = 0": (paper, bb.DSLSVI(threshold=0, radius=1)),
        "DSLSVI, Γ = 0.01": (paper, bb.DSLSVI(threshold=0.01, radius=1)),
        "ThompsonLSVI": (paper, bb.ThompsonLSVI(scale=0.5)),
        "FGLSVI on RiverSwim": (bb.envs.RiverSwim(), bb.FGLSVI()),
        "FGLSVI on Deep Sea 14": (bb.envs.DeepSea(size=14, seed=0), bb.FGLSVI()),
    }
    print("| Policy | µs an episode | In a longer run | NumPy | Times faster |")
    print("|---|---|---|---|---|")
    for name, (env, policy) in cases.items():
        short, long = (
            1e6 * bb.simulate(env, policy, rounds=rounds).data.seconds.item() / rounds
            for rounds in (episodes, 10 * episodes)
        )
        plain = 1e6 * seconds_in_numpy(env, policy, episodes) / episodes
        print(
            f"| {name} | {short:.0f} | {long:.0f} | {plain:.0f} | {plain / short:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
