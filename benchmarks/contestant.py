"""One side of one comparison, in a process of its own. It prints its measurements as JSON.

    python contestant.py ROUNDS.npz JOB_AS_JSON

Imports stand inside the functions, since the peers' environment lacks bayesbandit and ours
lacks the peers.
"""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

BEGAN = time.perf_counter()
FIGURE_1 = {"scale": 0.1, "inverse_temperature": 100.0, "feel_good": 3000**-0.5}
BASELINES = {"LinTS": {"scale": 0.2, "ridge": 1}, "LinUCB": {"radius": 0.2, "ridge": 1}}


class Rounds(NamedTuple):
    features: np.ndarray  # (rounds, arms, dim)
    means: np.ndarray  # (rounds, arms)
    noise: np.ndarray  # (rounds,)


def world_of(rounds):
    """The round's noise is added to every arm's mean, which leaves regret as it is."""
    import bayesbandit as bb

    return bb.envs.Arrays(rounds.features, rounds.means + rounds.noise[:, None], noise=0)


def figure_1_policy(spaced, **more_settings):
    import bayesbandit as bb

    settings = FIGURE_1 | more_settings
    prior = bb.priors.Gaussian(scale=settings.pop("scale"))
    return bb.FGTS(prior, sampler=bb.samplers.Auto(spaced=spaced), **settings)


def policy_named(name):
    import bayesbandit as bb

    if name.startswith("Figure 1"):
        return figure_1_policy(spaced=name == "Figure 1", memory=None)
    settings = BASELINES.get(name, {})
    return getattr(bb, name)(**settings)


def stepwise(choose, update, rounds, skip):
    """Seconds a round after the first `skip`, and the regret of all."""
    features, means, noise = rounds
    regret = 0.0
    for index, offer in enumerate(features):
        if index == skip:
            began = time.perf_counter()
        arm = choose(offer)
        update(offer, arm, float(means[index, arm] + noise[index]))
        regret += means[index].max() - means[index, arm]
    seconds = time.perf_counter() - began
    return {"seconds": seconds / (len(features) - skip), "regret": regret}


def peer(rounds, name, skip=0, **settings):
    import peers

    if name in ("ctx", "fglmcts"):
        rounds = rounds._replace(features=rounds.features.astype(np.float32))
    count, arms, dim = rounds.features.shape
    choose, update = getattr(peers, name)(rounds=count, arms=arms, dim=dim, **settings)
    return stepwise(choose, update, rounds, skip)


def agent(rounds, name, skip, path=None):
    import bayesbandit as bb

    policy = policy_named(name)
    live = bb.Agent(policy) if path is None else bb.Agent.open(path, policy)
    pending = []

    def choose(offer):
        decision = live.choose(offer)
        pending.append(decision)
        return decision.arm

    def update(offer, arm, reward):
        live.update(pending.pop(), reward)

    return stepwise(choose, update, rounds, skip)


def serving(rounds, choose, skip):
    """Seconds for a choice among named arms, whose context is a round's first row."""
    contexts = rounds.features[skip:, 0]
    began = time.perf_counter()
    for context in contexts:
        choose(context)
    return {"seconds": (time.perf_counter() - began) / len(contexts)}


def named_past(rounds, skip):
    """The first rounds as contexts, arms in turn, and rewards."""
    arms = np.arange(skip) % rounds.means.shape[1]
    return rounds.features[:skip, 0], arms, rounds.means[np.arange(skip), arms]


def snapshot(rounds, skip, labelled=False, propensity=False):
    import pandas as pd

    import bayesbandit as bb

    contexts, arms, rewards = named_past(rounds, skip)
    names = [f"x{index}" for index in range(contexts.shape[1])]
    live = bb.Agent(bb.FGTS(), arms=range(rounds.means.shape[1]))
    live.fit(pd.DataFrame(contexts, columns=names) if labelled else contexts, arms, rewards)
    worker = live.snapshot()

    def choose(context):
        context = dict(zip(names, context.tolist(), strict=True)) if labelled else context
        return worker.choose(context, propensity=propensity)

    return serving(rounds, choose, skip)


def peer_serving(rounds, skip):
    import peers

    return serving(rounds, peers.mabwiser_named(*named_past(rounds, skip)), skip)


def batches(rounds, name, skip, rewarded, size=500):
    """The median seconds of a batch of choices after `skip` rounds, with or without its rewards."""
    import bayesbandit as bb

    features, means, noise = rounds
    live = bb.Agent(policy_named(name))
    times = []
    for first in range(0, len(features), size):
        began = time.perf_counter()
        decisions = live.choose_batch(features[first : first + size])
        times.append(time.perf_counter() - began)
        if rewarded or first < skip:
            for index, decision in enumerate(decisions, first):
                live.update(decision, float(means[index, decision.arm] + noise[index]))
    return {"seconds": np.median(times[skip // size :])}


def simulate(rounds, name, repeats=3, runs=1, cache=None):
    """The median of warm calls, or with no repeats the process's time up to the first result."""
    import bayesbandit as bb

    if cache:
        bb.use_compile_cache(cache)
    env = world_of(rounds)
    policy = policy_named(name)
    times = [BEGAN]
    for _ in range(1 + repeats):
        regret = bb.simulate(env, policy, runs=runs).summary().regret.item()
        times.append(time.perf_counter())
    cold, *warm = np.diff(times)
    seconds = np.median(warm) if repeats else cold
    return {"seconds": seconds / len(rounds.features), "regret": regret}


def effective_draws(rounds, plain):
    """Seconds for each effective draw of θ's worst coordinate, with warm-up and less compiling."""
    import bayesbandit as bb
    from bayesbandit.analysis import arviz

    played = bb.simulate(world_of(rounds), bb.LinTS()).data.squeeze()
    past = rounds.features, played.arm.values, played.reward.values
    if plain:
        data, seconds = plain_nuts(past)
    else:
        data = bb.Agent(policy_named("Figure 1")).fit(*past).posterior()
        seconds = arviz.group(data, "posterior").attrs["seconds"]
    return {"seconds": seconds / arviz.convergence(data).ess_bulk.min()}


def plain_nuts(past):
    """Two chains of NumPyro's NUTS on the paper's model, and the seconds that they took."""
    import jax
    import numpyro
    import xarray as xr

    from bayesbandit.analysis import arviz
    from models.stationary import stationary

    kernel = numpyro.infer.NUTS(stationary)
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=150, num_samples=500, progress_bar=False)

    @jax.jit
    def sample(key, *past):
        mcmc.run(key, *past, **FIGURE_1)
        return mcmc.get_samples()["theta"]

    compiled = sample.lower(jax.random.key(0), *past).compile()
    began = time.perf_counter()
    theta = np.stack([compiled(jax.random.key(chain), *past) for chain in range(2)])
    seconds = time.perf_counter() - began
    posterior = xr.Dataset({"theta": (("chain", "draw", "feature"), theta)})
    return arviz.assemble(posterior=posterior), seconds


def peak_gb():
    """Unlike getrusage's, this figure does not start at the parent's."""
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    _, _, after_label = status.read_text().partition("VmHWM:")
    kilobytes = int(after_label.split()[0])
    return kilobytes / 1e6


WORKS = {
    work.__name__: work
    for work in (peer, agent, snapshot, peer_serving, batches, simulate, effective_draws)
}


def main(path, job_as_json):
    rounds = Rounds(**np.load(path))
    job = json.loads(job_as_json)
    work = WORKS[job.pop("work")]
    found = work(rounds, **job)
    print(json.dumps(found | {"peak_gb": peak_gb()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
