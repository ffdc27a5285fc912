"""bayesbandit beside its peers, on the same rounds, each side in a fresh process. It needs Linux.

    python -m benchmarks.speed [PART ...] [--peer-python PATH]

The peers are installed into .venv-peers. All the parts take about a quarter of an hour.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.contestant import FIGURE_1, Rounds, world_of

HERE = Path(__file__).parent
ROOT = HERE.parent
PEERS = ["torch==2.13.0", "bayesianbandits==1.5.*", "mabwiser==2.7.*", "vowpalwabbit==9.*"]
NOISE = 0.2


def install_peers():
    folder = ROOT / ".venv-peers"
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    for packages in (PEERS, ["--no-deps", "ctx-bandits-mcmc==1.0.1"]):
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


class Bench:
    """Keeps the rounds in a file, and runs contestants on them."""

    def __init__(self, folder, peer_python):
        self.folder = Path(folder)
        self.path = self.folder / "rounds.npz"
        self.peer_python = peer_python
        self.cores = sorted(os.sched_getaffinity(0))

    def keep(self, rounds):
        np.savez(self.path, **rounds._asdict())

    def draw(self, rounds, dim, arms=20):
        """The rounds of Figure 1's world."""
        rng = np.random.default_rng(0)
        features = rng.normal(size=(rounds, arms, dim))
        features /= np.linalg.norm(features, axis=-1, keepdims=True)
        theta = rng.normal(size=dim)
        means = features @ theta / np.linalg.norm(theta)
        self.keep(Rounds(features, means, noise=NOISE * rng.normal(size=rounds)))

    def run(self, work, cores=None, **job):
        core_list = ",".join(map(str, cores or self.cores))
        python = self.peer_python if work.startswith("peer") else sys.executable
        contestant = [python, HERE / "contestant.py", self.path, json.dumps(job | {"work": work})]
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
        variables = inherited | {"PYTHONPATH": str(ROOT)}
        output = subprocess.check_output(["taskset", "-c", core_list, *contestant], env=variables)
        return json.loads(output.splitlines()[-1])

    def best(self, work, **job):
        """Small products can be slower on several cores than on one, so a side gets the better."""
        on_all = self.run(work, self.cores, **job)
        on_one = self.run(work, self.cores[:1], **job)
        return min(on_all, on_one, key=seconds)


def seconds(found):
    return found["seconds"]


def row(work, ours, name, theirs, scale=1e6, unit="µs"):
    def side(found):
        regret = f"{found['regret']:.0f}" if "regret" in found else ""
        time = float(f"{scale * found['seconds']:.3g}")
        return f"{time:,g} {unit} | {regret} | {found['peak_gb']:.2f}"

    times_faster = seconds(theirs) / seconds(ours)
    print(f"| {work} | {side(ours)} | {name} | {side(theirs)} | {times_faster:.3g} |", flush=True)


def figure_1(bench):
    rounds = 3000
    bench.draw(rounds, dim=100)
    theirs = bench.run(
        "peer",
        name="fglmcts",
        step_size=0.01,
        beta=FIGURE_1["inverse_temperature"],
        feel_good=FIGURE_1["feel_good"],
        prior_precision=100,
    )
    # The first cold run fills the cache that the second finds.
    cold = {"name": "Figure 1", "repeats": 0, "cache": str(bench.folder / "cache")}
    jobs = {
        "warm": {"name": "Figure 1"},
        "warm, `spaced=False`": {"name": "Figure 1, every round", "repeats": 1},
        "cold": cold,
        "cold, with the compile cache": cold,
    }
    for title, job in jobs.items():
        ours = bench.run("simulate", **job)
        row(f"Figure 1, {title}", ours, "FGLMCTS", theirs, scale=rounds, unit="s")


def posterior(bench):
    bench.draw(3000, dim=100)
    ours = bench.run("effective_draws", plain=False)
    theirs = bench.run("effective_draws", plain=True)
    row("An effective draw at round 3,000", ours, "NumPyro's NUTS", theirs, scale=1e3, unit="ms")


def baselines(bench):
    for dim in (20, 100):
        bench.draw(3000, dim)
        wabbit = bench.best("peer", name="vowpalwabbit", skip=100)
        for kind in ("LinTS", "LinUCB"):
            peers = {
                name: bench.best("peer", name=name, kind=kind, noise=NOISE, skip=100)
                for name in ("bayesianbandits", "mabwiser")
            }
            if dim == 100:
                ours = bench.best("simulate", name=kind, repeats=9)
                for name, theirs in peers.items():
                    row(f"`simulate`, {kind}, d = 100", ours, name, theirs)
            peers["Vowpal Wabbit"] = wabbit
            ours = bench.run("agent", name=kind, skip=100)
            for name, theirs in peers.items():
                row(f"`Agent`, {kind}, d = {dim}", ours, name, theirs)
            on_file = bench.run(
                "agent", name=kind, skip=100, path=str(bench.folder / f"{kind}{dim}")
            )
            row(f"`Agent.open`, {kind}, d = {dim}", on_file, "mabwiser", peers["mabwiser"])


