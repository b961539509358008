"""Events as rows of the store: (time, kind, decision, arm, value, key, detail).

The detail is JSON, under the fields' own names. To rename a field is to change the format.
"""

import json
from collections.abc import Sequence
from typing import Any

from driftbandit.protocol import events
from driftbandit.protocol.events import PLAIN, Decided, Details, Event, Holdout

FORMAT = 3

Row = tuple[float, str, Any, Any, Any, Any, str | None]
_KINDS: dict[Any, str] = {
    events.Created: "created",
    events.Decided: "decided",
    events.Rewarded: "rewarded",
    events.Adjusted: "adjusted",
    events.Cancelled: "expired",  # one index covers the two ways in which a decision can end
    events.Expired: "swept",
    events.Settled: "settled",
    events.Refused: "refused",
    events.Unmatched: "unmatched",
    events.Imported: "imported",
    events.Counted: "counted",
    events.Configured: "configured",
    events.ArmAdded: "added",
    events.ArmRemoved: "removed",
    events.ArmPaused: "paused",
    events.ArmResumed: "resumed",
    events.Ticked: "ticked",
    events.ClockReset: "clock reset",
    events.UpgradeRequired: "upgrade required",
}
_CLASSES = {name: kind for kind, name in _KINDS.items()}
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class UnknownEvent(ValueError):
    """A row has a kind or a field that this release does not know."""


def encode(event: Event) -> Row:
    time, kind = event.time, _KINDS[type(event)]
    if isinstance(event, Decided):
        detail = dump_details(event.details)
        return time, kind, event.id, event.arm, event.probability, None, detail and _dumps(detail)  # type: ignore[return-value]
    if isinstance(event, events.Rewarded | events.Cancelled):
        made, amount = event.decision, None
        detail = (
            dump_details(made.details._replace(available=None)) if made.details != PLAIN else {}
        )
        detail = {"of": detail} if detail else {}
        if event.trial is not made:
            detail["trial"] = event.trial and dump_decided(event.trial)
        if isinstance(event, events.Rewarded):
            amount = event.amount
            if isinstance(event.value, dict):
                detail["metrics"] = event.value
            if event.before is not None or event.after != event.value:
                detail["change"] = event.before, event.after
        place = f"{made.number} {made.time!r} {made.probability!r}"
        return time, kind, made.id, made.arm, amount, place, _dumps(detail) if detail else None
    fields = {name: value for name, value in event._asdict().items() if value is not None}
    arm, _ = fields.pop("arm", None), fields.pop("time")
    if isinstance(event, events.Imported):
        fields["details"] = dump_details(event.details)
    elif isinstance(event, events.Settled):
        fields["trials"] = [(dump_decided(trial), value) for trial, value in event.trials]
    return time, kind, None, arm, None, None, _dumps(fields) if fields else None


def decode(sequence: int, row: Sequence[Any]) -> Event:
    time, name, id, arm, value, place, text = row
    if (kind := _CLASSES.get(name)) is None:
        raise UnknownEvent(f"Its kind {name!r} is unknown.")
    detail = json.loads(text) if text else {}
    try:
        if kind is Decided:
            return Decided(time, id, sequence, arm, value, load_details(detail))
        if place is not None:
            number, made_at, probability = place.split()
            of = load_details(detail.pop("of", None))
            made = Decided(float(made_at), id, int(number), arm, float(probability), of)
            trial = load_decided(detail.pop("trial")) if "trial" in detail else made
            if kind is events.Cancelled:
                return kind(time, made, trial, **detail)
            given = detail.pop("metrics", value)
            return kind(
                time, made, value, given, trial, *detail.pop("change", (None, given)), **detail
            )
        if kind is events.Imported:
            detail["details"] = load_details(detail.get("details"))
        elif kind is events.Settled:
            detail["trials"] = [(load_decided(trial), value) for trial, value in detail["trials"]]
        return kind(time, **detail, **{"arm": arm} if arm else {})
    except TypeError as error:
        raise UnknownEvent(f"It has a field that is unknown ({error}).") from None


def dump_details(details: tuple[Any, ...]) -> dict[str, Any] | None:
    if details is PLAIN:
        return None
    return {
        n: value for n, value in zip(Details._fields, details, strict=True) if value is not None
    }


def load_details(fields: dict[str, Any] | None) -> Details:
    if not fields:
        return PLAIN
    if holdout := fields.get("holdout"):
        fields = fields | {"holdout": Holdout(*holdout)}
    return Details(**fields)


def dump_decided(made: Decided) -> list[Any]:
    return [*made[:5], dump_details(made.details)]


def load_decided(saved: Any) -> Any:
    return saved and Decided(*saved[:5], load_details(saved[5]))  # type: ignore[call-arg]
