"""The part of a review that says how its sheet is read and prepared."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from metagrove.measures import MEASURES
from metagrove.plan.base import MAX_LEVELS, Section, Text, Texts, as_list
from metagrove.plan.conditions import ColumnSetting, Conditions
from metagrove.plan.effect import Aggregate, Effect
from metagrove.plan.forms import RESULTS, ROLES
from metagrove.plan.reading import (
    CONTROL_ARM,
    CONTROL_ROW,
    PRETEST_ROW,
    Arms,
    Correction,
    Join,
    Pretest,
    Reading,
    Select,
    Stack,
    one_or_list,
    portable_path,
)
from metagrove.text import header_key

EFFECT_COLUMNS = ("row", "study", "label", "yi", "vi", "route", "n1", "n2")
MAX_JOINS = 10
MAX_CORRECTIONS = 2_000
SECOND_GROUP = {"ai": "ci", "bi": "di"} | {
    role: role.replace("1", "2") for role in ROLES if "1" in role
}


class Study(ColumnSetting):
    """Where an id stands: in one column, in part of one, or in several together."""

    column: Texts = Field(min_length=1)
    drop_suffix: bool = False  # a trailing " (1)" or " (b)"
    before: Text | None = Field(default=None, min_length=1)
    after: Text | None = Field(default=None, min_length=1)


class Moderator(Section):
    type: Literal["numeric", "nominal", "ordinal"] = Field(
        description="Choose numeric, nominal or ordinal."
    )
    column: Text | None = None  # None: the moderator's name
    levels: Texts | None = Field(default=None, min_length=1)
    merge: dict[Text, Texts] = Field(default={})  # new level: the old ones
    rename: dict[Text, Text] = Field(default={})  # old level: the new one
    log: Literal["e", "2", "10"] | None = None  # the base; taken before centring
    centre: Literal["mean", "median"] | float | None = None
    bands: list[float] | None = Field(default=None, min_length=1, max_length=MAX_LEVELS - 1)
    label: Text | None = None  # for display only, as are the levels' `labels`
    labels: dict[Text, Text] = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"type": given} if isinstance(given, str) else given
        given = {"centre" if key == "center" else key: value for key, value in given.items()}
        if given.get("bands") is not None:
            given["bands"] = as_list(given["bands"])
            if str(given.get("type", "numeric")).lower() in ("numeric", "continuous"):
                given["type"] = "ordinal"
        return given

    @field_validator("type", mode="before")
    @classmethod
    def _usual_synonyms(cls, kind: Any) -> Any:
        synonyms = {"binary": "nominal", "categorical": "nominal", "continuous": "numeric"}
        return synonyms.get(kind.lower(), kind.lower()) if isinstance(kind, str) else kind

    @field_validator("log", "centre", mode="before")
    @classmethod
    def _true_is_the_usual(cls, given: Any, info: Any) -> Any:
        text = str(given).lower()
        if text in ("true", "yes"):
            return "e" if info.field_name == "log" else "mean"
        if text in ("none", "false", "no"):
            return None
        return text if info.field_name == "log" else given

    def recodings(self) -> list[tuple[str, str]]:
        """Pairs of an old level and its new name."""
        merged = [(old, new) for new, olds in self.merge.items() for old in olds]
        return [*merged, *self.rename.items()]

    def band_names(self) -> list[str]:
        """Each band includes its lower limit."""
        cuts = [f"{cut:.12g}" for cut in self.bands or []]
        between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return self.levels or [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.type == "numeric" and (self.levels or self.labels or self.recodings()):
            raise ValueError("a numeric moderator has no levels; make it nominal or ordinal")
        if self.type != "numeric" and (self.log or self.centre is not None):
            raise ValueError("`log` and `centre` are for a numeric moderator without `bands`")
        if self.log and isinstance(self.centre, float) and self.centre <= 0:
            raise ValueError("`centre` is in the sheet's units, so under `log` it must be positive")
        if self.bands:
            if any(low >= high for low, high in pairwise(self.bands)):
                raise ValueError("list the limits of the `bands` from lowest to highest")
            if self.recodings() or len(self.band_names()) != len(self.bands) + 1:
                raise ValueError(f"name the {len(self.bands) + 1} bands under `levels`, or none")
        for names in (self.levels or [], [old for old, _ in self.recodings()]):
            if len(set(names)) < len(names):
                twice = next(name for name in names if names.count(name) > 1)
                raise ValueError(f"the level '{twice}' is listed twice")
        return self


class SheetPlan(Reading):
    """In the order in which the settings act."""

    data: Text = Field(min_length=1, description="Give the sheet's path, as in data/raw/sheet.csv.")
    join: list[Join] = Field(default=[], max_length=MAX_JOINS)
    corrections: list[Correction] = Field(default=[], max_length=MAX_CORRECTIONS)
    stack: Stack | None = None
    split: dict[Text, Annotated[Texts, Field(min_length=2, max_length=3)]] = Field(default={})
    pretest: Pretest | None = None
    arms: Arms | None = None
    include: Conditions = Field(default={})
    exclude: list[Conditions] = Field(default=[])  # a row that meets any entry is left out
    select: list[Select] = Field(default=[], max_length=20)
    study: Study | None = Field(
        description="Name the column that identifies each study, "
        "or write `study: null` to declare every row independent."
    )
    cluster: Study | None = None
    label: Texts | None = Field(default=None, min_length=1)
    effect: Effect = Field(description="For example: {measure: SMD, yi: g, vi: variance}.")
    aggregate: Aggregate | None = None
    moderators: dict[str, Moderator] = Field(default={})

    def files(self) -> list[str]:
        """Every file that is read, the main one first."""
        return list(dict.fromkeys([self.data, *(join.data or self.data for join in self.join)]))

    @property
    def set_column(self) -> list[str]:
        """Under `stack`, arms and pretests are paired within it."""
        return [self.stack.name] if self.stack else []

    @property
    def sets_share_control(self) -> bool:
        """Whether `stack` gives a row several treated groups beside one control."""
        if self.stack is None or self.arms or MEASURES[self.effect.measure].groups != 2:
            return False
        stacked = {*map(header_key, self.stack.columns)}
        split = (parts for name, parts in self.split.items() if header_key(name) in stacked)
        stacked |= {header_key(part) for parts in split for part in parts}
        return any(
            header_key(way.columns[first]) in stacked
            and header_key(way.columns[second]) not in stacked
            for way in self.effect.ways()
            for first, second in RESULTS.items()
            if {first, second} <= {*way.form.roles}
        )

    @model_validator(mode="before")
    @classmethod
    def _second_group_from_the_control(cls, given: Any) -> Any:
        return with_control_arm(given)

    @field_validator("data")
    @classmethod
    def _portable(cls, path: str) -> str:
        return portable_path(path)

    @field_validator("join", "corrections", "select", mode="before")
    @classmethod
    def _one_entry(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given

    @field_validator("exclude", mode="before")
    @classmethod
    def _each_column_excludes(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return [{column: condition} for column, condition in given.items()]
        if isinstance(given, list) and {} in given:
            raise ValueError("an empty entry would exclude every row")
        return given

    @field_validator("moderators")
    @classmethod
    def _apart_from_effect_columns(cls, given: dict[str, Moderator]) -> dict[str, Moderator]:
        renamed = {}
        for name, moderator in given.items():
            if name in EFFECT_COLUMNS:
                moderator = moderator.model_copy(update={"column": moderator.column or name})
                name = f"{name} (moderator)"
            if name in renamed:
                raise ValueError(f"'{name}' is listed twice")
            renamed[name] = moderator
        return renamed

    @field_serializer("label")
    def _one_label_as_text(self, columns: list[str] | None) -> str | list[str] | None:
        return one_or_list(columns)

    @model_validator(mode="after")
    def _groups_are_named(self) -> Self:
        steps = [("select", step) for step in self.select]
        for key, step in [
            ("pretest", self.pretest),
            ("arms", self.arms),
            *steps,
            ("aggregate", self.aggregate),
        ]:
            if step and not step.within and self.study is None:
                raise ValueError(f"under `study: null`, `{key}` needs `within`")
        named = (name for way in self.effect.ways() for name in way.columns.values())
        if self.pretest and not any(PRETEST_ROW in name for name in named):
            raise ValueError(f"`pretest` needs a role in its row, as `pre_m1i: mean{PRETEST_ROW}`")
        if self.stack and self.study is None:
            raise ValueError("the effects that `stack` makes of a row are dependent: name `study`")
        return self


def with_control_arm(review: Any) -> Any:
    """Under `arms`, the review with group 2's roles: the same columns, in the control's row."""
    if not (isinstance(review, dict) and review.get("arms")):
        return review
    if not isinstance(review.get("effect"), dict):
        return review
    effect = _both_groups(review["effect"])
    if isinstance(effect.get("routes"), list):
        effect["routes"] = [_both_groups(route) for route in effect["routes"]]
    effect["shared_control"] = effect.get("shared_control") or CONTROL_ROW
    return review | {"effect": effect}


def _both_groups(roles: Any) -> Any:
    if not isinstance(roles, dict):
        return roles
    roles = {key: one for key, one in roles.items() if not str(one).endswith(CONTROL_ARM)}
    for first, second in SECOND_GROUP.items():
        if (column := roles.get(first)) is not None:
            is_constant = str(column).replace(".", "", 1).isdigit()
            if roles.get(second) is None or roles[second] == column:
                roles[second] = column if is_constant else f"{column}{CONTROL_ARM}"
            elif not is_constant:
                raise ValueError(
                    f"under `arms` the control's row supplies group 2, so remove `{second}`"
                )
    return roles
