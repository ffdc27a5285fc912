"""The changing priors, with the feel-good term on and off, beside the best LinUCB of a grid.

BAYESBANDIT_DATA=FOLDER python -m benchmarks.changing [PART ...]

The parts are synthetic, lifelong, trap, clicks, baselines and real.
"""

import os
import sys
from pathlib import Path

import numpy as np

import bayesbandit as bb
from bayesbandit.priors import Drifting, Gaussian, LowRank, Switching

ROUNDS = 4000
RUNS = 8
SIZES = {"dim": 10, "arms": 20, "noise": 0.2}
WORLDS = {
    "4 switches": (bb.envs.Switching(**SIZES, switches=4), [Switching()]),
    "Circle of length 10": (bb.envs.Drifting(**SIZES, path_length=10), [Drifting()]),
    "Walk with step 0.01": (bb.envs.Drifting(**SIZES, step=0.01), [Drifting()]),
    "No change": (bb.envs.Linear(**SIZES), [Switching(), Drifting(), Gaussian()]),
}
SETTINGS = [{"radius": radius, "ridge": ridge} for radius in (0.03, 0.1, 0.3) for ridge in (0.3, 1)]


def forgetful():
    for settings in SETTINGS:
        for rounds in (25, 50, 100, 200, 400):
            yield bb.DiscountedLinUCB(discount=1 - 1 / rounds, **settings)
        for rounds in (60, 150, 400):
            yield bb.SlidingWindowLinUCB(window=rounds, **settings)
        for rounds in (200, 500):
            yield bb.Restart(bb.LinUCB(**settings), every=rounds)


def show(world, env, rows, **settings):
    """Each row is the best of its policies."""
    for name, policies in rows.items():
        named = {repr(policy): policy for policy in policies}
        table = bb.simulate(env, named, seed=1, **settings).summary()
        best = table.loc[table.regret.idxmin()]
        regret = f"{best.regret:.0f} ± {best.regret_se:.0f}"
        print(f"| {world} | {name} | {regret} | {best.seconds:.1f} |", flush=True)


def on_and_off(prior):
    name = type(prior).__name__
    return {name: [bb.FGTS(prior)], f"{name}, λ = 0": [bb.FGTS(prior, feel_good=0)]}


def synthetic():
    for world, (env, priors) in WORLDS.items():
        rows = {}
        for prior in priors:
            rows |= on_and_off(prior)
        if world != "No change":
            rows["Best LinUCB"] = forgetful()
        show(world, env, rows, rounds=ROUNDS, runs=RUNS)


def lifelong():
    for rank in (2, 4):
        env = bb.envs.Lifelong(dim=40, arms=20, noise=0.2, tasks=20, rank=rank)
        rows = on_and_off(LowRank(rank=rank, tasks=20))
        rows["Best LinUCB on each task"] = [bb.PerTask(bb.LinUCB(**each)) for each in SETTINGS]
        show(f"Figure 2, k = {rank}", env, rows, rounds=3000, runs=RUNS)


def changing_trap():
    """The trap's arms pay 0.5 and 0 for 1,000 rounds, and then 0.5 and 1 for 2,000."""
    means = np.repeat([[0.5, 0], [0.5, 1]], [1000, 2000], axis=0)
    return bb.envs.Arrays(np.eye(2), means, noise=0.2)


def trap():
    priors = [kind(scale=[1, 0.1]) for kind in (Gaussian, Switching, Drifting)]
    rows = {type(prior).__name__: [bb.FGTS(prior)] for prior in priors}
    show("Trap", bb.envs.Arrays(np.eye(2), [0.5, 1], noise=0.2), rows, rounds=2000, runs=RUNS)
    for prior in Switching(scale=[1, 0.1]), Drifting(scale=[1, 0.1]):
        rows = on_and_off(prior)
        rows[f"{type(prior).__name__}, λ = 0.1"] = [bb.FGTS(prior, feel_good=0.1)]
        rows[f"{type(prior).__name__}, without the scale"] = [bb.FGTS(type(prior)())]
        show("Changing trap", changing_trap(), rows, runs=RUNS)


def clicks():
    """Five named arms with click rates from 2% to 10%, over 20,000 rounds."""
    rates, time = np.linspace(0.02, 0.1, 5), np.arange(20_000)[:, None]
    worlds = {
        "Clicks, reshuffled 3 times": rates[(np.arange(5) + 2 * (time // 5000)) % 5],
        "Clicks, on a slow cycle": 0.06 + 0.04 * np.sin(2 * np.pi * (time / 20_000 + rates * 10)),
        "Clicks, no change": np.tile(rates, (len(time), 1)),
    }
    models = {"squared error": None, "logistic": bb.recipes.logistic}
    for world, means in worlds.items():
        env = bb.envs.Arrays([1.0], means, clicks=True, arms=range(5))
        rows = {
            f"{type(prior).__name__}, {name}": [bb.FGTS(prior, model=model)]
            for prior in (Gaussian(), Switching(), Drifting())
            for name, model in models.items()
        }
        show(world, env, rows, runs=RUNS)


def baselines():
    """The LinUCBs with nothing given, where a round tells little and where it tells much."""
    rates, time = np.array([0.02, 0.02, 0.02, 0.05]), np.arange(30_000)[:, None]
    still, moving = np.tile(rates, (len(time), 1)), rates[(np.arange(4) + time // 10_000) % 4]
    worlds = {
        "Rare clicks": (bb.envs.Arrays([1.0], still, clicks=True, arms=range(4)), len(time)),
        "Moving clicks": (bb.envs.Arrays([1.0], moving, clicks=True, arms=range(4)), len(time)),
        "Noise 3": (bb.envs.Switching(dim=5, arms=10, noise=3, switches=2), len(time)),
        "4 switches": (WORLDS["4 switches"][0], ROUNDS),
    }
    kinds = bb.DiscountedLinUCB, bb.SlidingWindowLinUCB, bb.LinUCB
    for world, (env, rounds) in worlds.items():
        show(world, env, {kind.__name__: [kind()] for kind in kinds}, rounds=rounds, runs=RUNS)


def real():
    folder = Path(os.environ["BAYESBANDIT_DATA"])

    elec2 = bb.envs.Table(folder / "elec2.csv.gz", "class", shuffle=False)
    priors = [Gaussian(), Switching(), Drifting()]
    rows = {type(prior).__name__: [bb.FGTS(prior)] for prior in priors}
    show("elec2", elec2, rows, runs=2)

    landmine = bb.envs.Table(folder / "landmine.csv.gz", "label", task="field")
    rows = {
        "LowRank, rank 3": [bb.FGTS(LowRank(rank=3, tasks=29))],
        "One for all": [bb.FGTS(Gaussian())],
        "One a field": [bb.PerTask(bb.FGTS(memory=512))],
    }
    show("landmine", landmine, rows, runs=2)


PARTS = {part.__name__: part for part in (synthetic, lifelong, trap, clicks, baselines, real)}

if __name__ == "__main__":
    print("| World | Policy | Regret | Seconds a run |\n|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
