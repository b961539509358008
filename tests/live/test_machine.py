"""Every operation, in any order, in memory and on two handles of a store, against a model."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import driftbandit as db
from driftbandit.live.state import stored
from tests.live.support import Clock

EXPIRY, ROOM, TERM = 10, 6, 25
NAMES, HANDLES, AGES = st.sampled_from("abcd"), st.integers(0, 1), st.integers(1, 8)
KEYS, SEGMENTS = st.sampled_from([None, "ann", "bo"]), st.sampled_from([None, "eu", "us"])


@dataclass
class Made:
    """The model of a decision. Its `fate` is pending, spare, expired, lapsed, cancelled or paid."""

    id: str
    arm: str
    time: float
    segment: str | None
    fate: str
    counts: bool = True  # towards its arm, which may have been removed
    reward: float = 0
    added: float = 0
    term_ends: float = 0


class Machine(RuleBasedStateMachine):
    @initialize(
        in_store=st.booleans(),
        default=st.sampled_from([None, 0]),
        metrics=st.booleans(),
        holdout=st.sampled_from([0, 0.3]),
    )
    def start(self, in_store, default, metrics, holdout):
        self.folder, self.clock = tempfile.TemporaryDirectory(), Clock()
        self.store = Path(self.folder.name) / "store.db" if in_store else None
        options = {"expire_after": EXPIRY, "max_pending": ROOM, "sticky_for": TERM}
        options |= {"default_reward": default, "holdout": holdout, "reward_range": (-99, 99)}
        if metrics:
            options |= {"objective": {"sales": 1, "cost": 0}, "guardrails": {"cost": (None, 0.5)}}
        self.value = (lambda x: {"sales": x, "cost": x}) if metrics else float
        first = db.Bandit(["a", "b"], "sw-ucb", 0, self.store, clock=self.clock, **options)
        self.handles = [first, db.Bandit(store=self.store, clock=self.clock) if in_store else first]
        self.paused, self.made, self.refused = {"a": False, "b": False}, [], 0
        self.terms, self.receipts = {}, set()  # a term is its start, its arm and its decisions

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    def active(self):
        return {arm for arm, paused in self.paused.items() if not paused}

    def expire(self):
        for fate, ended in (("pending", "expired"), ("spare", "lapsed")):
            waiting = [made for made in self.made if made.fate == fate]
            for place, made in enumerate(waiting):
                is_crowded = fate == "pending" and len(waiting) - place > ROOM
                if made.time + EXPIRY <= self.clock.now or is_crowded:
                    made.fate = ended

    def recent(self, age):
        return self.made[-min(age, len(self.made))]

    @rule(
        handle=HANDLES,
        n=st.integers(1, 3),
        fallback=st.booleans(),
        excluded=st.sets(NAMES, max_size=1),
        key=KEYS,
        segment=SEGMENTS,
    )
    def choose(self, handle, n, fallback, excluded, key, segment):
        bandit, allowed, now = self.handles[handle], self.active() - excluded, self.clock.now
        request = {"exclude": excluded, "key": key, "segment": segment}
        n = min(n, max(len(allowed), 1)) if fallback else n
        if len(allowed) < n or not excluded <= self.paused.keys():
            with pytest.raises(db.InputError):
                bandit.rank(n, **request)
            return
        ranking = (
            bandit.rank(n, fallback=fallback, **request) if n > 1 else [bandit.choose(**request)]
        )
        for place, decision in enumerate(ranking):
            allowed.remove(decision.arm)
            assert 0 < decision.probability <= 1
            assert decision.id not in [made.id for made in self.made]
            fate = "spare" if fallback and place else "pending"
            self.made.append(Made(decision.id, decision.arm, now, segment, fate))
            self.expire()
        if key:
            start, arm, visits = self.terms.get(key, (0, None, []))
            if visits and start + TERM > now and arm in self.active() - excluded:
                assert ranking[0].arm == arm
                visits.append(self.made[-n])
            else:
                self.terms[key] = now, ranking[0].arm, [self.made[-n]]
            self.made[-n].term_ends = self.terms[key][0] + TERM

    def is_open(self, made):
        is_in_term = made.fate == "expired" and self.clock.now < made.term_ends
        return is_in_term or made.fate in ("pending", "spare")

    def expect_reward(self, made, reward, call):
        if self.is_open(made):
            assert call()
            made.fate, made.reward = "paid", reward
        elif made.fate in ("expired", "lapsed"):
            self.refused += 1
            with pytest.raises(db.ExpiredDecision):
                call()
        elif (made.fate, made.reward) == ("paid", reward):
            assert not call()
        else:
            with pytest.raises(db.Conflict):
                call()

    @precondition(lambda self: self.made)
    @rule(handle=HANDLES, age=AGES, reward=st.sampled_from([0, 1]))
    def reward(self, handle, age, reward):
        made, bandit = self.recent(age), self.handles[handle]
        self.expect_reward(made, reward, lambda: bandit.reward(made.id, self.value(reward)))

    @rule(handle=HANDLES, key=st.sampled_from(["ann", "bo"]), reward=st.sampled_from([0, 1]))
    def reward_key(self, handle, key, reward):
        start, _, visits = self.terms.get(key, (0, None, []))
        if visits and start + TERM > self.clock.now:
            bandit, value = self.handles[handle], self.value(reward)
            self.expect_reward(visits[-1], reward, lambda: bandit.reward_key(key, value))

    @precondition(lambda self: any(made.fate == "paid" for made in self.made))
    @rule(handle=HANDLES, age=AGES, amount=st.sampled_from([-1, 2]))
    def adjust(self, handle, age, amount):
        paid = [made for made in self.made if made.fate == "paid"]
        made, bandit = paid[-min(age, len(paid))], self.handles[handle]
        is_new = bandit.adjust(made.id, self.value(amount), idempotency_key=str(amount))
        assert is_new == ((made.id, amount) not in self.receipts)
        self.receipts.add((made.id, amount))
        made.added += amount * is_new

    @precondition(lambda self: self.made)
    @rule(handle=HANDLES, age=AGES)
    def cancel(self, handle, age):
        made, bandit = self.recent(age), self.handles[handle]
        if made.fate in ("paid", "expired", "lapsed") and not self.is_open(made):
            with pytest.raises(db.Conflict if made.fate == "paid" else db.ExpiredDecision):
                bandit.cancel(made.id)
            return
        assert bandit.cancel(made.id) == self.is_open(made)
        made.fate = "withdrawn" if made.fate in ("spare", "withdrawn") else "cancelled"
        for *_, visits in self.terms.values():
            visits[:] = [visit for visit in visits if visit is not made]

    @rule(seconds=st.sampled_from([0.5, 4, EXPIRY]))
    def wait(self, seconds):
        self.clock.now += seconds
        self.expire()

    @rule(handle=HANDLES, verb=st.sampled_from(["add", "remove", "pause", "resume"]), arm=NAMES)
    def change_arm(self, handle, verb, arm):
        change = getattr(self.handles[handle], f"{verb}_arm")
        is_last = verb in ("remove", "pause") and self.active() == {arm}
        if is_last or (arm in self.paused) == (verb == "add"):
            with pytest.raises(db.InputError):
                change(arm)
            return
        change(arm)
        self.paused[arm] = verb == "pause"
        if verb == "remove":
            del self.paused[arm]
            for made in self.made:
                made.counts &= made.arm != arm

    @rule(
        handle=HANDLES,
        policy=st.sampled_from(["tracker", "sw-ucb", "d-thompson"]),
        default=st.sampled_from([None, 0]),
        limited=st.booleans(),
    )
    def configure(self, handle, policy, default, limited):
        shares = {min(self.paused): (0.2, None)} if limited else None
        self.handles[handle].configure(policy=policy, default_reward=default, shares=shares)

    @rule(handle=HANDLES)
    def reopen(self, handle):
        if self.store:
            self.handles[handle].prune(self.clock.now)
            self.handles[handle].close()
            self.handles[handle] = db.Bandit(store=self.store, clock=self.clock)
        else:
            before = self.handles[0].stats()
            self.handles[0].save(file := Path(self.folder.name) / "saved")
            self.handles = [db.Bandit.load(file, clock=self.clock)] * 2
            assert self.handles[0].stats() == before

    @invariant()
    def all_agree(self):
        for segment in {None, *(made.segment for made in self.made)}:
            stats = self.handles[0].stats(segment)
            assert stats == self.handles[1].stats(segment)
            own = [made for made in self.made if segment in (None, made.segment)]
            fates = Counter(made.fate for made in own)
            expected = [fates[fate] for fate in ("paid", "pending", "expired", "cancelled")]
            assert [stats.rewards, stats.pending, stats.expired, stats.cancelled] == expected
            assert (stats.decisions, stats.refused) == (sum(expected[:3]), self.refused)
            assert {name: arm.paused for name, arm in stats.arms.items()} == self.paused
            for name, arm in stats.arms.items():
                its = [made for made in own if made.arm == name and made.counts]
                assert arm.decisions == sum(m.fate in ("paid", "pending", "expired") for m in its)
                assert arm.total == sum(made.reward + made.added for made in its)
            assert sum(arm.probability for arm in stats.arms.values()) == pytest.approx(1)

    @precondition(lambda self: self.store)
    @rule(handle=HANDLES)
    def export(self, handle):
        logged = {row[0]: row[4] or 0 for row in self.handles[handle].log()[1]}
        kept = [made for made in self.made if made.fate in ("paid", "pending", "expired")]
        assert logged == {made.id: made.reward + made.added for made in kept}


@pytest.fixture(autouse=True)
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(stored, "SNAPSHOT_EVERY", 8)


TestMachine = Machine.TestCase
TestMachine.settings = settings(
    max_examples=40, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)
