"""Sources of many kinds, whose frames carry their numbers."""

import os

import cv2
import pytest

from support.archives import pack
from support.pair_projects import SRT
from support.raw_footage import SOURCES
from support.sounds import make_sound
from support.videos import make_video, stamped


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    make_video(folder / "plain.mp4", 4, audio="aac", gop=25)
    make_video(folder / "uneven.mkv", 4, audio="flac", keep=lambda number: number % 7 < 3 and not 40 < number < 70)
    make_video(folder / "turned.mp4", 3, fps="30000/1001", prepare=lambda stream: stream.set_display_rotation(90))
    make_video(folder / "reordered.avi", 3, fps=25, audio="mp2")
    make_video(
        folder / "short_picture.webm", 2, codec="libvpx-vp9", audio="libopus", audio_rate=48000, audio_span=(0, 3)
    )
    SOURCES["turned_boxed"].write(folder / "boxed.mp4")
    halves = [make_video(folder / "half.ts", 1.5, size=size, gop=10).read_bytes() for size in ((160, 96), (192, 144))]
    (folder / "resized.ts").write_bytes(b"".join(halves))
    (folder / "pack.zip").write_bytes(pack("deflated", {"in/plain.mp4": (folder / "plain.mp4").read_bytes()}))
    (folder / "images").mkdir()
    for number in range(24):
        cv2.imwrite(str(folder / f"images/{number}.png"), stamped(number)[..., ::-1])
    make_sound(folder / "tone.flac", 3 * 44100, 44100)
    make_sound(folder / "tone.mp3", 3 * 22050, 22050)
    (folder / "words.srt").write_text(SRT)
    return folder


@pytest.fixture
def mishaps(tmp_path, monkeypatch):
    """A decoder process hangs when it opens a file named `hangs`, and crashes at `crashes`. Each time is counted."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import os, pathlib, signal, sys\n"
        "def strike(event, args):\n"
        "    name = pathlib.Path(str(args[0])).stem if event == 'open' else ''\n"
        "    if name in ('hangs', 'crashes') and 'decoder_pool' in ' '.join(sys.orig_argv):\n"
        "        pathlib.Path(__file__).with_name(f'{name}-{os.getpid()}').touch()\n"
        "        os.kill(os.getpid(), signal.SIGSTOP if name == 'hangs' else signal.SIGSEGV)\n"
        "sys.addaudithook(strike)"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    return lambda name: [int(path.name.partition("-")[2]) for path in site.glob(f"{name}-*")]
