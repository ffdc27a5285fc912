"""`Nonlinear(FGTS())` beside Vowpal Wabbit on classification tables, in mistakes and in CPU time.

    python -m benchmarks.tables TABLE.csv ... [--label NAME] [--runs N]

Both sides make one pass in the file's order. Ours is timed in a fresh process, from its start to
the end of the first run. Vowpal Wabbit, which is among the development packages, is timed on a
file in its own format, without Python's start.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bayesbandit as bb

DEFAULT = "--epsilon 0.05"
EXPLORERS = [
    DEFAULT,
    "--epsilon 0",
    "--cb_explore_adf --squarecb",
    "--cb_explore_adf --squarecb --gamma_scale 1000",
    "--cb_explore_adf --regcb --mellowness 0.01",
    "--cb_explore_adf --regcbopt --mellowness 0.001",
    "--cb_explore_adf --cover 4 --psi 0.01 --nounif",
]
LEARNING_RATES = (0.5, 2, 8)


def play(path, label, runs):
    """The mean mistakes of our runs, and the CPU seconds of this process after the first."""
    env = bb.envs.Table(path, label, shuffle=False)
    mistakes, seconds = [], []
    for seed in range(runs):
        result = bb.simulate(env, bb.Nonlinear(bb.FGTS()), seed=seed)
        mistakes.append(float(result.data["regret"].sum()))
        seconds.append(time.process_time())
    return np.mean(mistakes), seconds[0], np.diff(seconds).mean() if runs > 1 else np.nan


def ours(path, label, runs):
    """`play` in a fresh process, without a compile cache or flags for XLA."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    command = [sys.executable, __file__, path, "--label", label, "--runs", str(runs), "--child"]
    return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])


def wabbit(path, label):
    """The mistakes of its default and of its best setting, and the CPU seconds of its default."""
    import vowpalwabbit

    env = bb.envs.Table(path, label, shuffle=False)
    x = env.data[:, :-1]
    is_number = ((x != 0) & (x != 1)).any(0) & (x.std(0) > 0)
    x = np.where(is_number, (x - x.mean(0)) / np.where(is_number, x.std(0), 1), x)
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.vw"
        with file.open("w") as lines:
            for class_, row in zip(env.classes, x, strict=True):
                # Features that are named by bare numbers collide between the classes.
                cells = (f"f{column}:{value:.5g}" for column, value in enumerate(row) if value)
                print(class_ + 1, "|", *cells, file=lines)
        task = f"--cbify {env.problem.arms} --loss0 -1 --loss1 0 --quiet -d {file}"
        for explorer, rate in itertools.product(EXPLORERS, LEARNING_RATES):
            began = time.process_time()
            model = vowpalwabbit.Workspace(f"{task} {explorer} -l {rate}")
            found[explorer, rate] = model.get_sum_loss(), time.process_time() - began
            model.finish()
    default, seconds = found[DEFAULT, 0.5]
    return default, min(mistakes for mistakes, _ in found.values()), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--label", default="label")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(play(options.tables[0], options.label, options.runs)))
        return

    print("| Table | Ours | Its default | Its best | Ours ÷ best | Cold, s | Warm, s | Its, s |")
    ratios = []
    for path in options.tables:
        mistakes, cold, warm = ours(path, options.label, options.runs)
        default, best, seconds = wabbit(path, options.label)
        ratios.append(mistakes / best)
        name = Path(path).name.split(".")[0]
        counts = f"{mistakes:,.0f} | {default:,.0f} | {best:,.0f} | {ratios[-1]:.2f}"
        print(f"| {name} | {counts} | {cold:.0f} | {warm:.1f} | {seconds:.2f} |", flush=True)
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
