"""Results and the tables between rules keep to their schemas."""

import json

import jsonschema
import pandas as pd
import pytest
from pandera.errors import SchemaError

import metagrove as mg
from metagrove.effects import ReviewEffects
from metagrove.plan.analyses import Work
from metagrove.plan.load import load_plan
from metagrove.results.review import review_results
from metagrove.results.schema import results_schema
from metagrove.review import preparing
from metagrove.sheets import Source, Validated
from metagrove.stages.storing import load_prepared, save_prepared


@pytest.fixture(scope="module")
def schema(repository):
    return json.loads((repository / "workflow" / "schemas" / "results.schema.json").read_bytes())


@pytest.fixture(scope="module")
def work(repository):
    return Work("trials", load_plan(repository / "config" / "config.yaml").reviews["trials"], 1)


def test_the_published_schema_is_that_of_the_classes(schema):
    assert schema == json.loads(results_schema()), "run `make schema`"


def test_results_keep_to_the_schema(schema, work, repository):
    settings = work.review.resolved() | {"detectable": {"simulations": 0}}
    settings["trees"] = {"rules": {"permutations": 39, "resamples": 3, "leave_out": 0}}
    stored = mg.analyse(repository / settings.pop("data"), **settings).to_dict()
    jsonschema.validate(stored, schema)
    stored["outcomes"]["Death"]["pooled"]["estimate"] = "0.5"
    assert not jsonschema.Draft202012Validator(schema).is_valid(stored)


def test_the_first_releases_results_open_whole(schema, pinned):
    stored = json.loads((pinned / "format1" / "reports" / "trial" / "results.json").read_bytes())
    jsonschema.validate(stored, schema)
    assert review_results(stored).model_dump(mode="json", exclude_unset=True) == stored


def test_tables_pass_between_rules_unchanged(work, repository, tmp_path):
    validated = preparing.validate(work, Source(repository))
    save_prepared(validated, tmp_path / "validated")
    effects = preparing.compute(load_prepared(work, Validated, tmp_path / "validated"))
    save_prepared(effects, tmp_path / "effects")
    loaded = load_prepared(work, ReviewEffects, tmp_path / "effects")
    for main in preparing.compute(validated).mains:
        right = preparing.compute(validated)[main]
        pd.testing.assert_frame_equal(loaded[main].effects, right.effects)
        assert loaded[main].summary == right.summary


def test_a_table_that_breaks_its_schema_is_not_stored(work, repository, tmp_path):
    validated = preparing.validate(work, Source(repository))
    effects = preparing.compute(validated)
    effects[effects.mains[0]].effects.loc[0, "vi"] = 0.0
    validated[validated.mains[0]].studies.loc[0, "row"] = -1
    for prepared in (validated, effects):
        with pytest.raises(SchemaError):
            save_prepared(prepared, tmp_path)


def test_a_row_may_be_in_several_analyses_but_only_once_in_each(work, repository, tmp_path):
    effects = preparing.compute(preparing.validate(work, Source(repository)))
    tables = [item.effects for item in effects.items.values()]
    assert pd.concat(tables)["row"].duplicated().any()
    save_prepared(effects, tmp_path)
    tables[-1].loc[1, "row"] = tables[-1].loc[0, "row"]
    with pytest.raises(SchemaError, match="each row is listed once"):
        save_prepared(effects, tmp_path)
