"""A change of the plan as a sentence for a manuscript."""

from typing import Any

from metagrove.audit.deviations import Change, own_place
from metagrove.methods.settings import ALL, exclusions, noun, quoted, rows_where, value, variant
from metagrove.plan.defaults import Place
from metagrove.report.words import capital, listing

_KINDS = {"reviews": "the review", "simulations": "the simulation"}


def change_sentence(change: Change, named: bool = False) -> str:
    """With `named`, it says which review or simulation is meant."""
    place = change.place
    whole = f"{_KINDS[place[0]]} {quoted(place[1])}" if len(place) > 1 else ""
    subject = whole if len(place) == 2 else noun(place[2:] or place)
    if own_place(place) == ("exclude",):
        holder = f"for {noun(place[2:-1])}, " if place[2:-1] else ""
        text = holder + _exclusions(change)
    elif change.kind == "changed":
        before, after = (value(place[-1], side) for side in (change.before, change.after))
        text = f"{subject} was changed from {before} to {after}"
    elif change.kind == "added":
        text = f"{subject} was added{_content(place, change.after)}"
    else:
        text = f"{subject} was dropped"
    return capital(f"in {whole}, {text}." if named and len(place) > 2 else f"{text}.")


def former_default_sentence(place: Place, old: Any, new: Any) -> str:
    registered, default = (value(place[-1], side) for side in (old, new))
    return (
        f"{capital(noun(place[2:]))} was registered as {registered}; the default is now {default}."
    )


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
    return f" ({value(place[-1], added)})"
