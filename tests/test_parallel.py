import os
import time

import pytest

from metagrove.errors import InputError
from metagrove.parallel import process_map

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_processes_do_each_item_once_and_keep_the_order(tmp_path):
    def work(item):
        (tmp_path / str(item)).touch(exist_ok=False)
        while len([*tmp_path.iterdir()]) < 3:  # so that each process has to take one
            time.sleep(0.001)
        return item * item, os.getpid()

    squares, processes = zip(*process_map(work, range(30), 3), strict=True)
    assert squares == tuple(item * item for item in range(30))
    assert len({*processes}) == 3 and os.getpid() in processes


@pytest.mark.parametrize("in_the_fork", [False, True])
def test_a_failure_is_raised_and_stops_the_other_process(tmp_path, in_the_fork):
    parent = os.getpid()

    def work(item):
        if (os.getpid() != parent) == in_the_fork:
            raise InputError("refused")
        (tmp_path / str(item)).touch()
        time.sleep(0.02)

    with pytest.raises(InputError, match="refused"):
        process_map(work, range(1000), 2)
    assert len([*tmp_path.iterdir()]) < 999
