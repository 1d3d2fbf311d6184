"""A manifest's rows, and the annotations that they carry."""

from dataclasses import dataclass, field

from clipshard.flow import pickled_by_values
from clipshard.links.address import is_link, redact
from clipshard.links.locations import under
from clipshard.notes import Note

NO_NUMBER = -1
"""The label number or track of an annotation that has none."""

TEXT_KINDS = ("caption", "conversation")
"""What a clip can have several of, and a reader can make an item of each."""
Conversation = tuple[tuple[str, str], ...]
"""Each message's role and content."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AnnotatedSpan:
    """An annotated stretch of a video, in the source's time. One with several labels is repeated for each."""

    start_us: int
    end_us: int
    label: str = ""
    label_number: int = NO_NUMBER
    caption: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Box:
    """A rectangle on the source's picture, as the manifest gives it. One with several labels is repeated for each."""

    time_us: int | None
    """None is a box that holds for every frame."""
    left: float
    top: float
    right: float
    bottom: float
    in_pixels: bool = False
    """Whether the edges count the source's pixels. Otherwise they are fractions of its width and height."""
    upright: bool = True
    """Whether it was drawn on the picture as a player shows it. Otherwise it was drawn before any rotation."""
    label: str = ""
    label_number: int = NO_NUMBER
    track: int = NO_NUMBER

    def emptied(self) -> "Box":
        """Return a box with no area, which says only that its time was annotated."""
        return Box(time_us=self.time_us, left=0, top=0, right=0, bottom=0, in_pixels=self.in_pixels)

    @property
    def is_empty(self) -> bool:
        return self.left >= self.right or self.top >= self.bottom


@dataclass(frozen=True, slots=True, kw_only=True)
class Subtitle:
    """One subtitle, in the source's time."""

    start_us: int
    end_us: int
    text: str


@pickled_by_values
@dataclass(frozen=True, slots=True)
class Row:
    """One row of a manifest. Change one with `dataclasses.replace`."""

    number: int
    """Its place among the manifest's data rows, from 0, before any filter."""
    id: str
    video_path: str
    """The path as records and messages give it: as listed, with `/`, without root or secrets."""
    location: str = field(repr=False)
    """Where to open the video. A link keeps its secrets here, so never show or store this.

    It follows `video_path` when only that is replaced.
    """
    start_us: int = 0
    end_us: int | None = None
    """None is the video's end."""
    labels: tuple[str, ...] = ()
    label_numbers: tuple[int, ...] = ()
    caption: str | None = None
    """The first caption."""
    context: tuple[tuple[str, str], ...] = ()
    """Further columns to carry into the record, as (key, text)."""
    position: int = 0
    """Its place among the rows that are built, after filtering and shuffling. It picks the shard."""
    problem: str | None = None
    """Why the row can't be used. It then ends as a failure."""
    more_captions: tuple[str, ...] = ()
    numbers: tuple[tuple[str, float | tuple[float, ...]], ...] = ()
    """The number columns, as (key, value). An empty cell is NaN, or an empty list."""
    segments: tuple[AnnotatedSpan, ...] = ()
    boxes: tuple[Box, ...] = ()
    subtitles: tuple[Subtitle, ...] = ()
    subtitle_path: str = field(default="", repr=False)
    """The file that `subtitles` are to be read from, under `root` if it is relative."""
    notes: tuple[Note, ...] = ()
    """What the build is to count about this row's video, once however many clips it gives."""
    root: str = field(default="", repr=False)
    """The folder or link that relative paths start from. A link keeps its secrets here too."""
    upload_id: str = ""
    """The id that the list gives to the row or to its upload, such as YouTube's."""
    upload_times: tuple[int, int | None] | None = None
    """With `trimmed`, the start and end that the list gives: where the file lies in the upload that it was cut from."""
    conversations: tuple[Conversation, ...] = ()
    _paired: tuple[str, str] | None = field(default=None, repr=False, compare=False)
    """The path and the location that belong together. `replace` copies this, which shows what it has changed."""

    def __post_init__(self) -> None:
        path = self.video_path
        if self._paired and path != self._paired[0] and self.location == self._paired[1]:
            object.__setattr__(self, "location", under(self.root)(path))
            object.__setattr__(self, "video_path", redact(path) if is_link(path) else path)
        object.__setattr__(self, "_paired", (self.video_path, self.location))

    @property
    def captions(self) -> tuple[str, ...]:
        return self.more_captions if self.caption is None else (self.caption, *self.more_captions)

    @property
    def text_counts(self) -> tuple[int, int]:
        """How many it has of each of TEXT_KINDS."""
        return len(self.captions), len(self.conversations)

    @property
    def scores(self) -> dict[str, float]:
        """The number columns that have one value."""
        return {name: value for name, value in self.numbers if not isinstance(value, tuple)}

    @property
    def all_labels(self) -> tuple[str, ...]:
        """The row's own labels, and those of its segments and boxes."""
        if not (self.segments or self.boxes):
            return self.labels
        annotated = [*(segment.label for segment in self.segments), *(box.label for box in self.boxes)]
        return (*self.labels, *filter(None, annotated))
