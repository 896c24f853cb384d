import json
import os
import subprocess

import pytest


@pytest.fixture
def convlet(tmp_path, monkeypatch):
    """Runs the program in a fresh folder, which is also the current one, and returns its JSON."""
    program = os.path.abspath(os.environ["CONVLET"])
    monkeypatch.chdir(tmp_path)

    def run(flags, *more):
        command = [program, *flags.split(), *more, "--json", "--quiet"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
