"""Between an agent's state and the contents of its file. See docs/reference/formats.md."""

import dataclasses
import io
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.core import files
from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import own_policy
from bayesbandit.core.protocols import Problem
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner.agent_state import AgentState, Settings
from bayesbandit.live.learner.history import LearntHistory
from bayesbandit.live.ledger import logbook
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.rounds import layout_saving
from bayesbandit.storage import agent_file, ledger_file, specs, state_migration, states
from bayesbandit.storage.agent_file import Contents
from bayesbandit.storage.states import Arrays

_PART_BYTES = 2**26  # SQLite takes no value over 1 GB
_OFFERS_TO_JUDGE_BY = 64  # after loading, for whether a feature's value is an outlier


def contents_of(agent: AgentState) -> Contents:
    """A copy of all but the ledger, which the agent's later rounds do not change."""
    player = agent.player
    layout, arrays = layout_saving.saved(agent.layout)
    header = {
        "policy": specs.describe(own_policy(agent.policy), whole=True),
        "settings": agent.settings._asdict(),
        "layout": layout,
        "room": None if player is None else dataclasses.asdict(player.problem),
        "rounds": 0 if player is None else player.rounds,
        "task_rounds": [] if player is None else list(player.task_rounds.items()),
        "turns": agent.turns,
        "lineage": agent.lineage,
        "has_all_rounds": agent.has_all_rounds,
    }
    past, of_past = agent.history.saved(agent.settings.max_log)
    arrays |= {"seen": agent.seen} | of_past
    if player is not None:
        arrays |= states.to_arrays(player.state)
    return Contents(header | past, arrays)


def store(agent: AgentState, table: str) -> None:
    """Put the agent as it is now in one of its ledger's tables."""
    file = io.BytesIO()
    agent_file.write(file, contents_of(agent))
    file.seek(0)
    agent.ledger.execute(f"DELETE FROM {table}")
    while part := file.read(_PART_BYTES):
        agent.ledger.execute(f"INSERT INTO {table} (bytes) VALUES (?)", [part])


def stored(ledger: Ledger, table: str) -> Contents | None:
    parts = [part for (part,) in ledger.ask(f"SELECT bytes FROM {table} ORDER BY part")]
    return agent_file.read(io.BytesIO(b"".join(parts))) if parts else None


def copy_of(agent: AgentState) -> tuple[Contents, Ledger]:
    """All that a save holds."""
    contents, ledger, settings = contents_of(agent), agent.ledger.copy(), agent.settings
    for table in "checkpoint", "lessons", "facts WHERE name != 'tally'":
        ledger.execute(f"DELETE FROM {table}")
    if settings.max_log is not None and logbook.prune(
        ledger, settings.max_log, settings.max_expired
    ):
        contents.header["has_all_rounds"] = False
    ledger.commit()
    return contents, ledger


def write(path: files.PathOrFile, contents: Contents, ledger: Ledger) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ledger_file.write_copy(ledger.database, Path(folder, "ledger"))
        agent_file.write(path, contents, Path(folder, "ledger"))


def read(path: files.PathOrFile) -> tuple[Contents, Ledger]:
    if isinstance(path, str | Path) and _is_ledger(Path(path)):
        raise InputError(f"{path} is the file that an agent lives in; open it with Agent.open")
    with tempfile.TemporaryDirectory() as folder:
        contents = agent_file.read(path, Path(folder, "ledger"))
        with ledger_file.reading(path):
            return contents, Ledger(ledger_file.read_copy(Path(folder, "ledger"), path))


def state_of(
    contents: Contents, ledger: Ledger, path: Any, model: Any, policy: Any, seed: int | None
) -> AgentState:
    """The inverse, with the `model` or the `policy` that the user hands back, and any new seed."""
    header, arrays, version = contents
    with files.reading(path, agent_file.KIND):
        spec, sizes, rounds = header["policy"], header["room"], header["rounds"]
        settings = Settings(*(header["settings"][name] for name in Settings._fields))
        layout = layout_saving.restored(header["layout"], arrays)
        fields = {name: header[name] for name in ("turns", "lineage", "has_all_rounds")}
        fields |= {"seen": arrays["seen"], "history": LearntHistory.restored(header, arrays)}

    if seed is not None:
        settings = settings._replace(seed=seed)
        arrays = states.without_caches(arrays)  # or chains would first play the saved draws
    agent = AgentState(_policy(path, spec, model, policy), settings, layout, ledger, **fields)
    if sizes is not None:
        agent.player = _player(agent, spec, Problem(**sizes), rounds, arrays, version)
        agent.player.task_rounds.update(dict(header["task_rounds"]))
    if version < agent_file.FORMAT_VERSION:  # whose files kept no history
        for record in ledger.records("state IN ('rewarded', 'expired')"):
            agent.history.add(layout, record)
    _restore_alerts(agent)
    return agent


def _player(
    agent: AgentState, spec: Any, sizes: Problem, rounds: int, arrays: Arrays, version: int
) -> Player:
    player = Player(agent.policy, agent.settings.seed, sizes, rounds)
    fresh = player.state
    needs_refit = False
    if version < agent_file.FORMAT_VERSION:
        arrays, needs_refit = state_migration.migrated(arrays, states.to_arrays(fresh))
    if _has_other_sampler(agent.policy, spec):
        arrays = states.with_chains_of(fresh, arrays)
        player.hold_with_new_chain(states.from_arrays(fresh, arrays))
    else:
        player.hold(states.from_arrays(fresh, arrays), player.problem)
    if needs_refit:
        player.refit()
    return player


def _is_ledger(path: Path) -> bool:
    with suppress(InputError):
        return ledger_file.exists(path)
    return False


def _restore_alerts(agent: AgentState) -> None:
    for record in agent.ledger.latest(_OFFERS_TO_JUDGE_BY):
        agent.alerts.see_features(record.entry.encoded.features, agent.layout)
    agent.alerts.see_rewards(np.array(agent.history.recent.arms_and_rewards()[1]))
    agent.alerts.dismiss()


def _policy(path: Any, spec: Any, model: Any, policy: Any) -> Any:
    if policy is None and spec is None:
        raise InputError(
            f"the policy of {path} is your own, or holds your own code; pass it as policy="
        )
    if model is not None and (policy is not None or not specs.has_place_for(spec, model)):
        raise InputError(
            f"model= has no use here: {path} holds no model of your own, or policy= brings it"
        )
    return specs.build(spec, model) if policy is None else policy


def _has_other_sampler(policy: Any, spec: Any) -> bool:
    """Samplers of the user's own have no spec, so two of those count as the same."""
    if not policy.can("with_sampler"):
        return False
    if spec is None:
        return specs.describe(own_policy(policy), whole=True) is not None
    saved = specs.build(specs.sampler_in(spec))
    return specs.describe(policy.sampler) != specs.describe(saved)
