"""Heat maps and features against PyTorch's, and the reports in a browser."""

import html
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from chromium import offline_browser
from PIL import Image
from safetensors.torch import save_file
from test_agreement import prepare

MODEL = (
    "conv(6,3) batchnorm relu maxpool(2) residual(conv(6,3,padding=1) gelu) conv(5,2) silu "
    "dropout(0.3) flatten dense(7) tanh dense"
)


@pytest.fixture
def twin(convlet):
    model, pixels, _ = prepare(MODEL, (3, 15, 12))
    for name, tensor in model.state_dict().items():
        if name.endswith("weight"):
            tensor *= 2  # or the images would hardly reach the last layers
    save_file(model.state_dict(), "start.safetensors")
    convlet("train data --weights start.safetensors --epochs 0 -o m --model", MODEL)
    return model.eval(), pixels


@pytest.mark.parametrize(
    ("flags", "layers", "wanted"), [("", 8, None), ("--layer 0 --class 2", 1, 2)]
)
def test_heat_maps_are_pytorchs(convlet, twin, flags, layers, wanted):
    model, pixels = twin
    convlet(f"heatmap m data --save-maps maps.npy {flags}")
    activations = model[:layers](pixels)
    logits = model[layers:](activations)
    picked = logits.max(1).values if wanted is None else logits[:, wanted]
    (gradients,) = torch.autograd.grad(picked.sum(), activations)
    maps = (gradients * activations).sum(1).relu().detach()
    assert maps.max() > 0
    maps /= maps.amax((1, 2), keepdim=True).clamp(min=1e-30)
    np.testing.assert_allclose(np.load("maps.npy"), maps, rtol=0, atol=1e-3)


def test_heat_maps_behind_a_flatten_are_not_blank(convlet):
    convlet("train digits --epochs 1 -o m")
    convlet("heatmap m digits --save-maps maps.npy")
    assert (np.load("maps.npy").max((1, 2)) == 1).all()


def test_mc_dropout_adds_a_picture_of_the_disagreement(convlet, twin):
    convlet("heatmap m data -o one.png")
    convlet("heatmap m data -o many.png --mc-samples 20")
    assert (Image.open("many.png").width - 2) * 2 == (Image.open("one.png").width - 2) * 3


@pytest.mark.parametrize("flags", ["", "--mc-samples 4"])
def test_saved_features_are_pytorchs_in_the_order_of_the_rows(convlet, twin, flags):
    model, pixels = twin
    rows = convlet(f"predict m data --save-features f.npy --sort entropy {flags}")["predictions"]
    order = [int(re.search(r"\[(\d+)\]", row["input"])[1]) for row in rows]
    assert order != sorted(order)
    np.testing.assert_allclose(np.load("f.npy"), model[:-1](pixels).detach()[order], atol=1e-5)


INSPECTOR = """<iframe src="page.html" style="width: %dpx; height: 800px"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({
    images: [...page.images].map(image => [image.naturalWidth, image.width, image.title]),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    planted: page.querySelectorAll("script, marquee").length,
    text: page.body.innerText,
  });
};
</script>"""


def in_browser(width):
    Path("inspector.html").write_text(INSPECTOR % width)
    flags = ["--allow-file-access-from-files", "--user-data-dir=profile", "--dump-dom"]
    page = Path("inspector.html").absolute().as_uri()
    command = [*offline_browser(), *flags, page]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1]))


@pytest.mark.parametrize(
    ("command", "width", "heading"),
    [
        ("evaluate m photos --mc-samples 5", 360, "Where it looked"),
        ("predict m photos --unknown", 1200, "None of these"),
        ("audit photos --epochs 1", 360, "Labels to check"),
    ],
)
def test_a_browser_shows_every_picture_with_its_file(convlet, command, width, heading):
    random = np.random.default_rng(0)
    for i in range(30):
        folder = Path("photos", ["<marquee>", "it's"][i % 2])
        folder.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 256, (64, 64, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"<script>'{i} & a long name for a photo.png")
    convlet("train photos --epochs 1 --lr 0 -o m")
    convlet(f"{command} --report page.html")
    seen = in_browser(width)
    assert heading in seen["text"]
    assert re.search(r"<script>'\d+ & a long name for a photo.png", seen["text"])
    assert seen["planted"] == seen["overflow"] == 0
    assert len(seen["images"]) >= 3
    for stored_width, shown_width, title in seen["images"]:
        assert stored_width == 64
        assert shown_width > 20
        assert Path(title.split(", turned")[0]).is_file()
