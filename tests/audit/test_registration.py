import copy
import hashlib
import json

import pytest

from metagrove.audit.deviations import resolved
from metagrove.audit.freezing import amend, freeze
from metagrove.audit.registration import load_registration
from metagrove.errors import InputError
from metagrove.plan.review import Plan

REVIEW = {
    "data": "data/raw/later.csv",
    "study": None,
    "effect": {"measure": "GEN", "yi": "y", "vi": "v"},
    "moderators": {"dose": "numeric", "species": "nominal"},
    "trees": {"a": {}, "b": {"seed": 3}},
}


def plan(seed=1, **changed):
    return Plan.checked({"seed": seed, "reviews": {"r": copy.deepcopy(REVIEW) | changed}})


def statuses(folder, run):
    entry = load_registration(folder).of_review(resolved(run), "r")
    return [mark.status for mark in entry.analyses]


@pytest.fixture
def folder(tmp_path):
    freeze(tmp_path, plan())
    return tmp_path


def test_the_digest_is_the_files_and_survives_line_ends_and_amendments(folder):
    file = folder / "config/preregistration.json"
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    assert amend(folder, plan(seed=2), "A reviewer asked").digest == digest
    assert hashlib.sha256(file.read_bytes()).hexdigest() == digest
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_registration(folder).digest == digest
    protocol = (folder / "config/preregistration.md").read_text()
    assert digest in protocol and "A reviewer asked" in protocol and "from 1 to 2" in protocol


def test_a_frozen_plan_is_never_overwritten(folder):
    digest = load_registration(folder).digest
    assert freeze(folder, plan()).digest == digest
    with pytest.raises(InputError, match=r"(?s)never overwritten.*seed changed from 1 to 2"):
        freeze(folder, plan(seed=2))
    assert load_registration(folder).digest == digest


def test_an_amendment_needs_a_change_and_a_reason(folder):
    with pytest.raises(InputError, match="No analysis setting has changed"):
        amend(folder, plan(title="Another title"), "Why")
    with pytest.raises(InputError, match="needs a reason"):
        amend(folder, plan(seed=2), " ")


P, X, NOT_RUN = "preregistered", "changed", "not run"


@pytest.mark.parametrize(
    ("run", "expected"),  # of the data, the baseline, and the trees
    [
        (plan(seed=2), [P, P, X, P]),
        (plan(baseline={"method": "DL"}), [P, X, P, P]),
        (plan(moderators={"species": "nominal", "dose": "numeric"}), [X, X, X, X]),
        (plan(baseline={"double_zero": "corrected"}), [P, X, X, X]),
        (plan(include={"species": ["rat"]}), [X, X, X, X]),
        (plan(trees={"a": {"c": 0}, "c": {}}), [P, P, X, X, NOT_RUN]),
    ],
)
def test_a_change_is_post_hoc_until_it_is_declared(folder, run, expected):
    assert statuses(folder, run) == ["post hoc" if s == X else s for s in expected]
    amend(folder, run, "Why")
    assert statuses(folder, run) == ["amended" if s == X else s for s in expected]


@pytest.mark.parametrize(
    ("change", "status"),
    [({"robust": "plain"}, "post hoc"), ({"rho": 0.1}, "post hoc"), ({"quadratic": "dose"}, P)],
)
def test_a_rule_tree_changes_with_the_model_of_its_subgroups(tmp_path, change, status):
    freeze(tmp_path, plan(trees={"rules": {}}))
    assert statuses(tmp_path, plan(trees={"rules": {}}, baseline=change)) == [P, "post hoc", status]


def test_the_seed_bears_on_an_outcome_that_alone_has_trees(tmp_path):
    own = {"trees": {}, "outcomes": {"plain": {}, "grown": {"trees": {"a": {}}}}}
    freeze(tmp_path, plan(**own))
    assert statuses(tmp_path, plan(seed=2, **own)) == [P, P, P, "post hoc"]


def test_what_is_only_shown_may_change_freely(folder):
    shown = {"title": "T", "label": "author", "report": {"groups": ["drug", "placebo"]}}
    run = plan(**shown, claims=[{"result": "k", "value": "3"}])
    assert not load_registration(folder).deviations(resolved(run))


@pytest.mark.parametrize("name", ["title", "label", "report", "search", "rho"])
def test_a_column_or_variant_that_is_named_like_a_display_setting_counts(folder, name):
    for run in (
        plan(include={name: "a"}),
        plan(sensitivity={name: {"rho": 0.2}}),
        plan(trees=REVIEW["trees"] | {name: {}}),
        plan(moderators=REVIEW["moderators"] | {name: "numeric"}),
    ):
        assert len(load_registration(folder).deviations(resolved(run))) == 1


def test_the_order_of_trees_counts_where_it_changes_the_primary_one(tmp_path):
    trees = {"a": {}, "b": {"seed": 3}, "fixed": {}}
    freeze(tmp_path, plan(trees=trees))
    assert statuses(tmp_path, plan(trees={"fixed": {}} | trees)) == [P] * 5
    assert statuses(tmp_path, plan(trees={"b": {}} | trees)) == [P, P, *["post hoc"] * 3]


def test_the_order_of_preferences_is_a_setting(tmp_path):
    ranks = {"scale": ["a", "b"], "rater": ["self", "other"]}
    freeze(tmp_path, plan(select={"within": "id", "prefer": ranks}))
    run = plan(select={"within": "id", "prefer": dict(reversed(ranks.items()))})
    assert statuses(tmp_path, run) == ["post hoc"] * 4


