"""What the service publishes of a bandit, so that a client can draw as the bandit would."""

import time
from typing import Any

from driftbandit.live.bandit import Bandit
from driftbandit.live.calls.requests import earlier_answer

# Those by which a client draws, or turns the outcome of a call into a reward.
_SETTINGS = (
    *("sticky_for", "sticky_renew", "holdout", "baseline"),
    *("objective", "metrics", "guardrails", "minimize", "reward_range", "default_reward"),
)


def published(bandit: Bandit, **situation: Any) -> dict[str, Any]:
    """The probabilities are even where a context would decide them, and none is given."""
    with bandit._reading() as state:
        settings, contextual = state.settings, state.config.contextual
        paused = {arm.name: arm.resumes for arm in state.arms.values() if arm.paused}
        arms = [name for name in state.arms if name not in paused]
    described = {*(settings.arm_features or ()), *(situation.get("arm_features") or ())}
    lacks_context = (settings.features or not described) and not situation.get("context")
    lacks_features = settings.arm_feature_kinds and not described.issuperset(arms)
    if contextual and (lacks_context or lacks_features):
        chances, fallbacks = dict.fromkeys(arms, 1 / len(arms)), {}
    else:
        chances = bandit.probabilities(**situation)
        leader = max(chances, key=chances.__getitem__)
        fallbacks = bandit.probabilities(exclude=[leader], **situation) if len(chances) > 2 else {}
    return {
        "probabilities": chances,
        "fallbacks": fallbacks,
        "paused": paused,
        "contextual": contextual,
        "settings": {name: getattr(settings, name) for name in _SETTINGS},
        "time": time_of(bandit),
    }


def time_of(bandit: Bandit) -> float:
    """A bandit's time never goes back, so it may be ahead of this machine's."""
    return max(time.time(), bandit._journal.now)


def has_answered(bandit: Bandit, idempotency_key: str) -> bool:
    """Call it in a transaction."""
    journal = bandit._journal
    return earlier_answer(journal, journal.state.digest(idempotency_key)) is not None
