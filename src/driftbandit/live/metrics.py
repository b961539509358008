"""Arithmetic on rewards, which are numbers or mappings of metrics."""

from typing import Any

from driftbandit.protocol.values import Value


def plus(value: Any, other: Any, factor: float = 1.0) -> Value:
    """value + factor · other. A metric that `other` lacks stays as it is."""
    if isinstance(value, dict):
        return {name: number + factor * other.get(name, 0.0) for name, number in value.items()}
    return value + factor * other


def times(value: Any, factor: float) -> Value:
    return plus(value, value, factor - 1.0) if isinstance(value, dict) else value * factor


def alike(value: Value, other: Value) -> bool:
    """Whether both are numbers, or have the same metrics. A change of settings can part them."""
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys()
    return not isinstance(value, dict) and not isinstance(other, dict)
