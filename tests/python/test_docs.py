"""The notebook, and the pages' blocks of Python that start by importing convlet."""

import re
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
from PIL import Image

import convlet

ROOT = Path(__file__).parents[2]


def test_the_notebook_runs_and_shows_the_report():
    notebook = nbformat.read(ROOT / "examples" / "keras_to_mc_dropout.ipynb", 4)
    nbclient.execute(notebook, cwd=ROOT / "examples")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert any("srcdoc" in page and "&lt;svg" in page for page in pages)
    printed = "".join(output.get("text", "") for output in outputs)
    upright, turned = map(float, re.search(r"upright (\S+), turned (\S+)", printed).groups())
    assert turned > 2 * upright


def test_the_screening_pages_commands_run(program):
    """Zeros and ones stand in for the eyes, and a small model for the pretrained one."""
    data = convlet.Dataset.open("digits", quiet=True)
    rows = ["path,label,patient_id,sex,split"]
    Path("new").mkdir()
    for split in "train", "test":
        for image, digit in zip(data.images(split), data.labels(split), strict=True):
            if digit < 2:
                n, label = len(rows), ["cataract", "normal"][digit]
                Image.fromarray((image[..., 0] * 255).astype("uint8")).save(f"new/{n}.png")
                rows.append(f"new/{n}.png,{label},{n * 9 // 10},{'fm'[n % 2]},{split}")
    Path("eyes.csv").write_text("\n".join(rows))
    train, *rest = re.findall(
        r"^\$ convlet (.*)", (ROOT / "docs/guide/screening.md").read_text(), re.M
    )
    results = [program(line) for line in (train + " --model small-cnn --epochs 2", *rest)]
    assert [result.get("error") for result in results] == [None] * 4
    assert results[2]["by"].keys() == {"f", "m"}
    assert any(Path("sorted/referred").iterdir())


@pytest.mark.parametrize("page", ["README.md", "docs/reference/python.md"])
def test_a_pages_python_runs(page, digits, fresh_python):
    shutil.copy(ROOT / "examples" / "keras_digits.h5", "keras_model.h5")
    for n, (image, label) in enumerate(zip(*digits, strict=True)):
        Path(f"photos/{label % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"photos/{label % 2}/{n}.png")
    shutil.copy("photos/1/" + next(Path("photos/1").iterdir()).name, "seven.png")
    rows = (f"{30 + i * 37 % 170},{'AB'[i % 2]},{i * 37 % 170 * 2.5}\n" for i in range(200))
    Path("houses.csv").write_text("area,town,price\n" + "".join(rows))
    blocks = re.findall(r"```python\n(import convlet\n.*?)```", (ROOT / page).read_text(), re.S)
    assert fresh_python("\n".join(blocks))
