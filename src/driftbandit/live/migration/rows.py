"""The rows of formats 1 and 2, which stay in a store as they were written."""

import json
from collections.abc import Sequence
from typing import Any

from driftbandit.live.state.state import State
from driftbandit.protocol import codec, events
from driftbandit.protocol.events import Decided, Event

_KEPT = "segment position fallback holdout made_at context arm_features available".split()  # noqa: SIM905
LATEST = 1e15  # seconds. The first release could store an infinite time
STARTED, VISITS = 4, 5  # places in the record of a term


def decode(state: State, sequence: int, row: Sequence[Any]) -> Event:
    """Any row of this bandit. An old outcome did not restate its decision, so has only its id."""
    if sequence > state.migrated:
        return codec.decode(sequence, row)
    time, kind, id, arm, value, _, text = row
    time = min(time, LATEST)
    detail, stub = json.loads(text or "{}"), Decided(time, id, 0, arm, 1.0)
    given = detail.get("metrics", value)
    details = {name: detail[name] for name in _KEPT if name in detail}
    match kind:
        case "decided":
            if visit := detail.get("visit"):
                details |= {"key": state.keyed(visit[0]), "visit": visit[1][VISITS] + 1}
                details["term"] = max(visit[1][STARTED], 1)
            elif key := detail.get("user"):
                details |= {"key": state.keyed(key), "visit": 1}
            return Decided(time, id, sequence, arm, value, codec.load_details(details))
        case "rewarded" | "adjusted":
            made = events.Rewarded if kind == "rewarded" else events.Adjusted
            return made(time, stub, value, given, None, None, given)
        case "expired" if detail.get("cancelled"):
            return events.Cancelled(time, stub, None)
        case "expired":
            return events.Expired(time, 0, time, [], detail.get("metrics", detail.get("default")))
        case "imported":
            kept = codec.load_details(details)
            return events.Imported(time, arm, given, detail["probability"], kept)
        case "refused":
            return events.Refused(time, detail["decision"], detail["reward"])
        case "configured":
            return events.Configured(time, detail)
    return codec.decode(sequence, (time, *row[1:]))
