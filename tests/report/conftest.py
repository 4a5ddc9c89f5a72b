import pytest
import yaml
from report.computed import QUICK, computed, of_frame, twelve_subgroups

from metagrove.report import write_review


@pytest.fixture(scope="session")
def handedness(repository):
    plan = yaml.safe_load((repository / "config" / "config.yaml").read_text(encoding="utf-8"))
    review = plan["reviews"]["handedness"]
    trees = {"random": {**QUICK, "replicates": 21}}
    return computed(repository / review.pop("data"), **review, trees=trees)


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    """1,000 rows in 12 subgroups, under long and non-Latin labels."""
    trees = {"random": {"max_splits": 11, **QUICK, "replicates": 1, "adjust": False}}
    folder = tmp_path_factory.mktemp("sheet")
    review = of_frame(twelve_subgroups(1000), folder, title="<script>x</script>", trees=trees)
    assert review[0]["trees"]["random"]["leaves"] == 12
    return review


@pytest.fixture(scope="session")
def handedness_folder(handedness, tmp_path_factory):
    folder = tmp_path_factory.mktemp("handedness")
    write_review(*handedness, folder)
    return folder


@pytest.fixture(scope="session")
def crowded_folder(crowded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowded")
    write_review(*crowded, folder)
    return folder
