"""The settings of one tree: the keywords of `fit_tree`, and a `trees:` entry of the plan."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from metagrove.plan.base import Section

DEFAULT_RHO = 0.5
Rho = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0)]

# A rule tree has no pruning, always allows for heterogeneity, and sees ahead by its questions.
CART_ONLY = (
    *("model", "lookahead", "min_split", "cp", "max_depth", "c", "pruning", "folds"),
    *("replicates", "r_seed", "r_sampler"),
)


class TreeSettings(Section):
    search: Literal["cart", "rules"] = "cart"
    model: Literal["random", "fixed"] = "random"
    lookahead: bool = False
    min_split: int = Field(default=6, ge=2)
    min_leaf: int = Field(default=3, ge=1)
    cp: float | None = Field(default=None, ge=0)
    max_splits: int = Field(default=5, ge=1, le=100)
    max_depth: int = Field(default=30, ge=1, le=100)
    c: float | None = Field(default=None, ge=0)
    pruning: Literal["robust", "paper"] = "robust"
    folds: int | Literal["loo"] = 10
    replicates: int = Field(default=100, ge=1, le=100_000)
    missing: Literal["keep", "drop"] = "keep"
    rho: Rho = DEFAULT_RHO
    permutations: int = Field(default=999, ge=0, le=1_000_000)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    adjust: bool = True
    resamples: int = Field(default=100, ge=0, le=100_000)
    leave_out: int = Field(default=200, ge=0)
    seed: Seed | None = None
    r_seed: int | None = Field(default=None, gt=-(2**31), lt=2**31)
    r_sampler: Literal["rejection", "rounding"] = "rejection"

    @field_validator("folds", mode="before")
    @classmethod
    def _folds_are_usable(cls, folds: Any) -> Any:
        if folds == "loo" or (str(folds).isdigit() and int(folds) >= 2):
            return folds
        raise ValueError("use a whole number from 2 up, or 'loo'")

    @model_validator(mode="before")
    @classmethod
    def _replay_prunes_as_published(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("r_seed") is not None:
            return {"pruning": "paper", **values}
        return values

    @model_validator(mode="before")
    @classmethod
    def _settings_apply(cls, values: Any) -> Any:
        rules = isinstance(values, dict) and values.get("search") == "rules"
        if rules and (foreign := [name for name in CART_ONLY if name in values]):
            raise ValueError(
                f"search: rules has no {' or '.join(foreign)}; remove "
                f"{'it' if len(foreign) == 1 else 'them'}, or use search: cart"
            )
        return values

    @model_serializer(mode="wrap")
    def _only_what_applies(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # With a return type, the published schema would lose the settings' names.
        foreign = CART_ONLY if self.search == "rules" else ()
        return {name: value for name, value in dump(self).items() if name not in foreign}

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.search == "rules" and self.permutations == 0:
            raise ValueError("a rule tree is grown by its test, so permutations cannot be 0")
        if self.r_seed is not None and self.pruning != "paper":
            raise ValueError("r_seed replays metacart, which needs pruning: paper")
        if self.lookahead and (self.max_splits if self.model == "random" else self.max_depth) < 2:
            raise ValueError("look-ahead chooses two splits; raise max_splits or max_depth to 2")
        if 0 < self.permutations < 1 / self.alpha - 1 - 1e-9:
            raise ValueError(
                f"{self.permutations} permutations can never give p <= {self.alpha}; "
                f"use more{', or 0 to skip the test' * (self.search == 'cart')}"
            )
        return self
