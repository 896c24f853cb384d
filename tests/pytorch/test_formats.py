"""What Convlet reads of files that Pillow and NumPy write, and of a download."""

import functools
import gzip
import http.server
import io
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

ROWS, COLUMNS = np.mgrid[:48, :72]
PICTURE = Image.fromarray(np.dstack([ROWS * 5, COLUMNS * 3, (ROWS + COLUMNS) * 2]).astype(np.uint8))
X = np.random.default_rng(0).integers(0, 256, (6, 5, 5, 1), dtype=np.uint8)
X[0, 0, :2, 0] = 0, 255
Y = np.array([2, 0, 1, 1, 0, 2])


@pytest.fixture
def exported(convlet):
    def run(source, flags=""):
        convlet(f"data {source} {flags} --export out.npz")
        return dict(np.load("out.npz"))

    return run


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def difference(pixels, image):
    return np.abs(pixels.astype(int).squeeze() - np.asarray(image)).mean()


JPEG = encoded(PICTURE, "JPEG", quality=95)
IMAGES = {
    "progressive": encoded(PICTURE, "JPEG", quality=95, progressive=True),
    "cmyk": encoded(PICTURE.convert("CMYK"), "JPEG", quality=95),
    "filler": JPEG[:-2] + b"\0\xff\0\0" * 9 + JPEG[-2:],
    "second picture": JPEG + JPEG,
    "webp": encoded(PICTURE, "WEBP", quality=95),
    "bmp": encoded(PICTURE, "BMP"),
    "gif": encoded(PICTURE, "GIF"),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_images_are_known_by_their_content(exported, kind):
    Path("misnamed.png").write_bytes(IMAGES[kind])
    expected = Image.open("misnamed.png").convert("RGB")
    assert difference(exported("misnamed.png")["x"], expected) < 1


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "GIF", "PNG", "BMP"])
def test_half_an_image_is_refused(refusal, kind):
    whole = encoded(PICTURE, kind)
    Path("a.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    assert "a.jpg is cut short" in refusal("data a.jpg")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(exported, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.save("a.jpg", exif=exif)
    assert difference(exported("a.jpg")["x"], ImageOps.exif_transpose(Image.open("a.jpg"))) < 1


def test_transparency_goes_over_white_and_16_bits_keep_their_detail(exported):
    ink = Image.new("RGBA", PICTURE.size)
    ink.putalpha(PICTURE.getchannel(0))
    ink.save("ink.png")
    assert difference(exported("ink.png")["x"], 255 - ROWS * 5) == 0
    Image.fromarray((ROWS * 5 * 257).astype(np.uint16)).save("deep.png")
    assert difference(exported("deep.png")["x"], ROWS * 5) == 0
    Image.fromarray((ROWS * 80).astype(np.uint16)).save("twelve.png")
    assert difference(exported("twelve.png")["x"], ROWS * 80) == 0


@pytest.mark.parametrize("size", [(17, 11), (100, 90), (9, 30)])
def test_resizing_is_pillows(exported, size):
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (48, 72, 3), dtype=np.uint8))
    noise.save("a.png")
    flags = f"--input-shape 3x{size[1]}x{size[0]}"
    assert difference(exported("a.png", flags)["x"], noise.resize(size, Image.BILINEAR)) < 0.5
    cropped = ImageOps.fit(noise, size, Image.BILINEAR)
    assert difference(exported("a.png", flags + " --resize crop")["x"], cropped) < 0.5


def test_large_photos_of_mixed_sizes_get_the_default_shape(exported):
    for name, size in (("a", (1500, 1000)), ("b", (300, 500))):
        Path("d", name).mkdir(parents=True)
        PICTURE.resize(size, Image.BILINEAR).save(f"d/{name}/1.jpg", quality=95)
    for pixels in exported("d")["x_train"]:
        assert difference(pixels, PICTURE.resize((64, 64), Image.BILINEAR)) < 2


ARRAYS = {
    "floats to 1": (X / np.float32(255), Y),
    "half floats": ((X / 255).astype(np.float16), Y),
    "floats from -1": (X / 127.5 - 1, Y),
    "overshoot": (np.select([X == 255, X == 0], [1.04, -0.03], X / 255), Y),
    "floats to 255": (X.astype(">f8"), Y.astype(float)),
    "16 bits": (X.astype(np.uint16) * 257, Y.astype(">i2")),
    "channels first": (X.transpose(0, 3, 1, 2), Y[:, None]),
    "flat": (X.reshape(6, -1), np.eye(3)[Y]),
    "fortran": (np.asfortranarray(X), np.array(["ant", "bee", "猫"])[Y]),
}


@pytest.mark.parametrize("layout", ARRAYS)
def test_arrays_are_read_in_any_type_and_layout(exported, layout):
    x, y = ARRAYS[layout]
    np.savez("keras.npz", x_train=x, y_train=y)
    np.savez_compressed("med.npz", train_images=x, train_labels=y, val_images=x, val_labels=y)
    Path("pair").mkdir()
    np.save("pair/X_train.npy", x)
    np.save("pair/y_train.npy", y)
    for source in ("keras.npz", "pair", "med.npz"):
        found = exported(source)
        np.testing.assert_array_equal(found["x_train"], X)
        np.testing.assert_array_equal(found["y_train"], Y)
    np.testing.assert_array_equal(found["x_validation"], X)


