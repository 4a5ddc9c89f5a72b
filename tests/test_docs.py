"""The manual's links lead somewhere, and its examples work."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

import metagrove as mg
from metagrove.plan.document import read_document
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan, Review
from metagrove.report.findings import headline

ROOT = Path(__file__).parents[1]
SIZES = {"measure": "SMD", "n1i": "n1", "n2i": "n2"}
MEANS = SIZES | {role: role for role in ("m1i", "sd1i", "m2i", "sd2i", "ti")}


def blocks(language, *patterns):
    pages = [page for one in patterns or ("docs/*.md", "config/*.md") for page in ROOT.glob(one)]
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in sorted(pages)
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
        )
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_heading(repository):
    pages = [
        *repository.glob("*.md"),
        *repository.glob("docs/*.md"),
        *repository.glob("config/*.md"),
    ]
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            file, _, heading = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (heading and heading not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert len(pages) > 10 and not broken


@pytest.mark.parametrize("text", blocks("yaml"))
def test_every_piece_of_a_plan_is_valid(text, tmp_path):
    for piece in alternatives(textwrap.dedent(text)):
        (tmp_path / "piece.yaml").write_text(piece.replace("FILL_IN", "id"), encoding="utf-8")
        document = read_document(tmp_path / "piece.yaml", Plan, "the piece")
        assert not document.problems
        load_plan(as_plan(document.values))


def alternatives(text):
    """A piece may show the forms of one setting, a line for each."""
    lines = text.splitlines()
    return lines if len({line.partition(":")[0] for line in lines}) == 1 else [text]


def as_plan(piece):
    """With what the page leaves out around a piece of a plan, a review or an effect."""
    if piece.keys() <= Plan.model_fields.keys():
        reviews = {name: as_review(one) for name, one in piece.get("reviews", {}).items()}
        return piece | {"reviews": reviews}
    if piece.keys() <= Review.model_fields.keys():
        return {"reviews": {"r": as_review(piece)}}
    effect = MEANS
    if "routes" in piece:  # which must use every column of the effect
        effect = SIZES if "m1i" in str(piece) else {"measure": "SMD", "ti": "t"}
    return {"reviews": {"r": as_review({"effect": effect | piece})}}


def as_review(piece):
    moderators = {"dose": "numeric", "age": "numeric", "species": "nominal", "setting": "nominal"}
    return {"data": "a.csv", "study": "id", "effect": MEANS, "moderators": moderators} | piece


@pytest.mark.parametrize("page", ["python.md", "baseline.md"])
def test_the_python_examples_run(page, repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(repository / "data")
    examples, names = blocks("python", f"docs/{page}"), {}
    for example in examples:
        exec(*example.values, names)
    assert examples and "mg" in names


def test_the_tutorial_prints_what_it_says(repository):
    (plan,) = (one.values[0] for one in blocks("yaml", "docs/tutorial.md")[1:])
    review = yaml.safe_load(plan)["reviews"]["tutoring"]
    del review["data"]
    found = mg.analyse(repository / "docs/tutoring.csv", **review)
    page = " ".join((repository / "docs/tutorial.md").read_text(encoding="utf-8").split())
    assert " ".join(headline(found).split()) in page and not found.checks
    group, single = sorted(subgroup.estimate for subgroup in found.tree.subgroups)
    assert f"{single:.2f} for one-to-one tutoring and {group:.2f} for groups" in page
    assert f"Its p of {found.tree.splits[0].p:.3f} " in page
