"""The methods of `Bandit` that applications call: each one's route, body and answer."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from driftbandit.errors import InputError, StoreError, UnknownDecision, suggestion
from driftbandit.live.bandit import Bandit
from driftbandit.protocol import requests
from driftbandit.protocol.results import LOCAL_PREFIX, Decision
from driftbandit.protocol.values import as_time, converted, shown
from driftbandit.protocol.wire import MAX_WORK, problem, work_of
from driftbandit.service import models
from driftbandit.service.allocation import has_answered, published, time_of

Answer = dict[str, Any]


class Method(NamedTuple):
    """`run` takes a bandit and the body's fields. Its docstring describes the route."""

    path: str
    body: type[requests.Arguments]
    answer: Any
    example: dict[str, Any]
    run: Callable[..., Answer]


METHODS: dict[str, Method] = {}
_ID = "2-944364131"
_LEAD = 0.02  # seconds by which a visit is dated early, so that it precedes an order that it led to


def _method(path: str, body: Any, answer: Any, **example: Any) -> Callable[[Any], Any]:
    def register(run: Any) -> Any:
        METHODS[run.__name__] = Method(path, body, answer, example, run)
        return run

    return register


@_method("decisions", requests.DecisionRequest, models.Decision)
def choose(bandit: Bandit, **asked: Any) -> Answer:
    """Choose an arm. The body may be left out."""
    return bandit.choose(**asked)._asdict()


@_method("rewards", requests.RewardRequest, models.Counted, id=_ID, reward=1)
def reward(bandit: Bandit, **asked: Any) -> Answer:
    """Give a decision its reward: a number, or one for each metric. A repeat is harmless."""
    return _counted(bandit.reward(**asked))


@_method("calls", models.Calls, models.Answers, calls=[{"method": "choose"}])
def calls(bandit: Bandit, calls: list[dict[str, Any]], skew: float = 0.0) -> Answer:
    """Run calls in order, with one commit. Each succeeds or fails alone.

    The methods are choose, choose_many, rank, reward, reward_many, reward_key, adjust, cancel,
    link_keys, pause_arm, record_decision, probabilities and allocation. With `"withdraw": true`, a
    call's decisions are cancelled at once: repeat a call in that way, with its idempotency key, if
    its answer never came. A call that has waited in a buffer says with `at` when it was made,
    and one for decisions may say `until` when its caller waits.
    """
    prepared = [_or_problem(_prepared, call, skew) for call in calls]
    arguments = [one.keywords for one in prepared if callable(one)]
    if sum(map(work_of, arguments)) > MAX_WORK:
        raise InputError(f"calls may ask for at most {MAX_WORK:,} decisions and rewards in all.")
    ids, keys = ([one[name] for one in arguments if one.get(name)] for name in ("id", "key"))
    with bandit.transaction(ids=ids, keys=keys):
        results = [_or_problem(one, bandit) if callable(one) else one for one in prepared]
    return {"results": results, "time": time_of(bandit)}


@_method("decisions/batch", models.DecisionBatch, models.Decisions, requests=[{}, {}])
def choose_many(bandit: Bandit, requests: list[Any]) -> Answer:
    """Make all of these decisions, or none."""
    return _decisions(bandit.choose_many(map(given, requests)))


@_method(
    "rewards/batch", models.RewardBatch, models.CountedBatch, rewards=[{"id": _ID, "reward": 1}]
)
def reward_many(
    bandit: Bandit, rewards: list[Any], partial: bool = False, wait: bool = False, time: Any = None
) -> Answer:
    """Give all of these rewards or none, unless `partial` is true."""
    items = [(one.id, one.reward, time if one.time is None else one.time) for one in rewards]
    if not partial:
        try:
            return _counted(bandit.reward_many(items))
        except UnknownDecision:
            if not (wait and any(one.id.startswith(LOCAL_PREFIX) for one in rewards)):
                raise
    with bandit.transaction():
        results = bandit.reward_many(items, partial=True, wait=wait)
        for place, result in enumerate(() if partial else results):
            if isinstance(result, InputError):
                raise type(result)(f"rewards[{place}]: {result}")
    if not partial:
        return _counted(results.count(True))
    each = [problem(one) if isinstance(one, Exception) else _counted(one) for one in results]
    return _counted(results.count(True)) | {"results": each}


@_method("rankings", requests.RankingRequest, models.Decisions, n=2, fallback=True)
def rank(bandit: Bandit, **asked: Any) -> Answer:
    """Choose `n` different arms, in order."""
    return _decisions(bandit.rank(**asked))


@_method("rewards/by-key", requests.KeyRewardRequest, models.Counted, key="user 17", reward=30)
def reward_key(bandit: Bandit, **asked: Any) -> Answer:
    """Credit the arm that a key saw last, or last before `time`."""
    return _counted(bandit.reward_key(**asked))


