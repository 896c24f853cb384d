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


def test_an_unreadable_format_is_named(refusal):
    PICTURE.save("a.jpg", "TIFF")
    assert "TIFF" in refusal("data a.jpg")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(exported, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.save("a.jpg", exif=exif)
    assert difference(exported("a.jpg")["x"], ImageOps.exif_transpose(Image.open("a.jpg"))) < 1


def test_transparency_goes_over_white_and_16_bits_are_scaled(exported, run_convlet):
    ink = Image.new("RGBA", PICTURE.size)
    ink.putalpha(PICTURE.getchannel(0))
    ink.save("ink.png")
    assert difference(exported("ink.png")["x"], 255 - ROWS * 5) == 0
    Image.fromarray((ROWS * 5 * 257).astype(np.uint16)).save("deep.png")
    assert difference(exported("deep.png")["x"], ROWS * 5) == 0
    Image.fromarray((ROWS * 80).astype(np.uint16)).save("twelve.png")
    assert "little of its range" in run_convlet("data twelve.png").stderr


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


BAD_ARRAYS = {
    "pickled": (np.array([X[0], X[1, 1:]], dtype=object), Y[:2]),
    "not finite": (X * np.nan, Y),
    "--normalize": (X - 128.0, Y),
    "5 labels": (X, Y[:5]),
    "multi-label": (X, np.ones((6, 3))),
    "whole number": (X, Y / 3),
    "1 or 3 channels": (X.repeat(5, 3), Y),
}


@pytest.mark.parametrize("cause", BAD_ARRAYS)
def test_arrays_for_another_task_are_refused(refusal, cause):
    np.savez("a.npz", x_train=BAD_ARRAYS[cause][0], y_train=BAD_ARRAYS[cause][1])
    message = refusal("data a.npz")
    assert cause in message and "a.npz" in message


def test_broken_or_oversized_numpy_files_are_refused(refusal):
    np.savez("a.npz", foo=X, bar=X)
    assert "[foo][bar]" in refusal("data a.npz")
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
