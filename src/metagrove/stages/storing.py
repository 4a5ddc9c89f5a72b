"""What passes between rules, as files: Parquet for tables, JSON for the rest, and no pickle."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pandas as pd
from pyarrow.parquet import ParquetFile
from pydantic import TypeAdapter

from metagrove.plan.analyses import Work
from metagrove.records import read_json, write_json
from metagrove.review.preparing import Prepared

Item = TypeVar("Item")
_INDEX = "prepared.json"


def save_prepared(prepared: Prepared[Any], folder: Path) -> None:
    _validate(prepared)
    plain: dict[str, dict[str, Any]] = {key: {} for key in prepared.items}
    folder.mkdir(parents=True, exist_ok=True)
    for key, item in prepared.items.items():
        for field in fields(item):
            value = getattr(item, field.name)
            if isinstance(value, pd.DataFrame):
                value.to_parquet(folder / f"{field.name}-{key}.parquet", index=False)
            else:
                plain[key][field.name] = value
    write_json(
        folder / _INDEX, {"values": prepared.values, "empty": prepared.empty, "items": plain}
    )


def _validate(prepared: Prepared[Any]) -> None:
    # Imported here, since pandera takes 0.1 s and only the two steps that write tables need it.
    from metagrove.effects.schema import EXCLUDED, STUDIES, effects_schema, validate_together

    moderators = {one.data_key: tuple(one.settings.moderators) for one in prepared.declared}
    for names in dict.fromkeys(moderators.values()):
        items = [item for key, item in prepared.items.items() if moderators[key] == names]
        schemas = {"studies": STUDIES, "excluded": EXCLUDED, "effects": effects_schema(names)}
        for name, schema in schemas.items():
            validate_together(schema, [getattr(one, name) for one in items if hasattr(one, name)])


def load_prepared(work: Work, kind: type[Item], folder: Path) -> Prepared[Item]:
    index, types = read_json(folder / _INDEX), get_type_hints(kind)
    readers = {name: TypeAdapter(held) for name, held in types.items() if held is not pd.DataFrame}

    def value(key: str, name: str) -> Any:
        if name in readers:
            return readers[name].validate_python(index["items"][key][name])
        with ParquetFile(folder / f"{name}-{key}.parquet") as file:
            return file.read(use_threads=False).to_pandas(use_threads=False)

    items = {key: kind(**{name: value(key, name) for name in types}) for key in index["items"]}
    return Prepared(work, index["values"], items, index["empty"])


def stored_values(folder: Path) -> Any:
    return read_json(folder / _INDEX)["values"]


def save_parts(parts: list[dict[str, Any]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for at, part in enumerate(parts):
        np.savez(folder / f"{at}.npz", **part)


def load_parts(folder: Path, count: int) -> list[dict[str, Any]]:
    parts = []
    for at in range(count):
        with np.load(folder / f"{at}.npz") as arrays:
            parts.append(dict(arrays))
    return parts
