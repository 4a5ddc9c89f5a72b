"""The JSON Schema of results.json, which follows from the results' classes."""

from pydantic import TypeAdapter

from metagrove.records import to_json
from metagrove.results.review import ReviewResults
from metagrove.results.simulation import SimulationResults


def results_schema() -> str:
    schema = TypeAdapter(ReviewResults | SimulationResults).json_schema()
    for part in schema["$defs"].values():
        part.pop("additionalProperties", None)  # a later release may add keys
        for field in part.get("properties", {}).values():
            field.pop("title", None)  # it only repeats the key
    return to_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}).decode()


if __name__ == "__main__":
    print(results_schema(), end="")
