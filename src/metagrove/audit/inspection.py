"""The audit: a folder's plan, data, outputs and claims against a fresh computation."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.claims import claim_fault
from metagrove.audit.comparing import compare, too_large
from metagrove.audit.deviations import changes, resolved
from metagrove.audit.manifest import versions
from metagrove.audit.registration import Registration, load_registration, stored_plan
from metagrove.audit.verdict import Verdict
from metagrove.errors import InputError
from metagrove.plan.review import Plan
from metagrove.records import NewerFormatError, Record, file_digest, read_json, read_record

# From a resolved plan, the versions that pages are to print, and targets (none: everything),
# to the folder that holds the outputs. Raises InputError where the plan cannot be run.
Recompute = Callable[[Record, dict[str, str], list[str]], Path]

_SECTIONS = {"reviews": layout.review_results, "simulations": layout.simulation_results}
_VERSION = re.compile(
    r"\d{1,4}(\.\d{1,6}){0,3}((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[\w.]{1,30})?"
)


def audit(folder: Path, plan: Plan, deposited: str | None, recompute: Recompute) -> Verdict:
    verdict, run = Verdict(), resolved(plan)
    try:
        frozen = _check_registration(verdict, folder, run, deposited)
    except NewerFormatError:
        raise
    except InputError as error:
        verdict.differs("plan", "The frozen plan cannot be used", str(error))
        return verdict
    manifest = _check_manifest(verdict, folder, run)
    printed = _printed_versions(verdict, folder, run)
    try:
        fresh = recompute(run, printed, [])
    except InputError as error:
        for problem in error.problems:
            verdict.differs("recomputation", "Nothing could be recomputed", str(problem))
        return verdict
    _check_outputs(verdict, folder, fresh, manifest)
    _check_claims(verdict, plan, fresh)
    if frozen is not None:
        _run_frozen_plan(verdict, frozen, run, fresh, lambda p, t: recompute(p, printed, t))
    return verdict


def _check_registration(
    verdict: Verdict, folder: Path, run: Record, deposited: str | None
) -> Registration | None:
    frozen = load_registration(folder)
    if frozen is None:
        if deposited:
            verdict.differs("digest", layout.FROZEN, "it is missing, so the digest matches nothing")
        verdict.notes.append("There is no frozen plan, so no analysis counts as preregistered.")
        return None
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
    return frozen


def _check_manifest(verdict: Verdict, folder: Path, run: Record) -> Record | None:
    """A manifest can add to the differences, and never excuses one."""
    path = folder / layout.MANIFEST
    if not path.exists():
        verdict.differs("manifest", layout.MANIFEST, "it is missing")
        return None
    try:
        manifest = read_record(path, plan=dict, data=dict, outputs=dict)
        recorded = stored_plan(manifest["plan"], path)
    except NewerFormatError:
        raise
    except InputError as error:
        verdict.differs("manifest", layout.MANIFEST, error.problems[0].message)
        return None
    for change in changes(recorded, run):
        verdict.differs("plan", "Since the manifest was written", str(change))
    for file in sorted({review["data"] for review in run["reviews"].values()}):
        found = file_digest(folder / file)
        if found is None:
            verdict.differs("data", file, "it is missing")
        elif found != manifest["data"].get(file):
            verdict.differs("data", file, "it is not the file that the manifest records")
        if not (folder / file).resolve().is_relative_to((folder / layout.RAW).resolve()):
            verdict.notes.append(f"The sheet {file} lies outside {layout.RAW}.")
    return manifest


def _printed_versions(verdict: Verdict, folder: Path, run: Record) -> dict[str, str]:
    """The version numbers in the stored results, which the recomputed pages then print too.

    They are labels only: they choose no code and widen no tolerance.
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
    printed = ours | {name: text for name, text in claimed.items() if _VERSION.fullmatch(text)}
    if other := [f"{n} {printed[n]} (here {ours[n]})" for n in ours if printed[n] != ours[n]]:
        verdict.notes.append(
            f"The results name other versions: {', '.join(other)}. "
            "To rule them out as the cause of a difference, install them and audit again."
        )
    return printed


def _check_outputs(verdict: Verdict, folder: Path, fresh: Path, manifest: Record | None) -> None:
    right = read_json(fresh / layout.MANIFEST)
    made, listed = right["outputs"], manifest["outputs"] if manifest else {}
    for entry in ("seeds", "preregistration"):
        if manifest and manifest.get(entry) != right[entry]:
            verdict.differs("manifest", layout.MANIFEST, f"its entry '{entry}' is not the plan's")
    for file, digest in made.items():
        stored = folder / file
        found = file_digest(stored)
        if found is None:
            verdict.differs("output", file, "it is missing")
        elif found == digest:
            verdict.identical_files += 1
        elif too_large(stored.stat().st_size, (fresh / file).stat().st_size):
            verdict.differs("output", file, "it is far larger than the recomputed one")
        elif differences := compare(file, stored.read_bytes(), (fresh / file).read_bytes()):
            verdict.differs("output", file, "; ".join(differences))
        else:
            verdict.files_with_noise.append(file)
    for file in sorted(listed.keys() - made.keys()):
        verdict.differs("output", file, "the manifest lists it, but the plan does not produce it")
    present = (path for path in (folder / layout.REPORTS).rglob("[!.]*") if path.is_file())
    names = {path.relative_to(folder).as_posix() for path in present}
    if foreign := sorted(names - {*made, *listed, layout.MANIFEST}):
        verdict.notes.append(f"Not produced by the plan, and so not checked: {', '.join(foreign)}")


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
    for section, results_of in _SECTIONS.items():
        for name in frozen.plan[section] | run[section]:
            if not any(c.touches((section, name)) or c.place == ("seed",) for c in made):
                continue
            file = results_of(name)
            as_run = _main_results(read_json(fresh / file)) if name in run[section] else {}
            as_frozen = {}
            if name in frozen.plan[section]:
                alone = {"seed": frozen.plan["seed"], section: {name: frozen.plan[section][name]}}
                try:
                    as_frozen = _main_results(read_json(recompute(alone, [file]) / file))
                except InputError as error:
                    verdict.notes.append(f"The frozen plan of {name} cannot be run: {error}")
            verdict.under_both_plans += [
                {
                    "result": f"{name}: {key}",
                    "registered": as_frozen.get(key),
                    "run": as_run.get(key),
                }
                for key in as_frozen | as_run
            ]


def _results_files(run: Record) -> list[str]:
    return [file_of(name) for section, file_of in _SECTIONS.items() for name in run[section]]


def _main_results(results: Record) -> Record:
    if "cells" in results:
        powers = [cell["power"] for cell in results["cells"] if cell["power"] is not None]
        return {
            "lowest power": min(powers, default=None),
            "highest power": max(powers, default=None),
        }
    main = {"k": results["k"]}
    main |= {f"pooled.{key}": results["pooled"][key] for key in ("estimate", "ci_low", "ci_high")}
    for name, tree in results["trees"].items():
        main |= {f"trees.{name}.{key}": tree[key] for key in ("verdict", "leaves", "p_permutation")}
        main[f"trees.{name}.moderators"] = ", ".join(tree["moderators"]) or None
    return main
