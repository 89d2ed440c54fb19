import os
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """Other people's data, which the project cannot ship: see docs/development.md."""
    if "GENOSCAN_DATA" not in os.environ:
        pytest.skip("GENOSCAN_DATA is not set")
    return Path(os.environ["GENOSCAN_DATA"]).resolve()


@pytest.fixture
def make_directory(tmp_path):
    """For Hypothesis, which runs all its examples in one `tmp_path`."""
    return lambda: Path(mkdtemp(dir=tmp_path))


def pytest_sessionfinish(session):
    """With GENOSCAN_NO_SKIPS set, a test that lacks its tool or data fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("GENOSCAN_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nGENOSCAN_NO_SKIPS is set, and tests were skipped", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
