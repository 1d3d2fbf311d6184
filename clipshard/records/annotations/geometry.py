"""Takes a box the way that its frame went: without its bars, flipped, transposed, scaled and cropped."""

import dataclasses

from clipshard.media.picture.sizing import crop_margin
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import Box

_Edges = tuple[float, float]
"""Where a box begins and ends along one axis."""


def on_stored_picture(box: Box, facts: ClipFacts) -> Box:
    """Return the box in fractions of the stored picture, or an empty one if none of it is in that picture.

    Scaling leaves fractions as they are, so an anamorphic source needs no step of its own.
    """
    across, down = (box.left, box.right), (box.top, box.bottom)
    if box.in_pixels:
        width, height = facts.source_width, facts.source_height
        if facts.transpose and box.upright:
            width, height = height, width
        across, down = (box.left / width, box.right / width), (box.top / height, box.bottom / height)
    if not box.upright:
        across, down = _upright(across, down, facts)
    between = _upright((facts.bar_left, 1 - facts.bar_right), (facts.bar_top, 1 - facts.bar_bottom), facts)
    across, down = _within(across, between[0]), _within(down, between[1])
    left, right = _cropped(across, facts.uncropped_width or facts.width, facts.width)
    top, bottom = _cropped(down, facts.uncropped_height or facts.height, facts.height)
    moved = dataclasses.replace(box, left=left, top=top, right=right, bottom=bottom, in_pixels=False, upright=True)
    return moved.emptied() if box.is_empty or moved.is_empty else moved


def _upright(across: _Edges, down: _Edges, facts: ClipFacts) -> tuple[_Edges, _Edges]:
    across, down = _flipped(across, facts.flip_columns), _flipped(down, facts.flip_rows)
    return (down, across) if facts.transpose else (across, down)


def _within(edges: _Edges, picture: _Edges) -> _Edges:
    first, last = ((edge - picture[0]) / (picture[1] - picture[0]) for edge in edges)
    return first, last


def _flipped(edges: _Edges, flip: bool) -> _Edges:
    return (1 - edges[1], 1 - edges[0]) if flip else edges


def _cropped(edges: _Edges, whole: int, kept: int) -> _Edges:
    margin = crop_margin(whole, kept)
    first, last = ((edge * whole - margin) / kept for edge in edges)
    return max(first, 0.0), min(last, 1.0)
