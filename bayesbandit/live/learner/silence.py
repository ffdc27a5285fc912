"""When the policy learns of decisions that have had no reward.

With a default reward they count as that, from the next time that the policy is asked anything. So
a reward that comes at once needs no correction.

A policy that follows time needs more care. If its newest rounds were always silent, it would
conclude that whichever arm it plays has just stopped paying. So it meets the decisions strictly in
their order, and a silent one only once rewards have usually come.
"""

from collections.abc import Sequence

from bayesbandit.live.learner import present, teaching
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger.records import NEW, PRESUMED, REWARDED, WAITING, Change, Record
from bayesbandit.live.traffic.delays import Arrival

_IS_WAITING = "state = 'waiting'"
_IS_QUEUED = "(state IN ('rewarded', 'expired') AND rounds IS NULL AND weight > 0)"
_REMEMBERED_DELAYS = 100
_DEVIATIONS = 2  # of the delay, beyond its mean, for which a silent decision is given time


def presume(agent: AgentState) -> None:
    """Before the policy is asked anything."""
    tally = agent.ledger.tally
    if agent.learns_in_order:
        tally["asked_at"] = tally["decisions"]
    if tally[WAITING] and agent.presumes:
        _teach_up_to(agent, tally["decisions"] - _usual_delay(agent))
    present.brief(agent)


def catch_up(agent: AgentState) -> None:
    """After some decisions were settled, teach those that no silent one stands before."""
    if agent.learns_in_order:
        _teach_up_to(agent, 0)


def note_delays(agent: AgentState, rewarded: Sequence[Change]) -> None:
    """A delay is counted in decisions, up to the last time that the policy was asked without it."""
    for old, _ in rewarded:
        if old.state != NEW:
            delay = max(agent.ledger.tally["asked_at"] + 1 - old.number, 0)
            count, mean, square = agent.ledger.delays
            count = min(count + 1, _REMEMBERED_DELAYS)
            agent.ledger.delays = (
                count,
                mean + (delay - mean) / count,
                square + (delay**2 - square) / count,
            )


def note_decisions(agent: AgentState, first_time: float, are_timed: bool) -> None:
    """Before new decisions join the ledger."""
    if (delays := agent.delays) is not None:
        agent.needs_checkpoint |= delays.since is None or delays.decision_is_timed != are_timed
        delays.note_decisions(agent.ledger.tally["decisions"], first_time, are_timed)


def note_arrivals(agent: AgentState, changes: Sequence[Change], are_timed: bool) -> None:
    """Keep the delays of the rewards that have ended a silence."""
    if (delays := agent.delays) is None:
        return
    for old, new in changes:
        if old.state not in (NEW, REWARDED) and new.reward != agent.settings.default_reward:
            agent.needs_checkpoint |= delays.reward_is_timed != are_timed
            delays.reward_is_timed = are_timed
            asked_at, decisions = delays.asked_at, agent.ledger.tally["decisions"]
            # The reward came at some point of the latest batch of decisions.
            waited = (asked_at + decisions) / 2 + 1 - old.number if old.number <= asked_at else 0
            delays.add(_arrival(new, waited))


def recall_arrivals(agent: AgentState, lessons: Sequence[Change]) -> None:
    """Those since a file's last checkpoint, from the lessons that its policy is about to replay."""
    if (delays := agent.delays) is None:
        return
    default, latest = agent.settings.default_reward, delays.asked_at
    for old, new in lessons:
        latest = max(latest, old.number)
        was_silent = old.clock is None or old.reward == default
        if was_silent and new.reward != default and new.weight and new.reward_time is not None:
            delays.add(_arrival(new, 0 if old.clock is None else latest + 1 - old.number))
    delays.asked_at = latest


def _arrival(record: Record, waited: float) -> Arrival:
    entry = record.entry
    seconds = max((record.reward_time or entry.time) - entry.time, 0)
    return Arrival(entry.arms and entry.name, record.number, entry.time, waited, seconds)


def queued(agent: AgentState) -> int:
    """The number of rewards that wait for their turn."""
    ledger = agent.ledger
    if not agent.learns_in_order or not ledger.tally[WAITING]:
        return 0
    return ledger.count(f"number > ? AND {_IS_QUEUED}", ledger.tally["presumed_to"])


def _usual_delay(agent: AgentState) -> int:
    _, mean, square = agent.ledger.delays
    return round(mean + _DEVIATIONS * max(square - mean**2, 0) ** 0.5)


def _teach_up_to(agent: AgentState, last_silent: int) -> None:
    """Teach the decisions in their order, until a silent one with a greater number than this."""
    ledger = agent.ledger
    start = ledger.tally["presumed_to"]
    first_silent = (
        f"SELECT number FROM decisions WHERE number > ? AND {_IS_WAITING} ORDER BY number"
    )
    found = ledger.ask(f"{first_silent} LIMIT 1", max(start, last_silent)).fetchone()
    end = found[0] - 1 if found else ledger.tally["decisions"]

    is_due = f"({_IS_WAITING} OR {_IS_QUEUED})" if agent.learns_in_order else _IS_WAITING
    for page in ledger.pages(is_due, after=start, until=end):
        changes = [
            Change(record, record._replace(state=PRESUMED) if record.state == WAITING else record)
            for record in sorted(page, key=lambda record: record.entry.time)
        ]
        teaching.apply(agent, agent.layout, changes, is_their_turn=True)
    ledger.tally["presumed_to"] = end
