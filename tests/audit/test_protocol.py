import json
import shutil

import pytest
from markdown_it import MarkdownIt

from metagrove.audit import protocol
from metagrove.audit.freezing import amend, freeze
from metagrove.audit.opening import open_plan, standing_lines
from metagrove.audit.registration import load_registration
from metagrove.errors import InputError
from metagrove.plan.review import Plan

TEXT = "config/preregistration.md"


def plan(seed=1, **changed):
    review = {"data": "later.csv", "study": "s", "effect": {"measure": "GEN", "yi": "y", "vi": "v"}}
    return Plan.checked({"seed": seed, "reviews": {"r": review | changed}})


@pytest.fixture
def folder(tmp_path):
    freeze(tmp_path, plan())
    amend(tmp_path, plan(2), "The first reason")
    amend(tmp_path, plan(3), "The second reason")
    return tmp_path


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def fault(folder):
    return protocol.fault(protocol.read(folder), load_registration(folder))


@pytest.mark.parametrize(
    ("file", "old", "new", "found"),
    [
        (TEXT, "seed 1", "seed 7", "the frozen plan was edited"),
        (TEXT, "# Analysis plan", "# Analysis plan\n\nWe expect a benefit.", "the frozen plan"),
        (TEXT, "first reason", "better reason", "amendment 1 was edited"),
        (TEXT, "## Amendment 2", "## Note", "amendment 2 was edited"),
        (TEXT, "from 2 to 3.", "from 2 to 3.\n\n## Amendment 3, today", "amendment 2 was edited"),
        ("config/amendments.json", "first reason", "better reason", "another date or reason"),
        ("config/amendments.json", '"seed": 3', '"seed": 4', "another plan than amendment 2"),
        ("config/amendments.json", '"protocol"', '"hidden"', "amendment 2 was edited"),
    ],
)
def test_an_edited_text_is_found_and_never_built_upon(folder, file, old, new, found):
    assert fault(folder) is None
    edit(folder / file, old, new)
    assert found in fault(folder)
    assert found in standing_lines(plan(3), load_registration(folder), folder)[-1]
    for attempt in (lambda: freeze(folder, plan(3)), lambda: amend(folder, plan(4), "Why")):
        with pytest.raises(InputError, match="not as it was written"):
            attempt()
    assert new in (folder / file).read_text()


def test_the_deposited_digest_covers_the_text(folder):
    frozen = json.loads((folder / "config/preregistration.json").read_text())
    assert frozen["protocol"] == protocol.part_digest(protocol.frozen_part(frozen["plan"]))


def test_other_line_ends_are_no_edit_and_a_lost_text_is_written_again(folder):
    text = (folder / TEXT).read_bytes()
    (folder / TEXT).write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n")
    assert fault(folder) is None
    (folder / TEXT).unlink()
    freeze(folder, plan(3))
    assert (folder / TEXT).read_bytes() == text


def test_a_users_own_text_is_not_overwritten(tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / TEXT).write_text("My draft")
    with pytest.raises(InputError, match="would be overwritten"):
        freeze(tmp_path, plan())
    assert (tmp_path / TEXT).read_text() == "My draft" and load_registration(tmp_path) is None


def test_the_text_of_the_first_release_stays_word_for_word(pinned, tmp_path):
    shutil.copytree(pinned / "format1/project/config", tmp_path / "config")
    registered = (tmp_path / TEXT).read_text()
    edit(tmp_path / "config/config.yaml", "seed: 4", "seed: 5")
    amend(tmp_path, open_plan(tmp_path / "config/config.yaml", tmp_path)[0], "Once more")
    assert (tmp_path / TEXT).read_text().startswith(registered) and fault(tmp_path) is None
    edit(tmp_path / TEXT, "from 4 to 5", "from 4 to 6")
    assert "amendment 2" in fault(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <!-- hidden",
        "![a](b.png) [c](d) <https://example.org>",
        "*a* _b_ __c__ `d` ~~e~~ &amp; \\* #",
        "1. a\n\n## Amendment 1, 2001-01-01\n- b\n===\n    code",
    ],
)
def test_a_users_text_stays_text(tmp_path, text):
    settings = {"title": text, "include": {text: text}, "moderators": {text: "nominal"}}
    freeze(tmp_path, plan(**settings))
    amend(tmp_path, plan(**settings, sensitivity={text: {"exclude": {text: text}}}), text)
    assert fault(tmp_path) is None
    tokens = MarkdownIt().enable(["strikethrough", "table"]).parse((tmp_path / TEXT).read_text())
    lines = [token.children for token in tokens if token.type == "inline"]
    with_text = [line for line in lines if any(" ".join(text.split()) in t.content for t in line)]
    assert len(with_text) >= 4
    assert {token.type for line in with_text for token in line} <= {
        "text",
        "strong_open",
        "strong_close",
    }
    assert sum(token.type == "heading_open" for token in tokens) == 5
    assert not any("html" in token.type for line in [tokens, *lines] for token in line)


def test_what_a_variant_takes_away_is_printed(tmp_path):
    bare = {"aggregate": None, "baseline": {"test": None}, "trees": {}}
    freeze(tmp_path, plan(aggregate={}, sensitivity={"first": bare}))
    amend(tmp_path, plan(aggregate={}, sensitivity={"first": bare, "second": bare}), "Why")
    text = (tmp_path / TEXT).read_text()
    for printed in (
        "aggregate: null",
        "test: null",
        "trees: {}",
        "tests and intervals at its default",
    ):
        assert text.count(printed) == 2
    assert "several effects" not in text


def test_the_frozen_settings_show_that_there_is_no_tree_and_no_regression(tmp_path):
    freeze(tmp_path, plan(moderators={"x": "numeric"}, trees={}, baseline={"moderators": []}))
    text = (tmp_path / TEXT).read_text()
    assert "trees: {}" in text and "moderators: []" in text
