"""What a benchmark is, how large it runs, and how its two sides take turns."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass


class Failure(Exception):
    """A view was wrong, or a side did not do the work that it stands for."""


class Unavailable(Exception):
    """The server lacks something that the benchmark needs."""


@dataclass(frozen=True)
class Scale:
    data: float  # the share of the full number of rows and views
    rounds: int
    seconds: int  # of each pgbench run; 0 runs a few transactions

    def of(self, full: int) -> int:
        return max(10, round(full * self.data))


@dataclass(frozen=True)
class Figure:
    title: str
    samples: list[float]
    detail: str = ""
    must: float | None = None
    aim: float | None = None
    lower_is_better: bool = False

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def reaches(self, target: float) -> bool:
        return self.median <= target if self.lower_is_better else self.median >= target


Benchmark = Callable[[Scale], Iterator[Figure]]
BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(function: Benchmark) -> Benchmark:
    BENCHMARKS[function.__name__.replace("_", "-")] = function
    return function


@dataclass(frozen=True)
class Comparison:
    """What two sides measured, round by round."""

    above: list[float]
    below: list[float]

    @property
    def ratios(self) -> list[float]:
        return [above / below for above, below in zip(self.above, self.below)]

    def describe(self, unit: str) -> str:
        above, below = statistics.median(self.above), statistics.median(self.below)
        return f"{number(above)} / {number(below)} {unit}"


def compare(
    rounds: int,
    above: Callable[[], float],
    below: Callable[[], float],
    before_round: Callable[[], object] = lambda: None,
) -> Comparison:
    """The side that goes first alternates, so that drift in the machine favours neither."""
    result = Comparison([], [])
    turns = [(above, result.above), (below, result.below)]
    for _ in range(rounds):
        before_round()
        for side, samples in turns:
            samples.append(side())
        turns.reverse()
    return result


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)
