"""`init` under the headers of many fields and languages, each over cells that fit them."""

from pathlib import Path

import pytest
from proposal_helpers import proposal, trials

from metagrove.text import column_letter

LINES = (
    (Path(__file__).parents[1] / "data/proposal/headers.txt").read_text("utf-8").splitlines()[1:]
)
MEANS = "m1i=m1 sd1i=s1 n1i=n1 m2i=m2 sd2i=s2 n2i=n2"
USUAL = {
    "means": MEANS,
    "prepost": f"{MEANS} pre_m1i=pre1 pre_sd1i=pres1 pre_m2i=pre2 pre_sd2i=pres2",
    "counts": "ai=e1 n1i=n1 ci=e2 n2i=n2",
    "share": "xi=e ni=n",
    "ratio": "estimate=rr ci_low=rlow ci_high=rhigh",
}


@pytest.fixture(scope="module")
def cells():
    return trials()


@pytest.mark.parametrize("line", LINES)
def test_each_quantity_gets_its_role(line, cells, tmp_path):
    header, columns, roles = line.split(" | ")
    header, columns = f"ID,Year,{header}", f"id year {columns}"
    review, doubt = proposal(tmp_path, cells, header, columns)
    holds = {}
    for at, (name, quantity) in enumerate(zip(header.split(","), columns.split(), strict=True)):
        holds[name] = holds[f"{name} ({column_letter(at)})"] = quantity
    found = {
        role: holds[name]
        for role, name in review["effect"].items()
        if str(name) in holds and role != "measure"
    }
    expected = roles.removesuffix(" ?")
    assert found == dict(pair.split("=") for pair in USUAL.get(expected, expected).split())
    assert bool(doubt) == roles.endswith("?")
