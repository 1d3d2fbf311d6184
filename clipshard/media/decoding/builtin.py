"""The default decoder: FFmpeg's libraries in this process, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.extent import extent
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.scan import scan
from clipshard.media.containers.source import Source
from clipshard.media.decoding.codec import open_codec
from clipshard.media.decoding.forward import ForwardPass
from clipshard.media.decoding.interface import DecodePass, Untrusted, VideoHeader
from clipshard.media.decoding.planned import PlannedPass
from clipshard.media.decoding.predicted import PredictedPass
from clipshard.media.picture.geometry import check_frame_size
from clipshard.media.sampling import Span
from clipshard.settings import Settings

_LONGER_THAN_ANY = Fraction(10**7)


def header_of(source: Source) -> VideoHeader:
    codec = source.video.codec_context
    size = (codec.width, codec.height) if codec else (0, 0)
    if (margins := source.margins) and size == (margins.width, margins.height):
        size = margins.shown
    return VideoHeader(
        width=size[0],
        height=size[1],
        pixel_aspect=source.pixel_aspect,
        seconds=source.claimed_seconds,
        rate=source.claimed_rate,
    )


def end_of(opened: Source) -> Fraction:
    """Return where a video ends, from its last packets."""
    source = opened.again()
    # The claim only says where to begin looking. Joined recordings, for one, claim too little.
    claimed = source.claimed_seconds if source.can_seek else None
    end, _ = extent(scan(source, Span(claimed or _LONGER_THAN_ANY, None)))
    assert end is not None
    return end


class BuiltinDecoder:
    """The `Decoder` that plans where it can, and decodes forward where it can't."""

    def __init__(self, file: VideoFile, settings: Settings) -> None:
        self._source, self._settings = Source(file, settings.decode_audio, settings.audio_track), settings
        if self._source.video.codec_context is None:
            detail = "the built-in decoder lacks this file's video codec. Try --decoder ffmpeg."
            raise VideoError(Reason.UNSUPPORTED, detail)
        self.header = header_of(self._source)
        check_frame_size(self.header.width, self.header.height, settings)

    def end(self) -> Fraction:
        return end_of(self._source)

    def passes(self, span: Span, fastest_only: bool = False) -> Iterator[DecodePass]:
        attempt = None
        if self._source.stores_presentation_times or not self._source.reorder_depth:
            with suppress(Untrusted):
                source, codec = self._fresh()
                attempt = PlannedPass(scan(source, span), codec)
            if attempt:
                yield attempt
                if fastest_only:
                    return
        else:
            with suppress(Untrusted):
                source, codec = self._fresh()
                yield PredictedPass(scan(source, span), codec, span.start)
        for whole in (False, True):
            source, codec = self._fresh()
            try:
                # A plan that failed in the codec may have lacked a set-up that only a search of every packet finds.
                forward = ForwardPass(scan(source, span, whole, thorough=attempt is not None), codec, span.start)
            except Untrusted:
                continue
            yield forward

    def close(self) -> None:
        self._source.container.close()

    def _fresh(self) -> tuple[Source, av.VideoCodecContext]:
        """Return a demuxer and a decoder that nothing has passed through yet."""
        is_used = not self._source.untouched or self._source.video.codec_context.is_open
        source = self._source.again() if is_used else self._source
        return source, open_codec(source, self._settings.max_frame_pixels)
