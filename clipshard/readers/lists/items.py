"""The items that a lossless build of a list would give, each decoded when it is read."""

import math
import sys
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.dataset.labels import may_have_several, num_classes
from clipshard.errors import DatasetError, Reason, UsageError, VideoError, log
from clipshard.media.picture.sizing import sizing
from clipshard.readers.items.batches import Draft
from clipshard.readers.items.maker import ItemMaker
from clipshard.readers.items.options import Draw, ItemArguments, ItemOptions
from clipshard.readers.items.shapes import ShapeRule, Shapes
from clipshard.readers.items.source import Items
from clipshard.readers.items.targets import LabelLists, Targets
from clipshard.readers.items.traits import Traits
from clipshard.readers.lists import features
from clipshard.readers.lists.decoders import Decoders
from clipshard.readers.lists.failed_rows import FailedRows
from clipshard.readers.lists.rows import ListedRows, ListPath
from clipshard.readers.lists.task import FindShape, MakeItem
from clipshard.readers.spread import spread_step
from clipshard.settings import Settings
from clipshard.settings.config import Config, resolve
from clipshard.settings.field import checked, choice
from clipshard.settings.shapes import BUCKET_SETTINGS, Size
from clipshard.steps.plan.recipe import Recipe
from clipshard.storage.threads import threaded_map
from clipshard.text import counted

_NEED_A_BUILD = ("split_shots", "segment_seconds", "keep", "min_seconds", "drop_duplicates", "frame_transform")
"""With any of these, only decoding every video tells what items there are."""
_REPLACEMENT = 4
"""The purpose of a draw's further numbers."""
_NO_CHANCE = 1e-12
_QUICKLY_OPENED = 1000
_open: "weakref.WeakSet[ListItems]" = weakref.WeakSet()


class ListItems(Items):
    def __init__(
        self,
        csv_path: ListPath,
        config: Config,
        on_error: str,
        labels: Mapping[str, int] | None,
        arguments: ItemArguments,
    ) -> None:
        options, settings = ItemOptions.of(arguments), resolve(config)
        replaces = checked("on_error", on_error, choice("raise", "replace")) == "replace"
        _refuse_what_needs_a_build(settings, options)
        self._rows = rows = ListedRows(csv_path, settings, labels)
        self._recipe, self._decoders = Recipe.of(rows.settings), Decoders(rows.settings)
        self._failed = FailedRows() if replaces else None
        several = may_have_several(vars(rows.settings)) or rows.most_labels > 1
        targets = Targets.of(num_classes(rows.labels), several, options.one_hot, rows.name)
        super().__init__(maker := ItemMaker(_traits(rows.name, self._recipe), options, targets), rows.labels, len(rows))
        self._rows_with_items = len(rows) if self.firsts is None else int(np.count_nonzero(np.diff(self.firsts)))
        _check_crop(maker, rows.settings)
        if rows.unusable and not replaces:
            count, first = counted(len(rows.unusable), "row"), rows[min(rows.unusable)].problem
            log.warning("%s can't be used, and will raise VideoError when read. The first is %s", count, first)
        if labels is None and not settings.label_map:
            self._compare_labels()
        _open.add(self)

    def __repr__(self) -> str:
        return f".from_list({self._rows.name!r}, {self.options})"

    def _compare_labels(self) -> None:
        """The splits of a build share their numbers. Two lists may be meant to, or may have nothing in common."""
        for other in list(_open):
            if name := next((name for name, own in self.labels.items() if other.labels.get(name, own) != own), None):
                log.warning(
                    "%r is label %d in %s, and %d in %s. If they are for one model, pass labels=first.labels.",
                    *(name, other.labels[name], other._rows.name, self.labels[name], self._rows.name),
                )
                return

    def _label_lists(self) -> Iterator[LabelLists]:
        rows = map(self._rows.__getitem__, range(len(self._rows)))
        lists = [[] if row.problem else [self.labels[name] for name in dict.fromkeys(row.all_labels)] for row in rows]
        yield np.fromiter(map(len, lists), np.int64), np.fromiter(chain.from_iterable(lists), np.int64)

    def _text_counts(self, kind: int) -> NDArray[np.int64]:
        return self._rows.text_counts[:, kind].astype(np.int64)

    def _clip_shapes(self, rule: ShapeRule) -> Shapes:
        """A row that can't be opened counts as of the commonest shape, which its stand-in will then have."""
        settings = self._recipe.settings

        def shape(number: int) -> int:
            with suppress(VideoError):
                return -1 if (row := self._rows[number]).problem else self._decoders.run(FindShape(row, rule, settings))
            return -1

        if len(self._rows) > _QUICKLY_OPENED:
            message = "Opening all videos of %s to batch them by shape. With num_frames and crop there is no need."
            log.warning(message, self._rows.name)
        shapes = np.fromiter(threaded_map(shape, range(len(self._rows)), settings.worker_count), np.int64)
        kinds, counts = np.unique(shapes[shapes >= 0], return_counts=True)
        return np.where(shapes < 0, kinds[counts.argmax()] if len(kinds) else 0, shapes)

    def failures(self) -> dict[str, str]:
        reasons = dict(self._failed.reasons()) if self._failed else {}
        return {self._rows[row].id: str(reasons[row]) for row in sorted(reasons)}

    def drafts(self, numbers: Sequence[int], draws: Sequence[Draw | None], cores: int = 1) -> list[Draft]:
        asked = zip(numbers, draws, strict=True)
        return list(threaded_map(lambda pair: self.draft(*pair), asked, min(cores, len(numbers)) or 1))

    def draft(self, number: int, draw: Draw | None) -> Draft:
        if (failed := self._failed) is None:
            return self._decoded(*self.place(number), draw)
        most, last = self._recipe.settings.max_failure_rate, ""
        for turn, (row, text) in enumerate(map(self.place, self._candidates(number, draw, most))):
            before = failed.reasons().get(row)
            if before is None or (before is Reason.DOWNLOAD_FAILED and not turn):  # Its server may be back.
                try:
                    draft = self._decoded(row, text, draw)
                except VideoError as error:
                    last = f" The last was {error}"
                    if error.reason is not before and failed.note(row, error.reason):
                        log.warning("Another row stands in for a bad one (%s). %s", error.reason, error)
                else:
                    if before:
                        failed.note(row, None)
                    return draft
            if len(failed.reasons()) > most * self._rows_with_items:
                break
        reasons = Counter(list(failed.reasons().values()))
        raise DatasetError(
            f"{reasons.total():,} of the {self._rows_with_items:,} rows of {self._rows.name} have failed so far, too "
            f"many for a max_failure_rate of {float(most):g}. The usual reason is {reasons.most_common(1)[0][0]}.{last}"
        )

    def _candidates(self, number: int, draw: Draw | None, most: Fraction) -> Iterator[int]:
        """Yield an item's number, and then others from all over the list.

        They end when that many failures in a row show, beyond any doubt, that more than the share `most` would fail.
        """
        yield number
        total = len(self)
        tries = min(total, math.ceil(math.log(_NO_CHANCE, most))) if 0 < most < 1 else total
        random = draw.generator(_REPLACEMENT) if draw else np.random.default_rng(number)
        first, step = int(random.integers(total)), spread_step(total)
        if (shapes := vars(self).get("shapes")) is not None and shapes.strides[0]:  # Its batch has one shape.
            yield from random.permutation(np.flatnonzero(shapes == shapes[number]))[:tries].tolist()
        yield from ((first + turn * step) % total for turn in range(tries))

    def _decoded(self, number: int, text: int, draw: Draw | None) -> Draft:
        if (row := self._rows[number]).problem:
            raise VideoError(Reason.BAD_ROW, row.problem)
        try:
            draft: Draft = self._decoders.run(MakeItem(row, text, draw, self._recipe, self.maker))
        except VideoError as error:
            where = f"{self._rows.name}, row {row.number + 1} ({row.video_path})"
            raise VideoError(error.reason, f"{where}: {error.detail}") from None
        return draft


