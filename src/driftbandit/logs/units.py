"""A log's costs are held as rewards, of which more is better. This turns them back for people."""

from dataclasses import dataclass
from typing import Any

from driftbandit.logs.log import Log


@dataclass(frozen=True)
class Units:
    """How the user's numbers relate to the rewards: cost = `cost_origin` - reward."""

    cost_origin: float | None = None  # None if the log holds rewards
    symbol: str = ""  # such as "s"

    @classmethod
    def of(cls, log: Log) -> "Units":
        return cls(log.cost_origin, log.unit)

    @property
    def costs(self) -> bool:
        return self.cost_origin is not None

    @property
    def noun(self) -> str:
        return "cost" if self.costs else "reward"

    @property
    def heading(self) -> str:
        """For a column or an axis."""
        return f"mean {self.noun}" + f" ({self.symbol})" * bool(self.symbol)

    def shown(self, reward: Any) -> Any:
        """A reward, or an array of them, as the user logged it."""
        return reward if self.cost_origin is None else self.cost_origin - reward

    def interval(self, found: Any) -> tuple[float, float, float]:
        """An estimate's value, low end and high end, as the user logged them."""
        low, high = sorted([self.shown(found.low), self.shown(found.high)])
        return self.shown(found.value), low, high

    def with_symbol(self, number: str) -> str:
        return f"{number} {self.symbol}".rstrip()

    def as_json(self, notes: tuple[str, ...]) -> dict[str, Any]:
        """JSON keeps the rewards, so it says how to turn them back."""
        if self.costs:
            how = (
                "1 minus the logged one"
                if self.cost_origin
                else "the logged one with its sign turned"
            )
            notes = (*notes, f"Lower is better, so every reward outside the results is {how}.")
        return {"notes": notes, "cost_origin": self.cost_origin, "unit": self.symbol}
