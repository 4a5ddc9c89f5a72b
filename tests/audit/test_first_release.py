"""A project that release 0.1.0 froze, amended and ran. Never regenerate its files."""

import math
import shutil

import pytest

from metagrove.audit.deviations import changes, resolved
from metagrove.audit.freezing import freeze
from metagrove.audit.manifest import read_manifest
from metagrove.audit.opening import open_plan
from metagrove.records import read_json
from metagrove.results.review import review_results
from metagrove.results.simulation import SimulationResults

PLAN = "config/config.yaml"
REVIEWS = ["zero_cells", "peto", "few", "prevalence", "correlation", "shared"]


@pytest.fixture
def folder(pinned, tmp_path):
    return shutil.copytree(pinned / "format1/project", tmp_path / "project")


def edit(folder, old, new):
    text = (folder / PLAN).read_text()
    assert old in text
    (folder / PLAN).write_text(text.replace(old, new, 1))
    return open_plan(folder / PLAN, folder)


def test_it_opens_with_no_new_deviation(folder):
    plan, frozen = open_plan(folder / PLAN, folder)
    assert frozen.digest == "58a73a94b16501a06d86da0ebc1ae3db66befadbcc8fbdf66db333764fecc58d"
    assert [d.setting for d in frozen.deviations(resolved(plan))] == ["seed"]
    assert not changes(read_manifest(folder / "reports/manifest.json").plan, resolved(plan))
    assert freeze(folder, plan).digest == frozen.digest


@pytest.mark.parametrize("name", [*REVIEWS, "simulations/rare", "simulations/small"])
def test_its_stored_results_open_whole(folder, name):
    stored = read_json(folder / f"reports/{name}/results.json")
    opened = SimulationResults.model_validate(stored) if "/" in name else review_results(stored)
    assert not list(lost(stored, opened.to_dict()))


def lost(stored, now, place=""):
    """The places where `now` lacks or changes a stored value."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key, value in stored.items():
            yield from lost(value, now.get(key, "(missing)"), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for position, pair in enumerate(zip(stored, now, strict=True)):
            yield from lost(*pair, f"{place}.{position}")
    elif stored != now and not (
        isinstance(stored, float)
        and isinstance(now, float)
        and math.isclose(stored, now, rel_tol=1e-6, abs_tol=1e-10)
    ):
        yield f"{place}: {stored!r:.80} -> {now!r:.80}"
