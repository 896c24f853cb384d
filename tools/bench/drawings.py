#!/usr/bin/env python3
"""Redraw test digits with other pens on other paper, and count how many a model reads rightly.

Each digit is thinned to its middle line, which is drawn again at a random size, place, width and
colour: half on a clean canvas as PNG, and half as a JPEG photo with uneven light, grain, and at
times ruled lines. The shapes are real handwriting; the pens and paper are simulated.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import numpy.typing as npt
from compare import CONVLET, output_of
from PIL import Image, ImageDraw, ImageFilter

SIDE = 112
AROUND = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]


def middle_line(digit: npt.NDArray[np.uint8]) -> npt.NDArray[np.intp]:
    """The points that Zhang and Suen's thinning leaves."""
    ink = np.asarray(Image.fromarray(digit).resize((SIDE, SIDE), Image.Resampling.BICUBIC)) > 90
    for step in range(30):
        p = [np.roll(ink, (-dy, -dx), (0, 1)) for dy, dx in AROUND]
        count = np.sum(p, 0)
        runs = np.sum([~p[i] & p[(i + 1) % 8] for i in range(8)], 0)
        n, e, s, w = p[0::2] if step % 2 else p[4::2] + p[0:4:2]
        ink &= ~((count >= 2) & (count <= 6) & (runs == 1) & ~(n & e & s) & ~(e & s & w))
    return np.argwhere(ink)


def redraw(digit: npt.NDArray[np.uint8], photo: bool, random: np.random.Generator) -> Image.Image:
    width, height = (int(side) for side in random.uniform(100, 900) * random.uniform(0.8, 1.3, 2))
    size = min(width, height) * random.uniform(0.25, 0.9)
    points = middle_line(digit)
    points = points - points.min(0)
    corner = random.uniform(0.05, 0.95, 2) * (np.array([height, width]) - size)
    radius = max(0.7, size * np.exp(random.uniform(np.log(0.004), np.log(0.08))))
    mask = Image.new("L", (width, height))
    step = size / points.max()
    near = np.abs(points[:, None] - points[None]).max(2) == 1
    places = [(float(x), float(y)) for y, x in points * step + corner]
    pen = ImageDraw.Draw(mask)
    for i, j in np.argwhere(np.triu(near)):
        pen.line([places[i], places[j]], 255, round(2 * radius))
        pen.circle(places[i], radius, 255)

    paper, ink = random.uniform(170, 255, 3), random.uniform(0, 130, 3)
    if not photo and random.random() < 0.4:
        paper, ink = 255 - paper, 255 - ink
    share = np.asarray(mask.filter(ImageFilter.GaussianBlur(0.7 * photo)))[..., None] / 255
    pixels = np.broadcast_to(paper, (height, width, 3)).copy()
    if photo and random.random() < 0.3:
        pixels[:: height // 7] *= 0.75
    pixels += share * (ink - pixels)
    if photo:
        y, x = np.mgrid[:height, :width] / max(width, height) - random.random((2, 1, 1))
        pixels *= (1 - random.uniform(0, 0.35) * (x * x + y * y))[..., None]
        pixels += random.normal(0, random.uniform(1, 5), (height, width, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="trained on the data")
    parser.add_argument("data", nargs="?", default="mnist")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--keep", type=Path, help="a folder to leave the drawings in")
    args = parser.parse_args()
    random = np.random.default_rng(0)
    with TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch, "drawings")
        output_of(args.convlet, "data", args.data, "--export", f"{scratch}/all.npz")
        data = np.load(f"{scratch}/all.npz")
        digits, labels = data["x_test"][..., 0], data["y_test"]
        for i in random.choice(len(labels), args.count, replace=False):
            (folder / str(labels[i])).mkdir(parents=True, exist_ok=True)
            name = f"{labels[i]}/{i}.{'jpg' if i % 2 else 'png'}"
            redraw(digits[i], bool(i % 2), random).save(folder / name)
        for flags in [], ["--no-centring"]:
            command = [args.convlet, "evaluate", args.model, folder, "--json", *flags]
            print(f"{json.loads(output_of(*command))['accuracy']:.1%}", *flags)


if __name__ == "__main__":
    main()
