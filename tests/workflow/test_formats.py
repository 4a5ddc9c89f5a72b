"""Users hold files of format 1. Never regenerate these; add a folder for a new format."""

import shutil

import pytest

from metagrove.audit.manifest import read_manifest
from metagrove.audit.registration import load_registration
from metagrove.records import read_json, read_record
from metagrove.results.review import review_results


@pytest.fixture
def stored(pinned):
    return pinned / "format1"


def places(content, place=()):
    yield place
    if isinstance(content, dict):
        for key, value in content.items():
            yield from places(value, (*place, key))
    elif isinstance(content, list):
        for item in content:
            yield from places(item, place)


def test_a_stored_frozen_plan_keeps_its_digest_and_its_meaning(stored):
    frozen = load_registration(stored)
    assert frozen.digest == "65911c4c083b117b634de25ce97cc0c6d1ef39b49072cf74bf43dfd71091bb90"
    now = frozen.of_review(read_manifest(stored / "reports/manifest.json").plan, "trial")
    then = review_results(read_record(stored / "reports/trial/results.json")).preregistration
    assert now.analyses == then.analyses
    assert [one.model_copy(update={"text": ""}) for one in now.deviations] == then.deviations


@pytest.mark.parametrize(
    ("file", "changing"),
    [
        ("reports/manifest.json", {"data", "outputs", "versions", "preregistration"}),
        ("reports/trial/results.json", {"versions", "preregistration"}),
    ],
)
def test_no_key_of_format_1_is_lost(stored, finished, file, changing):
    then, now = (set(places(read_json(folder / file))) for folder in (stored, finished))
    assert not {place for place in then - now if len(place) == 1 or place[0] not in changing}


def test_a_project_of_the_first_release_reruns_and_passes_its_audit(stored, empty):
    shutil.copytree(stored / "project", empty.path, dirs_exist_ok=True)
    files = [f"reports/simulations/{name}/results.json" for name in ("rare", "small")]
    registered = [read_json(empty / file)["cells"] for file in files]
    empty.run("run")
    for file, cells in zip(files, registered, strict=True):
        for then, now in zip(cells, read_json(empty / file)["cells"], strict=True):
            assert {key: now[key] for key in then} == pytest.approx(then)
    assert "Defaults that have changed" in (empty / "reports/peto/index.html").read_text()

    output = empty.run("audit", "--digest", load_registration(stored / "project").digest)

    assert "AGREES" in output and "Not checked: the text that metagrove 0.1.0 wrote" in output
