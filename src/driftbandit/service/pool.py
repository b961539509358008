"""The bandits of one store. Those used most recently are kept open, and the rest cost nothing."""

import asyncio
import logging
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from driftbandit.errors import InputError, NoSuchBandit, StoreError
from driftbandit.kernel import backlog
from driftbandit.live.bandit import Bandit
from driftbandit.protocol.values import bandit_name
from driftbandit.service.groups import Call, GroupCommitter
from driftbandit.store.database import Database, database_at

MAX_BANDITS = 100_000
MAX_OPEN = 200
REQUEST_SECONDS = 10.0  # after which a request is answered with 503
SLOW_SECONDS = 120.0  # for one that may compile a policy or go through a whole log
READY_SECONDS = 3.0
PROBE_SECONDS = 1.0  # for which a store that could be written is not tried again

T = TypeVar("T")
log = logging.getLogger("driftbandit")


class BanditPool:
    """`submit`, `call`, `run` and `finish` belong to the event loop. The other methods block."""

    def __init__(
        self,
        store: str,
        durability: str | None = None,
        max_open: int = MAX_OPEN,
        on_change: Callable[[str, Any], None] | None = None,
    ) -> None:
        self.store, self.durability, self.compiled = store, durability, False
        self.max_open, self.on_change = max_open, on_change
        self._catalogue = database_at(store, durability, may_create=True)
        # A wrong store is reported before the server listens. Staying open, the catalogue keeps
        # PostgreSQL's connections pooled while no bandit is.
        self._catalogue.id_of("")
        self._open: OrderedDict[str, Bandit] = OrderedDict()  # the least recently used first
        self._users: Counter[Bandit] = Counter()
        self._lock, self._creating = threading.Lock(), threading.Lock()
        self._writable_until = 0.0
        self._settings: dict[Bandit, dict[str, Any]] = {}
        self._groups = GroupCommitter(self._commit, REQUEST_SECONDS)
        self._threads = ThreadPoolExecutor(32, "admin")

    def submit(self, name: str, call: Callable[[Bandit], T]) -> "asyncio.Future[T]":
        """The call's result, once it is committed with all the others that were waiting."""
        return self._groups.submit(name, call)

    def settings(self, bandit: Bandit) -> dict[str, Any]:
        """For a call that was submitted. Its group shares one copy, which is slow to make."""
        return self._settings.get(bandit) or self._settings.setdefault(bandit, bandit.settings)

    async def call(self, name: str, call: Callable[[Bandit], T], seconds: float | None = None) -> T:
        return await self.run(partial(self.use, name, call), seconds)

    async def run(self, work: Callable[[], T], seconds: float | None = None) -> T:
        """Work that blocks, in a thread. Once begun, it goes on even past the deadline."""
        try:
            async with asyncio.timeout(seconds := seconds or REQUEST_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except TimeoutError:
            raise StoreError(f"There was no answer in {seconds:g} seconds.") from None

    async def finish(self) -> None:
        await self._groups.finish()
        self._threads.shutdown(cancel_futures=True)
        for name in self.open_names():
            self._forget(name)
        self._catalogue.close()

    def warm_up(self) -> None:
        """Compile the default policy, and the policies of as many bandits as may be open."""
        _compile(["one", "other"], {})
        with suppress(StoreError):  # readiness reports it
            for name in self.names()[: self.max_open]:
                try:
                    self.use(name, Bandit.stats, touch=False)
                except Exception as error:  # one bandit must not keep the replica from being ready
                    log.error("cannot open", extra={"bandit": name, "error": str(error)})
        while backlog.is_worked_on():  # until then it answers, but slowly
            time.sleep(0.1)
        self.compiled = True
        log.info("ready")

    def ping(self) -> None:
        """Raise StoreError unless the store can be read and written."""
        with self._reading() as database:
            database.id_of("")
            if time.monotonic() > self._writable_until:
                database.patience = READY_SECONDS  # so that a scrape still has time to report it
                database.check_writable()
                self._writable_until = time.monotonic() + PROBE_SECONDS

    def names(self) -> list[str]:
        """Also lets go of the bandits that another replica has deleted."""
        held = set(self.open_names())
        with self._reading() as database:
            names = list(database.bandits())
        for name in held.difference(names):
            self._forget(name)
        return names

    def open_names(self) -> list[str]:
        with self._lock:
            return list(self._open)

    def create(self, name: str, arms: list[str] | None, options: dict[str, Any]) -> bool:
        """Whether it is new. If not, the option `on_conflict` says what a difference leads to."""
        if arms is None or self._exists(name):
            self._new(name, arms, **options).close()
            return False
        _compile(arms, options)  # first, so that other calls do not wait for the compiler
        with self._creating, self._reading() as database:
            is_new = database.id_of(name) is None
            count = database.read("SELECT count(*) FROM driftbandit_bandits")[0][0]
            if is_new and count >= MAX_BANDITS:
                raise InputError(f"name: a service holds at most {MAX_BANDITS:,} bandits.")
            self._new(name, arms, **options).close()
        return is_new

    def confirm(self, name: str, arms: list[str] | None, options: dict[str, Any]) -> None:
        """As `create`, but it neither creates nor changes a bandit."""
        if not self._exists(name):
            raise NoSuchBandit(f"There is no bandit {name!r}. Creating it needs the admin token.")
        if options.get("on_conflict") == "update":
            options = options | {"on_conflict": "raise"}
        self._new(name, arms, **options).close()

    def delete(self, name: str) -> None:
        with self._reading() as database:
            if (id := database.id_of(bandit_name(name))) is None:
                raise NoSuchBandit(f"There is no bandit {name!r}.")
            with database.freeing_space():
                database.delete(id)
        self._forget(name)

    def prune(self, name: str, before: datetime) -> int:
        with self._reading() as database, database.freeing_space():  # opening it may write, too
            return self.use(name, lambda bandit: bandit.prune(before))

    def use(self, name: str, call: Callable[[Bandit], T], touch: bool = True) -> T:
        """Without `touch`, this use is no reason to keep the bandit open."""
        if name in self._open:
            # Another replica may have deleted the bandit, and even created it again.
            with suppress(NoSuchBandit), self._borrowed(name, touch) as bandit:
                return call(bandit)
            self._forget(name)
        with self._borrowed(name, touch) as bandit:
            return call(bandit)

    @contextmanager
    def _borrowed(self, name: str, touch: bool) -> Iterator[Bandit]:
        """A bandit that is dropped from the pool stays open until its last user is done."""
        if (bandit := self._take(name, touch)) is None:
            bandit = self._take(name, touch, new := self._new(name))
            if bandit is not new:
                new.close()
            while oldest := self._surplus():
                self._forget(oldest)
        assert bandit is not None
        try:
            yield bandit
        finally:
            self._release(bandit)

    def _take(self, name: str, touch: bool, new: Bandit | None = None) -> Bandit | None:
        with self._lock:
            if new is not None and name not in self._open:
                self._open[name], self._users[new] = new, 1  # the pool counts as a user
                self._open.move_to_end(name, last=False)
            if (bandit := self._open.get(name)) is not None:
                self._users[bandit] += 1
                if touch:
                    self._open.move_to_end(name)
            return bandit

    def _surplus(self) -> str | None:
        with self._lock:
            return next(iter(self._open)) if len(self._open) > self.max_open else None

    def _forget(self, name: str) -> None:
        with self._lock:
            bandit = self._open.pop(name, None)
        if bandit is not None:
            self._release(bandit)

    def _release(self, bandit: Bandit) -> None:
        with self._lock:
            self._users[bandit] -= 1
            if self._users[bandit]:
                return
            del self._users[bandit]
        bandit.close()

    def _new(self, name: str, arms: list[str] | None = None, **options: Any) -> Bandit:
        if self.on_change:
            options["on_change"] = partial(self.on_change, name)
        return Bandit(arms, store=self.store, name=name, durability=self.durability, **options)

    def _exists(self, name: str) -> bool:
        with self._reading() as database:
            return database.id_of(bandit_name(name)) is not None

    @contextmanager
    def _reading(self) -> Iterator[Database]:
        """A connection for each caller, so that one that hangs holds up no other."""
        with closing(self._catalogue.new_connection()) as database:
            yield database

    def _commit(self, name: str, calls: list[Call]) -> list[Any]:
        def together(bandit: Bandit) -> list[Any]:
            try:
                with bandit.transaction():
                    return [_result_or_refusal(call, bandit) for call in calls]
            finally:
                self._settings.pop(bandit, None)

        try:
            return self.use(name, together)
        except StoreError:
            self._writable_until = 0.0
            raise


def _result_or_refusal(call: Call, bandit: Bandit) -> Any:
    try:
        return call(bandit)
    except InputError as refusal:
        return refusal


def _compile(arms: list[str], options: dict[str, Any]) -> None:
    """Use a bandit like it in memory, so that nothing is compiled under the store's lock."""
    bandit = Bandit(arms, **{k: v for k, v in options.items() if k != "on_conflict"})
    with suppress(InputError):  # it needs a context, or other rewards
        for reward in (0, 1):
            bandit.reward(bandit.choose().id, reward)
    bandit.stats()
