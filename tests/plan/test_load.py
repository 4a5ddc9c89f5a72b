"""Plans as people type them."""

import pytest

from metagrove import InputError
from metagrove.plan.analyses import Work, expand
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan
from metagrove.plan.sheet import SheetPlan

PLAN = """seed: 7
reviews:
  first:
    data: data/raw/sheet.csv
    study: paper
    effect: {measure: SMD, yi: g, vi: v}
    moderators:
      dose: {type: ordinal, levels: [low, high]}
    trees:
      random: {lookahead: true, cp: 0.00001}
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        path = tmp_path / "config.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_plan(path, shown="config.yaml")

    return loaded


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + PLAN,
        PLAN.replace("\n", "\r\n"),
        PLAN.replace("  ", "\t"),
        PLAN.replace("  ", "\xa0\xa0"),
        PLAN.replace(": ", ":\t").replace("\n", "\t\n"),
        PLAN.replace("0.00001", "1e-5").replace("true", "yes").replace("seed: 7", "seed: 007"),
        PLAN.replace("data/raw/sheet", r".\data\raw\sheet"),
        PLAN.replace("SMD", "smd").replace("ordinal", "Ordinal"),
        PLAN + "    baseline:\n    include:\nsimulations:\n",
    ],
)
def test_variations_give_the_same_plan(typed, load):
    assert load(typed) == load(PLAN)


def test_levels_stay_as_typed(load):
    levels = ["yes", "No", "on", "off", "007", "1.10", "1e3", "null", "None", "2020-01-02", "1:2"]
    plan = load(PLAN.replace("low, high]", ", ".join(levels) + "], rename: {no: 010}"))
    dose = plan.reviews["first"].moderators["dose"]
    assert (dose.levels, dose.rename) == (levels, {"no": "010"})


def test_defaults_and_independence(load):
    review = load(PLAN.split("    trees")[0].replace("paper", "null")).reviews["first"]
    assert (review.study, review.title) == (None, "first")
    assert [(name, tree.search, tree.model) for name, tree in review.trees.items()] == [
        ("rules", "rules", "random"),
        ("random", "cart", "random"),
        ("fixed", "cart", "fixed"),
    ]
    assert load(PLAN + "      fixed:\n").reviews["first"].trees["fixed"].model == "fixed"
    assert load(PLAN.split("    moderators")[0]).reviews["first"].trees == {}
    assert load("simulations:\n  a: {k: 10, n: 30}").reviews == {}


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("seed", "sed", 1, "Did you mean 'seed'?"),
        ("levels", "levls", 8, "Did you mean 'levels'?"),
        ("lookahead", "Look_ahead", 10, "Did you mean 'lookahead'?"),
        ("vi: v", "vi: v, flip: {column: a, revers: b}", 6, "Did you mean 'reverse'?"),
        ("study: paper", "study: paper\n    study: id", 6, "already set in line 5"),
        ("study: paper", "study:", 5, "`study: null`"),
        ("    study: paper\n", "", 3, "`study: null`"),
        ("    study", "\tstudy", 5, "indented with a tab"),
        ("data/raw/sheet.csv", r'"data\raw\new.csv"', 4, "backslash"),
        ("data/raw/sheet.csv", r'"data\sheet.csv"', 4, "backslash"),
        ("data/raw", "reports", 4, "overwritten"),
        ("paper", "a: b", 5, "put quotes"),
        ("first", "../up", 3, "files and folders"),
        ("first", "Simulations", 3, "another name"),
        ("random:", "a/b:", 10, "files and folders"),
        ("      random:", "      Random: {}\n      random:", 9, "one folder"),
        ("0.00001", "0,5", 10, "decimal point"),
        ("SMD", "SDM", 6, "is not one of"),
        ("yi: g, vi: v", "m1i: a, sd1i: b, n1i: c, m2i: d, n2i: e", 6, "also needs sd2i"),
        ("vi: v", "vi: v, routes: [{ti: t, ni: n}]", 6, "no route uses yi, vi"),
        ("vi: v", "vi: v, xi: x", 6, "no use for xi"),
        ("yi: g, vi: v", "fi: f, ni: n", 6, "F has no sign"),
        ("vi: v", "vi: v, direction: d", 6, "use `flip`"),
        ("low, high", "low, low", 8, "listed twice"),
        ("    trees", "    baseline: {reference: {dos: low}}\n    trees", 3, "mean 'dose'?"),
        ("    trees", "    include: {year: {min: 9, max: 1}}\n    trees", 9, "min is above"),
        ("    trees", "    encoding: klingon\n    trees", 9, "cp1252"),
        (PLAN, "# nothing\n", 1, "empty"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, line, words, load):
    with pytest.raises(InputError) as caught:
        load(PLAN.replace(old, new))
    (problem,) = caught.value.problems
    assert problem.file == f"config.yaml, line {line}"
    assert words in str(problem)


def test_one_message_lists_every_fault(load):
    text = PLAN.replace("7", "x").replace("first", "a b").replace("cp:", "cpp:") + "seed: 1\n"
    with pytest.raises(InputError) as caught:
        load(text)
    lines = [int(problem.file.split()[-1]) for problem in caught.value.problems]
    assert lines == [1, 3, 10, 11]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("title: é".encode("cp1252"), "UTF-8"),
        ("a: &a [*a]", "circle"),
        ("[" * 5000, "too deeply"),
        ("- a list", "name: value"),
        (
            "".join(f"a{n}: &a{n} [{(f'*a{n - 1},' if n else '1,') * 9}]\n" for n in range(9)),
            "values",
        ),
    ],
    ids=range(5),
)
def test_files_that_are_no_plan(text, words, load):
    with pytest.raises(InputError, match=words):
        load(text)


def test_the_resolved_plan_validates_back(pinned, repository):
    for path in [*(pinned / "plans").iterdir(), repository / "config" / "config.yaml"]:
        plan = load_plan(path)
        assert Plan.model_validate(plan.model_dump(mode="json")) == plan
        for review in plan.reviews.values():
            part = review.sheet_plan()
            assert SheetPlan.checked(part.model_dump(mode="json")) == part


def test_outcomes_and_variants_are_validated_once_and_a_copy_forgets_them():
    review = {
        "data": "a.csv",
        "study": None,
        "effect": {"measure": "GEN", "vi": "v"},
        "outcomes": {"a": {"effect": {"yi": "a"}}},
        "sensitivity": {"common": {"baseline": {"method": "FE"}}},
    }
    review = load_plan({"reviews": {"r": review}}).reviews["r"]
    first, again = (expand(Work("r", review, 0)) for _ in range(2))
    assert first[0].settings is again[0].settings and first[1].settings is again[1].settings
    moved = review.model_copy(update={"data": "b.csv"})
    assert Work("r", moved, 0).files() == ["b.csv"]
