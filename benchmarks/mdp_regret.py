"""The regret of the policies for MDPs with nothing tuned, and how soon they solve Deep Sea.

python -m benchmarks.mdp_regret
python -m benchmarks.mdp_regret --deep-sea docs/measurements/deep-sea.png
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesbandit as bb
from bayesbandit.envs import DeepSea, LinearMDP, NChain, RiverSwim

TEMPERATURES = 3.0, 30.0, 300.0, 3000.0
BAD_SHARE = 0.9  # bsuite calls Deep Sea solved once fewer of all episodes have missed the treasure


def random_table(seed, noise, states=10, actions=4, stages=4):
    rng = np.random.default_rng(seed)
    features = np.eye(states * actions).reshape(states, actions, -1)
    transitions = rng.dirichlet(np.full(states, 0.3), (stages, states, actions))
    rewards = rng.uniform(size=(stages, states, actions))
    return LinearMDP.from_arrays(features, transitions, rewards, noise=noise)


def low_rank(seed, noise, states=15, actions=5, stages=3, dim=6):
    rng = np.random.default_rng(seed)
    features = rng.dirichlet(np.full(dim, 0.3), (states, actions))
    transitions = features @ rng.dirichlet(np.full(states, 0.2), dim)
    rewards = features @ rng.uniform(size=dim)
    return LinearMDP.from_arrays(features, transitions, rewards, stages=stages, noise=noise)


def rotated(world):
    """A table behind dense features, which hide that it is one."""
    truth = world.truth()
    states, actions = truth.sizes["state"], truth.sizes["action"]
    basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(states * actions,) * 2))
    arrays = basis.reshape(states, actions, -1), truth.transitions.values, truth.rewards.values
    return LinearMDP.from_arrays(*arrays, start=truth.start.values)


def worlds():
    """None of these was used in choosing the policies' constants."""
    paper = {"states": 6, "actions": 4, "stages": 2, "dim": 3, "misspecification": 0.005, "seed": 3}
    return {
        "Deep Sea 14": DeepSea(size=14, seed=1),
        "Noisy Deep Sea 7": DeepSea(size=7, noisy=True, seed=1),
        "RiverSwim 5": RiverSwim(states=5, stages=15),
        "NChain 10": NChain(states=10),
        "Random table": random_table(1, noise=0),
        "The same, noise 0.5": random_table(1, noise=0.5),
        "Low rank": low_rank(2, noise=0),
        "The same, noise 0.3": low_rank(2, noise=0.3),
        "The gap paper's": LinearMDP(**paper),
        "The same, noise 0.1": LinearMDP(**paper, noise=0.1),
        "Deep Sea 6, dense features": rotated(DeepSea(size=6, seed=1)),
    }


def compare(runs, episodes):
    grid = {beta: bb.FGLSVI(inverse_temperature=beta, feel_good=0) for beta in TEMPERATURES}
    policies = {
        "FGLSVI": bb.FGLSVI(),
        "λ = 0": bb.FGLSVI(feel_good=0),
        **{f"β = {beta}": policy for beta, policy in grid.items()},
        "PSRL": bb.PSRL(),
        "DSLSVI": bb.DSLSVI(),
        "ThompsonLSVI": bb.ThompsonLSVI(),
        "Uniform": bb.Uniform(),
    }
    regrets = {}
    for name, world in worlds().items():
        summary = bb.simulate(world, policies, rounds=episodes, runs=runs).summary()
        regrets[name] = summary["regret"]
        cells = [f"{row.regret:.3g} ± {row.regret_se:.2g}" for row in summary.itertuples()]
        print(name, dict(zip(summary.index, cells, strict=True)), flush=True)
    table = pd.DataFrame(regrets).T
    table["The best β"] = table.filter(like="β = ").min(axis=1)
    print("FGLSVI's regret over each other's, as a geometric mean:")
    print(np.exp(np.log(table.rdiv(table["FGLSVI"], axis=0)).mean()).round(2))


def episodes_to_solve(policy, size, runs, episodes):
    """For each run, the episode in which bsuite's rule is first met, or NaN."""
    regret = bb.simulate(DeepSea(size=size), policy, rounds=episodes, runs=runs).data["regret"]
    missed = (regret.values[0] > 0.5).cumsum(1)
    solved = missed < BAD_SHARE * np.arange(1, episodes + 1)
    return np.where(solved.any(1), solved.argmax(1) + 1, np.nan)


def deep_sea(runs, episodes, path):
    """A policy that leaves most runs unsolved at one size is not tried on larger ones."""
    policies = {
        "FGLSVI": bb.FGLSVI(),
        "FGLSVI, λ = 0": bb.FGLSVI(feel_good=0),
        "PSRL": bb.PSRL(),
        "ThompsonLSVI": bb.ThompsonLSVI(),
        "DSLSVI": bb.DSLSVI(),
    }
    _, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
    for name, policy in policies.items():
        medians = {}
        for size in 5, 10, 15, 20, 30, 40, 50:
            needed = episodes_to_solve(policy, size, runs, episodes)
            print(name, size, needed, flush=True)
            if np.isnan(needed).mean() >= 0.5:
                break
            medians[size] = np.median(np.nan_to_num(needed, nan=np.inf))
        ax.plot(medians.keys(), medians.values(), "o-", label=name)
    ax.axhline(episodes, color="0.6", linestyle=":", label="The end of a run")
    ax.set(xlabel="Size of Deep Sea", ylabel=f"Episodes to solve it, median of {runs} runs")
    ax.legend(frameon=False, loc="upper right", bbox_to_anchor=(1, 0.95))
    ax.figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--deep-sea", metavar="PICTURE")
    options = parser.parse_args()
    if options.deep_sea:
        deep_sea(options.runs, options.episodes, options.deep_sea)
    else:
        compare(options.runs, options.episodes)


if __name__ == "__main__":
    main()
