"""Methods for the manuscript, which state what was run and nothing else."""

from metagrove.methods.references import references
from metagrove.methods.text import performed
from metagrove.report import words
from metagrove.report.content import Block, Heading, Paragraph, Section
from metagrove.results.registration import Preregistration
from metagrove.results.review import ReviewResults
from metagrove.results.simulation import SimulationResults


def methods_section(results: ReviewResults) -> Section:
    paragraphs = [
        *performed(results),
        ("Registration", _registration(results.preregistration)),
        ("Software", software(results)),
    ]
    blocks: list[Block] = [
        Paragraph(text, lead=f"{heading}." * bool(heading)) for heading, text in paragraphs if text
    ]
    if cited := references(" ".join(text for _, text in paragraphs)):
        blocks += [Heading("References"), *(Paragraph(one, style="reference") for one in cited)]
    return Section("methods", "Methods", blocks)


def software(results: ReviewResults | SimulationResults) -> str:
    at = results.versions
    used = [f"{name} {at[name]}" for name in ("numpy", "scipy", "numba") if name in at]
    program = f"metagrove {at.get('metagrove', '')}".strip()
    return (
        f"All computations used {program}{f', with {words.listing(used)}' * bool(used)}; "
        f"the random seed was {results.seed}."
    )


def _registration(registration: Preregistration | None) -> str:
    if registration is None:
        return ""
    undeclared = [deviation.text for deviation in registration.deviations if not deviation.reason]
    if not (registration.amendments or undeclared):
        return "The analysis plan was frozen, and was followed without deviation."
    said = ["The analysis plan was frozen, and later changed."]
    for amendment in registration.amendments:
        said.append(f"On {amendment.date} it was amended, for the reason “{amendment.reason}”.")
        said += amendment.changes
    if undeclared:
        some = "One change was" if len(undeclared) == 1 else "Other changes were"
        some = some if registration.amendments else some.replace("Other", "These")
        said += [f"{some} made post hoc, without an amendment.", *undeclared]
    return words.sentences(*said)
