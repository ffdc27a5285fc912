"""Whether `Agent.predict` holds on traffic that moves, comes late, is ranked, or is lost.

    python -m benchmarks.traffic [world ...] [--spreads 0 0.2] [--runs 100] [--seed 0]

Thompson sampling allocates 14 days of 2,000 visits among arms near 4%. Every run draws new arms,
whose log rates differ by about `spread`. The truth is each arm's rate on the last day, in the top
slot. Where clicks come late, an agent must make every decision, so those worlds get a fifth of the
runs. In the others it is fitted on each day's totals.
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


def fitted(world, rates, rng):
    """An agent that has the totals of each day, arm and slot."""
    arms, rows = rates.shape[1], []
    clicks, misses = np.ones((2, arms))
    for day, of_day in enumerate(rates):
        pages = np.argsort(-rng.beta(clicks, misses, (VISITS // len(world.slots), arms)))
        for slot, seen in enumerate(world.slots):
            shown = np.bincount(pages[:, slot], minlength=arms)
            clicked = rng.binomial(shown, seen * of_day)
            clicks, misses = clicks + clicked, misses + shown - clicked
            for reward, counts in (1, clicked), (0, shown - clicked):
                rows += [(day, slot + 1, arm, reward, n) for arm, n in enumerate(counts) if n]
    table = pd.DataFrame(rows, columns=["time", "position", "arm", "reward", "weight"])
    log = bb.read_log(table, position="position", weight="weight")
    return bb.Agent(bb.LinTS(), arms=range(arms)).fit(log)


def live(world, rates, rng):
    """An agent that has made every decision, and has been told of the clicks that have come."""
    slots, coming = np.array(world.slots), []
    agent = bb.Agent(bb.LinTS(), arms=range(rates.shape[1]), default_reward=0)
    for day, of_day in enumerate(rates):
        if len(slots) == 1:
            shown = agent.choose_batch([{}] * VISITS, time=day * DAY)
        else:
            pages = range(VISITS // len(slots))
            shown = [each for _ in pages for each in agent.rank(n=len(slots), time=day * DAY)]
        chosen, places = np.array([(each.arm, (each.position or 1) - 1) for each in shown]).T
        for row in np.flatnonzero(rng.random(len(shown)) < of_day[chosen] * slots[places]):
            coming.append((day + rng.uniform(0, world.delays[chosen[row]]), shown[row]))
        if due := [pair for pair in coming if day <= pair[0] < day + 1]:
            times, decisions = zip(*due, strict=True)
            agent.update_batch(decisions, np.ones(len(due)), time=np.array(times) * DAY)
    return agent


def judged(world, spread, rng):
    arms = len(world.delays)
    worn = np.exp(-np.outer(np.arange(DAYS) / DAYS, rng.uniform(0, 2 * world.wear, arms)))
    by_day = 0.04 * rng.lognormal(0, spread, arms) * world.base[:, None] * worn
    agent, rates = (live if any(world.delays) else fitted)(world, by_day, rng), by_day[-1]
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
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--spreads", type=float, nargs="+", default=[0, 0.2])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.worlds:
        for spread in options.spreads:
            world = WORLDS[name]
            runs = range(options.runs // (5 if any(world.delays) else 1))
            generators = (np.random.default_rng([options.seed, run]) for run in runs)
            figures = pd.DataFrame(judged(world, spread, rng) for rng in generators)
            line = "  ".join(f"{key} {value:.3f}" for key, value in figures.mean().items())
            print(f"{name:13} spread {spread:<4} {line}", flush=True)


if __name__ == "__main__":
    main()
