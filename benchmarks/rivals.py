"""One core's share of a benchmark, done by a rival: `python rivals.py NAME WORK.json`.

Each scales the same frames to a short side of 256, encodes them, makes mono sound if that is asked
for, and writes both to files. They are told each video's size and frame numbers, and write no records or checksums.
"""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

RATE = 30
QUALITY = 90


@dataclass(frozen=True)
class Work:
    path: str
    out: str
    frames: list[int]
    """Their numbers, or for `phash` the bytes at which they begin, and the last one's end."""
    width: int = 0
    sample_rate: int = 0
    frame_format: str = "jpeg"
    flow: bool = False
    ffmpeg_quality: int = 3


def _ffmpeg(*words: object) -> None:
    quiet = ["ffmpeg", "-v", "error", "-nostdin", "-y", "-filter_threads", "1", "-filter_complex_threads", "1"]
    subprocess.run([*quiet, *map(str, words)], check=True)


def _jpeg_output(work: Work) -> list[object]:
    return [
        "-fps_mode",
        "passthrough",
        "-threads",
        1,
        "-q:v",
        work.ffmpeg_quality,
        "-huffman",
        "default",
        "-f",
        "mjpeg",
        work.out,
    ]


def _scale(work: Work) -> str:
    return f"scale={work.width}:256:flags=bilinear:out_range=pc,format=yuvj420p"


def _seek(frame: int) -> list[object]:
    return ["-ss", f"{(frame - 0.5) / RATE:.4f}"] if frame else []


def ffmpeg(work: Work) -> None:
    """One seek, then forward."""
    places = [frame - work.frames[0] for frame in work.frames]
    step = places[1]
    regular = places == list(range(0, step * len(places), step))
    chosen = f"not(mod(n,{step}))" if regular else "+".join(f"eq(n,{place})" for place in places)
    sound = ["-map", "0:a", "-ac", 1, "-ar", work.sample_rate, "-f", "f32le", f"{work.out}.f32"]
    picture = ["-map", "0:v", "-vf", f"select='{chosen}',{_scale(work)}", "-frames:v", len(places), *_jpeg_output(work)]
    _ffmpeg("-threads", 1, *_seek(work.frames[0]), "-i", work.path, *picture, *(sound if work.sample_rate else []))


def ffmpeg_seeking(work: Work) -> None:
    """A seek for each frame, in one process."""
    count = len(work.frames)
    inputs = [
        word for frame in work.frames for word in ("-threads", 1, *_seek(frame), "-t", 0.05, "-an", "-i", work.path)
    ]
    graph = "".join(f"[{n}:v]trim=end_frame=1[f{n}];" for n in range(count)) + "".join(f"[f{n}]" for n in range(count))
    _ffmpeg(*inputs, "-filter_complex", f"{graph}concat={count},setpts=N/TB,{_scale(work)}", *_jpeg_output(work))


def _write(work: Work, images: Iterator[Any], order: str) -> None:
    import simplejpeg

    with open(work.out, "wb") as file:
        for image in images:
            is_png = work.frame_format == "png"
            file.write(_png(image) if is_png else simplejpeg.encode_jpeg(image, QUALITY, order, "420"))
    if work.sample_rate:
        _write_sound(work)


def _png(bgr: Any) -> Any:
    """These settings are faster than the defaults, and their files are smaller."""
    import cv2

    packing = [cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE]
    return cv2.imencode(".png", bgr, [*packing, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP])[1]


def _with_flow(work: Work, images: Iterator[Any]) -> Iterator[Any]:
    """Find the flow by DIS at its medium preset, and store one number of each step."""
    import cv2

    search, before = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), None
    with open(f"{work.out}.flow", "w") as file:
        for image in images:
            grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            if before is not None:
                print(search.calc(before, grey, None)[0, 0, 0], file=file)
            before = grey
            yield image


def _write_sound(work: Work) -> None:
    """OpenCV has no sound, so all three libraries get it from PyAV."""
    import av

    with av.open(work.path) as container, open(f"{work.out}.f32", "wb") as file:
        fifo, resampler = av.AudioFifo(), av.AudioResampler("flt", "mono", work.sample_rate, threads=1)
        for frame in container.decode(audio=0):
            frame.pts = None
            fifo.write(frame)
        for block in resampler.resample(fifo.read()) + resampler.resample(None):
            file.write(block.to_ndarray())


def opencv(work: Work) -> None:
    import cv2

    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(work.path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])

    def images() -> Iterator[Any]:
        at = 0
        for frame in work.frames:
            if frame - at > 100:
                capture.set(cv2.CAP_PROP_POS_FRAMES, frame)
                at = frame
            for _ in range(frame - at):
                capture.grab()
            image, at = capture.read()[1], frame + 1
            yield image if image.shape[0] == 256 else cv2.resize(image, (work.width, 256))

    _write(work, _with_flow(work, images()) if work.flow else images(), "BGR")


def opencv_images(work: Work) -> None:
    """Large JPEGs are decoded at half their size."""
    import cv2

    cv2.setNumThreads(1)
    paths = [f"{work.path}/{frame + 1:05}.jpg" for frame in work.frames]
    flags = cv2.IMREAD_REDUCED_COLOR_2 if cv2.imread(paths[0]).shape[0] >= 512 else cv2.IMREAD_COLOR
    images = (cv2.imread(path, flags) for path in paths)
    _write(work, (each if each.shape[0] == 256 else cv2.resize(each, (work.width, 256)) for each in images), "BGR")


def soundfile(work: Work) -> None:
    import soundfile
    import soxr

    channels, rate = soundfile.read(work.path, dtype="float32")
    mono = channels[:, 0] + channels[:, 1]  # `mean` is several times as slow.
    mono *= 0.5
    (mono if rate == work.sample_rate else soxr.resample(mono, rate, work.sample_rate)).tofile(f"{work.out}.f32")


def phash(work: Work) -> None:
    """Pillow decodes the brightness alone, at the smallest size that leaves the hash its 32 by 32 pixels."""
    import imagehash
    from PIL import Image

    with open(work.path, "rb") as shard, open(work.out, "w") as file:
        shard.seek(work.frames[0])
        for start, stop in pairwise(work.frames):
            image = Image.open(io.BytesIO(shard.read(stop - start)), formats=["JPEG"])
            image.draft("L", (32, 32))
            print(imagehash.phash(image), file=file)


def decord(work: Work) -> None:
    from decord import VideoReader

    reader = VideoReader(work.path, width=work.width, height=256, num_threads=1)
    _write(work, iter(reader.get_batch(work.frames).asnumpy()), "RGB")


def torchcodec(work: Work) -> None:
    import torch
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    torch.set_num_threads(1)
    options = {"dimension_order": "NHWC", "num_ffmpeg_threads": 1, "seek_mode": "approximate"}
    decoder = VideoDecoder(work.path, transforms=[Resize((256, work.width))], **options)
    _write(work, iter(decoder.get_frames_at(work.frames).data.contiguous().numpy()), "RGB")


RIVALS = {
    rival.__name__: rival
    for rival in (ffmpeg, ffmpeg_seeking, opencv, opencv_images, decord, torchcodec, soundfile, phash)
}

if __name__ == "__main__":
    with open(sys.argv[2]) as share:
        for fields in json.load(share):
            RIVALS[sys.argv[1]](Work(**fields))
