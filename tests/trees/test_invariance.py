"""What must not change a tree."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from trees.brute_force import BruteForce
from trees.made_up import MIXED, job_of, mixed_review, quick_fit

import metagrove as mg
from metagrove.plan.tree import TreeSettings

EVERY_STEP = {"replicates": 7, "permutations": 120, "resamples": 9, "leave_out": 11}
KINDS = [
    {"model": model, "lookahead": lookahead}
    for model in ("random", "fixed")
    for lookahead in (False, True)
]


def whole_job(data, kind, batches=1, threads=1, **settings):
    job = job_of(data, MIXED, TreeSettings(**{**EVERY_STEP, **kind, **settings}), study="study")
    searches = [job.search(batch, batches, threads) for batch in reversed(range(batches))]
    follow_ups = [job.follow_up(searches, batch, batches, threads) for batch in range(batches)]
    return job.finish(searches, follow_ups)


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_threads_batches_and_row_order_change_no_digit(kind, dependent):
    data = mixed_review(4, 50, effect=1.2, missing=0.05, dependent=dependent).round(2)
    expected = whole_job(data, kind).to_dict()
    assert expected["leaves"] > 1
    assert whole_job(data, kind, batches=3, threads=2).to_dict() == expected
    assert whole_job(data, kind, batches=13).to_dict() == expected
    shuffled = data.sample(frac=1, random_state=1)
    expected["membership"] = np.array(expected["membership"])[shuffled.index].tolist()
    assert whole_job(shuffled, kind).to_dict() == expected


def test_renaming_studies_changes_nothing():
    data = mixed_review(2, 60, effect=1, dependent=True)
    renamed = data.assign(study=[f"S{99 - study}" for study in data["study"]])
    pd.testing.assert_frame_equal(*(quick_fit(d, study="study").cv for d in (data, renamed)))


def test_the_seed_changes_the_folds():
    data = mixed_review(1)
    assert not quick_fit(data, seed=1).cv.equals(quick_fit(data, seed=2).cv)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-13), (0, 1e14), (0, -1)])
def test_units_change_nothing(kind, shift, scale):
    data = mixed_review(5, 50, effect=1)
    moved = data.assign(yi=shift + scale * data["yi"], vi=scale**2 * data["vi"])
    before, after = (quick_fit(d, **kind, permutations=50) for d in (data, moved))
    assert after.path["split"].tolist() == before.path["split"].tolist()
    assert after.path["q_between"].tolist() == approx(before.path["q_between"].tolist(), rel=1e-7)
    assert after.cv.to_numpy() == approx(before.cv.to_numpy(), rel=1e-6)
    assert after.p_permutation == before.p_permutation


@pytest.mark.parametrize("model", ["random", "fixed"])
@pytest.mark.parametrize("heavy", [[0], [7], [3, 20]])
def test_rows_of_almost_no_variance_leave_q_between_right(model, heavy):
    data = mixed_review(6, 40, effect=1)
    data.loc[heavy, "vi"] = 1e-10
    tree = quick_fit(data, model=model, c=0)
    partition = [np.flatnonzero(tree.membership == group) for group in range(tree.leaves)]
    truth = BruteForce(data, MIXED, model)
    assert tree.q_between == approx(truth.q_between(partition), rel=1e-6)
    first = truth.q_between(truth.grow(max_splits=1)[1][1])
    job = job_of(data, MIXED, TreeSettings(model=model))
    assert job.path.score[0] == approx(first, rel=1e-6)


def test_ids_that_never_repeat_are_independent_rows():
    data, settings = mixed_review(7, effect=1), {"permutations": 60, "adjust": True}
    assert (
        quick_fit(data, study="study", **settings).to_dict()
        == quick_fit(data, **settings).to_dict()
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_quick_verdict_is_that_of_the_whole_job(seed):
    data = mixed_review(seed, 40, effect=0.6, dependent=seed % 2)
    kind = KINDS[seed % 3]
    job = job_of(data.assign(yi=0.0), MIXED, TreeSettings(**EVERY_STEP, **kind), study="study")
    verdict = job.with_effects(data["yi"].to_numpy()[job.inputs.rows]).verdict()
    tree = whole_job(data, kind, adjust=False, resamples=0, leave_out=0)
    assert verdict.supported == tree.supported
    assert verdict.moderators == (tree.moderators if tree.supported else ())


def test_an_untested_tree_is_not_supported_in_a_variant_either():
    skipped = {"permutations": 0, "adjust": False, "resamples": 0, "leave_out": 0, "replicates": 1}
    result = mg.analyse(
        mixed_review(1, 40, effect=2),
        study="study",
        effect={"measure": "SMD", "yi": "yi", "vi": "vi"},
        moderators={"b1": "nominal"},
        trees={"untested": skipped},
        sensitivity={"same": {"baseline": {"method": "DL"}}, "part": {"include": {"b2": ["no"]}}},
    )
    assert result.tree.verdict == "untested"
    for variant in result.sensitivity.values():
        finding = variant.trees["untested"]
        assert (finding.supported, finding.moderators, finding.holds) == (None, ["b1"], True)


@pytest.mark.parametrize("search", ["cart", "rules"])
def test_a_p_that_equals_alpha_but_for_rounding_is_significant(search):
    alpha, data = 0.3 / 3, mixed_review(1, 40, effect=2)
    assert alpha < 1 / 10
    job = job_of(
        data, MIXED, TreeSettings(search=search, alpha=alpha, permutations=9, adjust=False)
    )
    tree = job.run(1)
    assert (tree.p_permutation, tree.supported, job.verdict().supported) == (1 / 10, True, True)
