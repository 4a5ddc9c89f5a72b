"""A change of the plan as a sentence for a manuscript."""

from typing import Any

from metagrove.audit.deviations import Change, own_place
from metagrove.methods.settings import (
    ALL,
    exclusions,
    has_words,
    is_unset,
    noun,
    rows_where,
    value,
    variant,
)
from metagrove.plan.changes import Place
from metagrove.records import Record
from metagrove.report.words import capital, listing
from metagrove.text import quoted

_KINDS = {"reviews": "the review", "simulations": "the simulation"}


def change_sentence(change: Change, named: bool = False) -> str:
    """With `named`, it says which review or simulation is meant."""
    place = change.place
    whole = f"{_KINDS[place[0]]} {quoted(place[1])}" if len(place) > 1 else ""
    subject = whole if len(place) == 2 else noun(place[2:] or place)
    if own_place(place) == ("exclude",):
        holder = f"for {noun(place[2:-1])}, " if place[2:-1] else ""
        text = holder + _exclusions(change)
    elif place[2:] == ("corrections",):
        text = _corrections(change)
    elif change.kind == "changed":
        text = f"{subject} was {_became(place[-1], change.before, change.after)}"
    elif change.kind == "added":
        text = f"{subject} was added{_content(place, change.after)}"
    else:
        text = f"{subject} was dropped"
    return capital(f"in {whole}, {text}." if named and len(place) > 2 else f"{text}.")


def former_default_sentence(place: Place, old: Any, new: Any) -> str:
    if place[-1] == "percentages":
        return (
            "A percent-formatted cell is read as a share, as registered; by default it is now "
            "refused where it stands among plain numbers."
        )
    registered, default = (value(place[-1], side) for side in (old, new))
    return (
        f"{capital(noun(place[2:]))} was registered as {registered}; the default is now {default}."
    )


def _became(key: str, before: Any, after: Any) -> str:
    old, new = (value(key, side) * has_words(key, side) for side in (before, after))
    if is_unset(key, before):
        return f"set to {new}" if new else "added"
    if is_unset(key, after):
        return f"dropped{f' (it had been {old})' * bool(old)}"
    return f"changed from {old} to {new}" if old and new else "changed"


def _corrections(change: Change) -> str:
    def cell(one: Record) -> str:
        rows = [f"in row {one['row']}"] * bool(one["row"])
        rows += [f"where {rows_where(one['where'])}"] * bool(one["where"])
        cells = " ".join([quoted(one["column"]), *rows])
        return f"{cells} from {quoted(one['was'])} to {quoted(one['value'])}"

    said = [f"a correction of {cell(c)} was added" for c in change.after if c not in change.before]
    said += [
        f"a correction of {cell(c)} was dropped" for c in change.before if c not in change.after
    ]
    return "; ".join(said) or "the corrections were put in another order"


def _exclusions(change: Change) -> str:
    before, after = exclusions(change.before), exclusions(change.after)
    said = [f"rows where {rows_where(e)} were excluded too" for e in after if e not in before]
    said += [
        f"rows where {rows_where(e)} were no longer excluded" for e in before if e not in after
    ]
    return listing(said, ALL) or "the rules for excluding rows were put in another order"


def _content(place: Place, added: Any) -> str:
    inner = own_place(place)
    if len(place) == 2 or inner[:1] == ("trees",) or place[-2] == "outcomes":
        return ""  # the Methods describe these in full
    if len(place) == 4 and place[2] == "multiverse":
        return f", with the options {value('', list(added))}"
    if not inner:
        return f" ({variant(added)})"
    if len(inner) == 2 and inner[0] == "include":
        return f": only rows where {rows_where({inner[1]: added})} were included"
    if len(inner) == 2 and inner[0] == "moderators" and isinstance(added, dict):
        return f" as a {added['type']} one".replace("a ordinal", "an ordinal") * ("type" in added)
    return f" ({value(place[-1], added)})" * has_words(place[-1], added)
