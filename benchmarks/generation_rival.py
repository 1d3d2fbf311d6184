"""What people do without clipshard: PySceneDetect finds the shots, and an ffmpeg command makes each clip.

python generation_rival.py DEST PRESET QUANTISER VIDEO...
"""

import subprocess
import sys
from pathlib import Path

import scenedetect

FPS, MOST_FRAMES, LEAST_SECONDS = 16, 81, 1.5
FILTERS = f"fps={FPS}:round=up,scale=832:480:force_original_aspect_ratio=increase:flags=bicubic,crop=832:480"


def cut(video: str, start: float, frames: int, target: Path, *coding: object) -> None:
    source = ["-threads", 1, "-ss", f"{start:.6f}", "-i", f"file:{video}", "-filter_threads", 1, "-vf", FILTERS]
    words = [*source, "-frames:v", frames, "-an", "-c:v", "libx264", "-threads", 1, *coding, target]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], check=True)


def main(folder: str, preset: str, quantiser: str, *videos: str) -> None:
    for video in videos:
        for first, last in scenedetect.detect(video, scenedetect.AdaptiveDetector(), start_in_scene=True):
            start, end = first.seconds, last.seconds
            while (frames := (min(round((end - start) * FPS), MOST_FRAMES) - 1) // 4 * 4 + 1) >= LEAST_SECONDS * FPS:
                target = Path(folder, f"{Path(video).stem}_{start:09.3f}.mp4")
                cut(video, start, frames, target, "-preset", preset, "-tune", "psnr", "-qp", quantiser)
                target.with_suffix(".txt").write_text(Path(video).with_suffix(".txt").read_text())
                start += MOST_FRAMES / FPS


if __name__ == "__main__":
    main(*sys.argv[1:])
