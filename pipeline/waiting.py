"""Runs a pipeline, waits for its job, and says in plain words how it ended."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any

import grpc
from apache_beam.runners.runner import PipelineState

from clipshard.errors import BuildError, ClipshardError, log
from clipshard.pipeline.runners import Runner

_POLL_SECONDS = 5
_MOST_FAILED_POLLS = 360
_POLLS_FOR_A_REASON = 10
"""Dataflow may give the reason for a failure half a minute after it says that the job has failed."""


def run_and_wait(runner: Runner, pipeline: Any) -> str | None:
    """Return the state in which the job ended, or None if it is not waited for. Raise our error if it failed."""
    with _plain_errors(runner):
        result = pipeline.run()
        if not runner.waits:
            return None
        if runner.is_dataflow:
            return _DataflowJob(result, pipeline.runner.dataflow_client).wait()
        return str(result.wait_until_finish())


class _DataflowJob:
    """Follows a job. Beam's own loop ends at the first request that is refused, as if the job had."""

    def __init__(self, result: Any, client: Any) -> None:
        self._result, self._client = result, client
        self._last_time: Any = None
        self._shown: set[str] = set()
        self._errors: list[str] = []

    def wait(self) -> str:
        while not PipelineState.is_terminal(state := self._poll()):
            sleep(_POLL_SECONDS)
        if state == PipelineState.DONE:
            return state
        if state != PipelineState.FAILED:
            raise BuildError(f"The job on Dataflow ended as {state}. Run the same command again to go on.")
        for _ in range(_POLLS_FOR_A_REASON):
            if not self._errors:
                sleep(_POLL_SECONDS)
                self._show_messages()
        ours = list(filter(None, map(_our_error, self._errors)))
        reason = (ours or self._errors or [f"see the job {self._result.job_id()} in the console."])[-1]
        raise BuildError(f"The job on Dataflow failed: {reason.strip()}")

    def _poll(self) -> str:
        job = self._result.job_id()
        for failures in range(_MOST_FAILED_POLLS):
            try:
                state = str(self._result.state)
            except Exception as error:  # noqa: BLE001 - Whatever went wrong with the question, the job goes on.
                cause = str(error)
                if not failures:
                    log.warning("Could not ask Dataflow about the job, which goes on. Still trying. (%s)", cause)
                sleep(_POLL_SECONDS)
            else:
                self._show_messages()
                return state
        raise BuildError(
            f"Lost touch with Dataflow ({cause}). The job {job} was not cancelled: it may still be running, and then "
            "publishes by itself. Look in the console before you run the command again."
        )

    def _show_messages(self) -> None:
        """Show each new warning or error once, such as that a quota keeps the workers from starting."""
        try:
            messages = list(self._new_messages())
        except Exception as error:  # noqa: BLE001 - The job's state matters more than its messages.
            self._show(f"Could not read the job's messages from Dataflow. ({type(error).__name__})")
            return
        for message in messages:
            self._last_time = message.time
            text = message.message_text
            is_new = self._show(f"Dataflow says: {_our_error(text) or text.strip()}")
            if is_new and message.message_importance.name == "JOB_MESSAGE_ERROR":
                self._errors.append(text)

    def _new_messages(self) -> Iterator[Any]:
        token = None
        while True:
            page, token = self._client.list_messages(
                self._result.job_id(),
                start_time=self._last_time,
                page_token=token,
                minimum_importance="JOB_MESSAGE_WARNING",
            )
            yield from page
            if not token:
                return

    def _show(self, text: str) -> bool:
        if is_new := text not in self._shown:
            self._shown.add(text)
            log.warning("%s", text)
        return is_new


def _our_error(text: str) -> str | None:
    """Return the message of the last clipshard error in a worker's traceback."""
    found: list[str] = re.findall(r"clipshard\.errors\.\w+: (.*?)(?: \[while running|\Z)", text, flags=re.DOTALL)
    return found[-1].split("\n\n")[0].strip() if found else None


@contextmanager
def _plain_errors(runner: Runner) -> Iterator[None]:
    """Raise our errors as they were raised, without the step and the traceback that Beam adds to their text."""
    try:
        yield
    except KeyboardInterrupt:
        if runner.outlives_the_launcher:
            log.warning("A job that %s has taken goes on, and publishes, unless you cancel it there.", runner.name)
        raise
    except ClipshardError as error:
        raise type(error)(re.sub(r" \[while running .*", "", str(error), flags=re.DOTALL)) from error
    except Exception as error:
        if str(error).startswith("KeyboardInterrupt"):  # Beam turns one that lands in a DoFn into RuntimeError.
            raise KeyboardInterrupt from None
        if runner.is_local:
            raise
        if isinstance(error, grpc.RpcError) and runner.outlives_the_launcher:
            raise BuildError(
                f"Lost touch with Beam's job server. If {runner.name} has taken the job, it may still be running, and "
                f"then publishes by itself.\n{error}"
            ) from error
        cause = _our_error(str(error)) or f"{str(error).strip()}\nPass --verbose for the runner's log."
        raise BuildError(f"The job on {runner.name} failed: {cause}") from error
