"""`python`: what the user's own function returns for a reader's item."""

import dataclasses
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.features.base import FLOAT_TYPES, ClipView, Feature, Value, type_of
from clipshard.features.options import option
from clipshard.records.annotations.item import listed_inputs, listed_item
from clipshard.records.rows import NO_NUMBER, Row
from clipshard.settings.field import choice, switch
from clipshard.settings.functions import UserFunction, user_function
from clipshard.settings.media import MediaSettings

_SECONDS_A_TIMEOUT = 10
"""A function may take `decoder_timeout` for this much of a clip."""
_one_at_a_time = threading.Lock()
"""Calls that take turns share one process, and so one copy of a model."""


@dataclass(frozen=True, kw_only=True)
class Python(Feature):
    """A number, which is a score; an array whose first axis may differ between clips; or text, timed text or boxes."""

    function: UserFunction = option(user_function)
    needs: str | None = option(choice("frames", "sound", "both"), None)
    runs_by: str = option(choice("clip", "frame", "second"), "clip")
    thread_safe: bool = option(switch, False, decides_values=False)
    dtype: str = option(choice(*FLOAT_TYPES, "int64", "int32", "int16", "int8", "uint8", "bool"), "float32")

    cost = 2

    @property
    def needs_frames(self) -> bool:  # type: ignore[override]
        return self.needs in ("frames", "both") or self.runs_by == "frame"

    @property
    def needs_sound(self) -> bool:  # type: ignore[override]
        return self.needs in ("sound", "both")

    def pinned(self) -> Self:
        return dataclasses.replace(self, function=self.function.pinned())

    def revision(self) -> str:
        return self.function.found.fingerprint

    def row_inputs(self, row: Row, clip_id: str) -> object:
        return [listed_inputs(row, clip_id, row.boxes), row.label_numbers, row.captions[:1]]

    def may_give_a_vector_a_second(self, settings: MediaSettings) -> bool:
        return self.runs_by == "second" or (self.runs_by == "frame" and settings.fps == 1 and not settings.num_frames)

    def compute(self, clip: ClipView) -> Sequence[Value]:
        call = _Call(self, self._item(clip), max(1, math.ceil(clip.facts.seconds / _SECONDS_A_TIMEOUT)))
        with nullcontext() if self.thread_safe else _one_at_a_time:
            array = clip.run(call)
        if not isinstance(array, np.ndarray):
            if self.runs_by != "clip":
                raise self.failure(f"must return a row for each {self.runs_by}, and returned {array!r:.60}")
            return [Value(array)]
        if self.runs_by == "clip":
            return [Value(array, shape=(None, *array.shape[1:]) if array.ndim else ())]
        seconds = clip.facts.seconds
        counts = {clip.facts.frames} if self.runs_by == "frame" else {int(seconds), int(np.ceil(seconds))}
        if not array.ndim or len(array) not in counts:
            raise self.failure(
                f"must return {min(counts)} rows, one a {self.runs_by}, and returned {list(array.shape)}"
            )
        return [Value(array, runs_by="frame") if self.runs_by == "frame" else Value(array, runs_by="time", rate=1.0)]

    def _item(self, clip: ClipView) -> dict[str, Any]:
        """Return what a reader gives for the whole clip."""
        facts, numbers = clip.facts, clip.row.label_numbers
        several = clip.has_label_lists or len(numbers) > 1
        item: dict[str, Any] = {"start_us": facts.start_us, "end_us": facts.end_us}
        item |= listed_item(clip.row, clip.id, clip.times_us, clip.row.boxes if clip.has_boxes else None) | {
            "label": np.array(numbers if several else next(iter(numbers), NO_NUMBER), np.int64),
            "caption": next(iter(clip.row.captions), ""),
        }
        if self.reads_frames and facts.frames:
            item["frames"] = np.fromiter(clip.frames(), (np.uint8, (facts.height, facts.width, 3)), facts.frames)
        else:  # Whether frames are decoded is then up to other features, and no part of this one's fingerprint.
            item.pop("timestamps", None)
            item.pop("boxes", None)
        if self.reads_sound:
            sound = clip.sound()
            item["audio"] = np.array(() if sound is None else sound, np.float32)
        return item

    def failure(self, fault: str) -> VideoError:
        return VideoError(Reason.FEATURE_FAILED, f"{self.function}, the feature {self.name}, {fault}.")


@dataclass(frozen=True)
class _Call:
    """The task that calls the function on one item, and yields the result, with any tensors as arrays."""

    feature: Python
    item: dict[str, Any]
    timeouts: int

    def run(self, _: object) -> Iterator[Any]:
        feature, function = self.feature, self.feature.function
        with heartbeat.running_function(function.name, heartbeat.LOADING):
            loaded = function.load()
        try:
            with heartbeat.running_function(function.name, self.timeouts):
                result = loaded(self.item)
                value = _without_tensors(result)
                value = value if type_of(value) else np.array(value)
        except BaseException as error:  # noqa: BLE001 - the user's function may raise anything, or call sys.exit
            raise feature.raised(error) from None
        if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
            raise feature.failure(f"must return numbers, text, timed text or boxes, and returned {result!r:.60}")
        yield value


def _without_tensors(result: Any) -> Any:
    if isinstance(result, Mapping):
        return {name: _without_tensors(column) for name, column in result.items()}
    return result.detach().cpu().numpy() if hasattr(result, "detach") else result
