"""A review's effect measure: its names, and its estimates on the scale that readers know."""

from metagrove.measures import MEASURES
from metagrove.report import words


class Scale:
    def __init__(self, measure: str, as_coded: bool = False) -> None:
        entry = MEASURES[measure]
        full = entry.words.replace("'", "’")
        short = full.partition(" (")[0]
        # An SMD that came ready-made in the sheet may be Cohen's d as well as Hedges' g.
        self.name = short if as_coded and measure == "SMD" else full
        self.title = words.capital(short)  # of an axis
        self.back_name = entry.back_words or ""
        self.null = 0.0 if entry.signed else None
        self._transform = entry.back_transform

    @classmethod
    def of(cls, results: words.Result) -> "Scale":
        routes = results["accounting"]["routes"]
        return cls(results["measure"], any(row["route"].startswith("given") for row in routes))

    def back(self, value: float | None) -> float | None:
        return None if value is None or self._transform is None else self._transform(value)

    def back_estimate(
        self, value: float | None, low: float | None, high: float | None, kind: str = ""
    ) -> str:
        return words.estimate(self.back(value), self.back(low), self.back(high), kind)

    def with_back(self, row: words.Result, *keys: str) -> dict[str, object]:
        """A table's row, and the named values again on the familiar scale."""
        prefix = self.back_name.replace(" ", "_")
        return {**row, **{f"{prefix}_{key}": self.back(row[key]) for key in keys if prefix}}
