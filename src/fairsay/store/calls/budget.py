"""A cap on cost that several runs share."""

from dataclasses import dataclass


@dataclass
class Budget:
    """A cap, where 0 is none, and what has been spent of it."""

    cap: float
    spent: float = 0

    @property
    def is_used_up(self) -> bool:
        """Whether no further run may start."""
        return 0 < self.cap <= self.spent

    @property
    def remaining(self) -> float:
        """The next run's `max_cost`."""
        return self.cap - self.spent if self.cap else 0

    def spend(self, cost: float | None) -> None:
        """Add a run's cost. A model with no prices has none."""
        self.spent += cost or 0
