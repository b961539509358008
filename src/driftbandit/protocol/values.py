"""The kinds of value that callers pass, their limits, and messages that name a fault plainly.

Those of every decision are plain functions, since Pydantic takes longer than the decision does.
Its types for them call the same functions.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from numbers import Integral, Real
from typing import Annotated, Any, TypeVar
from uuid import UUID

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
)

from driftbandit.errors import InputError, suggestion
from driftbandit.limits import MAX_MAGNITUDE

MAX_LIVE_ARMS = 1_000
MAX_TEXT = 200  # characters in a name, a key or a feature's value
MAX_BATCH = 100_000
MAX_PENDING = 10**9
MAX_NAMED_FEATURES = 100
MAX_METRICS = 20
MAX_SEGMENTS = 1_000
MAX_TIME = 1e11  # seconds since 1970: the year 5138, or any date since 1973 in milliseconds

T = TypeVar("T")
_PLAIN_NUMBERS = frozenset((float, int, bool))
STRICT = ConfigDict(extra="forbid", strict=True, defer_build=True)


def shown(value: Any) -> str:
    whole = repr(value)
    return whole if len(whole) <= 60 else whole[:57] + "..."


def described(wanted: str) -> WrapValidator:
    """Replaces the validator's own account of a fault by what the value must be."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"must be {wanted}, not {shown(value)}") from None

    return WrapValidator(validate)


