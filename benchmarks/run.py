"""Print the benchmarks as a Markdown table: python benchmarks/run.py [trees] [baseline] ..."""

import sys
from importlib import import_module

from harness import Comparison
from threadpoolctl import threadpool_limits

TOPICS = ["commands", "trees", "baseline", "counts", "multiverse", "power", "sheets", "estimates"]


def duration(seconds: float) -> str:
    unit, size = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)] if seconds >= s
    )
    return f"{seconds / size:.3g} {unit}"


def line(result: Comparison) -> str:
    peer, ratio, target = f"{result.peer}: not installed" * bool(result.peer), "", ""
    if result.theirs is not None:
        times = result.theirs / result.ours
        peer = f"{result.peer}: {duration(result.theirs)}"
        ratio = f"{times:,.0f}x" if times >= 20 else f"{times:.2f}x"
        if result.target is not None:
            target = f"{round(result.target, 2):,g}x" + (
                ", missed" if times < result.target else ""
            )
    work = f"{result.work} ({result.note})" if result.note else result.work
    return f"| {work} | {duration(result.ours)} | {peer} | {ratio} | {target} |"


def main() -> None:
    print("| Work | metagrove | Beside | Ratio | Target |\n| --- | ---: | --- | ---: | --- |")
    for topic in sys.argv[1:] or TOPICS:
        module = import_module(topic)
        with threadpool_limits(1):
            for result in module.measure():
                print(line(result), flush=True)


if __name__ == "__main__":
    main()
