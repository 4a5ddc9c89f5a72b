"""The plan that `metagrove init` proposes."""

import pytest
from sheet_helpers import HEADER, MEANS, ROWS, as_csv

from metagrove import InputError
from metagrove.plan.load import load_plan
from metagrove.sheets import propose_plan, validate_sheet


def proposed(tmp_path, text, name="My sheet (v2).csv", study="null"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    proposal = propose_plan(tmp_path / name, data=f"data/raw/{name}")
    plan = tmp_path / "config.yaml"
    plan.write_text(proposal.replace("study: FILL_IN", f"study: {study}"), encoding="utf-8")
    (review,) = load_plan(plan).reviews.values()
    validate_sheet(tmp_path / name, review.sheet_plan())
    return review


def test_roles_and_types_are_proposed(tmp_path):
    review = proposed(tmp_path, as_csv([HEADER, *ROWS, *ROWS]), study="Study")
    assert (review.measure, review.effect.columns()) == ("SMD", MEANS)
    types = {name: moderator.type for name, moderator in review.moderators.items()}
    assert types == {"Stressor": "nominal", "Dose µg": "numeric"}


@pytest.mark.parametrize(
    ("header", "row", "measure", "roles"),
    [
        ("yi,vi", "1,1", "GEN", "yi vi"),
        ("Hedges' g,SE", "1,1", "SMD", "yi sei"),
        ("r,N", "0.3,20", "ZCOR", "ri ni"),
        ("event.e,n.e,event.c,n.c", "1,9,2,9", "OR", "ai n1i ci n2i"),
        ("M1,SD1,N1,M2,SD2,N2", "1,1,9,2,1,9", "SMD", "m1i sd1i n1i m2i sd2i n2i"),
    ],
)
def test_usual_headers(header, row, measure, roles, tmp_path):
    review = proposed(tmp_path, f"{header}\n{row}\n")
    assert review.measure == measure
    assert review.effect.columns() == dict(zip(roles.split(), header.split(","), strict=True))


def test_what_cannot_be_told_is_asked_for(tmp_path):
    with pytest.raises(InputError) as caught:
        proposed(tmp_path, "a,b\n1,2\n", study="FILL_IN")
    assert [problem.message for problem in caught.value.problems] == [
        f"reviews.my_sheet_v2.{key} is still marked FILL_IN." for key in ("study", "effect")
    ]


def test_any_header_survives_as_yaml(tmp_path):
    odd = [
        "a: b",
        "# c",
        "null",
        "*d",
        'say "e"',
        "f\\g",
        "<<",
        "名前",
        "x, y",
        "line\nbreak",
        "007",
    ]
    rows = [[1, 1, *["p\nq: #" if row % 2 else "r"] * len(odd)] for row in range(6)]
    review = proposed(tmp_path, as_csv([["yi", "vi", *odd], *rows]), name="数据.csv")
    assert list(review.moderators) == [name.replace("\n", " ") for name in odd]
