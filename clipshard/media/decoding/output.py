"""Where decoded frames go. The caller says so, and decoding knows nothing of how they are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import av

from clipshard.media.picture.geometry import Geometry
from clipshard.media.sampling import Samples

Render = Callable[[av.VideoFrame, Geometry], Any]


class FrameSink(Protocol):
    """Takes one clip's rendered frames in order, so that they need not all be held."""

    size: int
    """The bytes that count towards the limit on a record's size."""

    def append(self, picture: Any, /) -> None: ...


Sink = TypeVar("Sink", bound=FrameSink)


@dataclass(frozen=True)
class Output(Generic[Sink]):
    render: Render
    """It is called once for a frame, however many clips have it."""
    new_sink: Callable[[Geometry, Samples], Sink]
    bytes_a_pixel: float = 0.1
    bytes_a_sample: float = 4
    """These two foretell a record's size."""


class FrameList(list[Any]):
    """The sink that holds its frames, which are bytes or arrays."""

    size = 0

    def append(self, picture: Any, /) -> None:
        super().append(picture)
        self.size += memoryview(picture).nbytes


def into_lists(render: Render) -> Output[FrameList]:
    return Output(render, lambda geometry, samples: FrameList())
