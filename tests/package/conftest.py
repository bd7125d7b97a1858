"""Decant as pip installs it into an empty environment. `./dev package` runs these tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--package", required=True, help="a wheel, an sdist, a folder or a git URL")


@pytest.fixture(scope="session")
def package(request):
    return request.config.getoption("--package")


@pytest.fixture(scope="session")
def prefix(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([sys.executable, "-m", "venv", folder], check=True, env=environment)
    subprocess.run([folder / "bin/pip", "install", "-q", package], check=True, env=environment)
    return folder


@pytest.fixture
def run(prefix, tmp_path):
    """Runs one of the environment's programs in the test's folder, with the checkout hidden."""

    def run(program, *arguments, **variables):
        environment = {"CI": "true", "ORT_DISABLE_TELEMETRY": "1", "HOME": tmp_path, **variables}
        command = [Path(prefix, "bin", program), *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