def test_the_order_of_choices_counts_where_one_overrides_another(tmp_path):
    rho, rats = {"low": {"rho": 0.2}}, {"none": {"exclude": {"species": "rat"}}}
    choices = {"a": rho, "b": {"high": {"rho": 0.8}}}
    for name, both, status in (("one", choices, "post hoc"), ("two", choices | {"b": rats}, P)):
        freeze(tmp_path / name, plan(multiverse=both))
        run = plan(multiverse=dict(reversed(both.items())))
        assert statuses(tmp_path / name, run) == [P] * 4 + [status]


WHOLE = {
    "trees": {},
    "outcomes": {"pain": {"include": {"what": "pain"}}, "sleep": {"include": {"what": "sleep"}}},
    "sensitivity": {"common": {"baseline": {"method": "FE"}}},
    "multiverse": {"rho": {"low": {"rho": 0.2}, "high": {"rho": 0.8}}},
}
EVERYTHING = ["data", "baseline", "outcomes.pain", "outcomes.sleep", "sensitivity.common"]


@pytest.mark.parametrize(
    ("change", "affected", "sentence"),
    [
        (
            {"outcomes": WHOLE["outcomes"] | {"sleep": {"include": {"what": "rest"}}}},
            ["outcomes.sleep"],
            "of the outcome “sleep” was changed from “sleep” to “rest”.",
        ),
        (
            {"sensitivity": WHOLE["sensitivity"] | {"rats": {"exclude": {"species": "dog"}}}},
            ["sensitivity.rats"],
            "The sensitivity analysis “rats” was added (without rows where “species” was dog).",
        ),
        ({"sensitivity": {}}, ["sensitivity.common"], "analysis “common” was dropped."),
        (
            {"multiverse": {"rho": {"low": {"rho": 0.2}}}},
            ["multiverse"],
            "The option “high” of the multiverse’s choice “rho” was dropped.",
        ),
        (
            {"exclude": {"year": {"max": 1990}}},
            [*EVERYTHING, "multiverse"],
            "Rows where “year” was at most 1990 were excluded too.",
        ),
    ],
)
def test_outcomes_variants_and_the_multiverse_are_registered(tmp_path, change, affected, sentence):
    freeze(tmp_path, plan(**WHOLE))
    entry = load_registration(tmp_path).of_review(resolved(plan(**WHOLE | change)), "r")
    assert [mark.analysis for mark in entry.analyses if mark.status != P] == affected
    assert [sentence in deviation.text for deviation in entry.deviations] == [True]


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ({"rho": 0.3}, "The assumed correlation within studies was changed from 0.5 to 0.3."),
        ({"cluster": "lab"}, "The cluster identifier was set to “lab”."),
        (
            {"include": {"year": {"min": 1990}}},
            "only rows where “year” was at least 1990 were included.",
        ),
        ({"join": {"sheet": "Studies", "by": "id"}}, "The list of joined sheets was added."),
        (
            {"corrections": {"row": 3, "column": "n", "was": 4, "value": 40, "reason": "a typo"}},
            "A correction of “n” in row 3 from “4” to “40” was added.",
        ),
        (
            {"trees": {"a": {"search": "rules"}, "b": {"seed": 3}}},
            "The search of the tree “a” was changed from meta-CART to the rule search.",
        ),
    ],
)
def test_one_change_reads_as_one_sentence(folder, change, sentence):
    (deviation,) = load_registration(folder).deviations(resolved(plan(**change)))
    assert deviation.text.endswith(sentence)


def test_every_amendment_keeps_its_reason_even_when_it_is_undone(folder):
    for method, reason in (("DL", "First"), ("PM", "Second"), (None, "Third")):
        run = plan(baseline={"method": method} if method else {})
        entry = amend(folder, run, reason).of_review(resolved(run), "r")
    assert [amendment.reason for amendment in entry.amendments] == ["First", "Second", "Third"]
    assert entry.amendments[1].changes == [
        "The pooling method was changed from the DerSimonian–Laird method to the Paule–Mandel "
        "method."
    ]
    assert not entry.deviations


def test_an_amendment_covers_only_what_it_declared(folder):
    amend(folder, plan(seed=2), "First")
    amend(folder, plan(seed=2, baseline={"method": "DL"}), "Second")
    run = resolved(plan(seed=2, baseline={"method": "PM", "test": "z"}))
    listed = load_registration(folder).of_review(run, "r").deviations
    assert [(d.setting, d.run, d.reason) for d in listed] == [
        ("seed", 2, "First"),
        ("reviews.r.baseline.method", "PM", None),
        ("reviews.r.baseline.test", "z", None),
    ]


def test_amendments_belong_to_one_frozen_plan(folder):
    amend(folder, plan(seed=2), "Why")
    file = folder / "config/preregistration.json"
    file.write_text(file.read_text().replace('"seed": 1', '"seed": 2'))
    with pytest.raises(InputError, match="amends the plan with digest"):
        load_registration(folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 2}, "newer metagrove"),
        ({"format": 1, "plan": {"x": 1}}, "damaged"),
        ([], "damaged"),
    ],
)
def test_a_newer_or_damaged_frozen_plan_is_refused(folder, content, message):
    (folder / "config/preregistration.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_registration(folder)
