"""A state as a snapshot, for the store and for `save`. Each part names its own saved keys."""

from dataclasses import astuple
from typing import Any

from driftbandit.errors import InputError
from driftbandit.live.configuration import Configuration, OwnPolicies
from driftbandit.live.state.state import Arm, State
from driftbandit.protocol.settings import Settings
from driftbandit.store.snapshots import Snapshot, damaged, from_bytes, to_bytes

_MARKS = (
    *("sequence", "draws", "refused", "expired_through", "settled_through", "oldest", "reset"),
    *("visits", "terms", "waiting", "unmatched", "arms_changed", "migrated"),
    "slack",
)


def dump(state: State) -> Snapshot:
    learning, arrays = state.learning.dump()
    document = {
        name: getattr(state, name) for name in (*_MARKS, "time", "number", "seed", "secret", "salt")
    }
    document |= {
        "settings": vars(state.settings),
        "removed": list(state.removed),
        "learning": learning,
    }
    return Snapshot(document | {"arms": [astuple(arm) for arm in state.arms.values()]}, arrays)


def encode(state: State) -> bytes:
    return to_bytes(dump(state))


def decode(data: bytes, own: OwnPolicies) -> State:
    return restored(from_bytes(data), own)


def restored(snapshot: Snapshot, own: OwnPolicies) -> State:
    """An error's text follows a file's name."""
    document, arrays = snapshot
    config = configuration(document, own)
    try:
        arms = {
            name: Arm(name, number, *rest)
            for number, (name, _, *rest) in enumerate(document["arms"])
        }
        seeds = (document[name] for name in ("seed", "secret", "salt"))
        state = State(document["time"], list(arms), config, *seeds)
        vars(state).update({name: document[name] for name in _MARKS}, arms=arms)
        state.removed.extend(document["removed"])
        state.learning.setup.number = document["number"]
        state.learning.active = [not arm.paused for arm in arms.values()]
        state.learning.load(document["learning"], arrays)
        state.refresh()
    except Exception as error:  # a damaged document can fail anywhere
        raise damaged(error) from error
    return state


def configuration(document: dict[str, Any], own: OwnPolicies) -> Configuration:
    try:
        settings = Settings().changed(document["settings"])
    except Exception as error:
        raise damaged(error) from error
    try:
        return Configuration(settings, own)
    except InputError as error:
        if own:
            raise InputError(
                f"has the policy {settings.policy}, not {next(iter(own))}. Open it with the "
                "first, then change it with configure."
            ) from error
        raise InputError(f"has a policy that cannot be started. {error}") from error
