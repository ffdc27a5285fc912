"""`Agent`: a policy run live, one decision at a time.

`learner/choosing.py` turns a call into an offer and a decision, and `learner/learning.py` turns a
reward into a change of that decision's record. Both work on the `AgentState`, whose `Player` runs
the policy and whose `Ledger` holds the records.
"""

import datetime
import functools
import io
import sqlite3
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from bayesbandit.analysis.play_diagnosis import PlayDiagnosis
from bayesbandit.core import checks, compiled, files
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.draws import DrawSettings
from bayesbandit.core.files import PathLike, PathOrFile
from bayesbandit.core.policy import as_policy, own_policy, require
from bayesbandit.core.protocols import Policy
from bayesbandit.data.logs.log import Log
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import (
    arm_changes,
    choosing,
    explanation,
    fitting,
    inspection,
    learning,
    logs,
    opening,
    prediction,
    saving,
    silence,
)
from bayesbandit.live.learner.agent_state import AgentState, Settings
from bayesbandit.live.learner.choosing import Request
from bayesbandit.live.learner.keeping import Keeper
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.rounds import decisions as checked
from bayesbandit.live.rounds.decisions import Decision, Id
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.snapshot import Snapshot
from bayesbandit.storage import agent_file, ledger_file

Method = TypeVar("Method", bound=Callable[..., Any])


def _exclusive(method: Method) -> Method:
    """Run a method under the agent's lock and JAX settings, commit it, and then give its warnings.

    They come last, since warnings may be set to raise errors and must not cut the work short.
    """

    @functools.wraps(method)
    def wrapped(agent: "Agent", *args: Any, **kwargs: Any) -> Any:
        with agent._lock:
            keeper = agent._keeper
            try:
                state = keeper.begin()
                try:
                    result = method(agent, *args, **kwargs)
                except (InputError, SamplerError):
                    keeper.end(state)
                    raise
                keeper.end(state)
            except sqlite3.Error as error:
                raise ledger_file.as_os_error(error, str(keeper.path or "")) from error
            while state.notes:
                warnings.warn(state.notes.pop(0), stacklevel=3)
            state.alerts.warn(stacklevel=3)
            return result

    return cast(Method, compiled.entry_point(wrapped))


def _setting(name: str) -> Any:
    """An attribute that lives in the agent's settings, and cannot be set."""
    return property(lambda agent: getattr(agent._state.settings, name))


