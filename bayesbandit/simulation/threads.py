"""Runs on a CPU, one to a thread. Compiling and compiled code release the interpreter's lock."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from bayesbandit.core import compiled
from bayesbandit.core.blocks import joined
from bayesbandit.core.checks import SamplerError
from bayesbandit.simulation.played import Played, ended_early
from bayesbandit.simulation.run import Reported, Run

T = TypeVar("T")


def cores() -> int:
    """The number of cores that this process may use, within its container's share."""
    return joblib.cpu_count()


def reported(runs: Sequence[Run], workers: int) -> list[Reported]:
    """What each run will record. Tracing needs one core, so their starts compile meanwhile."""
    with ThreadPoolExecutor(1) as background:
        started = background.submit(_map, _compile_start, runs, workers, on_exit=lambda: None)
        found = _map(Run.reported, runs, workers, on_exit=lambda: None)
        started.result()
    return found


def _compile_start(run: Run) -> None:
    run.start()


def compile_all(runs: Sequence[Run], workers: int) -> None:
    """Compile what these runs need, several at a time."""
    _map(Run.compile, runs, workers, on_exit=lambda: None)


def play(
    runs: Sequence[Run], advance: Callable[[int], Any], workers: int, *, keep_going: bool
) -> list[Played]:
    """The records of each run. `advance` is told how many rounds were played, slice by slice.

    With `keep_going`, a `SamplerError` ends its own run and is not raised.
    """
    stopped = threading.Event()

    def play_one(run: Run) -> Played:
        slices = []
        try:
            for records in run.play():
                slices.append(records)
                advance(len(records["arm"]))
                if stopped.is_set():
                    break
        except SamplerError as error:
            if not keep_going:
                raise
            return ended_early(run, slices, error)
        return Played(joined(slices))

    return _map(play_one, runs, workers, on_exit=stopped.set)


def map_on_cores(work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """The first item goes alone, so that what it compiles is compiled once."""
    first, *rest = items
    with threadpool_limits(1, "blas"):
        return [work(first), *_map(work, rest, cores(), on_exit=lambda: None)]


def _map(
    work: Callable[[Any], T], runs: Sequence[Any], workers: int, on_exit: Callable[[], None]
) -> list[T]:
    """After Ctrl-C or an error, `on_exit` is called before the threads are waited for."""
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(compiled.entry_point(work), runs))
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)
