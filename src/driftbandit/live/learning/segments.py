"""Segments share one learner, the pool's. Where they may differ, each has one of its own too."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from driftbandit.evidence.evidence import ROOM
from driftbandit.evidence.observer import Observer, blank_observer
from driftbandit.evidence.stream import Stream
from driftbandit.kernel.state import restore, snapshot
from driftbandit.live.counts import Counts
from driftbandit.live.features import Inputs
from driftbandit.live.learning.learner import LiveLearner, Setup
from driftbandit.live.learning.pooling import Differences, OutageTest
from driftbandit.store.snapshots import Arrays, Snapshot, prefixed, under

SEGMENT_ROOM = 8000  # numbers, in a segment's table


class Segment:
    """Some of a bandit's traffic, or all of it. Named segments are numbered from 0."""

    def __init__(self, name: str | None, number: int, stream: Stream) -> None:
        self.name, self.number, self.stream = name, number, stream
        self.counts, self.arm_counts = Counts(), [Counts() for _ in stream.taught]
        self.learner: Any = None  # a LiveLearner, if it needs one of its own
        self.busier = 0.0  # how much better than the rest it does, as a part of their rewards

    def prefer(self, setup: Setup, rows: Any, is_planned: bool) -> None:
        """Write the chance that the policy gives each arm that is asked about."""
        if is_planned:
            arrays = setup.allocator.arrays
            return self.stream.prefer(arrays.among, arrays.preferences)
        if rows is not None:
            self.learner.context[:] = rows
        self.learner.prefer()

    def dump(self) -> Snapshot:
        learner = self.learner.dump() if self.learner else Snapshot({}, {})
        counts = [counts.dump() for counts in (self.counts, *self.arm_counts)]
        document = {"name": self.name, "counts": counts, "busier": self.busier}
        arrays = snapshot(self.stream.packed, "observer.") | prefixed("learner.", learner.arrays)
        return Snapshot(document | {"learner": learner.document}, arrays)

    def load(self, setup: Setup, document: Mapping[str, Any], arrays: Arrays) -> None:
        fresh, timing = self.stream.view(), self.stream.timing
        observer = checked_like(restore(fresh, arrays, "observer."), fresh)
        self.stream = Stream(observer, timing, self.stream.is_timed)
        self.busier = document["busier"]
        self.counts, *self.arm_counts = (Counts(*counts) for counts in document["counts"])
        if document["learner"]:
            self.learner = LiveLearner(setup, self.stream, self.name)
            self.learner.load(document["learner"], under("learner.", arrays))


def checked_like(loaded: Any, fresh: Any) -> Any:
    """Compiled code checks no bounds, so a file's arrays must have the shapes of new ones."""
    found, wanted = snapshot(loaded), snapshot(fresh)
    for name, array in found.items():
        grows = name.endswith((".spans", ".cells"))
        if array.shape[grows:] != wanted[name].shape[grows:]:
            raise ValueError(f"{name} has the wrong shape")
    periods = isinstance(loaded, Observer) and loaded.evidence.periods
    if periods and not 0 <= periods.count < len(periods.spans) == len(periods.cells):
        raise ValueError("its periods do not fit their table")
    return loaded


