"""What every job does around its stage: logging, and publishing only finished files."""

import io
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from metagrove import layout
from metagrove.errors import InputError
from metagrove.records import Record, file_digest, write_whole
from metagrove.stages.receipts import receipt, write_receipt

DRAFTS = Path(layout.STATE, "drafts")


@dataclass(frozen=True)
class Running:
    settings: Record  # the job's slice of the plan
    needs: list[str]
    batch: tuple[int, int]  # which, of how many
    drafts: dict[str, Path]  # where to write each output; files near them are published too


@contextmanager
def running(snakemake: Any) -> Iterator[Running]:
    job = snakemake.params.job
    DRAFTS.mkdir(parents=True, exist_ok=True)
    with logged(snakemake), tempfile.TemporaryDirectory(dir=DRAFTS) as folder:
        # A cluster job reads the plan again when it leaves the queue.
        if any(receipt(name).get("key") != key for name, key in job["needs"].items()):
            raise InputError("The plan, the data or the code changed during the run. Run it again.")
        drafts = {name: Path(folder, output) for name, output in snakemake.output.items()}
        for draft in drafts.values():
            draft.parent.mkdir(parents=True, exist_ok=True)
        batch = int(snakemake.wildcards.get("batch", 0)), int(snakemake.wildcards.get("batches", 1))
        yield Running(job["settings"], list(job["needs"]), batch, drafts)
        _publish(Path(folder), job["name"], job["key"])


@contextmanager
def logged(snakemake: Any) -> Iterator[None]:
    """Progress and errors go to the job's log, and to the terminal under the job's name."""
    path = Path(snakemake.log[0])
    name = path.relative_to("logs").with_suffix("").as_posix()
    with path.open("w", encoding="utf-8") as log, redirect_stderr(_Both(log, sys.stderr, name)):
        print(f"Threads: {snakemake.threads}", file=log, flush=True)
        try:
            yield
        except InputError as error:
            print(error, file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception:
            traceback.print_exc()
            sys.exit(1)


class _Both(io.TextIOBase):
    def __init__(self, log: TextIO, terminal: TextIO, name: str) -> None:
        self.log, self.terminal, self.name = log, terminal, name
        self.line = ""

    def write(self, text: str) -> int:
        *lines, self.line = (self.line + text).split("\n")
        for line in lines:
            print(line, file=self.log, flush=True)
            print(f"{self.name}: {line}", file=self.terminal, flush=True)
        return len(text)


def _publish(folder: Path, job: str, key: str) -> None:
    drafts = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    # The receipt goes first: if the job is killed now, the next run knows what to remove.
    write_receipt(job, key, {file: file_digest(draft) for file, draft in drafts.items()})
    for file, draft in drafts.items():
        write_whole(Path(file), draft.read_bytes())
