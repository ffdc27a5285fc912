"""The wait for a first `simulate` and `posterior`, beside that for plain NumPyro's first NUTS run.

    python -m benchmarks.cold [--repeats N]

Each is the CPU time of a new process without a compile cache, imports included.
"""

import argparse
import os
import statistics
import subprocess
import sys

NUMPYRO = """
import jax, numpy as np, numpyro, numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

def model(x, y):
    w = numpyro.sample("w", dist.Normal().expand([10]).to_event())
    noise = numpyro.sample("noise", dist.HalfNormal())
    numpyro.sample("y", dist.Normal(x @ w, noise), obs=y)

rng = np.random.default_rng(0)
x = rng.normal(size=(500, 10))
mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=1000, progress_bar=False)
mcmc.run(jax.random.key(0), x, x @ rng.normal(size=10) + rng.normal(size=500))
np.asarray(mcmc.get_samples()["w"])
"""
OURS = """
import bayesbandit as bb

env = bb.envs.Linear(dim=10, arms=10, noise=0.5, {settings})
bb.simulate(env, bb.FGTS(), rounds=500).posterior("FGTS")
"""
PROGRAMS = {
    "NumPyro's NUTS": NUMPYRO,
    "Arms that share their weights": OURS.format(settings=""),
    "Named arms": OURS.format(settings="arm_spread=0.5"),
}


def cpu_seconds(program):
    unset = ("JAX_COMPILATION_CACHE_DIR", "XLA_FLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    program += "import time; print(time.process_time())"
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    turns = [list(map(cpu_seconds, PROGRAMS.values())) for _ in range(parser.parse_args().repeats)]
    medians = [statistics.median(column) for column in zip(*turns, strict=True)]
    for name, seconds in zip(PROGRAMS, medians, strict=True):
        print(f"| {name} | {seconds:.1f} | {seconds / medians[0]:.2f} |")


if __name__ == "__main__":
    main()
