"""What a live agent costs as its ledger and its categories grow.

    python -m benchmarks.ledger [rows] [categories] [delays]

Each size is measured in a fresh process, so that its peak memory is its own.
"""

import collections
import sqlite3
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.contestant import peak_gb
from benchmarks.growth import in_fresh_process

ARMS = ["a", "b", "c"]
FIRST_ROWS = 10_000
TIMED = 20_000


def fill(path, rows):
    """An agent's own first rows, and copies of them under random ids."""
    import bayesbandit as bb

    rng = np.random.default_rng(0)
    with bb.Agent.open(path, bb.LinTS(), arms=ARMS) as agent:
        agent.update_batch(
            agent.choose_batch(rng.normal(size=(FIRST_ROWS, 5))), rng.random(FIRST_ROWS)
        )
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA cache_size = -2000000")
        columns = [name for _, name, *_ in database.execute("PRAGMA table_info(decisions)")]
        copy = f"""INSERT INTO decisions SELECT NULL, lower(hex(randomblob(16))),
            {", ".join(columns[2:])} FROM decisions WHERE number <= {FIRST_ROWS}"""
        for _ in range(rows // FIRST_ROWS - 1):
            database.execute(copy)
        database.execute(
            "UPDATE facts SET value = json_set(value, '$.decisions', ?) WHERE name = 'tally'",
            [rows],
        )


def play(path):
    """Seconds to open, and for a round with its own id and with a random one; and peak memory."""
    import bayesbandit as bb

    contexts = np.random.default_rng(1).normal(size=(TIMED, 5))
    bb.Agent(bb.LinTS(), arms=ARMS).choose(contexts[0])  # so that opening compiles little
    began = time.perf_counter()
    with bb.Agent.open(path) as agent:
        found = [time.perf_counter() - began]
        for new_id in (lambda: None, lambda: None, lambda: uuid.uuid4().hex):
            began = time.perf_counter()
            for context in contexts:
                agent.update(agent.choose(context, id=new_id()), 0.5 + context[0] / 10)
            found.append((time.perf_counter() - began) / TIMED)
    return found[0], *found[2:], peak_gb()


def rows():
    print("| Rows | Opening, s | A round, µs | With random ids, µs | Peak GB | File, GB |")
    for count in (10**4, 10**6, 10**7):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "agent.db")
            in_fresh_process(fill, path, count)
            size = path.stat().st_size / 1e9
            opening, own, random, peak = in_fresh_process(play, path)
        times = f"{opening:.2f} | {1e6 * own:.0f} | {1e6 * random:.0f}"
        print(f"| {count:,} | {times} | {peak:.2f} | {size:.2f} |", flush=True)


def in_cities(name, cities):
    """Each city has its best arm, which is clicked 60% of the time, and the others 20%."""
    import bayesbandit as bb

    rng, rounds = np.random.default_rng(0), max(3000, 20 * cities)
    best = rng.choice(ARMS, cities)
    agent, hits, began = bb.Agent(getattr(bb, name)(), arms=ARMS), [], []
    for city in rng.integers(cities, size=rounds):
        began.append(time.perf_counter())
        decision = agent.choose({"city": f"city {city}"})
        hits.append(decision.arm == best[city])
        agent.update(decision, float(rng.random() < (0.6 if hits[-1] else 0.2)))
    return rounds, np.mean(hits[-1000:]), (began[-1] - began[-1001]) / 1000, peak_gb()


def categories():
    print("| Policy | Cities | Rounds | Best arm | A round, ms | Peak GB |")
    for name in ("LinTS", "FGTS"):
        for cities in (30, 100, 300, 1000):
            rounds, hits, seconds, peak = in_fresh_process(in_cities, name, cities)
            found = f"{rounds:,} | {hits:.0%} | {1000 * seconds:.2f} | {peak:.2f}"
            print(f"| `{name}()` | {cities:,} | {found} |", flush=True)


def switching_regret(policy, delay, default_reward, seed):
    """Rates of 10% and 30% swap half way. With a default, only the clicks are reported."""
    import bayesbandit as bb

    rng, queue, regret = np.random.default_rng(seed), collections.deque(), 0.0
    agent = bb.Agent(policy, arms=[0, 1], default_reward=default_reward, seed=seed)
    for turn in range(3000):
        decision = agent.choose()
        rate = 0.3 if decision.arm == (turn < 1500) else 0.1
        queue.append((decision, float(rng.random() < rate)))
        regret += 0.3 - rate
        if len(queue) > delay:
            decision, click = queue.popleft()
            if click or default_reward is None:
                agent.update(decision, click)
    return regret


def delays():
    import bayesbandit as bb

    print("| Prior | Delay | Every outcome reported | Clicks alone |")
    for prior in (bb.priors.Switching(), bb.priors.Drifting()):
        policy = bb.FGTS(prior, model=bb.recipes.logistic)
        for delay in (5, 50, 300):
            regrets = [
                np.mean([switching_regret(policy, delay, default, seed) for seed in range(4)])
                for default in (None, 0)
            ]
            print(f"| `{prior}` | {delay} | {regrets[0]:.0f} | {regrets[1]:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, categories, delays)}
    for name in sys.argv[1:] or parts:
        parts[name]()
