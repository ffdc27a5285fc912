"""Which of a ledger's decisions are in its log, and which `max_log` lets go."""

from bayesbandit.live.ledger.ledger import IS_PENDING, Ledger
from bayesbandit.live.ledger.records import CHANGED_SINCE, NEVER_LOGGED, Record

_HAS_ROUND = "features IS NOT NULL"
_IS_SETTLED = "state IN ('rewarded', 'expired')"


def records(ledger: Ledger, most: int | None) -> tuple[list[Record], int]:
    """The latest `most` decisions of the log, and the number of earlier ones that it lacks."""
    where = f"{_is_in_log(ledger)} AND {_HAS_ROUND}"
    limit = -1 if most is None else most
    latest = f"number IN ({_not_cleared(ledger)}) AND {where} ORDER BY number DESC LIMIT {limit}"
    found = list(ledger.records(latest))[::-1]
    lacking = ledger.tally["lost_from_log"]
    if len(found) == most:
        lacking += ledger.count(f"number IN ({_not_cleared(ledger)}) AND {where}") - most
    return found, lacking


def clear(ledger: Ledger) -> None:
    """From now on the log has only the decisions that it has not had, or that change."""
    is_in_log = _is_in_log(ledger)
    ledger.execute(f"UPDATE decisions SET unlogged = 0 WHERE unlogged AND {is_in_log}")
    ledger.execute(
        f"""UPDATE decisions SET unlogged = {NEVER_LOGGED}
            WHERE number > {ledger.tally["logged_to"]} AND {IS_PENDING} AND NOT {is_in_log}"""
    )
    ledger.tally["logged_to"], ledger.tally["lost_from_log"] = ledger.tally["decisions"], 0


def prune(ledger: Ledger, max_log: int, max_expired: int | None) -> bool:
    """Keep only the ids of the decisions that are past both caps. Return whether there were any."""
    first_expiry = 0 if max_expired is None else ledger.tally["expiries"] - max_expired
    settled = f"SELECT number FROM decisions WHERE {_IS_SETTLED} ORDER BY number DESC"
    (last,) = ledger.ask(f"{settled} LIMIT 1 OFFSET {max_log}").fetchone() or (0,)
    is_past = f"""number <= {last} AND {_HAS_ROUND} AND NOT {IS_PENDING}
        AND NOT (state = 'expired' AND expiry > {first_expiry})"""
    lost = ledger.count(f"{is_past} AND {_IS_SETTLED} AND number IN ({_not_cleared(ledger)})")
    nothing = "features = NULL, context = NULL, item = NULL, mask = NULL"
    pruned = ledger.execute(f"UPDATE decisions SET {nothing} WHERE {is_past}").rowcount
    ledger.tally["lost_from_log"] += lost
    in_use = "SELECT features FROM decisions WHERE typeof(features) = 'integer'"
    ledger.execute(f"DELETE FROM arrays WHERE number NOT IN ({in_use})")
    ledger.forget_shared()
    return pruned > 0


def _not_cleared(ledger: Ledger) -> str:
    return f"""SELECT number FROM decisions WHERE number > {ledger.tally["logged_to"]}
        UNION ALL SELECT number FROM decisions WHERE unlogged"""


def _is_in_log(ledger: Ledger) -> str:
    """A log of clicks alone would say that every arm is always clicked.

    So it has no holes: up to the last decision that was answered, those that wait stand in it with
    the default. A retracted decision stands in it only to tell the readers of an earlier log.
    """
    is_overtaken = f"{IS_PENDING} AND reward IS NOT NULL AND number < {ledger.tally['answered_to']}"
    return f"({_IS_SETTLED} OR {is_overtaken} OR unlogged = {CHANGED_SINCE})"
