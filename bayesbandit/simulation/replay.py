"""A run's posterior, draws and truth. A result holds none, so they are made again from its seed."""

import dataclasses
import warnings
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr

from bayesbandit.analysis import divergence, episodic_data, posterior_data
from bayesbandit.analysis.divergence import Divergence
from bayesbandit.analysis.play_diagnosis import PlayDiagnosis, Subject, judged
from bayesbandit.core import checks, steps
from bayesbandit.core.ball import ARM_VECTOR
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import conforming
from bayesbandit.core.draws import DrawSettings
from bayesbandit.core.keys import Purpose, key_for
from bayesbandit.core.observations import Rows
from bayesbandit.core.policy import as_policy, require
from bayesbandit.core.protocols import Environment
from bayesbandit.mdp.protocol import is_episodic
from bayesbandit.simulation import datasets, threads
from bayesbandit.simulation.episodes import new_run, policy_in
from bayesbandit.simulation.record import Record
from bayesbandit.simulation.reference import evidence, require_enough
from bayesbandit.simulation.retrace import Play
from bayesbandit.simulation.run import Run
from bayesbandit.storage.result_file import EARLIER_RULES


def posterior(
    result: Record,
    name: str,
    given: DrawSettings,
    *,
    number: int,
    until: int | None,
    seed: int | None,
) -> Any:
    """A policy's posterior in the run with this number, after the rounds before `until`."""
    result = _in_world_of(result, name)
    run = _recorded_run(result, name, number)
    until = run.rounds if until is None else until
    until = checks.integer("round", until, least=0, most=run.rounds)
    diverged_in = float(divergence.rounds(result.data).sel(policy=name, run=run.number))
    if until > diverged_in:
        raise InputError(
            f"run {run.number} of {name!r} diverged in round {diverged_in:.0f}; "
            f"give round={diverged_in:.0f} or less"
        )
    request = posterior_data.request(run.policy, run.problem, given)
    seed = run.seed if seed is None else checks.seed(seed)
    key = key_for(seed, run.number, Purpose.POSTERIOR)

    until = result.feedback.known(until)
    played = result.data.sel(policy=name, run=run.number).isel(round=slice(until))
    described = None
    if hasattr(run.env, "describe"):
        described = run.env.describe(run.truth(), run.rounds)
    arms, rewards = _arms(played), played["reward"].values
    past = posterior_data.Past(arms, rewards, until, partial(_rows, run, arms, rewards), described)
    state = run.replay(past.arms, past.rewards)
    if is_episodic(run.env):
        return episodic_data.sample(run.policy, state, request, key, described)
    if EARLIER_RULES in result.data.attrs and not _plays_alike(run, past.arms):
        warnings.warn(
            f"an earlier release played run {run.number} of {name!r}, and this one makes other "
            "choices. This is the posterior of the recorded rounds, under today's rules, and "
            "not the one that was played",
            stacklevel=4,
        )
    labels = _labels(result.env)
    return posterior_data.sample(run.policy, state, run.problem, request, labels, past, key)


def _rows(run: Run, arms: np.ndarray, rewards: np.ndarray) -> Rows:
    """The recorded rounds, with their features and their tasks."""
    problem, count = run.problem, len(arms)
    played, tasks = np.zeros((count, problem.dim)), np.zeros(count, int)
    for times, size, rounds in run.blocks(count):
        own = times[:size]
        features, _, task = take(jax.device_get(rounds.offers), slice(size))
        if problem.ball:
            played[own] = arms[own]
        else:
            played[own] = features if problem.per_arm else features[np.arange(size), arms[own]]
        tasks[own] = 0 if task is None else task
    chosen = np.zeros(count, int) if problem.ball else arms
    fields: Any = played, chosen, rewards.astype(float), np.ones(count), tasks, np.arange(count)
    return Rows(*fields)


def _arms(records: xr.Dataset) -> np.ndarray:
    """One run's arms as a policy learns them: numbers, or on the ball vectors."""
    if ARM_VECTOR in records and records[ARM_VECTOR].notnull().any():
        return records[ARM_VECTOR].values
    return records["arm"].values.astype(int)


def _plays_alike(run: Run, recorded_arms: np.ndarray) -> bool:
    arms = (arm for records in run.play() for arm in records["arm"])
    return all(old == new for old, new in zip(recorded_arms, arms, strict=False))


def trace(result: Record, name: str, number: int) -> Any:
    """The draws on which a policy played the run with this number, as far as it got."""
    play = _play(result, name, number)
    if not len(play.turns):
        raise InputError(f"{play.name} diverged in round 0, and played no draw")
    return play.trace(_labels(result.env), play.choices())


def diagnosis(result: Record, name: str | None, number: int | None) -> PlayDiagnosis:
    """The verdict on one policy or on all that have a sampler, in one run or in all."""
    _require_one_point(result)
    names, notes = _with_samplers(result) if name is None else ([name], [])
    return judged(subjects(result, names, number), notes)


