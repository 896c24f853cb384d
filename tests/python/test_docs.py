"""The notebook, the pages that need Python to run, and the reference's JSON keys."""

import pickle
import re
import shutil
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from PIL import Image

import convlet

ROOT = Path(__file__).parents[2]


def commands_of(guide):
    return re.findall(r"^\$ convlet (.*)", (ROOT / "docs/guide" / guide).read_text(), re.M)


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
    train, *rest = commands_of("screening.md")
    results = [program(line) for line in (train + " --model small-cnn --epochs 2", *rest)]
    assert [result.get("error") for result in results] == [None] * 4
    assert results[2]["by"].keys() == {"f", "m"}
    assert any(Path("sorted/referred").iterdir())


def test_the_keras_pages_commands_run(program, import_command):
    shutil.copy(ROOT / "examples/keras_digits.h5", ".")
    shutil.copy(ROOT / "docs/guide/seven.png", ".")
    guess, confirm, predict, train = commands_of("keras.md")
    assert "pixel_range" in import_command(guess.removeprefix("import"))[1]["assumed"]
    assert "pixel_range" not in import_command(confirm.removeprefix("import"))[1]["assumed"]
    assert str(program(predict)["predictions"][0]["class"]) == "7"
    assert program(train)["test"]["accuracy"] > 0.95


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


JSON_COMMANDS = """
data images.npz
data table.csv --target price
train images.npz --model bayes-lenet --epochs 1 --folds 2 -o images.safetensors
train images.npz --weights images.safetensors --epochs 1 -o tuned.safetensors
predict images.safetensors images.npz --unknown --select 2
evaluate tuned.safetensors images.npz --mc-samples 2 --ood images.npz --shift
heatmap images.safetensors images.npz
show images.safetensors
train table.csv --target kind --epochs 30 --validation-split 0.5 --members 2 -o kind.safetensors
calibrate kind.safetensors table.csv --per-class --positive a --sensitivity 0.8 --max-error 0.3
evaluate kind.safetensors table.csv --by town
predict kind.safetensors table.csv --split validation
export kind.safetensors
audit table.csv --target kind --folds 2
train table.csv --target price --epochs 30 --validation-split 0.5 -o price.safetensors
calibrate price.safetensors table.csv --mc-samples 2 --max-error 1000
evaluate price.safetensors table.csv
predict price.safetensors table.csv
train table.csv --target tags --epochs 2 -o tags.safetensors
calibrate tags.safetensors table.csv --mc-samples 2
evaluate tags.safetensors table.csv
predict tags.safetensors table.csv
data masks.npz
train masks.npz --model unet --epochs 1 -o masks.safetensors
calibrate masks.safetensors masks.npz
evaluate masks.safetensors masks.npz
predict masks.safetensors masks.npz --mc-samples 2 --save-masks masks
explain small-cnn --workspace-limit 0
bench mlp --seconds 0.01
gradcheck table-mlp --input-shape 3x1x1
doctor
"""


def keys_in(value):
    if isinstance(value, list):
        return set().union(*map(keys_in, value))
    if not isinstance(value, dict):
        return set()
    # The keys inside `by` are the user's values.
    inner = [list(item.values()) if key == "by" else item for key, item in value.items()]
    return set(value) | keys_in(inner)


def documented_keys(command):
    """The names in the shared tables of results.md, and in this command's rows."""
    shared, by_command = (
        (ROOT / "docs/reference/results.md").read_text().split("## Keys by command")
    )
    rows = [row for row in by_command.splitlines() if f"`{command}`" in row.partition(" | ")[0]]
    return set(re.findall(r"`(\w+)`", shared + "".join(rows)))


def test_the_reference_names_every_json_key(program, import_command, digits):
    images, labels = (array[:200] for array in digits)
    np.savez(
        "images.npz",
        x_train=images[:150],
        y_train=labels[:150],
        x_test=images[148:],  # two of them leak
        y_test=labels[148:],
    )
    np.savez("masks.npz", x_train=images[:20], y_train=images[:20].squeeze() > images.mean())
    rows = (
        f"{i},{i // 2},{i * 37 % 170},{'AB'[i % 2]},{i * 37 % 170 * 2.5 + i % 7},"
        f"{'ab'[i * 37 % 170 > 80]},{['x|y', 'x', 'y'][i % 3]}\n"
        for i in range(400)
    )
    Path("table.csv").write_text("id,patient_id,area,town,price,kind,tags\n" + "".join(rows))
    Path("images.pkl").write_bytes(pickle.dumps({"x_train": images, "y_train": labels}))
    shutil.copy(ROOT / "examples/keras_digits.h5", ".")
    results = [(line, program(line)) for line in JSON_COMMANDS.strip().splitlines()]
    for line in "keras_digits.h5 -o back.safetensors", "images.pkl -o back.npz":
        results.append((f"import {line}", import_command(line)[1]))
    for line, result in results:
        assert "error" not in result, line
        command = line.split()[0]
        if command == "export":  # onnx.md describes what is inside its objects
            result = dict.fromkeys(result)
        assert keys_in(result) - documented_keys(command) == set(), line
