"""What a user has and does. tools/packaging/check-wheel runs these tests on an installed wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

TESTS = Path(__file__).absolute().parents[1]
KERAS_FILE = TESTS / "fixtures/keras2/transfer.h5"
CLASSES = ["кошки", "собаки"]
sys.path.insert(0, str(TESTS / "python"))


def write_photos(folder, each=12, side=24):
    """Two classes, of which the second is redder."""
    random = np.random.default_rng(0)
    for red, name in enumerate(CLASSES):
        (place := Path(folder, name)).mkdir(parents=True)
        for i in range(each):
            pixels = random.integers(0, 150, (side, side, 3), np.uint8)
            pixels[..., 0] += 100 * red
            Image.fromarray(pixels).save(place / f"фото {i}.jpg")
    return folder


def run(*words, **variables):
    return subprocess.run(
        ["convlet", *map(str, words)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | variables,
    )


def result_of(*words, **variables):
    done = run(*words, "--json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def in_own_console(script):
    """What Python prints in a console of its own, or on Linux in a process group of its own."""
    apart = (
        {"creationflags": subprocess.CREATE_NO_WINDOW}
        if os.name == "nt"
        else {"start_new_session": True}
    )
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **apart,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
