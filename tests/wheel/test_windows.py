"""Windows's shells, consoles and DLLs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from user import CLASSES, in_own_console, result_of, run

pytestmark = pytest.mark.skipif(os.name != "nt", reason="these are for Windows")


@pytest.fixture
def model(photos):
    result_of("train", photos, "--model", "flatten dense", "--input-shape", "3x8x8", "-o", "m")
    return "m"


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        (r"мои?фото\кошки\*1?.jpg", 2),
        # PowerShell adds quotes to whatever has a space, and the C library expands nothing in them.
        (r'"мои фото\кошки\*.jpg"', 12),
        (r'"мои фото/*/фото ?.JPG"', 20),
    ],
)
def test_wildcards_are_expanded(model, pattern, count):
    said = subprocess.check_output(f"convlet predict {model} {pattern} --json", shell=True)
    inputs = [row["input"] for row in json.loads(said)["predictions"]]
    assert len(inputs) == count and inputs == sorted(inputs)


def test_a_pattern_with_no_match_and_a_backslash_before_a_quote_are_explained(model):
    assert "cannot read *.png" in run("predict", model, "*.png").stderr
    done = subprocess.run(rf'convlet predict {model} "мои фото\" -q', capture_output=True)
    assert 'write "мои фото" with no backslash' in done.stderr.decode()


@pytest.mark.parametrize("code_page", [437, 866])
def test_a_console_with_a_legacy_code_page_shows_any_script(model, code_page):
    screen = in_own_console(f"""
import ctypes, msvcrt, os, subprocess
kernel, console = ctypes.windll.kernel32, os.open("CONOUT$", os.O_RDWR)
assert kernel.SetConsoleOutputCP({code_page})
for photo in "мои фото/кошки/фото 1.jpg", "нет é.png":
    subprocess.run(["convlet", "predict", "m", photo, "-q"], stdout=console, stderr=console)
text = ctypes.create_unicode_buffer(2000)
handle = ctypes.c_void_p(msvcrt.get_osfhandle(console))
kernel.ReadConsoleOutputCharacterW(handle, text, 1999, 0, ctypes.byref(ctypes.c_ulong()))
print(text.value, kernel.GetConsoleOutputCP())
""")
    assert "фото 1.jpg" in screen and CLASSES[0] in screen and "нет é.png" in screen
    assert screen.endswith(str(code_page))


def test_heic_loads_from_beside_the_program_and_from_the_path(model):
    import pillow_heif

    pillow_heif.register_heif_opener()
    Image.open(jpeg := "мои фото/собаки/фото 0.jpg").save("фото.heic", quality=95)
    assert "put libheif.dll beside convlet.exe" in run("predict", model, "фото.heic").stderr

    # This package has a real libheif, under a name with a hash, and the DLLs that it needs.
    (folder := Path("программа").absolute()).mkdir()
    for dll in Path(pillow_heif.__file__).parents[1].glob("lib*.dll"):
        shutil.copy(dll, folder / ("libheif.dll" if dll.name.startswith("libheif") else dll.name))
    program = shutil.copy(shutil.which("convlet"), folder)
    said = subprocess.check_output([program, "predict", model, "фото.heic", jpeg, "--json"])
    rows = json.loads(said)["predictions"]
    np.testing.assert_allclose(rows[0]["probabilities"], rows[1]["probabilities"], atol=0.05)

    script = "import convlet; print(convlet.load('m').predict('фото.heic').probabilities[0, 1])"
    path = {"PATH": f"{folder};{os.environ['PATH']}"}
    said = subprocess.check_output([sys.executable, "-c", script], env=os.environ | path)
    assert float(said) == pytest.approx(rows[0]["probabilities"][1], abs=1e-5)

    next(folder.glob("libde265*")).unlink()
    assert "libheif.dll needs libde265" in run("predict", model, "фото.heic", **path).stderr
