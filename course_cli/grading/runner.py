"""Running one notebook's cells in a process of their own, within limits of time and memory."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

POLL = 0.05  # seconds between looks at a running cell
ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")},
    "MPLBACKEND": "agg",
    "PIP_NO_INDEX": "1",  # a forgotten `%pip install` must not change the instructor's packages
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONOPTIMIZE": "",  # or every assert would pass
}


@dataclass
class Conditions:
    """What all the runs of one batch share."""

    seconds: float
    memory_mb: int
    files: Mapping[Path, bytes] = field(default_factory=dict)  # put in each scratch folder
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass
class Outcome:
    """What became of one cell."""

    stopped: str = ""  # "time limit", "memory limit" or "crashed"
    error: str = ""  # the built-in kind of the exception it raised
    message: str = ""  # may quote hidden tests, so it is for the instructor alone
    statement: str = ""  # the cell's statement that failed
    origin: str = ""  # the statement, of any cell, in which the error began
    value: float | None = None  # the number that the cell ended with


def run_cells(sources: Sequence[str], conditions: Conditions) -> list[Outcome]:
    """Run cells in order. After one is stopped, go on in a new process from where it got to.

    The new process replays everything up to the statement that was stopped, so later cells
    find the names they expect. Only a cell's first run counts.
    """
    outcomes: list[Outcome] = []
    cuts: dict[int, int] = {}  # for each stopped cell, how many of its statements are safe
    while len(outcomes) < len(sources):
        with (
            tempfile.TemporaryDirectory(prefix="grade-", ignore_cleanup_errors=True) as scratch,
            closing(Worker(Path(scratch), conditions)) as worker,
        ):
            if stopped := worker.run("<start>", "", None, seconds=60).stopped:
                raise OSError(f"Python could not be started for grading ({stopped})")
            for index, source in enumerate(sources):
                if cuts.get(index) == 0:
                    continue
                outcome = worker.run(f"<cell {index}>", source, cuts.get(index), conditions.seconds)
                if index == len(outcomes):
                    outcomes.append(outcome)
                if outcome.stopped:
                    cuts[index] = worker.started
                    break
    return outcomes


class Worker:
    """The grader's end of a `worker.py` process."""

    def __init__(self, scratch: Path, conditions: Conditions) -> None:
        for name, content in conditions.files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        self.conditions, self.started = conditions, 0
        self.process = psutil.Popen(
            [sys.executable, "-m", "course_cli.grading.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=scratch,
            env={"COURSE_DEVICE": "cpu", **os.environ, **ENVIRONMENT, "IPYTHONDIR": str(scratch)},
            # In a group of its own, so that Ctrl-C is not taken for the student's error.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.family: set[psutil.Process] = {self.process}
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.process.stdout as stream:
            for line in stream:
                self.replies.put(line)

    def run(self, name: str, source: str, cut: int | None, seconds: float) -> Outcome:
        """Run one cell. Afterwards `started` is the number of its last statement to begin."""
        token, self.started, waited = uuid.uuid4().hex, 0, 0.0
        with suppress(OSError):  # a dead process is noticed below
            self.process.stdin.write(json.dumps([token, name, source, cut]).encode() + b"\n")
            self.process.stdin.flush()
        while not self.conditions.cancelled.is_set():
            try:
                line = self.replies.get(timeout=POLL)
            except queue.Empty:
                waited += POLL  # counted, not read from a clock: a laptop may be put to sleep
                if self.process.poll() is not None and self.replies.empty():
                    return Outcome(stopped="crashed")
                if self._too_large():
                    return Outcome(stopped="memory limit")
                if waited > seconds:
                    return Outcome(stopped="time limit")
                continue
            if line.startswith(token.encode()):
                news = json.loads(line[len(token) :])
                if "started" not in news:
                    too_large = self._too_large() or news.get("error") == "MemoryError"
                    return Outcome(stopped="memory limit") if too_large else Outcome(**news)
                self.started = news["started"]
        raise CancelledError

    def _too_large(self) -> bool:
        """Whether the process and all that it has started hold more memory than is allowed."""
        size = 0
        with suppress(psutil.Error):
            self.family.update(self.process.children(recursive=True))
        for member in self.family:
            with suppress(psutil.Error):
                size += member.memory_info().rss
        return size > self.conditions.memory_mb * 2**20

    def close(self) -> None:
        """End the process, and any that it started."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        for member in self.family:
            with suppress(psutil.Error):
                member.kill()
        with suppress(OSError):
            self.process.stdin.close()
        self.process.wait()