def _refuse_what_needs_a_build(settings: Settings, options: ItemOptions) -> None:
    names = [name for name in _NEED_A_BUILD if getattr(settings, name)]
    names += [f"features: {each['kind']}" for each in settings.features if each["kind"] not in features.KINDS]
    if names:
        raise UsageError(
            f"from_list can't follow {', '.join(names)}. That needs a build: run clipshard build with these "
            "settings and read its output, or leave it out."
        )
    if options.version:
        raise UsageError("version chooses among a split's builds, and a list has none.")


def _traits(name: str, recipe: Recipe) -> Traits:
    settings, anything = recipe.settings, (1, sys.maxsize)
    ranges: dict[str, tuple[Any, Any]] = dict.fromkeys(("frames", "height", "width", "frame_rate"), (0, 0))
    if recipe.decodes_frames:
        ranges = dict.fromkeys(ranges, anything)
        if settings.num_frames:
            ranges["frames"] = (min(settings.num_frames, settings.max_frames or sys.maxsize),) * 2
        elif isinstance(settings.fps, Fraction) and not settings.max_frames:
            ranges["frame_rate"] = (float(settings.fps),) * 2
        if isinstance(settings.frame_counts, tuple):
            ranges["frames"] = settings.frame_counts[0], settings.frame_counts[-1]
        if sizes := _possible_sizes(settings):
            heights, widths = zip(*sizes, strict=True)
            ranges |= {"height": (min(heights), max(heights)), "width": (min(widths), max(widths))}
    return Traits(
        name=f"The list {name}",
        format=recipe.format,
        fields=[*recipe.fields, *features.feature_fields(recipe)],
        sample_rate=settings.sample_rate if settings.decode_audio and recipe.format.stores_sound else 0,
        audio_channels=settings.audio_channels,
        ranges=ranges | {"length_us": anything},
        has_buckets=any(getattr(settings, name) for name in BUCKET_SETTINGS),
        decodes_at_once=True,
    )


def _possible_sizes(settings: Settings) -> Sequence[Size]:
    """Return nothing if any video may give a size of its own."""
    is_square = settings.center_crop and settings.short_side != "native" and not settings.max_pixels
    if settings.size or is_square:
        return [sizing(Fraction(1), Fraction(1), settings).kept]
    return settings.size_buckets or ()


def _check_crop(maker: ItemMaker, settings: Settings) -> None:
    """Refuse a crop that no video could fit. Whether it fits one shows when that is read."""
    side, ranges = settings.short_side, maker.traits.ranges
    if not maker.fits(height := ranges["height"][1], width := ranges["width"][1]):
        raise UsageError(maker.misfit(f"frames of {height}x{width}"))
    if (buckets := settings.size_buckets) and not any(maker.fits(*size) for size in buckets):
        raise UsageError(maker.misfit("any of size_buckets"))
    is_followed = not (settings.size or settings.size_buckets or settings.max_pixels)
    if isinstance(side, int) and is_followed and not (maker.fits(side, width) or maker.fits(height, side)):
        raise UsageError(maker.misfit(f"frames whose short side is {side}"))
