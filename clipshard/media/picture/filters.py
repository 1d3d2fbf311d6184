"""Runs a single frame through FFmpeg's filters."""

from typing import cast

import av

_UNTAGGED, _RESERVED, _LAST_KNOWN = 2, 3, 14


def filtered(frame: av.VideoFrame, *chain: tuple[str, str]) -> av.VideoFrame:
    """Return the first frame that a chain of (filter, arguments) makes of `frame`."""
    matrix = frame.colorspace
    if matrix == _RESERVED or matrix > _LAST_KNOWN:  # A graph refuses these tags, which encoders set by mistake.
        frame.colorspace = _UNTAGGED
        try:
            result = filtered(frame, *chain)
        finally:
            frame.colorspace = matrix
        result.colorspace = matrix
        return result
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1/25",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, *(graph.add(*step) for step in chain), graph.add("buffersink")).configure()
    graph.push(frame)
    graph.push(None)
    return cast(av.VideoFrame, graph.pull())
