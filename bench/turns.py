"""How every benchmark compares: by turns, since a shared machine's speed drifts over minutes."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Turns(Generic[K, T]):
    def __init__(self, measure: Callable[[K], T]) -> None:
        self.measure, self.count = measure, 0
        self.taken: dict[K, list[T]] = {}  # by entrant, in the order in which they joined

    def take(self, *entrants: K, times: int = 1) -> dict[K, list[T]]:
        """Every other turn goes backwards, so that a steady drift favours none of them."""
        self.taken |= {entrant: [] for entrant in entrants if entrant not in self.taken}
        for _ in range(times):
            for entrant in reversed(entrants) if self.count % 2 else entrants:
                self.taken[entrant].append(self.measure(entrant))
            self.count += 1
        return self.taken
