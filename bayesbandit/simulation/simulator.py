"""`simulate`: several policies, several runs, one world."""

import dataclasses
import json
import math
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bayesbandit.analysis import divergence
from bayesbandit.core import checks, compiled, memory, steps
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.component import conforming
from bayesbandit.core.protocols import Environment, Policy, Problem
from bayesbandit.linear import outliers
from bayesbandit.mdp.protocol import is_episodic
from bayesbandit.simulation import accelerator, datasets, reports, threads
from bayesbandit.simulation.episodes import new_run, policy_in
from bayesbandit.simulation.feedback import AT_ONCE, Feedback
from bayesbandit.simulation.result import Result, gathered, side_by_side
from bayesbandit.simulation.run import Records, Reported, Run
from bayesbandit.simulation.sweep import Point, Setup, at_point, setups
from bayesbandit.storage import specs

_RECORD_BYTES = 100  # for each round of each run, with the copies made in gathering them
_ARRAY_COPIES = 4  # of a reported array, that are held at once in gathering the records


class _Cell(NamedTuple):
    """One policy at one point of the sweep."""

    point: Point
    name: str


class _Job(NamedTuple):
    """All that decides a cell's records. The world and the policy stand as their `_identities`."""

    name: str
    rounds: int | None
    world: Hashable
    policy: Hashable


