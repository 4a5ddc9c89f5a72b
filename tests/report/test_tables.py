import csv

import numpy as np
import pandas as pd
import pytest

from metagrove.report.tables import write_csv


def cells(frame, path):
    write_csv(frame, path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "-1+1", "-"])
def test_formula_like_text_stays_text(tmp_path, text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert cells(frame, tmp_path / "t.csv") == [[f"'{text}"], [f"'{text}"]]


def test_numbers_and_ordinary_text_are_untouched(tmp_path):
    frame = pd.DataFrame(
        {"y": [-0.1 - 0.2, np.nan], "level": ["-1", None], "name": ["Müller, 李", "a=b\rc"]}
    )
    before = frame.copy()
    assert cells(frame, tmp_path / "t.csv")[1:] == [
        ["-0.30000000000000004", "-1", "Müller, 李"],
        ["", "", "a=b\rc"],
    ]
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    pd.testing.assert_frame_equal(frame, before)


def test_an_empty_table_keeps_its_header(tmp_path):
    assert cells(pd.DataFrame(columns=["row", "reason"]), tmp_path / "t.csv") == [["row", "reason"]]
