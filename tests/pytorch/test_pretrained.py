"""The pretrained bases against timm's, and what `train` and `audit` make of photos with them."""

import os
import shutil
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images

BASES = {
    "resnet50": "resnet50.a1_in1k",
    "mobilenet-v2": "mobilenetv2_100.ra_in1k",
    "mobilenet-v3": "mobilenetv3_large_100.ra_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "convnext-tiny": "convnext_tiny.fb_in22k_ft_in1k",
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "convlet/weights"
TEMPLE, FLOWER = (Image.fromarray(pixels) for pixels in load_sample_images().images)


@pytest.fixture
def hub(run_convlet, monkeypatch):
    """Lets the program download. Python has to fail too before a test is skipped."""
    monkeypatch.delenv("HF_HUB_OFFLINE")
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    if all((CACHE / f"{name}.safetensors").exists() for name in BASES.values()):
        return
    try:
        url = f"{endpoint}/timm/{BASES['mobilenet-v2']}/resolve/main/config.json"
        urllib.request.urlopen(url, timeout=20).close()
    except OSError as error:
        assert os.environ.get("CI") != "true", error
        pytest.skip("the hub is out of reach")


def write_photos(folder, count, side=48):
    """Two classes: pieces of a temple, and of a flower."""
    random = np.random.default_rng(len(folder))
    for name, photo, (left, top) in ("temple", TEMPLE, (40, 60)), ("flower", FLOWER, (170, 80)):
        Path(folder, name).mkdir(parents=True)
        for i in range(count):
            x, y = random.integers(0, 180, 2)
            piece = photo.crop((left + x, top + y, left + x + 110, top + y + 110))
            piece.rotate(90 * i).resize((side, side)).save(f"{folder}/{name}/{i}.png")


@pytest.mark.parametrize("name", BASES)
def test_a_base_gives_timms_probabilities(hub, convlet, name):
    np.savez("imagenet.npz", x=np.zeros((1000, 1, 1, 3), np.uint8), y=np.arange(1000))
    convlet(f"train imagenet.npz --model {name} --pretrained --epochs 0 -o m")
    photos = [ImageOps.fit(photo, (224, 224)) for photo in (TEMPLE, FLOWER)]
    for i, photo in enumerate(photos):
        photo.save(f"{i}.png")
    ours = [row["probabilities"] for row in convlet("predict m 0.png 1.png")["predictions"]]

    model = timm.create_model(BASES[name]).eval()
    model.load_state_dict(load_file(CACHE / f"{BASES[name]}.safetensors"))
    pixels = (np.stack(photos) / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.no_grad():
        theirs = model(torch.from_numpy(pixels).float().permute(0, 3, 1, 2)).softmax(1).numpy()
    assert theirs.max() > 0.2
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_photos_get_a_base_and_the_saved_model_is_the_one_that_was_tested(hub, convlet):
    write_photos("photos/train", 20)
    write_photos("photos/test", 10)
    trained = convlet("train photos -o m")
    assert "stages.3.blocks.2" in trained["model"]
    assert trained["test"]["accuracy"] >= 0.95
    assert convlet("evaluate m photos")["nll"] == pytest.approx(trained["test"]["nll"], abs=1e-4)

    np.savez("noise.npz", x=np.random.default_rng(0).integers(0, 256, (8, 96, 96, 3), np.uint8))
    assert convlet("evaluate m photos --ood noise.npz")["ood"]["auroc"]["distance"] > 0.95


def test_audit_finds_a_moved_photo_and_copies(hub, convlet):
    write_photos("photos/train", 15)
    shutil.move("photos/train/flower/3.png", "photos/train/temple/moved.png")
    for name in "flower", "temple":
        Path("photos/test", name).mkdir(parents=True)
    Image.open("photos/train/flower/0.png").resize((70, 70)).save("photos/test/flower/large.jpg")
    ImageOps.mirror(Image.open("photos/train/temple/1.png")).save("photos/test/temple/mirror.png")
    found = convlet("audit photos")
    assert found["suspects"][0]["input"].endswith("moved.png")
    assert found["suspects"][0]["likely"] == "flower"
    across = [group for group in found["duplicates"] if "test" in group["splits"]]
    assert [Path(group["inputs"][-1]).name for group in across] == ["large.jpg", "mirror.png"]


def test_without_a_download_photos_train_from_scratch(convlet, monkeypatch, tmp_path):
    write_photos("photos", 10, side=32)
    asked = convlet("train photos --offline --epochs 2 -o asked")
    assert "batchnorm" in asked["model"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    convlet("train photos --epochs 2 -o forced")
    assert Path("asked").read_bytes() == Path("forced").read_bytes()
