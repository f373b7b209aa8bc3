"""Times calls, and keeps each under the row of the table that it belongs to."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
# A call is repeated only until it has taken this long in all.
ENOUGH_MS = 1000


@dataclass
class Figure:
    group: str
    times: list[float] = field(default_factory=list)
    peak_mb: float = 0

    @property
    def ms(self) -> float:
        return statistics.median(self.times)


class Stopwatch:
    def __init__(self, calls: int) -> None:
        self.calls = calls
        self.figures: dict[str, Figure] = {}

    def note(self, group: str, name: str, ms: float, peak_mb: float) -> None:
        figure = self.figures.setdefault(name, Figure(group))
        figure.times.append(ms)
        figure.peak_mb = max(figure.peak_mb, peak_mb)

    def time(self, group: str, name: str, call: Callable[[], T], peak_mb: Callable[[], float], repeat: bool) -> T:
        """A call that changes nothing may be repeated."""
        calls = self.calls if repeat else 1
        while True:
            began = time.monotonic()
            answer = call()
            self.note(group, name, (time.monotonic() - began) * 1000, peak_mb())
            times = self.figures[name].times
            if len(times) >= calls or sum(times) > ENOUGH_MS:
                return answer
