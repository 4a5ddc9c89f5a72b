"""Users hold files of format 1. Never regenerate these; add a folder for a new format."""

import pytest

from metagrove.audit.registration import load_registration, stored_plan
from metagrove.records import read_json, read_record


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
    path = stored / "reports/manifest.json"
    run = stored_plan(read_record(path, plan=dict, data=dict, outputs=dict)["plan"], path)
    results = read_record(stored / "reports/trial/results.json")
    assert frozen.of_review(run, "trial") == results["preregistration"]


@pytest.mark.parametrize(
    ("file", "changing"),
    [
        ("reports/manifest.json", {"outputs", "versions", "preregistration"}),
        ("reports/trial/results.json", {"versions", "preregistration"}),
    ],
)
def test_no_key_of_format_1_is_lost(stored, finished, file, changing):
    then, now = (set(places(read_json(folder / file))) for folder in (stored, finished))
    assert not {place for place in then - now if len(place) == 1 or place[0] not in changing}
