"""Makes the benchmarks' videos from the user's own footage, with x264's default settings."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import av

DISTINCT = 6
"""How many different clips there are. The rest are links to these, as no contender caches anything."""


def _ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], check=True)


def _made(path: Path, *words: object) -> Path:
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        _ffmpeg(*words, partial)
        partial.rename(path)
    return path


def _has_sound(video: Path) -> bool:
    with av.open(f"file:{video}") as container:
        return bool(container.streams.audio)


class Footage:
    """The sources play one after the other, round and round, over the sound of the first that has any."""

    def __init__(self, given: list[Path], cache: Path) -> None:
        if not shutil.which("ffmpeg"):
            raise SystemExit("The benchmarks need the ffmpeg program, with x264: apt-get install ffmpeg")
        sources = [file.resolve() for path in given for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        folder = cache / hashlib.sha256(repr(sources).encode()).hexdigest()[:8]
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        sound = next(filter(_has_sound, sources), None)
        if sound is None:
            raise SystemExit("At least one of the videos must have sound.")
        fill = "fps=30,scale=1280:720:force_original_aspect_ratio=increase,crop=1280:720,setsar=1,format=yuv420p"
        graph = "".join(f"[{n}:v:0]trim=0:30,{fill}[v{n}];" for n in range(len(sources)))
        graph += "".join(f"[v{n}]" for n in range(len(sources))) + f"concat={len(sources)}"
        inputs = [word for source in sources for word in ("-i", f"file:{source}")]
        reel = _made(
            folder / "reel.mp4", *inputs, "-filter_complex", graph, "-an", "-t", 60, "-preset", "ultrafast", "-crf", 10
        )
        self._loop = [
            "-stream_loop",
            -1,
            "-i",
            reel,
            "-stream_loop",
            -1,
            "-i",
            f"file:{sound}",
            "-map",
            "0:v",
            "-map",
            "1:a:0",
        ]
        self._loop += ["-ac", 2, "-ar", 44100, "-c:a", "aac", "-c:v", "libx264"]

    def _clips(self, name: str, count: int, *words: object) -> list[Path]:
        made = [
            _made(self.folder / f"{name}{n}.mp4", *self._loop, "-ss", 2.5 * n, "-t", 10, *words)
            for n in range(DISTINCT)
        ]
        return self._links(name, made, count)

    def _links(self, name: str, made: list[Path], count: int, link: Callable[..., object] = os.link) -> list[Path]:
        (self.folder / name).mkdir(exist_ok=True)
        paths = [self.folder / name / f"{number}{made[0].suffix}" for number in range(count)]
        for number, path in enumerate(paths):
            if not path.exists():
                link(made[number % len(made)], path)
        return paths

    def large(self, count: int) -> list[Path]:
        """10 s, 720p30 at 2 Mb/s."""
        return self._clips("large", count, "-b:v", "2M")

    def small(self, count: int) -> list[Path]:
        """10 s, 340x256."""
        return self._clips("small", count, "-vf", "scale=340:256,setsar=1")

    def avi(self, count: int) -> list[Path]:
        """10 s, 1080p30 at 4 Mb/s with B-frames, and silent. Two differ."""
        words = "-an", "-vf", "scale=1920:1080", "-c:v", "libx264", "-b:v", "4M"
        made = [_made(self.folder / f"avi{n}.avi", "-i", clip, *words) for n, clip in enumerate(self.large(4)[::3])]
        return self._links("avi", made, count)

    def images(self, count: int, height: int) -> list[Path]:
        """Folders of 100 JPEGs, which are 10 s of the large clips."""
        folders = [self.folder / f"images{height}" / str(number) for number in range(count)]
        for number, (folder, clip) in enumerate(zip(folders, self.large(count), strict=True)):
            if folder.exists():
                continue
            shutil.rmtree(partial := folder.with_name("partial"), ignore_errors=True)
            if number < DISTINCT:
                partial.mkdir(parents=True)
                _ffmpeg("-i", clip, "-vf", f"fps=10,scale=-1:{height}", "-q:v", 3, partial / "%05d.jpg")
            else:
                shutil.copytree(folders[number % DISTINCT], partial, copy_function=os.link)
            partial.rename(folder)
        return folders

    def sounds(self, count: int, ending: str) -> list[Path]:
        """10 s of 16-bit stereo at 44.1 kHz. They are copies, since clipshard remembers what it learns of a file."""
        words = "-vn", "-t", 10, "-sample_fmt", "s16p" if ending == "mp3" else "s16"
        clips = enumerate(self.small(DISTINCT))
        made = [_made(self.folder / f"sound{n}.{ending}", "-i", clip, *words) for n, clip in clips]
        return self._links(ending, made, count, shutil.copyfile)

    def part(self) -> Path:
        """30 s, 720p30 at 2 Mb/s."""
        return _made(self.folder / "part.mp4", *self._loop, "-t", 30, "-b:v", "2M")

    def long(self, count: int) -> list[Path]:
        """3 minutes, 720p30 at 2 Mb/s: half a minute, six times over."""
        part = self.part()
        playlist = self.folder / "parts.txt"
        playlist.write_text("file part.mp4\nduration 30\n" * 6)
        return self._links(
            "long", [_made(part.with_name("long.mp4"), "-f", "concat", "-i", playlist, "-c", "copy")], count
        )
