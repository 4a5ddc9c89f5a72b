"""The plan's names and defaults as a JSON Schema, for editors and the workflow catalogue.

It leaves the values to the plan's reader, which takes shorthands that the classes' types do not
show, such as one name in place of a list.
"""

import yaml

from metagrove.plan.review import Plan
from metagrove.records import Record

_AS_THEY_ARE = ("$ref", "description", "default")


def config_schema() -> str:
    whole = Plan.model_json_schema()
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        **_names(whole),
        "$defs": {name: _names(part) for name, part in whole["$defs"].items()},
    }
    heading = "# Written by `make schema` from the classes in src/metagrove/plan.\n"
    return heading + yaml.safe_dump(schema, sort_keys=False, default_flow_style=None, width=100)


def _names(part: Record) -> Record:
    forms = [form for form in part.get("anyOf", ()) if form.get("type") != "null"]
    if len(forms) == 1:
        part = forms[0] | part
    kept = {key: part[key] for key in _AS_THEY_ARE if part.get(key) not in (None, [], {})}
    if "enum" in part:
        kept["examples"] = list(part["enum"])
    if "properties" in part:
        kept["properties"] = {name: _names(one) for name, one in part["properties"].items()}
    for key in ("items", "additionalProperties"):
        if part.get(key) is False:
            kept[key] = False
        elif isinstance(part.get(key), dict) and (inner := _names(part[key])):
            kept[key] = inner
    return kept


if __name__ == "__main__":
    print(config_schema(), end="")
