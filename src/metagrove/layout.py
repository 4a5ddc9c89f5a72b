"""Where things are in a project's folder."""

PLAN = "config/config.yaml"
FROZEN = "config/preregistration.json"
AMENDMENTS = "config/amendments.json"
PROTOCOL = "config/preregistration.md"

RAW = "data/raw"
PROCESSED = "data/processed"
WORK = f"{PROCESSED}/_work"  # what passes between rules; no review's name starts with "_"
REPORTS = "reports"
INDEX = f"{REPORTS}/index.html"
MANIFEST = f"{REPORTS}/manifest.json"
LOGS = "logs"

STATE = ".snakemake/metagrove"  # of one machine's runs; may be deleted between them


def review_results(name: str) -> str:
    return f"{REPORTS}/{name}/results.json"


def simulation_results(name: str) -> str:
    return f"{REPORTS}/simulations/{name}/results.json"


def is_public(path: str) -> bool:
    """Whether a generated file is for people, and so belongs in the manifest."""
    return not path.startswith(f"{WORK}/")
