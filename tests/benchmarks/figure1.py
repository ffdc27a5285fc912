"""FGTS beside FGLMCTS of ctx-bandits-mcmc 1.0.1, on the same rounds of Figure 1's world.

    python tests/benchmarks/figure1.py [--rounds N] [--peer-python PATH]

The peer is installed into .venv-peers. It takes several minutes at the full size.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbandit as bb

HERE = Path(__file__).parent
DIM, ARMS, NOISE, BETA = 100, 20, 0.2, 100.0


def install_peer():
    folder = HERE.parents[1] / ".venv-peers"
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    for packages in (["numpy", "torch==2.13.0"], ["--no-deps", "ctx-bandits-mcmc==1.0.1"]):
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3000)
    parser.add_argument("--peer-python", help="an interpreter that has the peer already")
    options = parser.parse_args()
    rounds, peer_python = options.rounds, options.peer_python or install_peer()

    rng = np.random.default_rng(0)
    features, theta = rng.normal(size=(rounds, ARMS, DIM)), rng.normal(size=DIM)
    features /= np.linalg.norm(features, axis=-1, keepdims=True)
    means = features @ theta / np.linalg.norm(theta)
    env = bb.envs.Arrays(features, means, noise=NOISE)
    prior = bb.priors.Gaussian(scale=DIM**-0.5)
    policy = bb.FGTS(prior, inverse_temperature=BETA, feel_good=rounds**-0.5, memory=None)

    rows = {}
    for name in ("FGTS, with compilation", "FGTS, warm 1", "FGTS, warm 2", "FGTS, warm 3"):
        began = time.perf_counter()
        data = bb.simulate(env, policy, progress=False).data.squeeze()
        seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        rows[name] = {"seconds": seconds, "regret": float(data.regret.sum()), "peak_gb": peak}

    noise = data.reward.values - means[np.arange(rounds), data.arm.values]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rounds.npz"
        np.savez(path, features=features, means=means, noise=noise, beta=BETA, feel_good=rounds**-0.5)
        rows["FGLMCTS"] = json.loads(subprocess.check_output([peer_python, HERE / "peer_fglmcts.py", path]))

    table = pd.DataFrame(rows).T
    print(table.assign(times_faster=table.seconds["FGLMCTS"] / table.seconds).round(2))
    regret = bb.simulate(bb.envs.Linear(dim=DIM, arms=ARMS, noise=NOISE), policy, rounds=rounds, runs=8).summary()
    print(f"FGTS over 8 new instances: regret {regret.regret.item():.1f} ± {regret.regret_se.item():.1f}")


if __name__ == "__main__":
    main()
