"""Times builds from a slow loopback server, and counts the requests that a dead one gets."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SECONDS_A_DOWNLOAD = 0.5


class Host(ThreadingHTTPServer):
    """Serves one video under any name, taking half a second for a download. With no video, it answers 503."""

    request_queue_size = 256

    def __init__(self, video: bytes | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.video = video
        self.requests: list[str] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Host

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        video, span = self.server.video or b"", self.headers.get("Range")
        body = video[: int(span.rpartition("-")[2] or len(video)) + 1] if span else video
        if video and not span:
            time.sleep(SECONDS_A_DOWNLOAD)
        self.send_response(503 if not video else 206 if span else 200)
        self.send_header("Content-Length", str(len(body)))
        if video and span:
            self.send_header("Content-Range", f"bytes 0-{len(body) - 1}/{len(video)}")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(video: bytes | None) -> Iterator[Host]:
    with Host(video) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield host
        host.shutdown()


def make_video(path: Path) -> bytes:
    """Return a second of noise: about a megabyte that is quick to decode."""
    source = ["-f", "lavfi", "-i", "color=gray:size=192x144:duration=1:rate=25,noise=alls=100:allf=t"]
    subprocess.run(["ffmpeg", "-v", "error", *source, "-c:v", "rawvideo", "-pix_fmt", "yuv420p", path], check=True)
    return path.read_bytes()


def downloaded_bytes(folder: Path) -> int:
    total = 0
    for file in [file for scratch in folder.glob("clipshard-download-*") for file in files_in(scratch)]:
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def files_in(folder: Path) -> list[Path]:
    with suppress(FileNotFoundError):
        return list(folder.iterdir())
    return []


def build(host: Host, links: int, status: int, *flags: str) -> tuple[float, int]:
    """Return a build's seconds, and the most bytes of downloads that were seen on the disk."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = (f"http://127.0.0.1:{host.server_port}/{number}.avi\n" for number in range(links))
        (folder / "train.csv").write_text("video_path\n" + "".join(rows))
        words = [
            sys.executable,
            "-m",
            "clipshard.pipeline",
            "build",
            "--csv_path=train.csv",
            "--output_path=out",
            *flags,
        ]
        environment = os.environ | {"TMPDIR": name, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        began, peak = time.perf_counter(), 0
        with (
            open(folder / "log", "w") as log,
            subprocess.Popen([*words, "--short_side=64"], cwd=folder, env=environment, stdout=log, stderr=log) as run,
        ):
            while run.poll() is None:
                peak = max(peak, downloaded_bytes(folder))
                time.sleep(0.1)
        if run.returncode != status:
            sys.exit((folder / "log").read_text())
        return time.perf_counter() - began, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=300)
    parser.add_argument("--dead_links", type=int, default=400)
    parser.add_argument("--disk_mb", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video = make_video(Path(folder, "video.avi"))

    with serving(video) as host:
        seconds, peak = build(host, arguments.links, 0, f"--download_disk_mb={arguments.disk_mb}")
        print(f"{arguments.links} links of {len(video) / 1e6:.2f} MB and {SECONDS_A_DOWNLOAD} s each: {seconds:.1f} s")
        print(f"  at most {peak / 1e6:.1f} MB seen on disk, with download_disk_mb {arguments.disk_mb}", flush=True)

    with serving(None) as host:
        # With this rate the build does not stop early, so all that is saved is saved by giving the host up.
        seconds, _ = build(host, arguments.dead_links, 1, "--max_failure_rate=1")
        tried = f"{len(set(host.requests))} tried, in {len(host.requests)} requests"
        print(f"{arguments.dead_links} links on a dead host: {tried} and {seconds:.1f} s")


if __name__ == "__main__":
    main()
