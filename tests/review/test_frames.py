"""A caller's DataFrame is read as its sheet would be, and then left alone."""

import numpy as np
import pandas as pd
import pytest

import metagrove as mg


@pytest.fixture
def data():
    random = np.random.default_rng(1)
    x = random.uniform(0, 1, 30)
    study = [f"Study {at // 2}" for at in range(30)]
    return pd.DataFrame({"yi": random.normal(x, 0.2), "vi": 0.04, "x": x, "study": study})


def test_a_fit_keeps_no_view_of_the_frame(data):
    right = mg.meta_regression(data.copy(), ["x"]).tests
    values = data[["yi", "vi", "x"]].to_numpy(copy=True)
    fit = mg.meta_regression(pd.DataFrame(values, columns=["yi", "vi", "x"], copy=False), ["x"])
    values[:, 2] = values[::-1, 2]
    pd.testing.assert_frame_equal(fit.tests, right)


def test_numbers_of_dtype_object_are_numeric(data):
    right = mg.meta_regression(data, ["x"]).coefficients
    found = mg.meta_regression(data.astype({"x": object}), ["x"]).coefficients
    pd.testing.assert_frame_equal(found, right)


def test_a_word_among_measurements_is_refused(data):
    data = data.astype({"x": object})
    data.loc[7, "x"] = "unclear"
    with pytest.raises(mg.InputError, match=r"row 7, column 'x': the value is text, among numbers"):
        mg.meta_regression(data, ["x"])


def test_study_ids_are_tidied_and_may_span_columns(data):
    right = mg.meta_regression(data, study="study").coefficients
    messy = data["study"].mask(data.index % 2 == 0, data["study"].str.upper() + " ")
    parts = data.assign(a=data.index // 10, b=data.index // 2 % 5, messy=messy)
    for study in ("messy", ["a", "b"]):
        pd.testing.assert_frame_equal(mg.meta_regression(parts, study=study).coefficients, right)


@pytest.mark.parametrize("empty", ["", "  ", None])
def test_an_empty_study_id_is_refused(data, empty):
    data.loc[[3, 9], "study"] = empty
    with pytest.raises(mg.InputError, match=r"row 3, 9, column 'study': the study id is missing"):
        mg.fit_tree(data, ["x"], study="study")


def test_a_frame_and_its_file_give_the_same_review(data, tmp_path):
    data.to_csv(tmp_path / "sheet.csv", index=False)
    plan = {"study": "study", "effect": {"measure": "GEN", "yi": "yi", "vi": "vi"}}
    one, other = (mg.analyse(source, **plan) for source in (data, tmp_path / "sheet.csv"))
    assert one.pooled == other.pooled and one.influence == other.influence
    assert one.pooled.estimate == mg.meta_regression(data, study="study").coefficients.iloc[0, 0]
    assert repr(one).startswith("Evidence. 30 effects from 15 studies.")
