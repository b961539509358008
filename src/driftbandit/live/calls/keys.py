"""Sticky keys: a person's terms, each a time with one arm, and what each term is worth."""

from driftbandit.evidence.periods import DAY
from driftbandit.live.ledger.ledger import PERSON, Person, Term
from driftbandit.live.metrics import alike, plus, times
from driftbandit.live.state.journal import Journal
from driftbandit.live.state.state import State
from driftbandit.live.state.transitions import usual_visits
from driftbandit.protocol import events
from driftbandit.protocol.events import Decided, new
from driftbandit.protocol.values import Value

MOST_TERMS, MOST_ORDERS, MOST_TIMES = 100, 20, 12  # that a person keeps, and a term
SKEW = 5.0  # seconds by which an order's time may seem to precede its visit
_NOBODY = Person()


def person_of(journal: Journal, digest: str) -> tuple[str, Person]:
    """The digest under which a key's person is kept, and that person."""
    person = journal.ledger.get(PERSON, digest) or _NOBODY
    if person.same_as is None:
        return digest, person
    if person.linked < journal.now - min(DAY, journal.state.config.window / 4):
        journal.ledger.put(PERSON, digest, person._replace(linked=journal.now), journal.now)
    return person_of(journal, person.same_as)


def running_term(state: State, person: Person, time: float) -> Term | None:
    """The one that was visited last, if it has not ended."""
    found = None
    for term in person.terms:
        if not term.trial.details.forced and (found is None or term.visited >= found.visited):
            found = term
    return found if found and ends(state, found) > time else None


def term_at(person: Person, time: float) -> Term | None:
    """The term whose arm was shown last before this time."""
    terms = [term for term in person.terms if term.start <= time]
    terms = terms or [term for term in person.terms if term.start <= time + SKEW]
    return max(reversed(terms), key=lambda term: (_seen(term, time), term.start), default=None)


def _seen(term: Term, time: float) -> float:
    """Its latest visit by then."""
    if term.visited <= time:
        return term.visited
    return max((visit for visit in term.times if visit <= time), default=term.start)


def without_visit(term: Term, made: Decided) -> Term:
    times, latest = [*term.times, term.visited], term.latest
    if (time := made.details.made_at or made.time) in times and len(times) > 1:
        times.remove(time)
    latest = term.previous or term.trial.id if latest == made.id else latest
    return term._replace(
        visits=term.visits - 1, latest=latest, visited=times[-1], times=tuple(times[:-1])
    )


def term_of(journal: Journal, made: Decided) -> Term | None:
    number = made.details.term or made.number
    terms = person_of(journal, made.details.key)[1].terms  # type: ignore[arg-type]
    return next((term for term in terms if term.trial.number == number), None)


def ends(state: State, term: Term) -> float:
    return state.capped(term.renewed, term.trial.number) + (state.settings.sticky_for or 0.0)


def earlier(state: State, person: Person, arm: str) -> tuple[int, float]:
    """How many terms the person has had with this arm, and their total value."""
    values = [
        t.counted if t.counted is not None else state.learning.default
        for t in person.terms
        if t.trial.arm == arm
    ]
    known = [state.config.weigh(value) for value in values if value is not None]
    return len(known), sum(known)


def visit(journal: Journal, digest: str, person: Person, term: Term | None, made: Decided) -> None:
    """Begin a term, or go on with this one."""
    state, time = journal.state, made.details.made_at or made.time
    if term is None:
        if made.details.available:
            made = made._replace(details=made.details._replace(available=None))
        term = Term(made, time, time, time, made.id)
        if person.terms and person.terms[0].visited + state.config.window < time:
            person = person._replace(terms=person.terms[1:])
    else:
        trial, start, renewed, visited, latest, _, visits, *worth, times = term
        renewed = max(time, renewed) if state.settings.sticky_renew else renewed
        if time >= visited:
            last, times = (time, made.id, latest), (*times[1 - MOST_TIMES :], visited)
        else:
            last, times = term[3:6], tuple(sorted((*times, time))[-MOST_TIMES:])  # type: ignore[assignment]
        term = new(Term, (trial, min(start, time), renewed, *last, visits + 1, *worth, times))
    keep(journal, digest, person, term)


def keep(journal: Journal, digest: str, person: Person, term: Term) -> None:
    """Store a person with this term in place of its older form. One with no visits is dropped."""
    terms, number = person.terms, term.trial.number
    if terms and terms[-1].trial.number == number:
        terms = terms[:-1]
    elif terms:
        terms = tuple(one for one in terms if one.trial.number != number)
    terms = (*terms[1 - MOST_TERMS :], term) if term.visits else terms
    journal.ledger.put(PERSON, digest, new(Person, (terms, person.orders, None, 0.0)), journal.now)


def credited(state: State, term: Term, amount: Value, rewards: int, id: str) -> Term:
    """With a default reward, a term is worth what its visits earned in all. Without, their mean.

    One with far more visits or orders than the rest, such as the key "undefined", is scaled down.
    """
    is_alike, default = term.rewards > 0 and alike(term.total, amount), state.learning.default
    total = plus(term.total, amount) if is_alike else amount
    rewards = max(rewards + term.rewards * is_alike, 1)
    if default is None or not alike(default, total):
        value = times(total, 1 / rewards)
    else:
        surplus = plus(total, default, -rewards)
        scale = min(usual_visits(state) / max(term.visits, rewards), 1.0)
        value = total if rewards == 1 and scale == 1.0 else plus(default, surplus, scale)
    return new(Term, (*term[:7], rewards, total, value, id, term.times))


def link(journal: Journal, first: str, second: str) -> bool:
    """The first key's running term goes on, since that is the arm that is being seen."""
    (one, visitor), (other, member) = person_of(journal, first), person_of(journal, second)
    if one == other:
        return False
    now, running = journal.now, running_term(journal.state, visitor, journal.now)
    terms = [
        t._replace(visited=now) if t is running else t for t in (*member.terms, *visitor.terms)
    ]
    terms.sort(key=lambda term: term.visited)
    orders = sorted((*member.orders, *visitor.orders), key=lambda order: order.time)
    both = Person(tuple(terms[-MOST_TERMS:]), tuple(orders[-MOST_ORDERS:]))
    journal.ledger.put(PERSON, other, both, now)
    journal.ledger.put(PERSON, one, Person(same_as=other, linked=now), now)
    journal.write(events.Ticked(now))
    return True
