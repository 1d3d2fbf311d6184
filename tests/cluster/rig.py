"""A bucket on an emulator that holds the test's videos, and the command pointed at it."""

import itertools
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import psutil

from clipshard.storage.cloud import connect
from support.datasets import run

ROOT = Path(__file__).parents[2]
MEDIA = ("--decode_audio", "--short_side=64", "--num_shards=3")
CLIPS = 24


class Bucket:
    def __init__(self, service, environment, corpus):
        self.service, self.environment = service, environment
        self.root, self.store = service.new_bucket(), connect(service.kind, service.options)
        self.csv_path, self.output = f"{self.root}/in/train.csv", f"{self.root}/out"
        self.endpoint = [f"--{name}={value}" for name, value in service.options.items()]
        for file in corpus.iterdir():
            self.put(f"in/{file.name}", file.read_bytes())
        service.reset()

    def put(self, name, data):
        self.store.write(f"{self.root}/{name}", data, False)
        return f"{self.root}/{name}"

    def read(self, path):
        return self.store.read(path, 0, None)

    def words(self, *more):
        """The command that builds the corpus. Later flags beat earlier ones."""
        paths = ["--csv_path", self.csv_path, "--output_path", self.output, f"--label_map={self.root}/in/labels.txt"]
        return ["build", *paths, *MEDIA, *self.endpoint, *map(str, more)]

    def build(self, *more, status=0):
        done = run(*self.words(*more), env=self.environment)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    @property
    def reader_environment(self):
        """`verify` and the readers take no Beam options."""
        return self.environment | ({"AWS_ENDPOINT_URL": self.service.url} if self.service.kind == "s3" else {})

    def names(self):
        return self.store.names(self.output)

    def shard_bytes(self, split="train"):
        return {name: self.read(f"{self.output}/{name}") for name in self.names() if name.startswith(f"{split}-")}

    def description(self, split="train"):
        return json.loads(self.read(f"{self.output}/_meta/{split}.json"))


@contextmanager
def closed_environment(home):
    """For programs under test: dummy credentials, and a closed port in the place of any host but this one."""
    # Without any, Beam spends half a minute on looking for them. The token lasts, so nothing asks for a new one.
    login = dict.fromkeys(["client_id", "client_secret", "refresh_token", "token"], "testing")
    (home / "login.json").write_text(json.dumps(login | {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"}))
    kept = {name: value for name, value in os.environ.items() if name != "AWS_PROFILE"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield kept | {
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "AWS_ENDPOINT_URL"], nowhere),
            "no_proxy": os.environ["NO_PROXY"],
            "HOME": str(home),
            "GOOGLE_APPLICATION_CREDENTIALS": str(home / "login.json"),
        }


def nth_request(number, methods, text):
    """Return a `when` for `Emulator.fail` that picks such a request, and all after it."""
    count = itertools.count(1)
    return lambda method, target: method in methods and text in unquote(target) and next(count) >= number


def wait_for(condition, process, pause=0.05):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, f"{process.args} ended early"
        assert time.monotonic() < deadline
        time.sleep(pause)


def free_ports(count):
    """Return ports below those that the system hands out, which another socket could get before they are used."""

    def is_free(port):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True

    return list(itertools.islice(filter(is_free, range(20_000, 30_000)), count))


@contextmanager
def running(words, **options):
    """Start a program, and at the end kill all that is left of it."""
    with subprocess.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            for member in family(process) if process.poll() is None else ():
                with suppress(ProcessLookupError):
                    os.kill(member.pid, signal.SIGKILL)


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def listening_hosts(process):
    """Return every address on which a program and its children listen."""
    hosts = set()
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            hosts |= {each.laddr.ip for each in member.net_connections() if each.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}
