"""Gathering a review's results.json, and the run's manifest."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.records import Record, file_digest, read_json, write_json
from metagrove.stages.receipts import receipt


def gather_review(heading: Record, inputs: Mapping[str, Any], output: Path) -> None:
    fits = zip(heading["plan"]["trees"], inputs["trees"], inputs["detectable"], strict=True)
    trees = {name: read_json(fit) | {"detectable": read_json(found)} for name, fit, found in fits}
    summary, baseline = read_json(inputs["summary"]), read_json(inputs["baseline"])
    write_json(output, {**heading, **summary, **baseline, "trees": trees})


def write_manifest(provenance: Record, jobs: Sequence[str], index: Path, output: Path) -> None:
    """Digests come from the receipts, and so are those of the files as they were made."""
    outputs = {layout.INDEX: file_digest(index)}
    for job in jobs:
        outputs |= receipt(job)["outputs"]
    public = {file: outputs[file] for file in sorted(outputs) if layout.is_public(file)}
    write_json(output, {**provenance, "outputs": public})