DEEP = np.random.default_rng(2).random((6, 5, 5, 7), dtype=np.float32)
KEPT_ARRAYS = {
    "floats": DEEP,
    "reflectances": DEEP * 3,
    "faint": DEEP / 5000,
    "kelvins": DEEP * 60 + 220,
    "standardized": DEEP * 5 - 2,
    "hounsfield": (DEEP * 3000 - 1000).astype(np.int16),
    "12 bits": (DEEP * 4095).astype(np.uint16),
    "two bands": (DEEP[..., :2] * 255).astype(np.uint8),
    "infrared": (DEEP[..., :4] * 255).astype(np.uint8),
}


@pytest.mark.parametrize("kind", KEPT_ARRAYS)
def test_depth_and_bands_are_kept(exported, kind):
    x = KEPT_ARRAYS[kind]
    np.savez("a.npz", x_train=x, y_train=Y, x_test=x.transpose(0, 3, 1, 2), y_test=Y)
    found = exported("a.npz", "--preview sheet.png")
    np.testing.assert_array_equal(found["x_train"], x)
    np.testing.assert_array_equal(found["x_test"], x)
    assert np.ptp(np.asarray(Image.open("sheet.png"))) > 200


def test_a_fourth_channel_that_is_mostly_full_is_opacity(exported):
    opacity = np.where(X > 50, 255, 0).astype(np.uint8)
    np.savez("a.npz", x_train=np.concatenate([X, X, X, opacity], 3), y_train=Y)
    np.testing.assert_array_equal(exported("a.npz")["x_train"][..., :1], np.where(X > 50, X, 255))


CLASS_ARRAYS = {
    "{name}.npy": ["a", "x", "y", "z"],
    "full_numpy_bitmap_{name}.npy": ["bus", "car", "train"],
    "{name}_{split}.npy": ["bus", "car", "van"],
    "{split}/{name}.npy": ["bus", "car", "train"],
    "{name}/image_{i}.npy": ["bus", "car", "train"],
    "{split}/{name}/{i}.npz": ["bus", "car", "van"],
}


@pytest.mark.parametrize("pattern", CLASS_ARRAYS)
def test_files_and_folders_name_the_classes_of_arrays(convlet, pattern):
    names = CLASS_ARRAYS[pattern]
    x = np.random.default_rng(3).integers(0, 256, (len(names), 2, 16, 16), dtype=np.uint8)
    x[0] = x[0] % 2  # alone, it would pass for black and white
    save = np.savez if pattern.endswith("z") else np.save
    for split in ("train", "test"):
        for name, images in zip(names, x.astype(np.float32), strict=True):
            for i, array in enumerate(images if "{i}" in pattern else [images.reshape(2, -1)]):
                path = Path("d", pattern.format(name=name, split=split, i=i))
                path.parent.mkdir(parents=True, exist_ok=True)
                save(path, array)
    assert convlet("data d --export out.npz")["classes"] == names
    found = np.load("out.npz")
    for split in ("train", "test") if "{split}" in pattern else ("train",):
        np.testing.assert_array_equal(found[f"x_{split}"], x.reshape(-1, 16, 16, 1))
        np.testing.assert_array_equal(found[f"y_{split}"], np.arange(len(names)).repeat(2))


BAD_ARRAYS = {
    "pickled": (np.array([X[0], X[1, 1:]], dtype=object), Y[:2]),
    "not finite": (X * np.nan, Y),
    "5 labels": (X, Y[:5]),
    "not one-hot": (X, np.full((6, 4), 0.25)),
    "whole number": (X, Y / 3),
    "3-D volumes": (X.repeat(5, 3), Y),
}


@pytest.mark.parametrize("cause", BAD_ARRAYS)
def test_arrays_that_leave_doubt_or_are_broken_are_refused(refusal, cause):
    np.savez("a.npz", x_train=BAD_ARRAYS[cause][0], y_train=BAD_ARRAYS[cause][1])
    message = refusal("data a.npz")
    assert cause in message and "a.npz" in message


def test_broken_or_oversized_numpy_files_are_refused(refusal):
    np.savez("a.npz", foo=X, bar=X)
    assert "[bar][foo]" in refusal("data a.npz")
    os.truncate("a.npz", 300)
    assert "cut short" in refusal("data a.npz")
    with open("a.npy", "wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**7, 99, 99)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "200 times its size" in refusal("data a.npy")
    Path("a.npy").write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\x7f")
    assert "past the limit" in refusal("data a.npy")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on the loopback interface, with no data set installed or cached."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("HOME", "XDG_DATA_DIRS", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "*")
        urls = [f"http://127.0.0.1:{server.server_port}/{name}" for name in ("none", "bad", "good")]
        monkeypatch.setenv("CONVLET_MIRROR", " ".join(urls))
        (tmp_path / "bad").mkdir()
        (tmp_path / "bad/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(b"other"))
        yield
        server.shutdown()


def test_a_download_that_fails_says_why_and_leaves_nothing(mirror, refusal):
    message = refusal("data mnist")
    assert "404" in message and "checksum is wrong" in message and "save it as" in message
    assert not [path for path in Path("home").rglob("*") if path.is_file()]


def test_a_download_tries_each_mirror_and_is_kept(mirror, convlet):
    installed = Path("/usr/share/datasets/fashion-mnist")
    if not installed.exists():
        pytest.skip("the server needs the files of Debian's dataset-fashion-mnist")
    shutil.copytree(installed, "good")
    assert convlet("data fashion-mnist")["splits"] == {"train": 60000, "test": 10000}
    Path("home/datasets").mkdir()
    Path("good").rename("home/datasets/fashion-mnist")
    shutil.rmtree("home/convlet")
    assert convlet("data Fashion_MNIST")["shape"] == [1, 28, 28]
    assert not Path("home/convlet/datasets").exists()
