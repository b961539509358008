"""What a client last heard of a bandit, from which it draws arms as the bandit would."""

import math
import random
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from driftbandit.errors import InputError, StoreError
from driftbandit.protocol.draws import is_held_out, race
from driftbandit.protocol.results import Decision
from driftbandit.protocol.settings import Settings

MAX_KEYS = 100_000  # of each kind, for each bandit
_RANDOM = random.SystemRandom()  # which forked workers do not share
_ROUNDING = 1e-12

Request = dict[str, Any]  # the checked arguments of `choose` or `rank`, without those that are None
Chances = dict[str, float]


class Draw(NamedTuple):
    arm: str
    probability: float
    held_out: bool | None


class Recent(OrderedDict[str, Any]):
    """Forgets the entry that was set longest ago."""

    def put(self, key: str, value: Any) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > MAX_KEYS:
            self.popitem(last=False)


class Allocation:
    """`known` is all that the spool keeps. Its `segments` have "" for requests without one."""

    def __init__(self, name: str) -> None:
        self.name, self.settings = name, dict(Settings())
        self.known: dict[str, Any] = {"heard": 0.0, "arms": {}, "contextual": False, "segments": {}}
        self.given: list[str] = []  # the arms that the program named, until the service answers
        self.pauses: dict[str, tuple[float, int]] = {}  # our own: each one's end, and its call
        self.assigned, self.answered = Recent(), Recent()  # by sticky key, and by idempotency key

    def assume(self, described: Mapping[str, Any]) -> None:
        self.given = described.get("arms") or self.given
        self.settings = self.settings | dict(described) | self.known.get("settings", {})

    def learn(self, answer: Mapping[str, Any], segment: str | None = None) -> bool:
        """Take what the service has published, and say whether more than probabilities changed."""
        was, now, ends = self.known, time.time(), answer["paused"]
        # Each arm with the time from which it may be chosen, or None if it is paused for good.
        arms = dict.fromkeys(answer["probabilities"], 0.0)
        arms |= {arm: end and end - answer["time"] + now for arm, end in ends.items()}
        segments = was["segments"]
        segments[segment or ""] = answer["probabilities"], answer["fallbacks"]
        more = {name: answer[name] for name in ("settings", "contextual", "paused")}
        self.recall({"heard": now, "arms": arms, "segments": segments} | more)
        self.given = []
        return arms.keys() != was["arms"].keys() or any(was.get(n) != more[n] for n in more)

    def recall(self, known: dict[str, Any]) -> None:
        self.known, self.settings = known, self.settings | known["settings"]

    def can_draw(self, request: Request) -> bool:
        """Whether the service has nothing to add: no memory, no model and no error."""
        if self.known["contextual"] or not request.keys() <= _PLAIN:
            return False
        named = (*request.get("available", ()), *request.get("exclude", ()))
        return all(arm in (self.known["arms"] or self.given) for arm in named)

    def remember(self, request: Request, made: list[Decision]) -> None:
        if (key := request.get("key")) and "force" not in request:
            kept, until = self._kept(key), time.time() + (self.settings["sticky_for"] or math.inf)
            if not (kept and kept[:2] == made[0][1:]) or self.settings["sticky_renew"]:
                self.assigned.put(key, (*made[0][1:], until, kept[3] if kept else key))
        if retry := request.get("idempotency_key"):
            self.answered.put(retry, (request, made))

    def draw(self, request: Request) -> list[Draw]:
        """Different arms in order, each with its probability given those before it."""
        left, key, force = self._allowed(request), request.get("key"), request.get("force")
        if (n := request.get("n", 1)) > len(left) and not request.get("fallback"):
            raise InputError(f"n is {n}, but only {len(left)} arms can be chosen.")
        chance, held_out, drawn = self.settings["holdout"], None, []  # of being held out
        kept: Any = (force, 1.0) if force else key and self._kept(key)
        if chance and not force:
            unit = kept[3] if kept else key
            held_out = is_held_out(self.name, unit, chance) if unit else _RANDOM.random() < chance
        if kept and kept[0] in left:
            drawn.append(Draw(kept[0], kept[1], held_out))
            left.remove(kept[0])
            chance = float(bool(held_out))
        while left and len(drawn) < n:
            shares = self._shares(request.get("segment", ""), left)
            held = self._held(left) if chance else {}
            own = held if held_out else shares
            if key and not drawn:
                arm = race(self.name, key, own.items(), kept[0] if kept else "")
            else:
                (arm,) = _RANDOM.choices(list(own), list(own.values()))
            within = chance * held.get(arm, 0.0)
            probability = min(within + (1 - chance) * shares[arm], 1.0)
            drawn.append(Draw(arm, probability, held_out))
            left.remove(arm)
            chance = within / probability
        return drawn

    def _kept(self, key: str) -> Any:
        """While a key's term may run: its arm, probability, end, and the key that began it."""
        return kept if (kept := self.assigned.get(key)) and kept[2] > time.time() else None

    def _allowed(self, request: Request) -> list[str]:
        now, starts = time.time(), self.known["arms"]
        if not (arms := request.get("available") or self.given or starts):
            raise StoreError(
                "The service has not answered yet, so the arms are unknown. Give them to "
                "client.bandit, and decisions are made even then."
            )
        if excluded := set(request.get("exclude", ())):
            arms = [arm for arm in arms if arm not in excluded]
        if force := request.get("force"):
            if force not in arms:
                raise InputError(f"force: {force!r} is not among the arms that may be chosen.")
            return [force, *(arm for arm in arms if arm != force and starts.get(arm, 0.0) == 0.0)]
        # If none of them is known, they may have been added since.
        arms = [arm for arm in arms if arm in starts] or arms
        arms = [a for a in arms if (start := starts.get(a, 0.0)) is not None and start <= now]
        if not arms:
            raise InputError("No arm is left to choose: all are paused, excluded or unavailable.")
        return [arm for arm in arms if self.pauses.get(arm, (0.0,))[0] <= now] or arms

    def _shares(self, segment: str, arms: list[str]) -> Chances:
        """The probabilities among these arms, outside the holdout."""
        segments, share = self.known["segments"], self.settings["holdout"]
        table, fallbacks = segments.get(segment) or segments.get("", ({}, {}))
        if fallbacks and max(table, key=table.get) not in arms:
            table = fallbacks
        held = self._held(table) if share and table else {}
        weights = {a: max(table.get(a, 0.0) - share * held.get(a, 0.0), 0.0) for a in arms}
        if (total := sum(weights.values())) < _ROUNDING:
            return dict.fromkeys(arms, 1 / len(arms))
        return {arm: weight / total for arm, weight in weights.items()}

    def _held(self, arms: Collection[str]) -> Chances:
        baseline = self.settings["baseline"]
        return {baseline: 1.0} if baseline in arms else dict.fromkeys(arms, 1 / len(arms))


_PLAIN = {"segment", "available", "exclude", "n", "fallback"}
