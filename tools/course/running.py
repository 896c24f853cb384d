"""Runs a page's `sh` and `python` blocks in the current folder."""

import io
import os
import subprocess
import threading
import traceback
from functools import partial
from pathlib import Path

from course import ROOT, CourseError

# PyTorch's random numbers and settings belong to the process.
python_lock = threading.Lock()


def enter_scratch(folder: Path) -> None:
    """Makes the folder look like the project's root, and goes there."""
    for entry in ROOT.iterdir():
        if entry.is_dir() and entry.name != "build":
            (folder / entry.name).symlink_to(entry)
    (folder / "build").mkdir()
    (folder / "build/release").symlink_to(ROOT / "build/release")
    os.environ["PATH"] = f"{ROOT / 'build/release'}{os.pathsep}{os.environ['PATH']}"
    os.chdir(folder)


def run_shell(commands: str, status: int) -> str:
    """Returns the standard output."""
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", commands],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        raise CourseError(f"exit status {done.returncode}\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def run_python(code: str, variables: dict[str, object]) -> str:
    """Runs in this process, so that PyTorch is imported once. Returns what the code printed."""
    printed = io.StringIO()
    variables["print"] = partial(print, file=printed)
    with python_lock:
        try:
            exec(code, variables)
        except Exception as error:
            raise CourseError(traceback.format_exc(limit=-2)) from error
    return printed.getvalue()
