"""What a run shows: one line of progress in place of Snakemake's messages."""

import logging
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_BAR = 16
_CLEAR = "\033[K"


class Progress(logging.Handler):
    """Follows Snakemake's events once it is added to its logger, as `metagrove run` does."""

    def __init__(self) -> None:
        super().__init__()
        self.stream = sys.__stderr__ or sys.stderr  # Snakemake has sys.stderr to itself
        self.live = False  # whether one line is redrawn, which takes a terminal
        self.done = self.total = 0
        self.running: dict[int, str] = {}
        self.executed = self.explained = False
        self.errors: list[str] = []  # Snakemake's own, for a failure that no job's log explains
        self.findings: Callable[[], list[str]] = list
        self._writing = threading.Lock()

    def say(self, text: str) -> None:
        """A message that stays."""
        self._write(f"{_CLEAR * self.live}{text}\n")

    def show(self, text: str) -> None:
        """A message that the next one may replace."""
        if not self.live:
            self.say(text)
            return
        filled = _BAR * self.done // max(self.total, 1)
        line = f"[{'#' * filled:{_BAR}}] {self.done}/{self.total} {text}"
        # With the cursor left at the start, a notice from another process covers the line.
        self._write(f"{_CLEAR}{line[: min(79, shutil.get_terminal_size().columns - 1)]}\r")

    def clear(self) -> None:
        self._write(_CLEAR * self.live)

    def emit(self, record: logging.LogRecord) -> None:
        details: dict[str, Any] = vars(record)
        match str(details.get("event", "")):
            case "workflow_started":
                self.executed = True
            case "run_info":
                self.total = details["stats"]["total"]
            case "job_info" if details["rule_msg"]:
                self.running[details["jobid"]] = details["rule_msg"]
                self.show(details["rule_msg"])
            case "job_finished":
                self.done += 1
                self.running.pop(details["job_id"], None)
                if self.live and self.running:
                    self.show(next(iter(self.running.values())))
            case "job_error":
                self._explain(details)
            case _ if record.levelno >= logging.ERROR:
                self.errors.append(record.getMessage())

    def _explain(self, job: dict[str, Any]) -> None:
        what = self.running.pop(job["jobid"], job["rule_name"])
        log, cause = job["log"][0] if job["log"] else "", ""
        with suppress(OSError):
            # A job ends its log with the cause, after an empty line.
            cause = Path(log).read_text("utf-8", "replace").rpartition("\n\n")[2].strip()
        self.explained |= bool(cause)
        self.say(f"{what} failed. {cause or job['rule_msg'] or ''}\nIts log is {log}")

    def _write(self, text: str) -> None:
        with self._writing:
            self.stream.write(text)
            self.stream.flush()


progress = Progress()
