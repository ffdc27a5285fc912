"""The worlds of the study `showdown`, with ctx-bandits-mcmc beside us on the same rounds.

    taskset -c 0 python -m benchmarks.showdown [PART ...] --data FOLDER [--rounds N]

The peer's cost grows with the past, so a run has 3,000 rounds unless told otherwise.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import bayesbandit as bb
from benchmarks.arena import save_rounds
from benchmarks.speed import install_peers

PEERS = Path(__file__).with_name("showdown_peers.py")
CONFIGURATIONS = {
    "linear": ["config/linear/fglmc.json"],
    "logistic": ["config/logistic/fglmc.json"],
    "wheel": ["config/wheel/fglmc.json"],
    "neural": [f"Neural/configs/uci/shuttle-{name}.yaml" for name in ("fglmcts", "fgneuralts")],
}
UNTUNED = {
    "linear": bb.FGTS(),
    "logistic": bb.FGTS(model=bb.recipes.logistic),
    "wheel": bb.Nonlinear(bb.FGTS()),
    "neural": bb.FGTS(model=bb.recipes.network),
}
OURS = """
import json, pickle, sys, time
import bayesbandit as bb

env, policy, rounds = pickle.load(open(sys.argv[1], "rb"))
bb.simulate(env, policy, rounds=rounds)
ended = time.time()
regret = bb.simulate(env, policy, rounds=rounds).summary().regret.item()
print(json.dumps({"regret": regret, "seconds": time.time() - ended, "ended": ended}))
"""


def fetch_source(python, folder):
    """Only the source distribution has the neural agents and the configuration files."""
    pip = [python, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", "pyyaml"], check=True)
    options = ["--no-deps", "--no-binary", ":all:", "--no-build-isolation", "--dest", folder]
    subprocess.run([*pip, "download", *options, "ctx-bandits-mcmc==1.0.1"], check=True)
    (archive,) = Path(folder).glob("*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return Path(folder, archive.name.removesuffix(".tar.gz"))


def in_new_process(*command):
    """What it prints last, and as "cold" the seconds from its start to the end of its first run."""
    began = time.time()
    found = json.loads(subprocess.check_output(command).splitlines()[-1])
    return found | {"cold": found["ended"] - began}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(CONFIGURATIONS), metavar="PART")
    parser.add_argument("--data", help="the folder of the real tables")
    parser.add_argument("--rounds", type=int, default=3000)
    parser.add_argument("--peer-python", help="an interpreter that has the peers already")
    options = parser.parse_args()
    python = options.peer_python or install_peers()
    study = bb.studies.load("showdown", data=options.data)

    print("| World | Ours | Regret | Warm, s | Cold, s | Peer | Regret | Warm, s | Cold, s |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        source = fetch_source(python, folder)
        path, setup = Path(folder, "rounds.npz"), Path(folder, "setup.pickle")
        for name in options.parts:
            env = next(iter(study.parts[name].setups.values())).env
            setup.write_bytes(pickle.dumps((env, UNTUNED[name], options.rounds)))
            ours = in_new_process(sys.executable, "-c", OURS, setup)
            save_rounds(path, env, options.rounds, seed=0, run=0)
            for configuration in CONFIGURATIONS[name]:
                peer = in_new_process(python, PEERS, source, path, configuration)
                sides = {repr(UNTUNED[name]): ours, Path(configuration).stem: peer}
                cells = [
                    f"{side} | {found['regret']:.0f} | {found['seconds']:.3g} | {found['cold']:.1f}"
                    for side, found in sides.items()
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
