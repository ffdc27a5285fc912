"""Brings the decisions of agent formats 2 and 3 up to date.

Like `agent_migration`, it works on names and arrays alone.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.storage import layout_migration, ledger_file

Arrays = dict[str, np.ndarray]
Header = dict[str, Any]

_UNCHANGED = ("policy", "room", "rounds", "turns", "recent")
_UNCHANGED_COLUMNS = ("arm", "time", "propensity", "context", "reward", "task")
_PLAIN_COLUMNS = ("time", "arm", "position", "propensity", "served", "weight", "task")
_NEW_COLUMNS = {"position": 0, "served": False, "weight": 1.0, "item": None, "arms": 0}

# A file does not say whether a cap was given. Those that were once the defaults are lifted.
_OLD_CAPS = {"max_pending": 10_000, "max_expired": 10_000, "max_log": 100_000}

UNKNOWN_ROUND = -1
"""Stands for the clock of an old decision that the policy has learnt, but no file says when."""


def from_version_2(old: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """In format 2 each decision had its own arrays."""
    settings = old["settings"] | {"max_expired": _OLD_CAPS["max_expired"]}
    intercept = settings.pop("intercept")
    layout = old["layout"] | {"intercept": intercept, "forgotten": [], "items": None}
    arrays = arrays | {"taken": np.zeros(0, np.uint64)}

    schema = layout["schema"]
    if isinstance(schema, dict) and schema["kind"] == "Items":
        arrays["items"] = np.array(schema["values"], float)
        layout["items"] = {"arms": schema["arms"], "schema": schema["item_schema"]}
        layout["schema"] = schema["context_schema"]
        if layout["dim"] is not None:  # it counted the products with the items' features
            layout["dim"] = layout["dim"] // (arrays["items"].shape[1] + 1) - 1

    header = {name: old[name] for name in _UNCHANGED}
    return header | {"settings": settings, "layout": layout, "ledger": _ledger(old)}, arrays


def from_version_3(old: Header, arrays: Arrays, path: Path | None) -> Header:
    """Write the decisions, which were JSON and arrays, as a database at this path, if any."""
    ledger = old["ledger"]
    rows = list(_rows(old, arrays))
    tally = Counter(row["state"] for row in rows)
    answered = [row["number"] for row in rows if row["state"] == "rewarded"]
    tally.update(
        decisions=len(rows),
        expiries=len(ledger["expired"]),
        answered_to=max(answered, default=0),
        logged_to=len(rows) - ledger["pending"] - ledger["rewarded"],
        lost_from_log=ledger["forgotten"],
        taught=int(any(row["rounds"] is not None for row in rows)),
        old_ids=len(arrays["taken"]),
    )
    with closing(ledger_file.temporary()) as database:
        for row in rows:
            places = ", ".join(f":{name}" for name in row)
            database.execute(f"INSERT INTO decisions ({', '.join(row)}) VALUES ({places})", row)
        for table, values in (
            ("names", map(json.dumps, ledger["names"])),
            ("arrays", _sets(old, arrays)),
        ):
            database.executemany(f"INSERT INTO {table} VALUES (?, ?)", enumerate(values))
        hashes = arrays["taken"].view(np.int64)[:, None].tolist()
        database.executemany("INSERT OR IGNORE INTO hashes VALUES (?)", hashes)
        database.execute("INSERT INTO facts VALUES ('tally', ?)", [json.dumps(tally)])
        if path is not None:
            ledger_file.write_copy(database, path)

    settings = old["settings"] | {"floor": 0.0}
    settings |= {name: None for name, cap in _OLD_CAPS.items() if settings[name] == cap}
    by_task = Counter(row["task"] for row in rows if row["state"] != "waiting")
    del by_task[None]
    return {name: old[name] for name in _UNCHANGED} | {
        "settings": settings,
        "layout": layout_migration.from_version_3(old["layout"]),
        "task_rounds": list(by_task.items()),
        "lineage": "",
        "has_all_rounds": not old["rounds"],
    }


def old_hash(id_: str | int, position: int) -> int:
    """All that format 3 kept of a worker's decision, once that had left its log."""
    text = f"{position} {id_}".encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


