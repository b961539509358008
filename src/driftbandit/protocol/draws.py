"""A key's arm, on which the service and every client agree without asking each other.

Each arm gets an exponential number from a hash of the key and the arm. Divided by the arms'
probabilities, the least wins. An arm then wins with exactly its probability, and when the
probabilities move, a key changes arm only as far as they have.
"""

import hashlib
import math
from collections.abc import Iterable


def race(salt: str, key: str, chances: Iterable[tuple[str, float]], leaving: str = "") -> str:
    """`salt` is the bandit's name. A key that must be `leaving` an arm gets a race of its own."""
    start, winner, least = f"{salt}\0{key}\0{leaving}\0", "", math.inf
    for arm, chance in chances:
        if chance > 0.0 and (time := -math.log(_uniform(start + arm)) / chance) <= least:
            winner, least = arm, time
    return winner


def is_held_out(salt: str, key: str, share: float) -> bool:
    return _uniform(f"{salt}\0{key}") < share


def _uniform(text: str) -> float:
    bits = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest(), "big")
    return (bits + 0.5) / 2**48