class Agent:
    """Chooses arms and learns from their rewards.

    With seed s it has the keys of run 0 of `simulate(seed=s)`. Several threads may call it.

    Args:
        policy: Such as `bb.FGTS()`.
        arms: Names for arms that have a weight vector each and share one context. Left out, there
            is one weight vector, and each round brings its arms' features.
        items: The features of named arms, which then share one weight vector: a DataFrame or a
            file with the names in the column "arm" or in the index, a dict by name, or an array
            with a row for each of `arms`.
        intercept: Whether to add a last feature of 1 to the contexts of named arms.
        schema: How to encode dicts and DataFrames: a log's schema, or a DataFrame of typical
            contexts to learn one from. Left out, the encoding grows as keys and categories come.
        default_reward: What a decision counts as until its reward comes, or if none does. Left
            out, a decision teaches nothing until then.
        floor: The least chance of each arm on offer.
        max_pending: The most decisions that may await a reward. Past that the oldest expires.
        max_expired: Of the decisions that expired with `default_reward`, only so many of the
            latest can still take their real reward.
        max_log: The most rewarded decisions whose rounds are kept, for `to_log` and `correct`.
        seed: Decides all randomness.

    Examples:
        >>> import bayesbandit as bb
        >>> agent = bb.Agent(bb.LinTS(), arms=["red", "green"])
        >>> decision = agent.choose({"age": 0.3})
        >>> agent.update(decision, reward=1.0)
        >>> agent
        Agent(LinTS(), 2 named arms, 1 rounds learnt, 0 pending)
    """

    seed = _setting("seed")
    max_pending = _setting("max_pending")
    max_expired = _setting("max_expired")
    default_reward = _setting("default_reward")
    floor = _setting("floor")

    def __init__(
        self,
        policy: Policy,
        *,
        arms: Sequence[Hashable] | None = None,
        items: Any = None,
        intercept: bool = True,
        schema: Any = None,
        default_reward: float | None = None,
        floor: float = 0.0,
        max_pending: int | None = None,
        max_expired: int | None = None,
        max_log: int | None = None,
        seed: int = 0,
    ) -> None:
        layout = Layout.of(arms, intercept, schema, items)
        traits = as_policy("policy", policy).traits
        if traits.uses_tasks:
            layout = replace(layout, tasks=(), most_tasks=traits.tasks)
        settings = Settings(max_pending, max_expired, max_log, default_reward, floor, seed)
        state = AgentState(policy, settings, layout, Ledger())
        state.start_traffic()
        self._hold(Keeper(opening.with_settings(state, {})))

    @classmethod
    @compiled.entry_point
    def open(
        cls,
        path: PathLike,
        policy: "Policy | Agent | None" = None,
        *,
        model: Any = None,
        **arguments: Any,
    ) -> "Agent":
        """Create an agent that lives in a file, or resume the one that is there.

        Every call that has returned is in the file, even if the process is killed. A file has one
        learner at a time, until that is closed or its process ends.

        Args:
            path: The file, which is an SQLite database.
            policy: That of a new agent, or an agent of which the new one is to be a copy. To resume
                it is needed only if it holds your own code, as for `load`.
            model: As for `load`.
            **arguments: Those of `Agent`. When it resumes, a floor, a cap or a seed replaces the
                file's. Its arms and schema must be left out, or be those that it was made with.
        """

        def make() -> AgentState:
            if not isinstance(policy, Agent):
                return cls(cast(Policy, policy), **arguments)._state
            if arguments.keys() & opening.LAYOUT_DEFAULTS.keys():
                raise InputError(
                    "a copy of an agent has that agent's arms and schema; leave them out"
                )
            return saving.state_of(
                *policy._copy(), None, None, policy.policy, arguments.get("seed")
            )

        if isinstance(policy, Agent) and ledger_file.exists(Path(path).expanduser()):
            raise InputError(f"{path} holds an agent already; give the copy a new path")
        agent = cls.__new__(cls)
        agent._hold(
            opening.opened(path, None if policy is None else make, policy, model, arguments)
        )
        agent._commit()
        return agent

    def close(self) -> None:
        """Write a checkpoint, from which the file opens at once, and let another agent open it."""
        with self._lock:
            try:
                if not self._keeper.is_closed:
                    self._commit(checkpoint=True)
            finally:
                self._keeper.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def policy(self) -> Any:
        """The policy that it was given, with the sampler that it has now."""
        return own_policy(self._state.policy)

    @property
    def arms(self) -> list[Hashable] | None:
        """The names of the arms on offer, if they have any."""
        layout = self._committed().layout
        return None if layout.arms is None else list(layout.positions)

    @property
    def rounds(self) -> int:
        """How many rewards it has learnt from."""
        with self._lock:
            state = self._committed()
            return state.rounds + (0 if self._keeper.is_closed else silence.queued(state))

    @property
    @_exclusive
    def pending(self) -> list[Id]:
        """The ids of the decisions that await a reward, oldest first."""
        return self._state.ledger.pending_ids()

    @_exclusive
    def choose(
        self,
        features: Any = None,
        *,
        available: Any = None,
        task: Hashable = None,
        id: Id | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> Decision:
        """Choose an arm.

        Args:
            features: (arms, dim), or a row for each arm as dicts or a DataFrame. For named arms the
                context: (dim,), a dict, a row of a DataFrame, or nothing.
            available: The arms that may be chosen, if not all: a list of them, or a boolean mask in
                the order of `arms` or of the rows.
            task: The round's task, for a policy that uses tasks. Others ignore it.
            id: Your own id for the decision, a string or a whole number that no pending one has.
            propensity: Whether to report the chance of the choice. The policy then makes 256
                choices, and one of those is picked uniformly, so that its arm's share of them is
                exactly that chance.
            time: When it is made: a date, or seconds since 1970. Left out, it is now.
        """
        return choosing.choose(
            self._state, Request(features, available, task, id, propensity, time)
        )

    @_exclusive
    def rank(
        self,
        features: Any = None,
        *,
        n: int,
        available: Any = None,
        task: Hashable = None,
        ids: Sequence[Id] | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> list[Decision]:
        """The best `n` arms under one draw, best first, or all if there are fewer.

        Each awaits its own reward, under its own of `ids`. With `propensity` the draw is one of
        256, and each decision has the exact chance of its arm at its position.
        """
        request = Request(features, available, task, ids, propensity, time)
        return choosing.rank(self._state, request, n)

    @_exclusive
    def choose_batch(
        self,
        features: Any,
        *,
        available: Any = None,
        task: Any = None,
        ids: Sequence[Id] | None = None,
        propensity: bool = False,
        time: Any = None,
    ) -> list[Decision]:
        """A decision for each of several rounds, as so many calls of `choose` would give.

        Args:
            features: (rounds, arms, dim). For named arms the contexts: (rounds, dim), a DataFrame
                or dicts.
            available: As in `choose`, for all these rounds; or a list or mask for each round.
            task: One label for all these rounds, or one a round.
            ids: Your own id for each.
            propensity: As in `choose`.
            time: One for all these rounds, or one a round.
        """
        request = Request(features, available, task, ids, propensity, time)
        return choosing.choose_batch(self._state, request)

    @_exclusive
    def probabilities(
        self,
        features: Any = None,
        *,
        available: Any = None,
        task: Hashable = None,
        draws: int | None = None,
    ) -> np.ndarray:
        """How often `choose` would pick each arm now, in the order of `arms` or of the rows.

        It is the share of `draws` choices (1,000 if left out), with ties split exactly, and changes
        nothing. Given a `Log` in place of the features, it gives (rows, the log's arms). Where a
        sampler's step is costly, many of those choices reuse the draws of its chains.

        These describe play, which may be tempered and tilted. `predict` says which arm is best, and
        how sure that is.
        """
        return choosing.probabilities(self._state, features, available, task, draws)

    @_exclusive
    def predict(
        self,
        features: Any = None,
        *,
        level: float = 0.9,
        average: bool = False,
        available: Any = None,
        task: Any = None,
    ) -> pd.DataFrame:
        """Each arm's expected reward, how sure that is, and its chance of being the best.

        It uses Bayes' rule, with neither the temperature nor the tilt that the policy plays on. The
        rewards are those of the latest traffic, in the top slot, once they have all come.

        Args:
            features: Those of one round, as in `choose`, or of several, as in `choose_batch`.
            level: The chance that an interval holds the arm's expected reward.
            average: Whether to judge the arms by their mean over the rounds, and not in each.
            available: The arms to compare, if not all.
            task: For a policy that uses tasks.

        Returns:
            A row for each arm, or for each round and arm: `mean`, the interval from `low` to
            `high`, `p_best`, and the `expected_loss` of settling on that arm.
        """
        return prediction.table(self._state, features, level, average, available, task)

    @_exclusive
    def explain(
        self, features: Any = None, *, level: float = 0.9, available: Any = None, task: Any = None
    ) -> pd.DataFrame:
        """How much each of your own columns adds to each arm's lead in one round.

        An arm's lead is its expected reward, as `predict` has it, less the mean of the other arms'.

        Args:
            features: Those of one round, as in `choose`.
            level: The chance that an interval holds a column's part.
            available: The arms to compare, if not all.
            task: For a policy that uses tasks.

        Returns:
            A row for each arm and column, with the `mean` of that column's part and the interval
            from `low` to `high`. The row "(baseline)" has the arm's lead where every column is
            typical. An arm's means add up to its lead.
        """
        return explanation.table(self._state, features, level, available, task)

    @_exclusive
    def snapshot(self, draws: int = 1000, *, example: Any = None) -> Snapshot:
        """The policy as it is now, for workers that choose quickly, without JAX, and learn nothing.

        Args:
            draws: The size of its bank of draws.
            example: Typical features of a round, if the agent has no schema and has seen none yet.
        """
        return choosing.snapshot(self._state, draws, example)

    @_exclusive
    def update(
        self, decision: Decision | Id, reward: float, weight: float = 1.0, *, time: Any = None
    ) -> None:
        """Learn from a reward. Rewards may come in any order, and a decision takes only one.

        Args:
            decision: One of its own or its id, or a decision of a `Snapshot`.
            reward: What it paid. It takes the place of any `default_reward`.
            weight: How many rounds it counts for.
            time: When the reward came, as in `choose`.
        """
        learning.update(self._state, decision, reward, weight, time)

    @_exclusive
    def update_batch(
        self,
        decisions: Sequence[Decision | Id],
        rewards: Any,
        weights: Any = None,
        *,
        time: Any = None,
    ) -> None:
        """`update` for all these decisions, oldest first, or if any is refused for none."""
        learning.update_batch(self._state, decisions, rewards, weights, time)

    @_exclusive
    def correct(self, decision: Decision | Id, reward: float, *, time: Any = None) -> None:
        """Replace a decision's reward, as after a refund. The round keeps its weight."""
        learning.correct(self._state, decision, reward, time)

    @_exclusive
    def retract(self, decisions: Decision | Id | Sequence[Decision | Id]) -> None:
        """Take back these decisions, such as those of a bot, with any rewards that they had."""
        learning.retract(self._state, decisions)

    @_exclusive
    def expect(self, decisions: Decision | Sequence[Decision]) -> None:
        """Let a snapshot's decisions await their rewards here, by id, and expire like its own."""
        learning.expect(self._state, decisions)

    @_exclusive
    def expire(self, *, older_than: float | datetime.timedelta = 0, time: Any = None) -> int:
        """Stop waiting for the decisions made at least so many seconds ago; return their number.

        Each keeps `default_reward`, or without one is dropped with a warning. `time` stands for
        now, when history is replayed.
        """
        if isinstance(older_than, datetime.timedelta | np.timedelta64):
            older_than = pd.Timedelta(older_than).total_seconds()
        age = checks.number("older_than", older_than, least=0)
        is_all = time is None and not age  # also those whose times lie ahead of this clock
        return learning.expire(self._state, np.inf if is_all else checked.seconds_of(time) - age)

    @_exclusive
    def add_arm(self, name: Hashable, features: Any = None) -> None:
        """Offer another named arm, which starts from the prior.

        A removed one comes back with what it had learnt. An agent with a table of items needs a new
        item's `features`, as a dict.
        """
        arm_changes.add(self._state, name, features)

    @_exclusive
    def remove_arm(self, name: Hashable) -> None:
        """Stop offering a named arm. It keeps its weights, and its decisions can be rewarded."""
        arm_changes.remove(self._state, name)

    @_exclusive
    def forget_arm(self, name: Hashable | Sequence[Hashable]) -> None:
        """Drop a named arm for good, or a list of them, whether on offer or removed.

        It then costs no time. Its decisions can still be rewarded and logged, and teach nothing.
        """
        arm_changes.forget(self._state, name)

    @_exclusive
    def use_sampler(self, sampler: Any) -> None:
        """Go on with another sampler, or a fresh chain of the same, as after a `SamplerError`.

        All that it has learnt stays, and so do its decisions. The chain catches up at the next
        choice.

        Args:
            sampler: What `FGTS` takes as `sampler=`.
        """
        state = self._state
        policy = as_policy("policy", state.policy.with_sampler(sampler))
        player = old = state.player
        if old is not None:
            player = Player(policy, old.seed, old.problem, old.rounds)
            player.task_rounds = old.task_rounds
            player.hold_with_new_chain(old.state)
        state.policy, state.player, state.needs_checkpoint = policy, player, True

    @_exclusive
    def fit(
        self,
        features: Any,
        chosen: Any = None,
        rewards: Any = None,
        *,
        task: Any = None,
        weights: Any = None,
    ) -> "Agent":
        """Add past rounds to what it has learnt.

        Rows without a time are shuffled, unless the policy forgets or expects change. The rows of a
        log with ids, such as a worker's, are taken once each and join `to_log`. A row whose
        decision it knows with another reward corrects that.

        Args:
            features: A `Log`, alone. Or (rounds, arms, dim); for named arms the contexts, or None.
            chosen: Each round's arm: its row, or its name.
            rewards: Each round's reward.
            task: One label for all these rounds, or one a round.
            weights: How many rounds each counts for.
        """
        if not isinstance(features, Log):
            fitting.fit(self._state, features, chosen, rewards, task, weights)
        elif any(each is not None for each in (chosen, rewards, task, weights)):
            raise InputError("a log has its own arms, rewards, tasks and weights; pass it alone")
        else:
            fitting.fit_log(self._state, features)
        return self

    @_exclusive
    def rows_seen(self, log: Log) -> int:
        """How many of a log's rows it is known to have learnt from, by any way."""
        return fitting.rows_seen(self._state, log)

    @_exclusive
    def to_log(self, path: PathLike | None = None, *, clear: bool = False) -> Log:
        """Return the rewarded decisions as a log, and write it to `path`.

        After `clear`, the next log has only the decisions that are new or have changed.
        """
        return logs.to_log(self._state, path, checks.flag("clear", clear))

    @_exclusive
    def posterior(
        self,
        *,
        bayes: bool = False,
        draws: int = 1000,
        chains: int = 4,
        warmup: int = 300,
        sampler: Any = None,
        seed: int | None = None,
    ) -> Any:
        """Draws from the policy's current posterior, as ArviZ data. Its own chain is left alone.

        By default it is the one that the policy plays on, which may be tempered and tilted.
        `predict` says which arm is best, and how sure that is.

        Args:
            bayes: Whether to give the model's plain posterior instead, with the prior, the log
                likelihood and the predictive draws that `az.loo` and ArviZ's checks need.
            draws: The draws kept from each chain.
            chains: The number of chains, which start far apart.
            warmup: The draws that each chain first spends on finding its step size.
            sampler: Another sampler than the policy's own.
            seed: Another seed than the agent's.
        """
        given = DrawSettings(draws, chains, warmup, sampler, bayes)
        return inspection.posterior(self._state, given, seed)

    @_exclusive
    def trace(self) -> Any:
        """The draws of its latest decisions, as `Result.trace` gives those of a run.

        They are the last 512 to 1,024 or so, and go back no further than a `load`, a `fit`, a
        large batch, a weight other than 1 or a late reward.
        """
        require(self._state.policy, "last_draw")
        return inspection.trace(self._player, self._state.layout)

    @_exclusive
    def diagnose(self) -> PlayDiagnosis:
        """Whether the draws of `trace` followed the posterior, as `Result.diagnose` judges a run.

        With too few of those, as after `load`, it judges the next choices of a copy, and says so.
        Other threads' calls wait meanwhile, so diagnose a saved copy of a busy agent.
        """
        require(self._state.policy, "last_draw")
        return inspection.diagnosis(self._state)

    def save(self, path: PathOrFile) -> None:
        """Write all of it, without pickle, to a path atomically or to a binary file object.

        Your own code stays out.
        """
        place = files.checked_place(path)
        if isinstance(place, str | Path) and Path(place).resolve() == self._keeper.path:
            raise InputError(f"this agent lives in {place}, which is always up to date")
        with self._file_lock:
            # The agent goes on serving while the copy is written.
            saving.write(place, *self._copy())

    @classmethod
    def load(
        cls,
        path: PathOrFile,
        *,
        model: Any = None,
        policy: Policy | None = None,
        seed: int | None = None,
    ) -> "Agent":
        """Open a file written by `save`, in this release or an earlier one.

        Args:
            path: The file, or a binary file object.
            model: Your own model or `bb.regression`, if the policy had one. A recipe is in the file
                with its settings, and is replaced only if it is given here again.
            policy: The whole policy, if it is your own or holds your own prior or kernel. It may
                have another sampler than the saved one, whose chain then starts afresh.
            seed: Decides its randomness from now on. Left out, it chooses as the saved agent would.
        """
        seed = None if seed is None else checks.seed(seed)
        return cls._restored(files.checked_place(path), policy, model, seed)

    def __reduce__(self) -> tuple[Any, ...]:
        """For pickle and `copy`, which both give an independent agent with a temporary ledger."""
        file = io.BytesIO()
        self.save(file)
        return self._restored, (file, self.policy)

    @classmethod
    @compiled.entry_point
    def _restored(
        cls, path: PathOrFile, policy: Policy | None, model: Any = None, seed: int | None = None
    ) -> "Agent":
        agent = cls.__new__(cls)
        agent._hold(Keeper(saving.state_of(*saving.read(path), path, model, policy, seed)))
        return agent

    def __repr__(self) -> str:
        arms = "" if self.arms is None else f", {len(self.arms)} named arms"
        progress = f"{self.rounds} rounds learnt, {self._state.ledger.pending_count} pending"
        return f"Agent({self.policy!r}{arms}, {progress})"

    def _hold(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._lock = threading.RLock()
        self._file_lock = threading.Lock()

    @property
    def _state(self) -> AgentState:
        return self._keeper.agent

    @property
    def _player(self) -> Player | None:
        return self._state.player

    def _committed(self) -> AgentState:
        """The state without any call that failed, or that another thread is making."""
        with self._lock:
            if self._keeper.is_stale:
                self._commit()
            return self._state

    @_exclusive
    def _commit(self, checkpoint: bool = False) -> None:
        self._state.needs_checkpoint |= checkpoint

    @_exclusive
    def _copy(self) -> tuple[agent_file.Contents, Ledger]:
        return saving.copy_of(self._state)
