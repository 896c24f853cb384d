import json
import os
import subprocess

import pytest


@pytest.fixture
def run_convlet(tmp_path, monkeypatch):
    """Runs the program in a fresh folder, which is also the current one."""
    program = os.path.abspath(os.environ["CONVLET"])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def run(flags, *more):
        command = [program, *flags.split(), *more, "--json", "--quiet"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def convlet(run_convlet):
    """The JSON of a run that must succeed."""

    def run(flags, *more):
        rung = os.environ.get("CONVLET_TEST_RUNG")  # from tools/gpu-check
        done = run_convlet(flags, *more, *(["--device", "cuda"] if rung else []))
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        assert not rung or result["rung"] == rung, result["device_reason"]
        return result

    return run


@pytest.fixture
def refusal(run_convlet):
    """The message of a run that must fail."""

    def run(flags, *more):
        done = run_convlet(flags, *more)
        assert done.returncode == 1, done.stderr
        return json.loads(done.stdout)["error"]

    return run
