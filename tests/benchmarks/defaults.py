"""FGTS() with nothing tuned, beside the best LinUCB of a grid.

BAYESBANDIT_DATA=FOLDER python tests/benchmarks/defaults.py
"""

import os
from pathlib import Path

import numpy as np

import bayesbandit as bb

TABLES = {"shuttle": "class", "mushroom": "class", "magic": "class", "adult": "income", "covertype_30k": "Cover_Type"}
GRID = {f"{a}, {r}": bb.LinUCB(radius=a, ridge=r) for a in (0.1, 0.3, 1, 3) for r in (0.3, 1, 10)}


def worlds():
    yield "Ten Bernoulli arms", bb.envs.MultiArmed(np.linspace(0.3, 0.7, 10)), 10_000, 16
    yield "Figure 1", bb.envs.Linear(dim=100, arms=20, noise=0.2), 3000, 4
    for name, label in TABLES.items():
        env = bb.envs.Table(Path(os.environ["BAYESBANDIT_DATA"]) / f"{name}.csv.gz", label)
        yield name, env, min(10_000, env.problem.rounds), 4


if __name__ == "__main__":
    print("| World | FGTS() | Best LinUCB | LinUCB() | LinTS() | Greedy() |\n|---|---|---|---|---|---|")
    for name, env, rounds, runs in worlds():
        untuned = {"FGTS": bb.FGTS(), "LinUCB": bb.LinUCB(), "LinTS": bb.LinTS(), "Greedy": bb.Greedy()}
        table = bb.simulate(env, untuned | GRID, rounds=rounds, runs=runs, seed=1).summary()
        shown = table.loc[["FGTS", table.regret[list(GRID)].idxmin(), "LinUCB", "LinTS", "Greedy"]]
        cells = [f"{row.regret:.0f} ± {row.regret_se:.0f}" for row in shown.itertuples()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
