"""One review, and the whole plan."""

import re
import unicodedata
from functools import cached_property, reduce
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from metagrove.errors import did_you_mean
from metagrove.plan.base import Section, Text, Texts
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.changes import (
    VARIANT_KEYS,
    Change,
    Place,
    changed,
    each_valid,
    merged,
    without_defaults,
)
from metagrove.plan.claims import Claim
from metagrove.plan.effect import Effect
from metagrove.plan.report import ReportSettings
from metagrove.plan.sheet import SheetPlan, with_control_arm
from metagrove.plan.simulation import DetectableSettings, Simulation
from metagrove.plan.tree import CART_ONLY, DEFAULT_RHO, Rho, Seed, TreeSettings

DEFAULT_SEED = 0
MAX_OUTCOMES = 200
MAX_VARIANTS = 100
MAX_SPECIFICATIONS = 20_000  # of one outcome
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
Label = Annotated[Text, Field(min_length=1, max_length=200)]

_RHO: TypeAdapter[float] = TypeAdapter(Rho)
_INHERIT_RHO = ("baseline", "aggregate")
# The default trees. A tree that is called `fixed` must not be a random-effects tree by omission.
_NAMED_TREES = {"rules": {"search": "rules"}, "random": {}, "fixed": {"model": "fixed"}}


def _usual_trees() -> dict[str, Any]:
    return {name: dict(settings) for name, settings in _NAMED_TREES.items()}


def _by_name(name: str, tree: Any) -> dict[str, str]:
    is_cart = isinstance(tree, dict) and not tree.keys().isdisjoint(CART_ONLY)
    return {} if name == "rules" and is_cart else _NAMED_TREES.get(name, {})


class Settings(SheetPlan):
    """All that one analysis needs: a review's outcome under one variant."""

    title: Text | None = None  # None: its name
    rho: Rho = DEFAULT_RHO
    baseline: BaselineSettings
    trees: Annotated[dict[Name, TreeSettings], _Distinct]
    detectable: DetectableSettings = Field(default_factory=lambda: DetectableSettings.checked({}))
    report: ReportSettings = Field(default_factory=ReportSettings)

    @property
    def measure(self) -> str:
        return self.effect.measure

    @property
    def primary_tree(self) -> str | None:
        """The first rule tree, or else the first random-effects tree, or else the first."""

        def rank(name: str) -> tuple[bool, bool]:
            tree = self.trees[name]
            return tree.search != "rules", tree.model != "random"

        return min(self.trees, key=rank, default=None)

    @property
    def planted_trees(self) -> list[str]:
        """Those that get a detectable effect. Beside a rule tree, meta-CART's says little."""
        search = self.trees[self.primary_tree].search if self.primary_tree else None
        return [name for name, tree in self.trees.items() if tree.search == search]

    def resolved(self) -> dict[str, Any]:
        """Every default written out. Claims belong to the manuscript, and come after results."""
        return self.model_dump(mode="json", exclude={"claims"})

    def sheet_plan(self) -> SheetPlan:
        """The slice that reading the sheet and computing effects depend on."""
        return SheetPlan.model_construct(
            **{name: getattr(self, name) for name in SheetPlan.model_fields}
        )

    @cached_property
    def written(self) -> dict[str, Any]:
        """These settings as values for a change to be laid over. Defaults stay open in them."""
        values = self.model_dump(mode="json", include=set(Settings.model_fields))

        def reopened(section: Section, *keep: str) -> dict[str, Any]:
            own_rho = getattr(section, "rho", self.rho) != self.rho
            fewest = without_defaults(section, ("rho", *keep))
            return {key: value for key, value in fewest.items() if key != "rho" or own_rho}

        for name in ("effect", *_INHERIT_RHO):
            if section := getattr(self, name, None):
                values[name] = reopened(section)
        values["trees"] = {
            name: reopened(tree, *["model"] * (name == "fixed"), "search")
            for name, tree in self.trees.items()
        }
        return values

    def __copy__(self) -> Self:
        copy = super().__copy__()
        for cached in vars(self).keys() - type(self).model_fields.keys():
            del vars(copy)[cached]  # `model_copy` may go on to change a setting
        return copy

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_follow(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {"baseline": {}, "trees": _usual_trees() if given.get("moderators") else {}} | given
        try:
            shared = {"rho": _RHO.validate_python(given["rho"])}
        except (KeyError, ValidationError):
            shared = {}

        def over(section: Any, defaults: dict[str, Any]) -> Any:
            return defaults | section if isinstance(section, dict) else section

        given |= {name: over(given[name], shared) for name in _INHERIT_RHO if name in given}
        if isinstance(given["trees"], dict):
            given["trees"] = {
                name: over(tree, shared | _by_name(name, tree))
                for name, tree in given["trees"].items()
            }
        return given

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
        group = self.report.forest.group
        if group and (group not in self.moderators or self.moderators[group].type == "numeric"):
            faults.append(
                f"the forest plot is grouped by '{group}', which is no nominal or ordinal "
                f"moderator. {did_you_mean(group, [*self.moderators])}"
            )
        if faults:
            raise ValueError(" ".join(fault.strip() for fault in faults))
        return self


class Outcome(Settings):
    """A main analysis with its variants."""

    sensitivity: dict[Label, Change] = Field(default={}, max_length=MAX_VARIANTS)
    multiverse: dict[Label, Annotated[dict[Label, Change], Field(min_length=1)]] = Field(default={})
    multiverse_trees: bool = False

    @property
    def specifications(self) -> int:
        return prod(map(len, self.multiverse.values())) if self.multiverse else 0

    def crossed(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"multiverse", "multiverse_trees"})

    def changes(self) -> dict[Place, Change]:
        """Each variant and each option, by its place."""
        found: dict[Place, Change] = {
            ("sensitivity", name): change for name, change in self.sensitivity.items()
        }
        for choice, options in self.multiverse.items():
            found |= {("multiverse", choice, name): change for name, change in options.items()}
        return found

    def under(self, *changes: Change) -> Settings:
        """Raises pydantic's ValidationError where the changes give no valid settings."""
        return Settings.model_validate(reduce(changed, changes, self.written))

    @cached_property
    def variants(self) -> dict[Place, Settings]:
        """Under each of its `changes` alone."""
        return each_valid(self.changes(), self.under, Settings)

    @model_validator(mode="after")
    def _variants_are_valid(self) -> Self:
        if self.specifications > MAX_SPECIFICATIONS:
            raise ValueError(
                f"the multiverse has {self.specifications:,} specifications, and the limit is "
                f"{MAX_SPECIFICATIONS:,}; drop a choice or some options"
            )
        if not getattr(self, "outcomes", None):  # else each outcome checks them against its own
            _ = self.variants
        return self