@_method("links", models.Link, models.Counted, key="visitor 9", other="member 4")
def link_keys(bandit: Bandit, key: str, other: str) -> Answer:
    """Make two keys one person, as at a login. A repeat is harmless."""
    return _counted(bandit.link_keys(key, other))


@_method("pauses", models.Pause, models.Counted, arm="red", seconds=0.01)
def pause_arm(bandit: Bandit, arm: str, seconds: float) -> Answer:
    """Stop choosing an arm for up to an hour, as when a provider asks for a pause."""
    if is_running := seconds >= 1e-6:  # it may have ended while the call was in a buffer
        bandit.pause_arm(arm, seconds)
    return _counted(is_running)


@_method(
    "adjustments",
    requests.AdjustmentRequest,
    models.Counted,
    id=_ID,
    amount=-30,
    idempotency_key="refund 9",
)
def adjust(bandit: Bandit, **asked: Any) -> Answer:
    """Add to a decision's reward, or subtract from it."""
    return _counted(bandit.adjust(**asked))


@_method("cancellations", models.Cancellation, models.Counted, id=_ID)
def cancel(bandit: Bandit, **asked: Any) -> Answer:
    """Withdraw a decision that was never acted on."""
    return _counted(bandit.cancel(**asked))


@_method(
    "decisions/local",
    requests.LocalDecision,
    models.Counted,
    id="local-8c1f27a9",
    arm="red",
    probability=0.5,
)
def record_decision(bandit: Bandit, **decision: Any) -> Answer:
    """Record a decision that a client drew itself. A repeat is harmless."""
    return _counted(bandit.record_decision(**decision))


@_method("probabilities", requests.Situation, models.Probabilities)
def probabilities(bandit: Bandit, **asked: Any) -> Answer:
    """Each arm's chance in the next decision. Nothing is decided."""
    return {"probabilities": bandit.probabilities(**asked)}


@_method("allocation", models.Audience, models.Allocation)
def allocation(bandit: Bandit, **asked: Any) -> Answer:
    """All that a client needs to draw arms itself."""
    return published(bandit, **asked)


def given(body: Any) -> dict[str, Any]:
    """The fields that were sent."""
    return {name: getattr(body, name) for name in body.model_fields_set}


def _prepared(call: dict[str, Any], skew: float) -> "partial[Answer]":
    fields = dict(call)
    name, withdraw = fields.pop("method", None), fields.pop("withdraw", False)
    if not isinstance(name, str) or name not in METHODS or name == "calls":
        hint = suggestion(str(name), METHODS.keys() - {"calls"})
        raise InputError(f"method cannot be {shown(name)}. {hint}")
    if withdraw is not False and not (withdraw is True and name.startswith(("choose", "rank"))):
        raise InputError("withdraw can only be true, for choose, choose_many or rank.")
    at, until = (
        converted(field, as_time, fields.pop(field)) + skew if field in fields else None
        for field in ("at", "until")
    )
    run = partial(_withdrawn, METHODS[name].run) if withdraw else METHODS[name].run
    if at is not None:
        run = partial(_as_of, at, run)
    if until is not None and not withdraw:
        run = partial(_before, until, run)
    return partial(run, **given(METHODS[name].body.of(fields)))


def _as_of(at: float, run: Callable[..., Answer], bandit: Bandit, **asked: Any) -> Answer:
    """Run a call as of the time when it was made. To the other methods that is all the same."""
    age = max((now := time_of(bandit)) - at, 0.0)
    if run is record_decision:
        asked["age"] = asked.get("age", 0.0) + age + _LEAD * ("key" in asked)
    elif run is pause_arm:
        asked["seconds"] -= age
    elif run in (reward, reward_many, reward_key) and asked.get("time") is None:
        asked["time"] = now - age
    return run(bandit, **asked)


def _before(until: float, run: Callable[..., Answer], bandit: Bandit, **asked: Any) -> Answer:
    """A visit that is made after its caller has drawn another would take that one's orders."""
    if time_of(bandit) > until:
        return problem(StoreError("The caller has stopped waiting."))
    return run(bandit, **asked)


def _withdrawn(run: Callable[..., Answer], bandit: Bandit, **asked: Any) -> Answer:
    """A call that has not come yet has its idempotency key used up, without a visit by its key."""
    each: Any = map(vars, asked["requests"]) if "requests" in asked else [asked]
    for one in each:
        if one.get("key") and not has_answered(bandit, one.get("idempotency_key") or ""):
            one["key"] = None
    answer, counted = run(bandit, **asked), 0
    for decision in answer.get("decisions", [answer]):
        with suppress(InputError):  # it has expired since
            counted += bandit.cancel(decision["id"])
    return _counted(counted)


def _or_problem(step: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return step(*arguments)
    except InputError as refusal:
        return problem(refusal)


def _counted(new: int) -> Answer:
    return {"counted": int(new)}


def _decisions(made: Iterable[Decision]) -> Answer:
    return {"decisions": [decision._asdict() for decision in made]}
