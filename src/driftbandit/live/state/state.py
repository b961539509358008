"""All that a bandit knows, but for its ledger. Only events change it: see `transitions`."""

import hashlib
import math
from collections import deque
from dataclasses import dataclass

from driftbandit.live.configuration import Configuration
from driftbandit.live.counts import Counts
from driftbandit.live.learning.learning import Learning
from driftbandit.protocol.events import Decided
from driftbandit.protocol.values import MAX_LIVE_ARMS

TICK = 1.0  # seconds


@dataclass(slots=True)
class Arm:
    name: str
    number: int
    added: int = -1  # the number of the latest decision before it. An earlier namesake is another
    paused: bool = False
    resumes: float | None = None
    tried: bool = False  # it has had an outcome


class State:
    """Call `learning.pool.learner.start`, unless a snapshot is to be loaded.

    `secret` keys the digests, and `salt` the draws of sticky keys.
    """

    def __init__(
        self,
        time: float,
        names: list[str],
        config: Configuration,
        seed: int,
        secret: str,
        salt: str,
    ) -> None:
        self.sequence, self.time = 1, time  # of the latest event
        self.config, self.seed, self.secret, self.salt = config, seed, secret, salt
        self.arms = {name: Arm(name, number) for number, name in enumerate(names)}
        self.removed: deque[str] = deque(maxlen=MAX_LIVE_ARMS)  # which a client may yet report
        self.draws = self.refused = 0
        self.expired_through = self.settled_through = 0  # decisions' numbers
        self.oldest = time  # no pending decision was made before this
        self.slack = 0.0  # seconds for which expired ones may go uncounted, until someone asks
        self.reset = 0, math.inf  # decisions up to a number were made by a time
        self.visits = self.terms = 0  # of keys
        self.waiting: dict[str, int] = {}  # rewards without a decision, by the day they came
        self.unmatched = 0
        self.arms_changed = False
        self.migrated = 0  # events up to this one were written in an earlier format
        self.learning = Learning(config, names, seed, time)
        self.refresh()

    @property
    def number(self) -> int:
        """Of the latest decision."""
        return self.learning.setup.number

    def refresh(self) -> None:
        """Derive what every call needs."""
        config, learning, arms = self.config, self.learning, self.arms.values()
        self.settings, self.names = config.settings, list(self.arms)
        self.counts: Counts = learning.pool.counts
        self.active = [not arm.paused for arm in arms]
        self.resumes = min((arm.resumes for arm in arms if arm.resumes), default=math.inf)
        self.expire_after, self.is_timed = (
            self.settings.expire_after,
            bool(self.settings.round_seconds),
        )
        self.max_pending = self.settings.max_pending
        self._keyed = hashlib.blake2b(digest_size=12, key=self.secret.encode())
        allocator = learning.setup.allocator
        allocator.follow(self.settings, self.names, config.floor_among(len(arms)))
        by_features = self.settings.arm_feature_kinds  # which rank an arm without its outcomes
        allocator.arrays.added[:] = [arm.added >= 0 and not by_features for arm in arms]
        allocator.arrays.tried[:] = [arm.tried for arm in arms]
        learning.set_active(self.active)
        self.due_at = -math.inf  # before this, the passing of time leaves nothing to record

    def arm_of(self, made: Decided) -> Arm | None:
        """None if it has been removed."""
        arm = self.arms.get(made.arm)
        return arm if arm is not None and made.number > arm.added else None

    def made_at(self, made: Decided) -> float:
        time = made.details.made_at or made.time
        return time if made.number > self.reset[0] else self.capped(time, made.number)

    def capped(self, time: float, number: int) -> float:
        """A decision's time, unless the clock has since been set back to before that."""
        return time if number > self.reset[0] else min(time, self.reset[1])

    def digest(self, text: str) -> str:
        """Keys often identify people, so only this is kept. Without the secret it tells nothing."""
        return self.keyed(plain_digest(text))

    def keyed(self, plain: str) -> str:
        (digest := self._keyed.copy()).update(plain.encode())
        return digest.hexdigest()


def plain_digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
