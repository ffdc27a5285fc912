"""A decision with what has become of it."""

from typing import NamedTuple

from bayesbandit.live.rounds.decisions import Clock, Entry

# The states. A decision starts as WAITING, unless it reaches the agent together with its reward.
NEW = "new"  # it is not in the ledger yet
WAITING = "waiting"  # for its reward
PRESUMED = "presumed"  # it still waits, and the policy counts it as the default meanwhile
EXPIRED = "expired"  # with the default, which its real reward may still replace
DROPPED = "dropped"  # it expired without a default
REWARDED = "rewarded"
RETRACTED = "retracted"

PENDING = WAITING, PRESUMED

# Why a decision from before the last `to_log(clear=True)` belongs in the next log.
NEVER_LOGGED = 1
CHANGED_SINCE = 2


class Record(NamedTuple):
    """One row of the ledger.

    Attributes:
        number: Its place in the order in which the agent came to know of its decisions, from 1.
        entry: The decision.
        state: One of the states above.
        reward: What it paid. Until that is known, the default reward or None.
        weight: How many rounds it counts for.
        reward_time: When its reward came, in seconds since the epoch.
        clock: The policy's clock once it had learnt this round, or None if it does not hold it.
        expiry: How many decisions had expired with the default, up to and with this one.
        unlogged: `NEVER_LOGGED`, `CHANGED_SINCE` or 0.
        has_round: False once `max_log` has let go of its features, so that only its id is left.
    """

    number: int
    entry: Entry
    state: str
    reward: float | None = None
    weight: float = 1.0
    reward_time: float | None = None
    clock: Clock | None = None
    expiry: int = 0
    unlogged: int = 0
    has_round: bool = True

    def with_reward(self, reward: float, weight: float, seconds: float | None) -> "Record":
        return Record(self.number, self.entry, REWARDED, reward, weight, seconds, *self[6:])

    def with_clock(self, clock: Clock | None) -> "Record":
        return Record(*self[:6], clock, *self[7:])


class Change(NamedTuple):
    """A record as it is, and as it is to be."""

    old: Record
    new: Record