def live_fgts(bench):
    bench.draw(12_000, dim=20)
    theirs = bench.best("peer", name="bayesianbandits", kind="LinTS", noise=NOISE, skip=10_000)
    ours = bench.run("agent", name="FGTS", skip=10_000)
    row("`Agent`, `FGTS()`, after 10,000 rounds", ours, "bayesianbandits", theirs)


def snapshot(bench):
    bench.draw(6000, dim=20, arms=10)
    theirs = bench.best("peer_serving", skip=2000)
    jobs = {"an array": {}, "a dict": {"labelled": True}, "propensity": {"propensity": True}}
    for title, job in jobs.items():
        row(f"`Snapshot`, {title}", bench.best("snapshot", skip=2000, **job), "mabwiser", theirs)


def batch(bench):
    bench.draw(28_000, dim=20)
    for rewarded, title in {True: "each rewarded", False: "no rewards between"}.items():
        ours, theirs = (
            bench.best("batches", name=name, skip=20_000, rewarded=rewarded)
            for name in ("FGTS", "LinTS")
        )
        row(f"Batches of 500, {title}", ours, "Our LinTS", theirs, scale=1e3, unit="ms")


def cores(bench):
    rounds = 1500
    bench.draw(rounds, dim=20)
    job = {"name": "FGTS", "runs": 16, "repeats": 1}
    on_two = bench.run("simulate", bench.cores[:2], **job)
    on_one = bench.run("simulate", bench.cores[:1], **job)
    row("16 runs of `FGTS()` on two cores", on_two, "one core", on_one, scale=rounds, unit="s")


def peers_rounds(seed, rounds, arms, dim):
    """Each arm has its own θ, so its features are the context in a block of its own."""
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(rounds, dim))
    theta = rng.normal(size=(arms, dim))
    noise = rng.normal(size=rounds) / 2
    features = np.einsum("ab,rd->rabd", np.eye(arms), contexts).reshape(rounds, arms, -1)
    return Rounds(features, contexts @ theta.T, noise)


def peers_task(bench, runs=20, slow_runs=1, rounds=10_000, arms=5, dim=4):
    """The linear task of ctx-bandits-mcmc, with LinUCB and LinTS as its own files set them."""
    import bayesbandit as bb

    langevin = {"beta": 2, "feel_good": 0.005, "prior_precision": 1, "step_size": 0.1}
    jobs = {
        "LinUCB": {"name": "ctx", "kind": "LinUCB", "std_prior": 0.01, "alpha": 1},
        "LinTS": {"name": "ctx", "kind": "LinTS", "std_prior": 0.01, "eta": 1},
        "FGLMCTS": {"name": "fglmcts", **langevin},
    }
    regrets = {name: [] for name in ["FGTS()", *jobs]}
    for run in range(runs):
        drawn = peers_rounds(run, rounds, arms, dim)
        bench.keep(drawn)
        result = bb.simulate(world_of(drawn), bb.FGTS(), seed=run)
        regrets["FGTS()"].append(result.summary().regret.item())
        for name, job in jobs.items():
            if name != "FGLMCTS" or run < slow_runs:
                regrets[name].append(bench.run("peer", bench.cores[:1], **job)["regret"])

    for name, values in regrets.items():
        regret = f"{np.mean(values):.1f}"
        if len(values) > 1:
            regret += f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.1f}"
        print(f"{name}: regret {regret} over {len(values)} runs; {values[0]:.1f} in the first")


PARTS = {
    part.__name__: part
    for part in (figure_1, posterior, baselines, live_fgts, snapshot, batch, cores, peers_task)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts_help = f"any of {', '.join(PARTS)}; all if left out"
    parser.add_argument("parts", nargs="*", metavar="PART", help=parts_help)
    parser.add_argument("--peer-python", help="an interpreter that has the peers already")
    options = parser.parse_args()
    parts = [PARTS[name] for name in options.parts or PARTS]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder, options.peer_python or install_peers())
        print("| Work | Time | Regret | GB | Peer | Time | Regret | GB | Times faster |")
        print("|---" * 9 + "|")
        for part in parts:
            part(bench)


if __name__ == "__main__":
    main()