@compiled.entry_point
def simulate(
    env: Environment,
    policies: Mapping[str, Policy] | list[Policy] | Policy,
    *,
    rounds: int | None = None,
    runs: int = 1,
    seed: int = 0,
    batch: int = 1,
    delay: int = 0,
    sweep: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Result:
    """Play each policy in a world, and record what happens in every round.

    In one run all policies meet the same contexts and the same noise. What a policy does in a run
    depends on the seed and the run's number, and not on the other policies or the number of runs.
    In an MDP a round is an episode.

    Args:
        env: One of `bb.envs`, or your own `bb.Environment`.
        policies: Policies by name. One policy, or a list of them, is named after its class.
        rounds: The length of a run. Left out, all the rounds of a world that has an end.
        runs: The number of independent runs. They are spread over the cores, or batched on a GPU.
        seed: Decides all randomness.
        batch: Policies make so many choices, and then learn their rewards together.
        delay: The rounds for which those rewards are held back, rounded up to whole batches.
        sweep: Lists of values by key, each key a further dimension of the result. A key is
            "rounds", or a path from "env", a policy's name, or "*" for every policy that has the
            setting: "env.dim", "FGTS.prior.scale".
        progress: Whether to show a progress bar. Left out, it shows in a terminal or a notebook.

    Returns:
        The records, with methods that summarise, plot and save them.

    Raises:
        SamplerError: If a run diverges and there is no sweep. In a sweep that run alone ends, with
            a warning, and `Result.diverged` tells of it.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=3, arms=4, noise=0.5)
        >>> result = bb.simulate(env, [bb.LinTS(), bb.Uniform()], rounds=200, runs=2)
        >>> dict(result.data["regret"].sizes)
        {'policy': 2, 'run': 2, 'round': 200}
        >>> result.summary()["regret"].idxmin()
        'LinTS'
    """
    base = Setup(env, _by_name(policies), rounds)
    feedback = Feedback.checked(batch, delay)
    sweep = {} if sweep is None else sweep
    is_sweep = isinstance(sweep, Mapping) and len(sweep) > 0
    result = play(
        base, sweep, runs=runs, seed=seed, progress=progress, keep_going=is_sweep, feedback=feedback
    )
    warn_of_divergence({"": result}, stacklevel=4)
    if not is_episodic(env):  # in an MDP a rare large return is what a policy seeks
        _warn_of_outliers(result)
    return result


@compiled.entry_point
def play(
    base: Setup,
    sweep: Mapping[str, Any],
    *,
    runs: int,
    seed: int,
    progress: bool | None,
    keep_going: bool,
    feedback: Feedback = AT_ONCE,
) -> Result:
    """`simulate` without its warning. With `keep_going`, a run that diverges is recorded."""
    runs = checks.integer("runs", runs)
    seed = checks.seed(seed)
    grid = setups(base, sweep)
    names = list(base.policies)
    records = _play_grid(grid, names, list(sweep), runs, seed, progress, keep_going, feedback)

    results = {}
    for point, setup in grid.items():
        parts = [
            Result(records[_Cell(point, name)], setup.env, {name: policy})
            for name, policy in setup.policies.items()
        ]
        results[point] = side_by_side(parts)
    whole = gathered(list(sweep), results)
    data = whole.data.assign_attrs(feedback.given())
    return dataclasses.replace(whole, data=data, env=base.env, policies=base.policies)


def warn_of_divergence(results: Mapping[str, Result], stacklevel: int) -> None:
    """One warning that names each cell with a diverged run. A study's results are named by part."""
    cells = []
    reasons = []
    for part, result in results.items():
        prefix = f"{part}: " if part else ""
        runs = result.data.sizes["run"]
        diverged = result.diverged()
        counts = Counter(tuple(cell) for *cell, _run in diverged.index)
        for (name, *point), count in counts.items():
            cell = at_point(name, dict(zip(result.swept, point, strict=True)))
            cells.append(f"{count} of {runs} of {prefix}{cell}")
        reasons += diverged["reason"].tolist()
    if cells:
        warnings.warn(
            f"runs diverged, and their cells have no total regret: {'; '.join(cells)}. "
            f"Result.diverged() has each round and reason. The first: {reasons[0]}",
            stacklevel=stacklevel,
        )


def _warn_of_outliers(result: Result) -> None:
    """Warn of the first reward that lies far from the rest."""
    by_run = result.data["reward"].fillna(0).values.reshape(-1, result.rounds)
    for rewards in by_run:
        for _, value in outliers.Outliers().add(rewards[:, None]):
            warnings.warn(outliers.warning(value), stacklevel=4)
            return


def first_run(setup: Setup, name: str, seed: int, feedback: Feedback = AT_ONCE) -> Run:
    """Run 0 of one policy, once all is checked."""
    env = conforming("env", setup.env, Environment, "bb.envs.MultiArmed([0.4, 0.6])")
    policy = policy_in(env, name, setup.policies[name])
    if env.problem.ball and not policy.traits.plays_ball:
        raise InputError(
            f"policy {name!r} needs a list of arms, and this world's are the whole unit ball. "
            "There FGTS plays with the squared error, without smooth= and under any prior but "
            "Pooled, and so do LinTS, LinUCB and its forgetting forms, Greedy and Uniform"
        )
    policy = feedback.imposed_on(policy)
    return new_run(env, policy, _length(env.problem, setup.rounds), seed, 0)


def least_bytes(run: Run, runs: int) -> int:
    """The memory that so many runs like this one take, as far as sizes tell without compiling."""
    records = runs * run.rounds * _RECORD_BYTES
    return records + _round_bytes(run.problem) + steps.state_bytes(run.policy, run.problem)


def _round_bytes(problem: Problem) -> int:
    """A round has features, and for each arm a mask, a mean and a reward."""
    return 8 * (math.prod(problem.features_shape) + 3 * problem.arms)


def _by_name(policies: Any) -> dict[str, Any]:
    if not isinstance(policies, Mapping):
        listed = policies if isinstance(policies, list | tuple) else [policies]
        policies = {type(policy).__name__: policy for policy in listed}
        if len(policies) < len(listed):
            raise InputError(
                "two policies are of one class; name them in a dict, as in {'a': ..., 'b': ...}"
            )
    if not policies or not all(isinstance(name, str) for name in policies):
        raise InputError(
            f"policies must hold at least one policy, each under a str name; got {policies!r}"
        )
    return dict(policies)


def _length(problem: Problem, rounds: int | None) -> int:
    if rounds is None and problem.rounds is None:
        raise InputError("this world has no end, so give rounds=")
    rounds = checks.integer("rounds", problem.rounds if rounds is None else rounds)
    if problem.rounds is not None and rounds > problem.rounds:
        raise InputError(f"rounds is {rounds}, but this world has only {problem.rounds}")
    return rounds


def _play_grid(
    grid: dict[Point, Setup],
    names: list[str],
    swept: list[str],
    runs: int,
    seed: int,
    progress: bool | None,
    keep_going: bool,
    feedback: Feedback,
) -> dict[_Cell, xr.Dataset]:
    """Each cell's records. A policy that a key does not touch is played once for all its values."""
    cells = [_Cell(point, name) for point in grid for name in names]
    checked = {cell: first_run(grid[cell.point], cell.name, seed, feedback) for cell in cells}
    jobs = _jobs(grid, names)
    first_runs = {jobs[cell]: run for cell, run in checked.items()}

    longest = max(run.rounds for run in first_runs.values())
    recorded_rounds = len(cells) * runs * longest
    state_bytes = max(steps.state_bytes(run.policy, run.problem) for run in first_runs.values())
    # A state is made while the reports are found, so what is far too large stops here.
    round_bytes = max(_round_bytes(run.problem) for run in first_runs.values())
    workers = _workers(state_bytes + round_bytes, recorded_rounds, [])
    first_runs = _with_worlds_on_device(first_runs)

    records = {}
    total = runs * sum(run.rounds for run in first_runs.values())
    with _progress_bar(total, progress) as bar:
        reported = threads.reported(list(first_runs.values()), workers)
        reports.check_names(reports.widest(each.shapes for each in reported), swept)
        workers = _workers(state_bytes, recorded_rounds, reported)
        if not compiled.batched():
            threads.compile_all(list(first_runs.values()), workers)
        # OpenBLAS's idle threads spin after each small factorisation, on cores that the runs need.
        with threadpool_limits(1, "blas"):
            for job, first in first_runs.items():
                bar.set_description(job.name)
                records[job] = _play_policy(job.name, first, runs, workers, bar.update, keep_going)
    return {cell: records[jobs[cell]] for cell in cells}


def _jobs(grid: dict[Point, Setup], names: list[str]) -> dict[_Cell, _Job]:
    worlds = _identities({point: setup.env for point, setup in grid.items()})
    jobs = {}
    for name in names:
        policies = _identities({point: setup.policies[name] for point, setup in grid.items()})
        for point, setup in grid.items():
            jobs[_Cell(point, name)] = _Job(name, setup.rounds, worlds[point], policies[point])
    return jobs


def _identities(parts: dict[Point, Any]) -> dict[Point, Hashable]:
    """Equal at points whose world, or policy, is the same object or has the same settings."""
    objects = {id(part): part for part in parts.values()}
    identities: dict[int, Hashable] = {address: address for address in objects}
    # Describing a world copies its arrays, so it is done only where there are two to compare.
    if len(objects) > 1:
        for address, part in objects.items():
            spec = specs.describe(part)
            if spec:
                identities[address] = json.dumps(spec)
    return {point: identities[id(part)] for point, part in parts.items()}


def _workers(state_bytes: int, recorded_rounds: int, reported: list[Reported]) -> int:
    """How many runs can go at once. Refuses a simulation of which not even one fits."""
    # Every cell has room for every array, also those that its own policy does not report.
    array_bytes = reports.array_bytes(reports.widest(each.shapes for each in reported))
    record_bytes = recorded_rounds * (_RECORD_BYTES + _ARRAY_COPIES * array_bytes)
    block_bytes = max((each.block_bytes for each in reported), default=0)
    one_run = state_bytes + block_bytes + 1  # a policy may have no state, and this is a divisor
    advice = "lower rounds, runs, the features, the arms or memory="
    if array_bytes:
        advice += ", or report smaller arrays"
    memory.require(record_bytes + one_run, "this simulation", advice)
    fitting = (memory.available() - record_bytes) / one_run
    return int(min(threads.cores(), fitting))


def _with_worlds_on_device(runs: dict[_Job, Run]) -> dict[_Job, Run]:
    """Move each distinct world once. One left on the host would be copied for every block."""
    worlds = {job.world: run.env for job, run in runs.items()}
    moved = {identity: jax.device_put(world) for identity, world in worlds.items()}
    return {job: dataclasses.replace(run, env=moved[job.world]) for job, run in runs.items()}


def _progress_bar(rounds: int, shown: bool | None) -> tqdm:
    """Plain text, which a notebook can redraw without widgets."""
    in_notebook = "ipykernel" in sys.modules
    if shown is None:
        shown = in_notebook or sys.stderr.isatty()
    stream = sys.stdout if in_notebook else sys.stderr  # a notebook paints stderr as an error
    return tqdm(
        desc="compiling",
        total=rounds,
        unit=" rounds",
        unit_scale=True,
        leave=False,
        disable=not shown,
        file=stream,
    )


def _play_policy(
    name: str, first: Run, count: int, workers: int, advance: Callable[[int], Any], keep_going: bool
) -> xr.Dataset:
    """The records of `count` runs of one policy."""
    runs = [dataclasses.replace(first, number=number) for number in range(count)]
    began = time.perf_counter()
    try:
        if compiled.batched():
            played = accelerator.play(runs, advance, keep_going=keep_going)
        else:
            played = threads.play(runs, advance, workers, keep_going=keep_going)
    except (InputError, SamplerError) as error:
        raise type(error)(f"policy {name!r}: {error}") from None
    seconds = (time.perf_counter() - began) / count
    data = _by_run_and_round([run.records for run in played]).assign(seconds=seconds)
    divergences = [run.divergence for run in played]
    if any(divergences):
        advance(sum(first.rounds - each.round for each in divergences if each))
        datasets.require_room_for_marks(data)
        marks = divergence.variables(divergences, first.rounds)
        data = data.assign(marks)
        data = data.assign(seconds=np.nan)  # a run that stopped early would look fast
    data = data.expand_dims(policy=np.array([name]))
    data = data.assign_coords(run=np.arange(count), round=np.arange(first.rounds))
    return data.assign_attrs(seed=first.seed)


def _by_run_and_round(runs: list[Records]) -> xr.Dataset:
    variables = {}
    coords: dict[str, np.ndarray] = {}
    for name in runs[0]:
        values = np.stack([records[name] for records in runs])
        if values.dtype == bool:  # a policy that does not report it will get NaN
            values = values.astype(np.float32)
        _, _, *own_shape = values.shape
        own_dims = reports.own_dims(name, len(own_shape))
        variables[name] = (("run", "round", *own_dims), values)
        coords |= {dim: np.arange(size) for dim, size in zip(own_dims, own_shape, strict=True)}
    return xr.Dataset(variables, coords)