class Segments:
    """`rest` has the decisions without a segment, once there are segments."""

    def __init__(self, setup: Setup, pool: Segment) -> None:
        self.setup, self.pool = setup, pool
        self.by_name: dict[str, Segment] = {}
        self.rest: Segment | None = None
        self.differences = Differences(setup.n_arms)
        self.outages = [OutageTest() for _ in range(setup.n_arms)]
        self.unreviewed, self.stale = 0, set[str]()  # outcomes, and the segments that had them

    def __iter__(self) -> Iterator[Segment]:
        return iter([self.rest, *self.by_name.values()] if self.rest else [])

    def add(self, name: str) -> Segment:
        pool = self.pool.stream
        if self.rest is None:
            self.rest = Segment(None, -1, Stream(copy.deepcopy(pool.view()), pool.timing, False))
        stream = self.blank_stream(SEGMENT_ROOM)
        segment = self.by_name[name] = Segment(name, len(self.by_name), stream)
        self.differences.add_segment()
        return segment

    def blank_stream(self, room: int = ROOM) -> Stream:
        observer = blank_observer(self.setup.n_arms, len(self.setup.config.metrics) + 1, room)
        return Stream(observer, self.pool.stream.timing, False)

    def differs(self, segment: Segment) -> bool:
        return bool(segment.learner and self.differences.separate[segment.number])

    def trains_pool(self, segment: Segment) -> bool:
        """The pool serves the segments that are alike or, if most differ, the new ones."""
        return self.differences.most_differ or not self.differences.separate[segment.number]

    def prefer(self, segment: Segment, rows: Any, is_planned: bool) -> None:
        """The pool gives its share to each arm that is no candidate to be the segment's best.

        The segment's own learner divides the rest among the candidates.
        """
        setup, arrays = self.setup, self.setup.allocator.arrays
        if self.differences.is_alone[segment.number]:
            return segment.prefer(setup, rows, is_planned)
        candidates = self.differences.candidates[segment.number] & arrays.among
        count = np.count_nonzero(candidates)
        if count == np.count_nonzero(arrays.among):
            return segment.prefer(setup, rows, is_planned)
        self.pool.prefer(setup, rows, is_planned)
        if count > 1:
            pooled, among = arrays.preferences.copy(), arrays.among.copy()
            arrays.among[:] = candidates
            segment.prefer(setup, rows, is_planned)
            np.copyto(pooled, (pooled @ candidates) * arrays.preferences, where=candidates)
            arrays.preferences[:], arrays.among[:] = pooled, among

    def watch(self, name: str, arm: int, reward: float, inputs: Inputs | None) -> None:
        """Teach an outage's rewards to the learners that missed them, if that lowers the arm."""
        test = self.outages[arm]
        if not (run := test.observe(name, self.setup.config.sign * reward, [reward, inputs])):
            return
        level = sum(gain for _, gain, _ in run) / len(run)
        missed = [(self.pool, [o for s, _, o in run if not self.trains_pool(self.by_name[s])])]
        for name, segment in self.by_name.items():
            if segment.learner and (name not in test.usual or test.usual[name][1] > level):
                missed.append((segment, [o for s, _, o in run if s != name]))
        for segment, outcomes in missed:
            for reward, inputs in outcomes:
                segment.learner.learn(arm, reward, 1.0, -1, inputs)

    def review_if_due(self, name: str, outcomes: int) -> list[Segment]:
        """After an outcome of this segment. Gives those that now need a learner of their own."""
        self.stale.add(name)
        self.unreviewed += 1
        # Early evidence matters most. Later, a review is worth less and costs more.
        if self.unreviewed < 8 + outcomes // 32 and self.unreviewed < 512:
            return []
        if self.unreviewed < len(self.by_name) * self.setup.n_arms // 16:
            return []
        differences, sign = self.differences, np.array([[1.0], [self.setup.config.sign], [1.0]])
        for segment in map(self.by_name.__getitem__, self.stale):
            differences.recent[segment.number] = sign * segment.stream.recent(self.setup.now)
        self.unreviewed, self.stale = 0, set()
        differences.review()
        levels = differences.levels().tolist()
        for segment, level in zip(self.by_name.values(), levels, strict=False):
            segment.busier = level - 1
        return self.without_learner()

    def without_learner(self) -> list[Segment]:
        has_choice = (self.differences.candidates.sum(axis=1) > 1) | self.differences.separate
        return [s for s in self.by_name.values() if s.learner is None and has_choice[s.number]]

    def remap_arms(self, setup: Setup, origins: Sequence[int]) -> None:
        self.setup = setup
        self.differences.remap_arms(origins)
        self.outages = [self.outages[old] if old >= 0 else OutageTest() for old in origins]

    def dump(self) -> Snapshot:
        arrays, saved = prefixed("differences.", self.differences.dump()), []
        for place, segment in enumerate(self):
            document, own = segment.dump()
            saved.append(document)
            arrays |= prefixed(f"{place}.", own)
        outages = [test.dump() for test in self.outages]
        marks = [self.unreviewed, sorted(self.stale)]
        return Snapshot({"segments": saved, "outages": outages, "marks": marks}, arrays)

    def load(self, document: Mapping[str, Any], arrays: Arrays) -> None:
        by_place: dict[str, Arrays] = {}
        for name, array in arrays.items():
            first, _, rest = name.partition(".")
            by_place.setdefault(first, {})[rest] = array
        for place, saved in enumerate(document["segments"]):
            segment = Segment(saved["name"], place - 1, self.blank_stream())
            segment.load(self.setup, saved, by_place[str(place)])
            if segment.name is None:
                self.rest = segment
            else:
                self.by_name[segment.name] = segment
        self.differences.load(by_place["differences"])
        self.unreviewed, self.stale = document["marks"][0], set(document["marks"][1])
        for test, saved in zip(self.outages, document["outages"], strict=True):
            test.load(saved)
