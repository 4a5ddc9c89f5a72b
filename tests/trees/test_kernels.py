"""The kernels as plain Python, and their answer to Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import metagrove as mg
from metagrove.trees import warm_up

PLAIN_CASES = [
    "test_against_brute_force.py::test_greedy_paths[0-random]",
    "test_against_brute_force.py::test_greedy_paths[1-fixed]",
    "test_against_brute_force.py::test_lookahead_paths[3-random]",
    "test_against_brute_force.py::test_many_levels[2-random]",
    "test_against_brute_force.py::test_cross_validation_is_a_plain_loop[3-random]",
    "test_against_brute_force.py::test_cross_validation_is_a_plain_loop[3-fixed]",
    "test_rules_against_dense.py::test_the_statistic_the_shares_and_the_question[1-2]",
    "test_rules_against_dense.py::test_a_cut_moves_to_the_best_of_all_values[7]",
]


def test_in_plain_python_every_index_is_in_bounds_and_brute_force_still_agrees(repository):
    cases = [f"tests/trees/{case}" for case in PLAIN_CASES]
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *cases],
        cwd=repository,
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"{len(cases)} passed" in finished.stdout, finished.stdout + finished.stderr


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("rows", "moderators", "search"),
    [(20_000, 4, {"lookahead": True}), (3000, 200, {"search": "rules"})],
)
def test_ctrl_c_stops_a_search_that_would_take_many_minutes(rows, moderators, search, threads):
    warm_up()
    values = np.random.default_rng(0).normal(size=(rows, moderators + 1))
    data = pd.DataFrame(values).add_prefix("x").rename(columns={"x0": "yi"}).assign(vi=1.0)
    sent = []

    def interrupt():
        start = time.process_time()
        while time.process_time() < start + 0.4:
            time.sleep(0.02)
        sent.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = threading.active_count()
    (timer := threading.Thread(target=interrupt)).start()
    with pytest.raises(KeyboardInterrupt):
        mg.fit_tree(data, list(data)[1:-1], threads=threads, **search)
    timer.join()
    assert time.process_time() - sent[0] < 1  # CPU time, which a busy machine does not stretch
    assert threading.active_count() == before