def subjects(result: Record, names: list[str], number: int | None = None) -> list[Subject]:
    """What a replay beside fresh chains finds for these policies, in one run or in all."""
    numbers = range(result.data.sizes["run"]) if number is None else [number]
    plays = {(name, number): _play(result, name, number) for name in names for number in numbers}
    require_enough(result.rounds)

    found = threads.map_on_cores(evidence, list(plays.values()))
    arms = _labels(result.env).arms
    return [
        Subject(name, number, arms, each, _divergence(result, name, number))
        for (name, number), each in zip(plays, found, strict=True)
    ]


def _with_samplers(result: Record) -> tuple[list[str], list[str]]:
    """The names of the policies to check, and a note on the others.

    One that was not handed back is among them, so that it is asked for and not passed over.
    """
    policies = result.policies
    names = [name for name, each in policies.items() if each is None or _shows_draws(each)]
    others = ", ".join(repr(name) for name in policies if name not in names)
    if not names:
        raise InputError(f"there is no sampler to check in {others}; FGTS and FGLSVI have one")
    return names, [f"Not checked, for want of a sampler: {others}."] if others else []


def _shows_draws(policy: Any) -> bool:
    if is_episodic(policy):
        return hasattr(policy, "reference_sampler")
    return as_policy("policy", policy).can("last_draw")


def _divergence(result: Record, name: str, number: int) -> Divergence | None:
    diverged = result.diverged()
    if (name, number) not in diverged.index:
        return None
    return Divergence(*diverged.loc[[(name, number)]].iloc[0])


def _play(result: Record, name: str, number: int) -> Play:
    run = _recorded_run(_in_world_of(result, name), name, number)
    if not _shows_draws(result.policies[name]):
        require(run.policy, "last_draw")
    run = dataclasses.replace(run, policy=result.feedback.imposed_on(run.policy))
    ended = _divergence(result, name, run.number)
    rounds = run.rounds if ended is None else ended.round
    records = result.data.sel(policy=name, run=run.number).isel(round=slice(rounds))
    recorded = {str(key): each.values for key, each in records.items() if each.dims == ("round",)}
    recorded["arm"] = _arms(records)

    policy, start = run.as_rounds()
    scripts = partial(run.scripts, recorded["arm"], recorded["reward"])
    title, key = f"run {run.number} of {name!r}", run.key(Purpose.CHOOSE)
    return Play(title, policy, run.problem, start, key, scripts, np.arange(rounds), recorded)


def truth(result: Record, number: int) -> xr.Dataset:
    """The world's description of its truth in the run with this number."""
    _require_one_point(result)
    if len(result.by_world()) > 1:
        raise InputError("its policies were picked in different worlds; take one of by_world()")
    number = _checked_number(result, number)
    env = _world(result)
    if not hasattr(env, "describe"):
        raise InputError(f"{result.env!r} has no θ to tell of")
    key = key_for(_seed(result), number, Purpose.TRUTH)
    return env.describe(steps.draw_truth(env, key, result.rounds), result.rounds)


def _in_world_of(result: Record, name: str) -> Record:
    _require_one_point(result)
    checks.one_of("policy", name, result.policies)
    return next(part for part in result.by_world() if name in part.policies)


def _recorded_run(result: Record, name: str, number: int) -> Run:
    policy = result.policies[name]
    number = _checked_number(result, number)
    env = _world(result)
    if "arm" not in result.data:
        raise InputError("this result is thinned and has no arms to replay; simulate the run again")
    if policy is None:
        raise InputError(
            f"{name!r} is your own and was not saved; "
            f"pass policies={{{name!r}: ...}} to load_result"
        )
    return new_run(env, policy_in(env, name, policy), result.rounds, _seed(result), number)


def _require_one_point(result: Record) -> None:
    if result.swept:
        axes = datasets.labels_of(result.data, result.swept)
        example = {key: labels[0] for key, labels in axes.items()}
        raise InputError(f"pick one point of the sweep first, as in result.at({example})")


def _checked_number(result: Record, number: int) -> int:
    return checks.integer("run", number, least=0, most=result.data.sizes["run"] - 1)


def _seed(result: Record) -> int:
    return int(result.data.attrs["seed"])


def _world(result: Record) -> Environment:
    if result.env is None:
        raise InputError("the world is your own and was not saved; pass it to load_result as env=")
    return jax.device_put(conforming("env", result.env, Environment, "bb.envs.Table(...)"))


def _labels(env: Environment | None) -> posterior_data.Labels:
    """A world may have any of these names, or none."""
    return posterior_data.Labels(
        features=getattr(env, "feature_names", None),
        arms=getattr(env, "arm_names", None),
        tasks=getattr(env, "task_names", None),
    )
