"""One review, and the whole plan."""

import re
import unicodedata
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from metagrove.errors import did_you_mean
from metagrove.plan.base import Section, Text
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.claims import Claim
from metagrove.plan.sheet import SheetPlan
from metagrove.plan.simulation import DetectableSettings, Simulation
from metagrove.plan.tree import Seed, TreeSettings

DEFAULT_SEED = 0
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(
            "this names files and folders, so use up to 64 of the letters A to Z, digits, _ and -, "
            "with a letter or digit first"
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise ValueError("Windows allows no folder of this name; choose another")
    return name


def folder_name_from(text: str) -> str:
    """A name for a review that the plan accepts."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain.lower()).strip("_")[:64]
    return (
        name
        if name not in ("", "simulations") and not _WINDOWS_DEVICE.fullmatch(name)
        else "review"
    )


def _distinct_folders(entries: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for name in entries:
        if seen.setdefault(name.lower(), name) != name:
            raise ValueError(
                f"'{seen[name.lower()]}' and '{name}' are one folder on macOS and Windows; "
                "rename one"
            )
    return entries


def _review_name(name: str) -> str:
    if name.lower() == "simulations":
        raise ValueError("reports/simulations holds the simulations; choose another name")
    return name


Name = Annotated[Text, AfterValidator(_folder_name)]
ReviewName = Annotated[Name, AfterValidator(_review_name)]
_Distinct = AfterValidator(_distinct_folders)


class Review(SheetPlan):
    title: Text | None = None  # None: the review's name
    baseline: BaselineSettings = Field(default_factory=lambda: BaselineSettings.checked({}))
    trees: Annotated[dict[Name, TreeSettings], _Distinct] = Field(
        default_factory=lambda: {
            model: TreeSettings.checked({"model": model}) for model in ("fixed", "random")
        }
    )
    detectable: DetectableSettings = Field(default_factory=lambda: DetectableSettings.checked({}))
    claims: list[Claim] = Field(default=[])

    @property
    def measure(self) -> str:
        return self.effect.measure

    def sheet_plan(self) -> SheetPlan:
        """The slice that reading the sheet and computing effects depend on."""
        return SheetPlan(**{name: getattr(self, name) for name in SheetPlan.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _trees_need_moderators(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.get("moderators"):
            return {"trees": {}, **given}
        return given

    @field_validator("trees", mode="before")
    @classmethod
    def _fixed_means_fixed(cls, trees: Any) -> Any:
        """A tree that is called `fixed` must not be a random-effects tree by omission."""
        if isinstance(trees, dict) and isinstance(trees.get("fixed"), dict):
            return trees | {"fixed": {"model": "fixed", **trees["fixed"]}}
        return trees

    @model_validator(mode="after")
    def _analyses_have_their_moderators(self) -> Self:
        faults = [
            f"the baseline names '{name}', which is not under `moderators`. "
            + did_you_mean(name, [*self.moderators])
            for name in self.baseline.named_moderators()
            if name not in self.moderators
        ]
        if self.trees and not self.moderators:
            faults.append("a tree needs `moderators`; list some, or remove `trees`")
        if faults:
            raise ValueError(" ".join(fault.strip() for fault in faults))
        return self


class Plan(Section):
    seed: Seed = DEFAULT_SEED
    reviews: Annotated[dict[ReviewName, Review], _Distinct] = Field(default={})
    simulations: Annotated[dict[Name, Simulation], _Distinct] = Field(default={})

    @field_validator("reviews")
    @classmethod
    def _titled(cls, reviews: dict[str, Review]) -> dict[str, Review]:
        return {
            name: review.model_copy(update={"title": review.title or name})
            for name, review in reviews.items()
        }

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.reviews and not self.simulations:
            raise ValueError("the plan is empty; add `reviews:` or `simulations:`")
        return self
