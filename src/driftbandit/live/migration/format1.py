"""A snapshot of format 1 as one of format 2. A part that it lacks is left out."""

from typing import Any

import numpy as np

from driftbandit.store.snapshots import Snapshot, prefixed, under


def as_format_2(snapshot: Snapshot) -> Snapshot:
    old, arrays = snapshot
    learner, names = old["pupil"], [arm[0] for arm in old["arms"]]
    counts = ("decisions", "rewards", "expired")
    arms = [
        {"name": name, "paused": paused, "added": 0, "counts": [made, paid, expired, 0, total]}
        for name, _, paused, made, paid, total, expired in old["arms"]
    ]
    counted = [arm[3] for arm in old["arms"]]
    old["rewards"] = old["decisions"] - old["expired"] - len(old["pending"])
    document = {name: old[name] for name in ("sequence", "time", "seed", "settings", "refused")}
    document |= {
        "format": 2,
        "arms": arms,
        "removed": [],
        "counts": [*(old[name] for name in counts), 0],
        "pending": [[id, arm, _trial(*trial), None] for id, arm, *trial in old["pending"]],
        "fallbacks": [],
        "retries": old["retries"],
        "keys": {"terms": [_term(key, *entry) for key, entry in old["users"]], "receipts": []},
        "learning": _learning(old),
        "monitoring": {"history": old["history"] | {"counted": counted}},
    }
    if old["extra"] is not None:
        seed, forgotten, *generations = old["extra"]
        outcomes = [{id: [reward, None, None] for id, reward in g.items()} for g in generations]
        document["memory"] = {"seed": seed, "forgotten": forgotten, "outcomes": outcomes}
    new = prefixed("pool.", under("learner.", arrays))
    new |= prefixed("summary.", _summary(learner["lessons"], len(names), arrays))
    if "delays.arrivals" in arrays:  # it lacked the ten shortest bins of delay
        new["delays.arrivals"] = np.pad(arrays["delays.arrivals"], [(10, 0), (0, 0)])
    rows = ("decisions", "outcomes", "total", "squares", "least", "greatest", "estimate")
    tallies = np.concatenate([arrays["history"].reshape(-1, 7, len(names)), [arrays["tally"]]])
    new |= {f"history.{row}": tallies[:, place] for place, row in enumerate(rows)}
    return Snapshot(document, new)


def _trial(round: int, time: float, probability: float, context: Any) -> list[Any]:
    return [round, time, probability, context, None, round, -1]


def _term(key: str, time: float, arm: str, probability: float) -> list[Any]:
    """Format 1 kept no key's latest decision, and had taught every visit already."""
    return [key, [time, arm, probability, None, 0, 1, None, 0, 0.0, None, True, None], 0]


def _learning(old: dict[str, Any]) -> dict[str, Any]:
    learner, lessons = old["pupil"], old["pupil"]["lessons"]
    fields = ("horizon", "version", "layout")
    by_arm = sorted(lessons, key=lambda lesson: lesson[0])
    learning = {
        "draws": learner["rounds"],
        "seen": {"context": learner["seen"], "arms": {}},
        "pool": {name: learner[name] for name in fields} | {"scaling": None},
        "summary": {
            "details": [[context, None] for *_, context in by_arm],
        },
    }
    if delays := old.get("delays"):
        untaught = [[_trial(*trial) for trial in trials] for trials in delays["untaught"]]
        rewards = [[[number, reward, None] for number, reward in arm] for arm in delays["rewards"]]
        longest = old["settings"].get("expire_after", 3600.0)
        learning["delays"] = {"untaught": untaught, "rewards": rewards, "longest": longest}
    return learning


def _summary(lessons: list[Any], n_arms: int, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The latest 2,000 outcomes become the recent ones, and the history gives the totals."""
    arms = np.array([lesson[0] for lesson in lessons], np.int64)
    rewards = np.array([lesson[1] for lesson in lessons], float)
    tally = arrays["tally"][1:3] + arrays["history"].reshape(-1, 7, n_arms)[:, 1:3].sum(axis=0)
    older = tally - [np.bincount(arms, None, n_arms), np.bincount(arms, rewards, n_arms)]
    order = np.argsort(arms, kind="stable")
    return {"arms": arms[order], "orders": order, "rewards": rewards[order], "older": older}
