"""The pooled estimate, the meta-regression and their diagnostics."""

from pathlib import Path

from metagrove.models import run_baseline
from metagrove.plan.baseline import BaselineSettings
from metagrove.records import Record, write_json
from metagrove.stages.frames import read_frame


def fit_baseline(settings: Record, effects: str, output: Path) -> None:
    baseline = BaselineSettings.checked(settings["baseline"])
    fitted = run_baseline(
        read_frame(effects), settings["moderators"], baseline, settings["measure"]
    )
    write_json(output, fitted)
