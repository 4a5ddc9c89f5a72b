"""One simulated meta-analysis of 10 studies, draws included, beside a loop over metafor's `rma`."""

from harness import Comparison, run_r, seconds

import metagrove as mg

SIMULATIONS = 500_000


def _seconds(threads: int) -> float:
    design = {"k": 10, "n": 30, "effect": 0.3, "tau2": 0.2, "method": "REML", "test": "z"}
    return (
        seconds(lambda: mg.power(**design, simulations=SIMULATIONS, threads=threads)) / SIMULATIONS
    )


def measure() -> list[Comparison]:
    one, peer = _seconds(1), run_r("power.R", "metafor", 2000)
    return [
        Comparison("One simulated meta-analysis", one, "metafor", peer and peer["seconds"], 1000),
        Comparison("Simulations on two threads", _seconds(2), "one thread", one, 1.7),
    ]
