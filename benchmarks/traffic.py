"""Whether `Agent.predict` holds on traffic that moves, comes late, is ranked, or is lost.

    python -m benchmarks.traffic [world ...] [--policy LinTS] [--runs 40] [--seed 0]

An agent allocates 14 days of 2,000 visits among arms near 4%, and is told only of the clicks.
Every run draws new arms, whose log rates differ by about `spread`. The truth is each arm's rate on
the last day, in the top slot.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayesbandit as bb

DAYS, VISITS, DAY = 14, 2000, 86_400
STILL = np.ones(DAYS)
RISE = np.linspace(0.75, 1.25, DAYS)
WEEKLY = 1 + 0.3 * np.sin(2 * np.pi * (np.arange(DAYS) + 0.5) / 7)


def broken(first, last):
    return STILL * ((np.arange(DAYS) < first) | (np.arange(DAYS) >= last))


@dataclass(frozen=True)
class World:
    """`base` is each day's factor, `slots` each slot's, and `delays` each arm's longest in days."""

    base: np.ndarray
    slots: tuple = (1.0,)
    delays: tuple = (0, 0, 0)
    wear: float = 0.0


WORLDS = {
    "still": World(STILL),
    "rise": World(RISE),
    "weekly": World(WEEKLY),
    "late": World(STILL, delays=(0, 4, 2)),
    "ranked": World(STILL, slots=(1, 0.5, 0.25), delays=(0,) * 6),
    "broken-first": World(broken(0, 3)),
    "broken-later": World(broken(5, 8)),
    "wear": World(STILL, wear=0.5),
    "mixed": World(RISE * WEEKLY * broken(2, 4), slots=(1, 0.5), delays=(0, 4, 2, 0)),
}


def played(policy, world, spread, rng, seed):
    """The agent after the last day, each arm's true rate then, and the share of clicks lost."""
    arms, slots = len(world.delays), np.array(world.slots)
    levels = 0.04 * rng.lognormal(0, spread, arms)
    wear = rng.uniform(0, 2 * world.wear, arms)
    agent = bb.Agent(policy, arms=range(arms), default_reward=0, seed=seed)
    coming, lost = [], []
    for day in range(DAYS):
        rates = levels * world.base[day] * np.exp(-wear * day / DAYS)
        if len(slots) == 1:
            shown = agent.choose_batch([{}] * VISITS, time=day * DAY)
        else:
            pages = range(VISITS // len(slots))
            shown = [each for _ in pages for each in agent.rank(n=len(slots), time=day * DAY)]
        chosen, places = np.array([(each.arm, (each.position or 1) - 1) for each in shown]).T
        chances = rates[chosen] * slots[places]
        lost.append((np.sort(rates)[::-1][places] @ slots[places], chances.sum()))
        for row in np.flatnonzero(rng.random(len(shown)) < chances):
            coming.append((day + rng.uniform(0, world.delays[chosen[row]]), shown[row]))
        due = [pair for pair in coming if pair[0] < day + 1]
        coming = [pair for pair in coming if pair[0] >= day + 1]
        if due:
            times, decisions = zip(*due, strict=True)
            agent.update_batch(decisions, np.ones(len(due)), time=np.array(times) * DAY)
    best, got = np.sum(lost, axis=0)
    return agent, rates, 1 - got / best


def judged(policy, world, spread, seed):
    agent, rates, regret = played(policy, world, spread, np.random.default_rng(seed), seed[1])
    table = agent.predict()
    leader, winners = table.p_best.idxmax(), rates == rates.max()
    return {
        "covered": np.mean((table.low <= rates) & (rates <= table.high)),
        "width": (table.high - table.low)[leader] / rates[leader],
        "claimed": table.p_best[leader],
        "right": winners[leader] / winners.sum(),
        "sure": table.p_best[leader] > 0.95,
        "loss said": table.expected_loss[leader] / rates.max(),
        "loss": 1 - rates[leader] / rates.max(),
        "regret": regret,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--policy", default="LinTS")
    parser.add_argument("--spreads", type=float, nargs="+", default=[0, 0.2])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    policy = getattr(bb, options.policy)()
    for name in options.worlds:
        for spread in options.spreads:
            seeds = [(options.seed, run) for run in range(options.runs)]
            figures = pd.DataFrame(judged(policy, WORLDS[name], spread, seed) for seed in seeds)
            line = "  ".join(f"{key} {value:.3f}" for key, value in figures.mean().items())
            print(f"{name:13} spread {spread:<4} {line}", flush=True)


if __name__ == "__main__":
    main()
