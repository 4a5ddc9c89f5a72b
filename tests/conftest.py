import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def pinned(repository):
    """The folder of published and pinned values."""
    return repository / "tests" / "data"


@pytest.fixture(scope="session")
def reference():
    """Data that may not be redistributed with the project."""
    folder = os.environ.get("METAGROVE_REFERENCE")
    if not folder:
        pytest.skip("METAGROVE_REFERENCE is not set")
    return Path(folder)
