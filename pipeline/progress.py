"""Shows how far a local build or export is: a bar on a terminal, a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Never

from tqdm import tqdm

from clipshard.steps.plan.watch import Listener, Step
from clipshard.text import counted

_UNITS = {Step.DECODING: "row", Step.WRITING: "shard", Step.EXPORTING: "clip"}
_LOG_SECONDS = 15
_LINE = "{desc}: {n:,.0f} of {total:,} {unit}s, {rate_noinv_fmt}, {remaining} left{postfix}"
_BAR = "{desc} {percentage:3.0f}% |{bar}| {n:,.0f}/{total:,}, {rate_noinv_fmt}, {remaining} left{postfix}"


class _Meter:
    def __init__(self, totals: Mapping[Step, int]) -> None:
        self._totals = totals
        self._lock = threading.Lock()
        self._bar: tqdm[Never] | None = None
        self._failed = 0
        self._begin(next(iter(totals)))

    def _begin(self, step: Step) -> None:
        self.close()
        self._step, self._done = step, 0.0
        self._began = self._logged = time.monotonic()
        self._unit = _UNITS[step]
        if sys.stderr.isatty():
            self._bar = tqdm(
                desc=step, total=self._totals[step], unit=self._unit, bar_format=_BAR, leave=False,
                dynamic_ncols=True, smoothing=0.1,
            )  # fmt: skip
        else:
            print(f"{step}: {counted(self._totals[step], self._unit)}", file=sys.stderr, flush=True)

    def advance(self, step: Step, amount: float, failed: int) -> None:
        with self._lock:
            if step is not self._step:
                self._begin(step)
            self._done, self._failed = min(self._done + amount, self._totals[step]), self._failed + failed
            note = f"{self._failed:,} failed" if self._failed else ""
            if self._bar is not None:
                self._bar.set_postfix_str(note, refresh=False)
                self._bar.update(self._done - self._bar.n)
            elif (now := time.monotonic()) - self._logged > _LOG_SECONDS:
                self._logged = now
                line = tqdm.format_meter(
                    self._done, self._totals[step], now - self._began, prefix=step, unit=self._unit,
                    bar_format=_LINE, postfix=note,
                )  # fmt: skip
                print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def show_progress(totals: Mapping[Step, int]) -> Iterator[Listener]:
    with closing(_Meter(totals)) as meter:
        yield meter.advance
