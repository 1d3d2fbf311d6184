"""Tells from their headers whether two JPEGs set a codec up in the same way."""

import re

_BASELINE, _HUFFMAN, _QUANTISATION, _SCAN, _COMMENT = 0xC0, 0xC4, 0xDB, 0xDA, 0xFE
_NOTES = {*range(0xE0, 0xF0), _COMMENT}
_MARKER = re.compile(rb"\xff[^\0]")

Layout = list[bytes]


def plain_layout(data: bytes) -> Layout | None:
    """Return a JPEG's headers, with each table cut down to the byte that names it.

    It is None unless one baseline scan holds all colours, and runs to the end mark with no restarts. Only then is a
    codec sure to write every pixel or to fail, and to keep nothing that the next image of this layout won't replace.
    """
    layout, at, colours = Layout(), 2, None
    while len(head := data[at : at + 4]) == 4 and head[0] == 0xFF:
        kind, end = head[1], at + 2 + int.from_bytes(head[2:])
        if not at + 4 < end < len(data):
            return None
        if kind in (_HUFFMAN, _QUANTISATION):
            at += 4
            while at < end:
                layout.append(bytes([kind, data[at]]))
                at += 17 + sum(data[at + 1 : at + 17]) if kind == _HUFFMAN else 65 + 64 * (data[at] >> 4)
            if at != end:
                return None
            continue
        layout.append(segment := data[at:end])
        if kind == _SCAN:
            following = _MARKER.search(data, end)
            return layout if segment[4:5] == colours and following and following[0] == b"\xff\xd9" else None
        if kind == _BASELINE:
            colours = segment[9:10]
        elif kind not in _NOTES:
            return None
        at = end
    return None
