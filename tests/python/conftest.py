import json
import os
import subprocess
import sys

import numpy as np
import pytest

import convlet
from convlet.importers import command


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def digits():
    """600 images as (N, 28, 28) bytes, and their labels."""
    data = convlet.Dataset.open("digits", quiet=True)
    places = np.random.default_rng(0).permutation(data.splits["train"])[:600]
    return (data.images()[places, ..., 0] * 255).round().astype(np.uint8), data.labels()[places]


@pytest.fixture
def program():
    """The JSON that the command line prints."""

    def run(flags, *more):
        line = [os.environ["CONVLET"], *flags.split(), *more, "--json", "--quiet"]
        return json.loads(subprocess.run(line, capture_output=True, check=False).stdout)

    return run


@pytest.fixture
def import_command(capsys):
    """The exit status and the JSON of `convlet import`."""

    def run(flags):
        capsys.readouterr()
        status = command.main([*flags.split(), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def fresh_python():
    """What a script prints, in an interpreter of its own."""

    def run(script, **variables):
        line = [sys.executable, "-c", script]
        done = subprocess.run(line, capture_output=True, text=True, env=os.environ | variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
