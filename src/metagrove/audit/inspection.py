"""The audit: a folder's plan, data, outputs and claims against a fresh computation."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit import protocol
from metagrove.audit.claims import claim_fault
from metagrove.audit.comparing import compare, too_large
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.manifest import manifest_faults, read_manifest, versions
from metagrove.audit.pictures import DRAWN_BY
from metagrove.audit.registration import Registration, load_registration
from metagrove.audit.verdict import Verdict
from metagrove.errors import InputError
from metagrove.plan.analyses import Work
from metagrove.plan.changes import Place
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan
from metagrove.records import NewerFormatError, Record, file_digest, read_json, read_record
from metagrove.results.registration import Manifest

# From a resolved plan, the versions that pages are to print, and targets (none: everything),
# to the folder that holds the outputs. Raises InputError where the plan cannot be run.
Recompute = Callable[[Record, dict[str, str], list[str]], Path]

_SECTIONS = {"reviews": layout.review_results, "simulations": layout.simulation_results}
_BESIDE_MAIN = ("sensitivity", "multiverse", "multiverse_trees", "detectable")
_VERSION = re.compile(
    r"\d{1,4}(\.\d{1,6}){0,3}((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[\w.]{1,30})?"
)


def audit(folder: Path, plan_file: Path, deposited: str | None, recompute: Recompute) -> Verdict:
    verdict = Verdict()
    try:
        frozen = load_registration(folder)
    except NewerFormatError:
        raise
    except InputError as error:
        verdict.differs("plan", "The frozen plan cannot be used", str(error))
        return verdict
    plan = load_plan(plan_file, releases=frozen.releases() if frozen else None)
    run = resolved(plan)
    _check_registration(verdict, folder, frozen, run, deposited)
    manifest = _check_manifest(verdict, folder, plan)
    printed = _printed_versions(folder, run)
    other = {name: at for name, at in printed.items() if at != versions()[name]}
    if manifest and any(manifest.versions.get(n, at) != at for n, at in printed.items()):
        verdict.differs("manifest", layout.MANIFEST, "it names other versions than the results")
    try:
        fresh = recompute(run, printed, [])
    except InputError as error:
        for problem in error.problems:
            verdict.differs("recomputation", "Nothing could be recomputed", str(problem))
    else:
        unseen = {suffix for name in other for suffix in DRAWN_BY.get(name, ())}
        _check_outputs(verdict, folder, fresh, manifest, unseen)
        _check_claims(verdict, plan, fresh)
        if frozen is not None:
            _run_frozen_plan(verdict, frozen, run, fresh, lambda p, t: recompute(p, printed, t))
    if other:
        verdict.notes.append(_of_versions(other, verdict.agrees))
    return verdict


def _check_registration(
    verdict: Verdict, folder: Path, frozen: Registration | None, run: Record, deposited: str | None
) -> None:
    if frozen is None:
        if deposited:
            verdict.differs("digest", layout.FROZEN, "it is missing, so the digest matches nothing")
        verdict.notes.append("There is no frozen plan, so no analysis counts as preregistered.")
        return
    verdict.digest = frozen.digest
    verdict.digest_confirmed = deposited == frozen.digest
    if deposited is None:
        verdict.notes.append(
            "A local file proves no date. Give the deposited digest with --digest."
        )
    elif not verdict.digest_confirmed:
        message = f"its digest is {frozen.digest}, but {deposited} was deposited"
        verdict.differs("digest", layout.FROZEN, message)
    for amendment, made in frozen.steps():
        entry = {"date": amendment.date, "reason": amendment.reason, "changes": [*map(str, made)]}
        verdict.amendments.append(entry)
    for change in changes(frozen.latest, run):
        verdict.differs("plan", "Not declared in an amendment", str(change))
    text = protocol.read(folder)
    if text is None and any(version.protocol for version in frozen.versions):
        verdict.differs("protocol", layout.PROTOCOL, "it is missing")
    elif fault := protocol.fault(text or "", frozen):
        verdict.differs("protocol", layout.PROTOCOL, fault)
    if frozen.versions[0].protocol is None:
        verdict.notes.append(
            f"Not checked: the text that metagrove {frozen.versions[0].release} wrote in "
            f"{layout.PROTOCOL}, since it recorded no digest of it."
        )


def _check_manifest(verdict: Verdict, folder: Path, plan: Plan) -> Manifest | None:
    """A manifest can add to the differences, and never excuses one."""
    path = folder / layout.MANIFEST
    if not path.exists():
        verdict.differs("manifest", layout.MANIFEST, "it is missing")
        return None
    try:
        manifest = read_manifest(path)
    except NewerFormatError:
        raise
    except InputError as error:
        verdict.differs("manifest", layout.MANIFEST, error.problems[0].message)
        return None
    for change in changes(manifest.plan, resolved(plan)):
        verdict.differs("plan", "Since the manifest was written", str(change))
    works = [Work(name, review, plan.seed) for name, review in plan.reviews.items()]
    for file in sorted({file for work in works for file in work.files()}):
        found = file_digest(folder / file)
        if found is None:
            verdict.differs("data", file, "it is missing")
        elif found != manifest.data.get(file):
            verdict.differs("data", file, "it is not the file that the manifest records")
        if not (folder / file).resolve().is_relative_to((folder / layout.RAW).resolve()):
            verdict.notes.append(f"The sheet {file} lies outside {layout.RAW}.")
    return manifest


def _printed_versions(folder: Path, run: Record) -> dict[str, str]:
    """The version numbers in the stored results, which the recomputed pages then print too.

    Anyone may have written them, so they choose no code and make no file pass.
    """
    ours = versions()
    stored: list[Any] = []
    for file in _results_files(run):
        try:
            stored.append(read_record(folder / file, versions=dict)["versions"])
        except NewerFormatError:
            raise
        except InputError:
            continue  # the comparison of outputs names it
    claimed = {name: str((stored or [{}])[0].get(name)) for name in ours}
    return ours | {name: text for name, text in claimed.items() if _VERSION.fullmatch(text)}


def _of_versions(other: dict[str, str], agrees: bool) -> str:
    if "metagrove" in other:
        return (
            f"metagrove {other['metagrove']} wrote these results, and each release lays out its "
            "files in its own way. Audit with that release, or have the review run again with this "
            "one, which keeps to a frozen plan's defaults."
        )
    named = ", ".join(f"{name} {at} (here {versions()[name]})" for name, at in other.items())
    pins = " ".join(f"{name}=={at}" for name, at in other.items() if name != "python")
    remedy = f" To rule them out as the cause, audit again after: pip install {pins}"
    return f"The results name other versions: {named}.{remedy if pins and not agrees else ''}"


def _check_outputs(
    verdict: Verdict, folder: Path, fresh: Path, manifest: Manifest | None, unseen: set[str]
) -> None:
    """`unseen` are the kinds of picture that other versions are said to have drawn."""
    right = read_manifest(fresh / layout.MANIFEST)
    made, listed = right.outputs, manifest.outputs if manifest else {}
    misrecorded = []
    for file, digest in made.items():
        stored = folder / file
        found = file_digest(stored)
        # A checkout may have changed a file's line ends since the manifest was written.
        if manifest and found and listed.get(file) not in (found, digest):
            misrecorded.append(file)
        if found is None:
            verdict.differs("output", file, "it is missing")
        elif found == digest:
            verdict.identical_files += 1
        elif too_large(stored.stat().st_size, (fresh / file).stat().st_size):
            verdict.differs("output", file, "it is far larger than the recomputed one")
        else:
            _compare_file(verdict, file, (stored.read_bytes(), (fresh / file).read_bytes()), unseen)
    for fault in manifest_faults(manifest, right, misrecorded) if manifest else ():
        verdict.differs("manifest", layout.MANIFEST, fault)
    for file in sorted(listed.keys() - made.keys()):
        verdict.differs("output", file, "the manifest lists it, but the plan does not produce it")
    present = (path for path in (folder / layout.REPORTS).rglob("[!.]*") if path.is_file())
    names = {path.relative_to(folder).as_posix() for path in present}
    if foreign := sorted(names - {*made, *listed, layout.MANIFEST}):
        verdict.notes.append(f"Not produced by the plan, and so not checked: {', '.join(foreign)}")


def _compare_file(verdict: Verdict, file: str, both: tuple[bytes, bytes], unseen: set[str]) -> None:
    if differences := compare(file, *both, unseen):
        verdict.differs("output", file, "; ".join(differences))
    elif unseen and compare(file, *both):
        verdict.unconfirmed_files.append(file)
    else:
        verdict.files_with_noise.append(file)


def _check_claims(verdict: Verdict, plan: Plan, fresh: Path) -> None:
    for name, review in plan.reviews.items():
        results = read_json(fresh / layout.review_results(name))
        for claim in review.claims:
            if fault := claim_fault(claim, results):
                verdict.differs("claim", f"Claim of {name}", fault)
            else:
                verdict.claims_confirmed += 1


def _run_frozen_plan(
    verdict: Verdict,
    frozen: Registration,
    run: Record,
    fresh: Path,
    recompute: Callable[[Record, list[str]], Path],
) -> None:
    made = changes(frozen.plan, run)
    of_main = [change for change in made if not {*change.place[2:3]} & {*_BESIDE_MAIN}]
    reseeded = any(change.place == ("seed",) for change in made)
    affected: dict[Place, str] = {
        (section, name): results_of(name)
        for section, results_of in _SECTIONS.items()
        for name, settings in (frozen.plan[section] | run[section]).items()
        if any(change.touches((section, name)) for change in of_main)
        or (
            reseeded
            and (section == "simulations" or settings["moderators"] or settings["outcomes"])
        )
    }

    def as_frozen(places: list[Place]) -> dict[Place, Record]:
        """In one run if they all can be run, and else each by itself."""
        plan: Record = {"seed": frozen.plan["seed"], "reviews": {}, "simulations": {}}
        for section, name in places:
            plan[section][name] = frozen.plan[section][name]
        try:
            folder = recompute(plan, [affected[place] for place in places])
        except InputError as error:
            if len(places) > 1:
                return {place: found for one in places for place, found in as_frozen([one]).items()}
            verdict.notes.append(f"The frozen plan of {places[0][1]} cannot be run: {error}")
            return {}
        return {place: _main_results(read_json(folder / affected[place])) for place in places}

    registered = [(section, name) for section, name in affected if name in frozen.plan[section]]
    results = as_frozen([*registered]) if registered else {}
    for (section, name), file in affected.items():
        then = results.get((section, name), {})
        now = _main_results(read_json(fresh / file)) if name in run[section] else {}
        verdict.under_both_plans += [
            {"result": f"{name}: {key}", "registered": then.get(key), "run": now.get(key)}
            for key in then | now
        ]


def _results_files(run: Record) -> list[str]:
    return [file_of(name) for section, file_of in _SECTIONS.items() for name in run[section]]


def _main_results(stored: Record) -> Record:
    if "cells" in stored:
        powers = [cell["power"] for cell in stored["cells"] if cell["power"] is not None]
        return {
            "lowest power": min(powers, default=None),
            "highest power": max(powers, default=None),
        }
    if "outcomes" in stored:
        return {
            f"outcomes.{name}.{key}": value
            for name, outcome in stored["outcomes"].items()
            for key, value in _main_results(outcome).items()
        }
    main = {"k": stored["k"]}
    main |= {f"pooled.{key}": stored["pooled"][key] for key in ("estimate", "ci_low", "ci_high")}
    if name := stored.get("primary_tree"):
        tree = stored["trees"][name]
        main["primary tree"] = name
        main |= {
            f"primary tree's {key}": tree[key] for key in ("verdict", "leaves", "p_permutation")
        }
        main["primary tree's moderators"] = ", ".join(tree["moderators"]) or None
    return main
