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

PLAIN_CASES = {
    "trees/test_against_brute_force.py": [
        "test_greedy_paths[0-random]",
        "test_greedy_paths[1-fixed]",
        "test_lookahead_paths[3-random]",
        "test_many_levels[2-random]",
        "test_cross_validation_is_a_plain_loop[3-random]",
        "test_cross_validation_is_a_plain_loop[3-fixed]",
        "test_nodes_that_pruning_would_undo_are_not_grown_and_not_missed[0]",
        "test_rows_that_share_a_pattern_of_levels_are_summed_together[fixed]",
    ],
    "trees/test_rules_against_dense.py": [
        "test_the_statistic_the_shares_and_the_question[1-2]",
        "test_the_statistic_the_shares_and_the_question[6-0]",
        "test_each_lane_is_a_search_of_its_own[2]",
        "test_a_cut_moves_to_the_best_of_all_values[7]",
    ],
    "counts/test_likelihood.py": [
        "test_the_integral_and_its_derivatives",
        "test_the_interval_of_tau2_is_the_profile_likelihoods",
        "test_events_in_one_arm_only_get_firths_estimate",
    ],
    "models/test_estimators.py": [
        "test_the_highest_of_several_peaks_is_found[REML]",
        "test_the_three_level_maximum_is_global[REML]",
        "test_cr2_equals_its_definition[1-0]",
    ],
}


def test_in_plain_python_every_index_is_in_bounds_and_brute_force_still_agrees(repository):
    cases = [f"tests/{file}::{test}" for file, tests in PLAIN_CASES.items() for test in tests]
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *cases],
        cwd=repository,
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "skipped" not in finished.stdout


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
