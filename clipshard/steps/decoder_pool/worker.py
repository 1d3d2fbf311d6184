"""A decoder process. It imports no Beam, and it is what dies when a file brings FFmpeg down."""

import faulthandler
import gc
import importlib
import os
import resource
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

import av
import cv2

from clipshard import heartbeat, storage
from clipshard.errors import BuildError, ClipshardError, Reason, VideoError
from clipshard.heartbeat import Message
from clipshard.settings import Settings


def _follow(parent: int) -> None:
    """Die with the parent, even one that was killed outright, and take any ffmpeg program along."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def _set_up(settings: Settings, decodes: bool) -> None:
    for module in ("clipshard.steps.producers", "clipshard.steps.extract.tasks") if decodes else ():
        importlib.import_module(module)  # Now, while the parent is busy importing Beam.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux" and decodes:
        limit, most = settings.decoder_memory_mb * 10**6, resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (limit if most < 0 else min(limit, most), most))
    if settings.verbose:
        import logging

        logging.basicConfig(level=logging.INFO)
        av.logging.set_level(av.logging.INFO)
        faulthandler.enable()
    gc.freeze()


def _blame(error: Exception, settings: Settings) -> ClipshardError:
    if isinstance(error, ClipshardError):
        return error
    if isinstance(error, MemoryError) or (isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem):
        detail = f"decoding needs more than the {settings.decoder_memory_mb} MB of decoder_memory_mb."
        return VideoError(Reason.OUT_OF_MEMORY, detail)
    if isinstance(error, av.FFmpegError):
        return VideoError(Reason.DAMAGED, f"FFmpeg can't process the file ({error.strerror}).")
    return BuildError("A fault in clipshard stopped a decoder. Please report it.\n" + traceback.format_exc())


def main(descriptor: int, parent: int, signs: int) -> None:
    def tell(said: tuple[Message, object]) -> None:
        if said[0] in (Message.WORKING, Message.WAITING_FOR_STORAGE):
            os.pwrite(signs, heartbeat.SIGN.pack(time.monotonic(), said[0] is Message.WAITING_FOR_STORAGE), 0)
        else:
            connection.send(said)

    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    connection = Connection(descriptor)
    settings, storage_options, parents_path, decodes = connection.recv()
    storage.configure(storage_options)
    _set_up(settings, decodes)
    # A function may lie beside the user's script. Those folders come last, so that they hide no library.
    sys.path += [folder for folder in parents_path if folder not in sys.path]
    heartbeat.listeners.append(tell)
    connection.send((Message.DONE, None))
    while True:
        try:
            with heartbeat.waiting_for_storage():  # A process's first task of a kind imports modules.
                task = connection.recv()
        except EOFError:
            return
        try:
            for result in task.run(settings):
                connection.send((Message.RESULT, result))
        except Exception as error:  # noqa: BLE001 - the parent raises it
            connection.send((Message.ERROR, _blame(error, settings)))
        else:
            connection.send((Message.DONE, None))
        # PyAV's containers and frames hold cycles, and the collector can't see the megabytes behind them.
        if decodes:
            gc.collect()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