def _as_float(value: Any) -> float:
    """Any real number, or a duration as seconds. NumPy's types are known by their `dtype`."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    try:
        if isinstance(value, timedelta):
            return value.total_seconds()
        if kind == "m" and isinstance(value, Real):
            has_unit = "[" in value.dtype.str  # type: ignore[attr-defined]
            return float(value / type(value)(1, "s") if has_unit else "nan")  # type: ignore
        if isinstance(value, Real | Decimal) or (kind == "b" and not value.shape):
            return float(value)
    except (OverflowError, TypeError):  # a huge integer, or months
        pass
    raise ValueError


def _as_int(value: Any) -> Any:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return int(value) if is_number and value % 1 == 0 else value


def number_between(low: float, high: float, unit: str = "") -> Any:
    wanted = described(f"a number{unit} from {low:g} to {high:g}")
    return Annotated[float, Field(ge=low, le=high), BeforeValidator(_as_float), wanted]


def whole_number_between(low: int, high: int) -> Any:
    wanted = described(f"a whole number from {low:,} to {high:,}")
    return Annotated[int, Field(ge=low, le=high), BeforeValidator(_as_int), wanted]


def as_text(value: Any) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= MAX_TEXT) or value.isspace():
        raise ValueError(f"must be text of 1 to {MAX_TEXT} characters, not {shown(value)}")
    if not value.isprintable() and any(c < " " or "\ud800" <= c <= "\udfff" for c in value):
        raise ValueError(f"cannot hold control characters, as {shown(value)} does")
    return value if type(value) is str else str.__str__(value)


def as_key(key: Any) -> str:
    is_whole = type(key) is not str and isinstance(key, Integral) and not isinstance(key, bool)
    return as_text(str(key) if isinstance(key, UUID) or (is_whole and abs(key) < 1e199) else key)


def as_number(value: Any) -> float:
    try:
        number = float(value) if type(value) in _PLAIN_NUMBERS else _as_float(value)
        if -MAX_MAGNITUDE <= number <= MAX_MAGNITUDE:
            return number
    except (ValueError, OverflowError):
        pass
    limits = f"from {-MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}"
    raise ValueError(f"must be a number {limits}, not {shown(value)}")


def as_time(value: Any) -> float:
    """A datetime, its ISO text, or seconds since 1970. One without a zone is in local time."""
    try:
        moment: Any = datetime.fromisoformat(value) if isinstance(value, str) else value
        if getattr(getattr(moment, "dtype", None), "kind", None) == "M":  # NumPy's are in UTC
            moment = moment.astype("datetime64[us]").astype(float) / 1e6
        seconds = moment.timestamp() if isinstance(moment, datetime) else as_number(moment)
    except (ValueError, OverflowError):
        raise ValueError(f"must be a datetime, or seconds since 1970, not {shown(value)}") from None
    if isinstance(value, bool) or abs(seconds) >= MAX_TIME:
        raise ValueError(f"must be in seconds since 1970. Is {seconds:g} in milliseconds?")
    return seconds


def _as_named(values: Any, convert: Callable[[Any], T], most: int, of: str) -> dict[str, T]:
    if type(values) is not dict and not isinstance(values, Mapping):
        raise ValueError(f"must be a mapping of {of}, not {shown(values)}")
    if len(values) > most:
        raise ValueError(f"may have at most {most:,} {of}")
    found, place = {}, ""
    try:
        for given, value in values.items():
            place = ": a name"
            name = as_text(given)
            place = name
            found[name] = convert(value)
    except ValueError as error:
        raise ValueError(_joined(place if place == ": a name" else f".{place}", error)) from None
    return found


def as_metrics(values: Any) -> dict[str, float]:
    if not (metrics := _as_named(values, as_number, MAX_METRICS, "metrics")):
        raise ValueError("cannot be empty")
    return metrics


def as_reward(value: Any) -> "Value":
    return as_metrics(value) if isinstance(value, Mapping) else as_number(value)


def _as_feature(value: Any) -> float | str:
    return as_text(value) if isinstance(value, str) else as_number(value)


def as_features(values: Any) -> "Context":
    return _as_named(values, _as_feature, MAX_NAMED_FEATURES, "named features")


def converted(field: str, convert: Callable[[Any], T], value: Any) -> T:
    """The value in its stored form, by one of the functions above, or an InputError."""
    try:
        return convert(value)
    except ValueError as error:
        raise InputError(_sentence(_joined(field, error))) from None


def _joined(place: str, fault: Exception) -> str:
    """A fault within a value begins with the rest of its place."""
    return f"{place}{'' if str(fault)[:1] in '.:' else ' '}{fault}"


def _sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."


def _kind(kind: Any, convert: Callable[[Any], Any], **schema: Any) -> Any:
    return Annotated[kind, PlainValidator(convert), WithJsonSchema(schema)]


def _as_list(most: int) -> BeforeValidator:
    """Takes any iterable. A set is sorted, so that a seed repeats its run."""

    def convert(values: Any) -> list[Any]:
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise ValueError(f"must be a list, not {shown(values)}")
        if len(items := list(islice(values, most + 1))) > most:
            raise ValueError(f"may have at most {most:,} items")
        return sorted(items, key=str) if isinstance(values, set | frozenset) else items

    return BeforeValidator(convert)


def list_of(kind: Any, most: int, least: int = 0) -> Any:
    return Annotated[list[kind], Field(min_length=least, max_length=most), _as_list(most)]


def mapping_of(kind: Any, most: int, of: str) -> Any:
    def convert(values: Any) -> dict[Any, Any]:
        if not isinstance(values, Mapping):
            raise ValueError(f"must be a mapping of {of}, not {shown(values)}")
        if len(values) > most:
            raise ValueError(f"may have at most {most:,} {of}")
        return dict(values)

    return Annotated[dict[Text, kind], Field(max_length=most), BeforeValidator(convert)]


def pair_of(kind: Any, wanted: str) -> Any:
    as_tuple = BeforeValidator(lambda ends: tuple(checked("ends", list_of_any(2), ends)))
    return Annotated[tuple[kind, kind], as_tuple, described(wanted)]


def either(is_first: Callable[[Any], bool], first: Any, second: Any) -> Any:
    """A union that reports only the fault of the kind that the value was meant to be."""

    def validate(value: Any, _: Any) -> Any:
        return _adapter(first if is_first(value) else second).validate_python(value)

    return Annotated[first | second, WrapValidator(validate)]


@cache
def list_of_any(most: int) -> Any:
    return list_of(Any, most)


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError(f"has {Counter(names).most_common(1)[0][0]!r} twice")
    return names


def _as_arm_features(features: Any) -> "Context":
    if isinstance(features, list | tuple) or getattr(features, "ndim", None) == 1:
        by_place = {f"x{n}": value for n, value in enumerate(features, 1)}
        features = features.to_dict() if hasattr(features, "to_dict") else by_place
    if not (features := as_features(features)):
        raise ValueError("cannot be empty")
    return features


_TEXT = {"minLength": 1, "maxLength": MAX_TEXT, "pattern": r"\S"}
_NUMBER = {"minimum": -MAX_MAGNITUDE, "maximum": MAX_MAGNITUDE}
Text: Any = _kind(str, as_text, type="string", **_TEXT)
Key: Any = _kind(str, as_key, type=["string", "integer"])
Time: Any = _kind(float, as_time, type=["number", "string"], examples=["2027-01-01T09:30:00Z"])
Flag = Annotated[bool, described("true or false")]
Number: Any = _kind(float, as_number, type="number", **_NUMBER)
Share: Any = number_between(0, 1)
Probability: Any = number_between(1e-300, 1)
Seconds: Any = number_between(1e-6, 1e9, " of seconds")
Names: Any = Annotated[list_of(Text, MAX_LIVE_ARMS, least=1), AfterValidator(_distinct)]
Metrics: Any = _kind(dict, as_metrics, type="object", additionalProperties={"type": "number"})
Reward: Any = _kind(Any, as_reward, type=["number", "boolean", "object"])
Features: Any = _kind(
    dict, as_features, type="object", additionalProperties={"type": ["number", "string"]}
)
FeaturesOfArm: Any = _kind(dict, _as_arm_features, type=["object", "array"])
FeaturesByArm: Any = mapping_of(FeaturesOfArm, MAX_LIVE_ARMS, "arms")

Value = float | dict[str, float]  # a checked reward: a number, or a number for each metric
Context = dict[str, float | str]

_ADAPTERS: dict[int, tuple[Any, TypeAdapter[Any]]] = {}  # hashing an annotation is slow


def _adapter(kind: Any) -> TypeAdapter[Any]:
    if id(kind) not in _ADAPTERS:
        _ADAPTERS[id(kind)] = kind, TypeAdapter(kind, config=ConfigDict(strict=True))
    return _ADAPTERS[id(kind)][1]


def checked(field: str, kind: Any, value: Any) -> Any:
    """The value in its stored form, or an InputError that names the field."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(explained(error.errors()[0], field)) from None


def explained(fault: Mapping[str, Any], field: str = "", known: Iterable[str] = ()) -> str:
    """One of Pydantic's faults as a sentence. `known` are the fields that may be given."""
    path = [part for part in (field, *fault["loc"]) if part != ""]
    if path[-1:] == ["[key]"]:
        path = [*path[:-3], f"{path[-3]}: a name"] if len(path) > 2 else ["a name"]
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}"[:MAX_TEXT] for part in path)
    place = "".join(steps).removeprefix(".")
    match fault["type"]:
        case "value_error":
            return _sentence(_joined(place, fault["ctx"]["error"]))
        case "missing":
            return f"{place} is missing."
        case "too_short":
            return f"{place} cannot be empty."
        case "extra_forbidden":
            hint = suggestion(str(path[-1]), known) if known and len(path) == 1 else ""
            return f"There is no field {place!r}. {hint}".strip()
    return f"{place}: {fault['msg']}."


def bandit_name(value: Any) -> str:
    """It must work as one part of a URL's path."""
    if checked("name", Text, value) in (".", ".."):
        raise InputError(f"name cannot be only dots, as {shown(value)} is.")
    return str(value)
