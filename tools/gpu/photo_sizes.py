#!/usr/bin/env python3
"""Usage: photo_sizes.py SIDE BATCH MODEL...

For tools/gpu-check, which sets CONVLET and CONVLET_TEST_RUNG. Each model takes one step of SGD on
random photos of 1,000 classes and then predicts them, on the card and on the CPU. Such sizes get
other tiles and other algorithms than the tests' small ones.
"""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
from safetensors.numpy import load_file

CLASSES = 1000
# A ReLU's input that is within rounding of 0 changes a gradient by more than rounding does.
STEP_TOLERANCE = 0.02
PROBABILITY_TOLERANCE = 0.001


def convlet(device: str, *arguments: object) -> Any:  # noqa: ANN401
    words = [os.environ["CONVLET"], *map(str, arguments), "--device", device, "--json", "--quiet"]
    result = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    if device == "cuda" and result["rung"] != os.environ["CONVLET_TEST_RUNG"]:
        sys.exit(f"it ran on {result['rung']}, because {result['device_reason']}")
    if "given up" in result["device_reason"]:
        sys.exit(result["device_reason"])
    return result


def errors(model: str, side: int, batch: int) -> tuple[float, float]:
    """Of the step, as |card - CPU| / |CPU| over all weights, and of the worst probability."""
    names = ",".join(map(str, range(CLASSES)))
    training = ["train", "photos.npz", "--batch-size", batch, "--validation-split", 0]
    training += ["--class-names", names]
    convlet(
        "cpu",
        *training,
        "--model",
        model,
        "--input-shape",
        f"3x{side}x{side}",
        "--epochs",
        0,
        "-o",
        "start",
    )
    start = load_file("start")
    steps, probabilities = [], []
    for device in ("cpu", "cuda"):
        step = ["--epochs", 1, "--optimizer", "sgd", "--schedule", "constant", "--lr", 0.01]
        convlet(device, *training, "--weights", "start", *step, "-o", device)
        after = load_file(device)
        learnt = [name for name in start if name.endswith(("weight", "bias"))]
        steps.append(np.concatenate([(after[name] - start[name]).ravel() for name in learnt]))
        rows = convlet(device, "predict", "cpu", "photos.npz", "--mc-samples", 0)["predictions"]
        probabilities.append(np.array([row["probabilities"] for row in rows]))
    return (
        float(np.linalg.norm(steps[1] - steps[0]) / np.linalg.norm(steps[0])),
        float(
            np.max(
                np.abs(probabilities[1] - probabilities[0])
                / probabilities[0].max(axis=1, keepdims=True)
            )
        ),
    )


def main() -> None:
    side, batch = int(sys.argv[1]), int(sys.argv[2])
    random = np.random.default_rng(0)
    for model in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            images = random.integers(0, 256, (batch, side, side, 3), np.uint8)
            np.savez("photos.npz", x=images, y=random.integers(0, CLASSES, batch))
            step, probability = errors(model, side, batch)
        print(f"{model}: the step is off by {step:.1e}, and a probability by {probability:.1e}")
        if not (step < STEP_TOLERANCE and probability < PROBABILITY_TOLERANCE):
            sys.exit("that is more than rounding")


if __name__ == "__main__":
    main()