class Review(Outcome):
    by: Texts = Field(default=[])
    outcomes: dict[Label, Change] = Field(default={}, max_length=MAX_OUTCOMES)
    claims: list[Claim] = Field(default=[])

    @property
    def has_outcomes(self) -> bool:
        return bool(self.by or self.outcomes)

    def outcome(self, change: Change) -> Outcome:
        variants = {key: getattr(self, key) for key in (*VARIANT_KEYS, "multiverse_trees")}
        own: Change = {"title": None} | ({"effect": {}} if self.outcomes else {})
        return Outcome.model_validate(changed(self.written | variants | own, change))

    @cached_property
    def listed_outcomes(self) -> dict[str, Outcome]:
        placed: dict[Place, Change] = {("outcomes", n): one for n, one in self.outcomes.items()}
        made = each_valid(placed, self.outcome, Outcome)
        return dict(zip(self.outcomes, made.values(), strict=True))

    @model_validator(mode="wrap")
    @classmethod
    def _effect_of_each_outcome(cls, given: Any, validate: Any) -> Any:
        """The review's `effect` may be partial, so it moves into the outcomes."""
        outcomes = given.get("outcomes") if isinstance(given, dict) else None
        if not (outcomes and isinstance(outcomes, dict)):
            return validate(given)
        own: dict[Place, Any] = {("outcomes", n): _effect_of(given, c) for n, c in outcomes.items()}
        effects = each_valid(own, _with_defaults, _HasEffect)
        whole = {place[1]: outcomes[place[1]] | effect for place, effect in effects.items()}
        if "trees" not in given and not given.get("moderators"):
            for change in whole.values():
                if change.get("moderators"):
                    change.setdefault("trees", _usual_trees())
        # The first outcome's stands in for the review's own, and is never stored as that.
        return validate(given | next(iter(effects.values())) | {"outcomes": whole})

    @model_serializer(mode="wrap")
    def _without_a_stand_in(self, dump: Any) -> Any:
        return {k: v for k, v in dump(self).items() if k != "effect" or not self.outcomes}

    @model_validator(mode="after")
    def _outcomes_are_valid(self) -> Self:
        if self.by and self.outcomes:
            raise ValueError("give `by` or `outcomes`; an outcome can `include` its own rows")
        _ = self.listed_outcomes
        return self


class _HasEffect(Section):
    effect: Effect = SheetPlan.model_fields["effect"]  # type: ignore[assignment]


def _with_defaults(effect: Any) -> Change:
    return _HasEffect.model_validate(effect).model_dump(mode="json")


def _effect_of(review: dict[str, Any], change: Any) -> Any:
    if not isinstance(change, dict):
        return change
    own, changes = ({"effect": of["effect"]} if "effect" in of else {} for of in (review, change))
    arms = change.get("arms", review.get("arms"))
    whole = with_control_arm({"arms": arms, **merged(own, changes)})
    return {key: value for key, value in whole.items() if key == "effect"}


def _is_untitled(review: Any) -> bool:
    return isinstance(review, dict) and review.get("title") in (None, "")


class Plan(Section):
    seed: Seed = DEFAULT_SEED
    reviews: Annotated[dict[ReviewName, Review], _Distinct] = Field(default={})
    simulations: Annotated[dict[Name, Simulation], _Distinct] = Field(default={})
    # The release whose defaults fill what is omitted. The plan's reader applies it.
    defaults: Literal["0.1.0", "0.2.0"] | None = Field(default=None, exclude=True)

    @field_validator("reviews", mode="before")
    @classmethod
    def _titled(cls, reviews: Any) -> Any:
        if not isinstance(reviews, dict):
            return reviews
        return {
            name: one | {"title": name} if _is_untitled(one) else one
            for name, one in reviews.items()
        }

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.reviews and not self.simulations:
            raise ValueError("the plan is empty; add `reviews:` or `simulations:`")
        return self
