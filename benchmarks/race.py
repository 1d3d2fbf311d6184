"""Times contenders in turns, and says who won."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

OURS = "clipshard"


@dataclass(frozen=True)
class Result:
    """One row of the table."""

    work: str
    seconds: Mapping[str, float]
    """Each contender's median, by its name. One of them is OURS."""

    def line(self) -> str:
        rivals = sorted((seconds, name) for name, seconds in self.seconds.items() if name != OURS)
        times = "; ".join(f"{name} {_time(seconds)}" for seconds, name in rivals)
        return f"| {self.work} | {_time(self.seconds[OURS])} | {times} | {rivals[0][0] / self.seconds[OURS]:.2f} |"


HEADING = "| Work | clipshard | Other tools | The best one's time over ours |\n| --- | --- | --- | --- |"


def _time(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"


def race(work: str, turns: Mapping[str, Callable[[], float]], rounds: int) -> Result:
    """Take functions that each return their own seconds. Every other round goes backwards, so drift favours nobody."""
    times = [{name: turns[name]() for name in list(turns)[:: (-1) ** number]} for number in range(rounds)]
    return Result(work, {name: statistics.median(each[name] for each in times) for name in turns})
