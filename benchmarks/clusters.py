"""Measures the launcher of a large job, on a fake Dataflow, and the workers of one, on a local Flink cluster."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
import stand_in

from clipshard import storage

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))


def upload(environment: dict[str, str], root: str, count: int) -> None:
    """It has a process of its own, since a program's peak memory begins at that of the process which starts it."""
    os.environ.update(environment)
    storage.write(f"{root}/0/0.mp4", b"")
    for part, first in enumerate(range(0, count, 500_000)):
        lines = map(stand_in.line, range(first, min(first + 500_000, count)))
        storage.write(f"{root}/train-{part:03d}.csv", "".join([stand_in.HEADER, *lines]).encode())


def submit(count: int, command: str) -> None:
    from cluster.fake_dataflow import fake_dataflow
    from cluster.rig import closed_environment

    from support.buckets import emulator

    with (
        emulator("gs") as service,
        fake_dataflow() as dataflow,
        tempfile.TemporaryDirectory() as home,
        closed_environment(Path(home)) as closed,
    ):
        with ProcessPoolExecutor(1) as pool:
            pool.submit(upload, closed | service.environment, root := service.new_bucket(), count).result()
        flags = ["--config=dataflow", "--project=my-project", "--region=europe-west4", f"--temp_location={root}/temp"]
        flags += ["--sdk_container_image=registry.example/clipshard:1", "--no_wait_until_finish", *dataflow.flags]
        paths = [f"--csv_path={root}/train-{'000' if count <= 500_000 else '*'}.csv", f"--output_path={root}/out"]
        cost = stand_in.cost_of([command, "build", *paths, *flags], closed | service.environment)
        assert len(dataflow.submissions) == 1
        print(f"Submitting {count:,} rows: {cost}, {cost.seconds / count * 1e6:.1f} µs a row", flush=True)


def on_flink(folder: Path, count: int) -> None:
    """Each size gets a new cluster, so that no peak is an earlier job's."""
    from cluster.rig import family, free_ports, running

    manifest, installed = stand_in.write_manifest(folder / "train.csv", range(count)), ROOT / ".venv-flink"
    ports = dict(zip(("REST_PORT", "RPC_PORT", "POOL_PORT"), map(str, free_ports(3)), strict=True))
    shutil.rmtree(folder / "out", ignore_errors=True)
    script = [ROOT / "deploy/flink/local_cluster.sh"]
    with (
        tempfile.TemporaryDirectory() as state,
        running(script, env=os.environ | ports | {"STATE_DIR": state}, stdout=subprocess.PIPE) as cluster,
        ThreadPoolExecutor(1) as threads,
    ):
        flags = [*cluster.stdout.readline().removeprefix("Ready: ").partition(". Logs")[0].split(), "--config=flink"]
        flags += [
            f"--flink_job_server_jar={installed / 'job-server.jar'}",
            "--parallelism=2",
            "--number_of_execution_retries=0",
        ]
        environment = os.environ | {"LD_PRELOAD": str(installed / "loopback.so")}
        for kind in ("a first build", "a rerun"):
            job, peak = threads.submit(stand_in.build, manifest, folder / "out", *flags, environment=environment), 0
            while not wait([job], 0.25).done:
                for member in family(cluster):
                    with suppress(psutil.Error):
                        peak = max(peak, member.memory_info().rss if member.name().startswith("python") else 0)
            print(f"Flink, {kind} of {count:,} rows: {job.result().seconds:.0f} s, {peak / 1e6:.0f} MB a worker")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench/clusters"), help="Where to make the files.")
    parser.add_argument("--dataflow", nargs="*", type=int, default=[100_000, 10_000_000], help="Numbers of rows.")
    parser.add_argument("--flink", nargs="*", type=int, default=[20_000, 200_000], help="Numbers of rows.")
    parser.add_argument("--command", default=str(Path(sys.executable).with_name("clipshard")), help="What submits.")
    arguments = parser.parse_args()
    import conftest  # noqa: F401 - It keeps the clients on this machine.

    for count in arguments.dataflow:
        submit(count, arguments.command)
    for count in arguments.flink:
        on_flink(arguments.folder.resolve(), count)


if __name__ == "__main__":
    main()
