"""Segmentation against PyTorch and scikit-learn."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import ExifTags, Image, ImageOps
from safetensors.torch import load_file
from scipy import ndimage, stats
from sklearn import metrics
from torch import nn
from torch.nn import functional as F

IGNORED = 9
RANDOM = np.random.default_rng(0)
SMOOTH = ndimage.gaussian_filter(RANDOM.normal(size=(14, 10, 14, 3)), (0, 1, 1, 0))
X = np.clip(128 + 300 * SMOOTH, 0, 255).astype(np.uint8)
Y = np.where(RANDOM.random(X.shape[:3]) < 0.1, IGNORED, (X * [1.1, 1, 0.9]).argmax(3))
LAYERS = (
    "conv(5,3,padding=1,name=a) batchnorm(name=norm) tanh(name=skip) maxpool(2) "
    "conv(4,3,padding=1,name=b) tanh dropout2d({}) upsample(2,mode={},name=up) concat(up,skip) "
    "conv(classes,1,name=out)"
)
SGD = f"--ignore-value {IGNORED} --optimizer sgd --schedule constant --validation-split 0"


class Twin(nn.Module):
    def __init__(self, file, mode):
        super().__init__()
        self.a, self.norm = nn.Conv2d(3, 5, 3, padding=1), nn.BatchNorm2d(5)
        self.b, self.out = nn.Conv2d(5, 4, 3, padding=1), nn.Conv2d(9, 3, 1)
        self.mode = mode
        self.load_state_dict(load_file(file))

    def forward(self, images):
        skip = self.norm(self.a(torch.tensor(images).permute(0, 3, 1, 2) / 255)).tanh()
        up = F.interpolate(self.b(F.max_pool2d(skip, 2)).tanh(), scale_factor=2, mode=self.mode)
        return self.out(torch.cat([up, skip], 1))


@pytest.fixture
def train(convlet):
    y = Y.astype(np.uint8)
    np.savez("d.npz", x_train=X[:8], y_train=y[:8], x_test=X[8:], y_test=y[8:])

    def run(flags, dropout=0, mode="nearest"):
        layers = LAYERS.format(dropout, mode)
        return convlet(f"train d.npz --input-shape 3x10x14 {SGD} {flags} --model", layers)

    return run


@pytest.mark.parametrize(("mode", "weights"), [("nearest", "none"), ("bilinear", "balanced")])
def test_losses_and_gradients_are_pytorchs(train, mode, weights):
    train("--epochs 0 -o start", mode=mode)
    flags = f"--epochs 5 --lr 0.5 --no-shuffle --class-weights {weights} -o end"
    epochs = train(flags, mode=mode)["epochs"]

    net, y = Twin("start", mode), torch.tensor(Y[:8])
    counted = y != IGNORED
    weight = 1 / torch.bincount(y[counted]) if weights == "balanced" else None
    optimizer = torch.optim.SGD(net.parameters(), 0.5)
    assert len(epochs) == 5
    for epoch in epochs:
        logits = net(X[:8])
        loss = F.cross_entropy(logits, y, weight, ignore_index=IGNORED)
        assert epoch["loss"] == pytest.approx(loss.item(), rel=1e-4)
        right = (logits.argmax(1) == y)[counted].float().mean()
        assert epoch["pixel_accuracy"] == pytest.approx(right.item(), abs=2e-3)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for name, value in load_file("end").items():
        torch.testing.assert_close(value, net.state_dict()[name], atol=1e-5, rtol=1e-4)


def test_metrics_are_scikit_learns(train, convlet):
    trained = train("--epochs 30 --lr 0.3 -o model")
    found = convlet("evaluate model d.npz")
    with torch.no_grad():
        p = Twin("model", "nearest").eval()(X[8:]).softmax(1).permute(0, 2, 3, 1).numpy()
    p, truth = p[Y[8:] != IGNORED], Y[8:][Y[8:] != IGNORED]
    said = p.argmax(1)

    assert 0.5 < found["mean_iou"] < 0.99
    assert found["mean_iou"] == pytest.approx(metrics.jaccard_score(truth, said, average="macro"))
    assert found["dice"] == pytest.approx(metrics.f1_score(truth, said, average="macro"))
    assert found["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(truth, said))
    assert found["nll"] == pytest.approx(metrics.log_loss(truth, p), rel=1e-4)
    auroc = metrics.roc_auc_score(said != truth, stats.entropy(p, axis=1))
    assert found["error_auroc"] == pytest.approx(auroc, abs=2e-3)
    for key, score in [("iou", metrics.jaccard_score), ("recall", metrics.recall_score)]:
        each = [row[key] for row in found["per_class"]]
        assert each == pytest.approx(score(truth, said, average=None))
    assert trained["test"]["mean_iou"] == found["mean_iou"]
    low, high = found["intervals"]["mean_iou"]
    assert low < found["mean_iou"] < high


def test_an_ensemble_gives_each_pixels_uncertainty_and_the_areas(train, convlet):
    for seed in range(3):
        train(f"--epochs 5 --lr 0.3 --seed {seed} -o m{seed}")
    with torch.no_grad():
        passes = [Twin(f"m{seed}", "nearest").eval()(X[8:]).softmax(1) for seed in range(3)]
    p = np.stack(passes)
    entropy = stats.entropy(p.mean(0), axis=1)
    information = entropy - stats.entropy(p, axis=2).mean(0)
    areas = np.stack([(p.argmax(2) == c).sum((2, 3)) for c in range(3)], -1)

    for measure, expected in [("entropy", entropy), ("mutual-information", information)]:
        flags = f"--ensemble m1 --ensemble m2 --save-masks out --uncertainty-map {measure}"
        rows = convlet(f"predict m0 d.npz {flags}")["predictions"]
        assert len(rows) == 6
        for i, row in enumerate(rows):
            mask = np.array(Image.open(f"out/d_{i}.png"))
            assert (mask == p.mean(0).argmax(1)[i]).all()
            shown = np.array(Image.open(f"out/d_{i}.uncertainty.png"))
            assert np.abs(shown - 255 * expected[i] / np.log(3)).max() <= 1.01
            assert row["entropy"] == pytest.approx(entropy[i].mean(), rel=1e-4)
            assert row["mutual_information"] == pytest.approx(information[i].mean(), rel=1e-3)
            assert row["areas"] == list(np.bincount(mask.ravel(), minlength=3))
            assert row["area_stds"] == pytest.approx(areas[:, i].std(0), rel=1e-5)


def test_the_temperature_has_the_lowest_loss(train, convlet):
    train("--epochs 5 --lr 0.1 -o model")
    temperature = convlet("calibrate model d.npz --split test")["temperature"]
    with torch.no_grad():
        logits = Twin("model", "nearest").eval()(X[8:])

    def loss(t):
        return F.cross_entropy(logits / t, torch.tensor(Y[8:]), ignore_index=IGNORED).item()

    assert abs(temperature - 1) > 0.1
    assert loss(temperature) < min(loss(temperature * 1.02), loss(temperature / 1.02))
    assert convlet("evaluate model d.npz")["nll"] == pytest.approx(loss(temperature), rel=1e-4)


def test_microscopy_tiffs(convlet, run_convlet):
    """tifffile saves bool as white-is-zero, and a 12-bit camera fills little of 16 bits."""
    for folder in "d/images", "d/masks":
        Path(folder).mkdir(parents=True)
    for i, image in enumerate(X[..., 0]):
        tifffile.imwrite(f"d/images/{i}.tif", image.astype(np.uint16) * 16)
        tifffile.imwrite(f"d/masks/{i}.tif", image > 160)
    convlet("train d --epochs 1 -o model")
    pixels = [row["pixels"] for row in convlet("evaluate model d --split all")["per_class"]]
    assert pixels == list(np.bincount((X[..., 0] > 160).ravel()))

    Image.fromarray(X[0, ..., 0]).save("copy.png")
    np.savez("copy.npz", x=X[..., :1], y=X[..., 0] > 160)
    for command in "predict model copy.png", "evaluate model copy.npz":
        refused = run_convlet(command)
        assert refused.returncode == 1
        assert "has 8 bits" in refused.stderr
    tifffile.imwrite("stretched.tif", X[0, ..., 0].astype(np.uint16) * 256)
    assert "bit depth" in run_convlet("predict model stretched.tif").stderr
    assert "bit depth" not in run_convlet("predict model d/images/0.tif").stderr


def exported_masks(convlet, folder):
    convlet(f"data {folder} --export {folder}.npz")
    return np.load(f"{folder}.npz")["y_train"].squeeze()


def test_a_tiffs_lookup_table_does_not_change_its_classes(convlet):
    for part in "images", "masks":
        Path("d", part).mkdir(parents=True)
    truth = X.argmax(3).astype(np.uint8)
    for i, mask in enumerate(truth):
        Image.fromarray(X[i]).save(f"d/images/{i:02}.png")
        table = np.random.default_rng(i).integers(65536, size=(3, 256), dtype=np.uint16)
        tifffile.imwrite(f"d/masks/{i:02}.tif", mask, colormap=table)
    assert (exported_masks(convlet, "d") == truth).all()


def test_transparent_masks(convlet):
    """Black is the background beside white, and the foreground if no mask has anything else."""
    truth = X[..., 0] > 160
    truth[0] = truth[:, :2, :2] = False
    corner = np.full(truth.shape, 255, np.uint8)
    corner[:, :2, :2] = 0
    shown = truth.astype(np.uint8) * 255
    for folder, grey, alpha in ("corners", shown, corner), ("drawn", 0 * shown, shown):
        for part in "images", "masks":
            Path(folder, part).mkdir(parents=True)
        for i, mask in enumerate(np.stack([grey, grey, grey, alpha], -1)):
            Image.fromarray(X[i]).save(f"{folder}/images/{i:02}.png")
            Image.fromarray(mask).save(f"{folder}/masks/{i:02}.png")
        assert (exported_masks(convlet, folder) == truth).all(), folder


@pytest.mark.parametrize("orientation", [2, 3, 6])
def test_masks_of_photos_that_exif_turns(convlet, run_convlet, orientation):
    """The turns keep the size of these photos, so a wrong mask is not told by its size."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    random = np.random.default_rng(orientation)
    shapes = ndimage.gaussian_filter(random.normal(size=(3, 80, 80)), (0, 6, 6)) > 0
    for folder in "upright", "stored":
        for part in "images", "masks":
            Path(folder, part).mkdir(parents=True)
        for i, shape in enumerate(shapes):
            photo = (80 * shape + random.integers(100, size=shape.shape)).astype(np.uint8)
            Image.fromarray(photo).save(f"{folder}/images/{i}.jpg", exif=exif)
            mask = Image.fromarray(shape)
            if folder == "upright":
                mask.info["exif"] = exif.tobytes()
                mask = Image.fromarray(np.asarray(ImageOps.exif_transpose(mask)))
            mask.save(f"{folder}/masks/{i}.png")
    assert convlet("data upright")["objective"] == "segmentation"
    assert "EXIF orientation" in run_convlet("data stored").stderr
