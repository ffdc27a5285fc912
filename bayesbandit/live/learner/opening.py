"""`Agent.open`: create an agent on a file, or resume the one that is there."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bayesbandit.core import checks, files
from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import require
from bayesbandit.data.encoding.columns import Number
from bayesbandit.data.encoding.items import Items
from bayesbandit.live.learner import keeping
from bayesbandit.live.learner.agent_state import AgentState, Settings
from bayesbandit.live.learner.keeping import DurableKeeper
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.rounds import picks
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.storage import ledger_file, specs

LAYOUT_DEFAULTS = {"arms": None, "intercept": True, "schema": None, "items": None}


def opened(
    given: Any, make: Callable[[], AgentState] | None, policy: Any, model: Any, arguments: Any
) -> DurableKeeper:
    """`make` gives the agent for a new file, and the other arguments are for resuming one."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"path must be a path; got {given!r:.60}")
    for name in arguments:
        checks.one_of("argument", name, [*LAYOUT_DEFAULTS, *Settings._fields])
    path = Path(os.path.realpath(Path(given).expanduser()))
    if not path.parent.is_dir():
        raise InputError(f"cannot open {given}: there is no folder {path.parent}")
    if not ledger_file.exists(path) and make is None:
        raise InputError(f"there is no agent in {given}; pass a policy to create one")

    with ExitStack() as on_failure:
        lock = ledger_file.lock(path)
        on_failure.callback(lock.close)
        if ledger_file.exists(path) or make is None:
            ledger = Ledger(ledger_file.durable(path), is_durable=True)
            on_failure.callback(ledger.close)
            keeper = DurableKeeper(_resumed(ledger, path, policy, model, arguments), path, lock)
        else:
            agent = with_settings(make(), arguments)
            agent.ledger.set_fact("made_with", _digests(agent.layout))
            keeper = DurableKeeper.created(agent, path, lock)
        on_failure.pop_all()
    return keeper


def with_settings(agent: AgentState, arguments: dict[str, Any]) -> AgentState:
    """Let the settings among these arguments replace the agent's own, if they suit it."""
    given = {name: arguments[name] for name in Settings._fields if name in arguments}
    settings = agent.checked_settings(agent.settings._replace(**given))
    if settings.default_reward is not None and settings.max_expired != 0:
        require(agent.policy, "corrected")
    picks.uniform_share(settings.floor, len(agent.layout.positions))
    if settings.default_reward != agent.settings.default_reward:
        if agent.settings.default_reward is not None:
            raise InputError(
                f"this agent has learnt under default_reward={agent.settings.default_reward:g}, "
                "which cannot be changed"
            )
        waiting = "UPDATE decisions SET reward = ? WHERE state = 'waiting'"
        agent.ledger.execute(waiting, [settings.default_reward])
    agent.needs_checkpoint |= settings != agent.settings
    agent.settings = settings
    return agent


def _resumed(ledger: Ledger, path: Path, policy: Any, model: Any, arguments: Any) -> AgentState:
    with ledger_file.reading(path):
        contents = keeping.checkpoint_of(ledger)
        if policy is not None:
            _require_same_policy(path, policy, contents.header["policy"])
        old_seed = contents.header["settings"]["seed"]
        seed = checks.seed(arguments.get("seed", old_seed))
        new_seed = None if seed == old_seed else seed
        agent = keeping.resumed(contents, ledger, path, model, policy, new_seed)
    _require_same_layout(path, agent, arguments)
    agent.needs_checkpoint = new_seed is not None
    return with_settings(agent, arguments)


def _require_same_policy(path: Path, policy: Any, saved: Any) -> None:
    if _without_sampler(specs.describe(policy, whole=True)) != _without_sampler(saved):
        raise InputError(
            f"{path} holds an agent with another policy than {policy!r}; leave the policy out, "
            "or open a new file and fit that on this agent's log"
        )


def _require_same_layout(path: Path, agent: AgentState, arguments: dict[str, Any]) -> None:
    """What is given of the arms and the encoding must be as it was at first, or as it is now."""
    first, present = agent.ledger.fact("made_with"), _digests(agent.layout)
    for name, digest in _digests(_layout_of(arguments)).items():
        if arguments.get(name) is not None and digest not in (first[name], present[name]):
            raise InputError(
                f"the agent in {path} was made with other {name}=; leave that out to resume it. "
                "Its arms change by add_arm and remove_arm"
            )


def _layout_of(arguments: dict[str, Any]) -> Layout:
    return Layout.of(
        **{name: arguments.get(name, usual) for name, usual in LAYOUT_DEFAULTS.items()}
    )


def _digests(layout: Layout) -> dict[str, str]:
    """A hash of what each of those arguments gave."""
    items = layout.items
    parts = {
        "arms": sorted(map(repr, layout.positions)),
        "intercept": layout.intercept,
        "schema": None if layout.schema is None else layout.schema.names,
        "items": None if items is None else _in_any_order(items),
    }
    return {name: hashlib.sha256(repr(part).encode()).hexdigest() for name, part in parts.items()}


def _in_any_order(items: Items) -> list[str]:
    """The items' features, and the units in which they are."""
    rows = zip(items.arms, (items.values.round(6) + 0).tolist(), strict=True)
    numbers = [each for each in items.item_schema.encoders if isinstance(each, Number)]
    return [*sorted(map(repr, rows)), *(f"{each.mean:.6f} {each.scale:.6g}" for each in numbers)]


def _without_sampler(spec: Any) -> Any:
    """A spec as JSON gives it back. An agent may go on with another sampler."""

    def without(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name != "sampler"}

    return json.loads(json.dumps(spec, default=files.for_json), object_hook=without)