def _rows(old: Header, arrays: Arrays) -> Iterator[dict[str, Any]]:
    """The file had the pending decisions, then the log, and then expired ones that had left it."""
    ledger = old["ledger"]
    columns = ledger["decisions"]
    entries = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    masks = np.split(arrays["decisions.masks"], np.cumsum(ledger["widths"], dtype=int))
    expired = {place: (rank + 1, at) for rank, (place, at) in enumerate(ledger["expired"])}
    logged = range(ledger["pending"], ledger["pending"] + ledger["rewarded"])
    # If the log ends with the last round and holds all since its first, its order tells the clocks.
    is_in_step = len(logged) + ledger["forgotten"] == old["rounds"]

    task_rounds: Counter[int | None] = Counter()
    keys = set()
    order = [*range(logged.stop, len(entries)), *logged, *range(logged.start)]
    for number, place in enumerate(order, start=1):
        entry = entries[place]
        state, expiry, rounds = "waiting", 0, None
        if place in expired:
            state, (expiry, rounds) = "expired", expired[place]
        elif place in logged:
            in_step = old["rounds"] - (logged.stop - 1 - place)
            state, rounds = "rewarded", in_step if is_in_step else UNKNOWN_ROUND
        task_rounds[entry["task"]] += place in logged

        id_ = f"{place}@{entry['time']!r}" if entry["id"] is None else entry["id"]
        key = str(id_).encode(errors="backslashreplace").decode()
        key = f"{key}@{entry['time']!r}" if (key, entry["position"]) in keys else key
        keys.add((key, entry["position"]))
        shape, mask = ledger["shapes"][entry["features"]], masks[entry["mask"]]
        yield {name: entry[name] for name in _PLAIN_COLUMNS} | {
            "number": number,
            "key": key,
            "id": None if key == id_ else json.dumps(id_),
            "state": state,
            "reward": old["settings"]["default_reward"] if state == "waiting" else entry["reward"],
            "rounds": rounds,
            "task_rounds": rounds if entry["task"] is None else task_rounds[entry["task"]],
            "expiry": expiry,
            "unlogged": 0,
            "names": None if ledger["names"][entry["arms"]] is None else entry["arms"],
            "arms": mask.size,
            "rows": shape[0] if len(shape) > 1 else None,
            "dim": shape[-1],
            "mask": np.packbits(mask).tobytes(),
            "context": None if entry["context"] is None else json.dumps(entry["context"]),
            "item": None if entry["item"] is None else np.array(entry["item"], "<f8").tobytes(),
            "features": entry["features"],
        }


def _sets(old: Header, arrays: Arrays) -> list[bytes]:
    """The different arrays of features, which lay end to end."""
    ends = np.cumsum([math.prod(shape) for shape in old["ledger"]["shapes"]], dtype=int)
    return [each.astype("<f8").tobytes() for each in np.split(arrays["decisions.features"], ends)]


def _ledger(old: Header) -> Header:
    """Arms were only ever added, so a decision had the first of them."""
    columns, ids = old["decisions"], old["pending"]
    count = len(columns["arm"])
    rewarded = count - len(ids)
    decisions = {name: columns[name] for name in _UNCHANGED_COLUMNS}
    decisions |= {name: [value] * count for name, value in _NEW_COLUMNS.items()}
    decisions |= {"features": list(range(count)), "mask": list(range(count))}
    decisions["id"] = ids + [None] * rewarded
    return {
        "decisions": decisions,
        "shapes": columns["shape"],
        "widths": columns["arms"],
        "names": [old["layout"]["arms"]],
        "pending": len(ids),
        "rewarded": rewarded,
        "expired": [],
        "forgotten": old["forgotten"],
    }
