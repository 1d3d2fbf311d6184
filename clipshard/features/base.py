"""What a kind of feature must offer. The build does its fingerprint, staging, counting and errors.

The launcher makes a feature from its options, and calls `pinned` and `revision`. The pinned feature is pickled to the
workers, which call `set_up`, and then compute it for each clip that lacks it.

A simple feature has `compute`. One that runs a model has `prepare`, `infer` and `finish` instead, and the build fills
its batches from several clips (`features/batching.py`).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from clipshard.errors import Reason, VideoError
from clipshard.features.options import matching, option
from clipshard.notes import Note
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import field_types
from clipshard.records.formats.base import Image, Sound
from clipshard.records.rows import Row
from clipshard.records.types import floats
from clipshard.settings.field import choice, text
from clipshard.settings.media import MediaSettings

FLOAT_TYPES = ("float32", "float16")


@dataclass(frozen=True, kw_only=True)
class ClipView:
    """A clip as a feature sees it: as it is stored, or uncompressed where it is not stored."""

    id: str
    row: Row
    facts: ClipFacts
    times_us: Sequence[int]
    """The frames' times in the source."""
    frames: Callable[..., Iterator[Image]]
    """Yields all frames, or those of a list of rising numbers, one at a time so that memory stays flat."""
    sound: Callable[[], Sound | None]
    """Returns mono samples at `facts.sample_rate`, or None if the build decodes no sound."""
    run: Callable[[Any], Any]
    """Returns the one result of a task, which is done in a process that the build can stop."""
    has_boxes: bool = False
    has_label_lists: bool = False
    """Whether the build allows several labels a clip."""
    shared: dict[object, Any] = field(default_factory=dict)
    """Results that one feature leaves for the clip's other features."""


@dataclass(frozen=True)
class Value:
    """One field that a feature gives for one clip. One number for the whole clip is a score."""

    data: Any
    """Numbers, whose first axis is the steps unless they run by clip; a text; or a table of timed text or boxes."""
    runs_by: Literal["clip", "frame", "time"] = "clip"
    rate: float | None = None
    """Steps a second from the clip's start, if it runs by time."""
    name: str | None = None
    """Unset, the feature's own."""
    type: str | None = None
    """A file's name in `records/types/`. Unset, the type that recognises the data, or else `floats`."""
    shape: tuple[int | None, ...] = ()
    """The declared shape, if some sides may differ from clip to clip. Unset, every clip must have this one's."""
    notes: tuple[Note, ...] = ()


def type_of(data: Any) -> str | None:
    """Return the name of the type that recognises some data."""
    return next((name for name, kind in field_types().items() if kind.recognises(data)), None)


@dataclass(frozen=True, kw_only=True)
class Feature:
    """A subclass's own public fields are its options. The first is the one that `KIND:VALUE` sets."""

    name: str = option(matching(r"[A-Za-z][A-Za-z0-9_-]*", "a letter, and then letters, digits, _ or -"))
    dtype: str = option(choice(*FLOAT_TYPES), "float32")
    key: str | None = option(text, None)

    needs_frames: ClassVar[bool] = False
    needs_sound: ClassVar[bool] = False
    """A build decodes what a feature needs, even if it does not store it."""
    cost: ClassVar[int] = 1
    """Of the features that `keep` names, the cheaper run first: 1 is plain arithmetic, and 3 a model."""
    has_one_shape: ClassVar[bool] = False
    """Whether its values can't differ in shape. Otherwise the build fails the clips that differ from most."""

    @property
    def reads_frames(self) -> bool:
        """A feature that needs neither frames nor sound reads whichever the build decodes."""
        return self.needs_frames or not self.needs_sound

    @property
    def reads_sound(self) -> bool:
        return self.needs_sound or not self.needs_frames

    @property
    def wants_gpu(self) -> bool:
        return False

    @property
    def batch_size(self) -> int:
        """The most inputs that `infer` takes. Above 1, it is called on one thread at a time."""
        return 1

    def pinned(self) -> Self:
        """Return the feature with all fixed that could change during a build. Raise UsageError if it can't work."""
        return self

    def revision(self) -> str:
        """Return what decides the values besides the options, such as a model's commit or a function's source."""
        return ""

    def row_inputs(self, row: Row, clip_id: str) -> object:
        """Return what the feature reads from the manifest, so that editing that computes it again."""
        return None

    def field_names(self, has_frames: bool, has_sound: bool) -> tuple[str, ...]:
        """Return the names of the values that `compute` gives in such a build."""
        return (self.name,)

    def record_keys(self, name: str) -> set[str]:
        """Return the keys that the value of this name may take in a record."""
        keys = [self.key] if self.key else [floats.Floats().usual_key(name, runs_by) for runs_by in ("clip", "frame")]
        return {each for key in keys for each in floats.record_keys(key)}

    def may_give_a_vector_a_second(self, settings: MediaSettings) -> bool:
        """Tell whether this is a feature that `layout: audioset` can store."""
        return False

    def set_up(self) -> None:
        """Load what `compute` needs on this worker. A UsageError stops the build, since no clip could succeed."""

    def raised(self, error: BaseException) -> VideoError:
        """Return the failure of the clip for which the feature raised this."""
        reason = Reason.OUT_OF_MEMORY if isinstance(error, MemoryError) else Reason.FEATURE_FAILED
        return VideoError(reason, f"{self.name} raised {type(error).__name__}: {error}")

    def compute(self, clip: ClipView) -> Sequence[Value]:
        """Return a clip's values. It is called on several threads at once. An exception fails that clip alone."""
        raise NotImplementedError("a feature needs `compute`, or else `prepare`, `infer` and `finish`")

    def prepare(self, clip: ClipView) -> Iterable[Any]:
        """Yield a clip's inputs for `infer`, such as its frames. They are taken as batches have room for them."""
        return [clip]

    def infer(self, batch: Sequence[Any]) -> Sequence[Any]:
        """Return an output for each input. None may depend on the batch's other inputs, or on their number."""
        return [self.compute(clip) for clip in batch]

    def finish(self, clip: ClipView, outputs: Sequence[Any]) -> Sequence[Value]:
        """Return a clip's values from the outputs for its inputs."""
        return list(outputs[0])
