"""Each kind of image file against Pillow, or against the numbers that were written to it."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

RANDOM = np.random.default_rng(0)
HEIGHT, WIDTH = 21, 37  # odd, so that rows need padding and tiles overhang
RGBA = RANDOM.integers(0, 256, (HEIGHT, WIDTH, 4), dtype=np.uint8)
NOISE = Image.fromarray(RGBA)
BANDS = RANDOM.integers(0, 4096, (HEIGHT, WIDTH, 13), dtype=np.uint16)
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
SMOOTH = Image.fromarray(np.dstack([ROWS * 5, COLUMNS * 3, (ROWS + COLUMNS) * 2]).astype(np.uint8))


@pytest.fixture
def decoded(convlet):
    """The pixels of files that are all read in one run, in the order given."""

    def run(*files, flags=""):
        for number, content in enumerate(files):
            Path(f"in/{number:03}.png").parent.mkdir(exist_ok=True)
            Path(f"in/{number:03}.png").write_bytes(content)
        convlet(f"data in {flags} --export out.npz")
        for path in Path("in").iterdir():
            path.unlink()
        return np.load("out.npz")["x"]

    return run


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def pillows(content):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def assert_as_in_pillow(decoded, files, tolerance=1):
    found = decoded(*files.values(), flags=f"--input-shape 3x{HEIGHT}x{WIDTH}").astype(int)
    errors = {
        name: np.abs(x - pillows(files[name])).max() for name, x in zip(files, found, strict=True)
    }
    assert {name: error for name, error in errors.items() if error > tolerance} == {}


def in_mode(mode):
    return NOISE.convert("RGB").quantize(200) if mode == "P" else NOISE.convert(mode)


def test_every_lossless_mode_is_read_as_in_pillow(decoded):
    modes = {
        "PNG": "1 L LA P RGB RGBA",
        "GIF": "1 L P",
        "BMP": "1 L P RGB",
        "PPM": "1 L RGB",
        "TIFF": "1 L LA P PA RGB RGBA RGBX CMYK",
    }
    files = {f"{k} {m}": saved(in_mode(m), k) for k in modes for m in modes[k].split()}
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits"):
        files[compression] = saved(in_mode("RGB"), "TIFF", compression=compression)
    animation = {"save_all": True, "append_images": [NOISE.rotate(180)]}
    files |= {
        "fax": saved(in_mode("1"), "TIFF", compression="group4"),
        "white is zero": tiff(RGBA[..., 0], photometric="miniswhite"),
        "clear index": saved(in_mode("P"), "GIF", transparency=3, interlace=False),
        "clear colour": saved(in_mode("L"), "PNG", transparency=int(in_mode("L").getpixel((0, 0)))),
        "four colours": saved(in_mode("RGB").quantize(4), "GIF"),
        "no end": saved(NOISE, "PNG")[:-12],
        "animated PNG": saved(NOISE, "PNG", **animation),
        "animated GIF": saved(NOISE, "GIF", **animation),
        "animated WebP": saved(NOISE, "WEBP", lossless=True, **animation),
        "animated lossy WebP": saved(NOISE, "WEBP", **animation),
    }
    assert_as_in_pillow(decoded, files)


def test_lossy_formats_are_read_as_in_pillow(decoded):
    files = {
        "avif": saved(SMOOTH, "AVIF", quality=95),
        "jpeg in tiff": saved(SMOOTH, "TIFF", compression="jpeg"),
        "ycbcr": saved(SMOOTH.convert("YCbCr"), "TIFF", compression="jpeg"),
    }
    assert_as_in_pillow(decoded, files, tolerance=8)


def test_every_format_is_turned_upright(decoded):
    files = {}
    # The turns that each orientation undoes.
    turns = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90"]
    for orientation, turn in enumerate([*turns, "TRANSVERSE", "ROTATE_270"], 2):
        exif = Image.Exif()
        exif[0x0112] = orientation
        block = exif.tobytes()
        stored = SMOOTH.transpose(Image.Transpose[turn])
        for kind in ("PNG", "WEBP", "TIFF", "AVIF"):
            files[kind, turn] = saved(stored, kind, exif=block, lossless=True, quality=95)
        files["ycbcr", turn] = saved(stored.convert("YCbCr"), "TIFF", exif=block)
        text = PngImagePlugin.PngInfo()
        profile = f"\nexif\n{len(block):8}\n{block.hex()}\n"
        text.add_text("Raw profile type exif", profile, zip=orientation % 2)
        files["text", turn] = saved(stored, "PNG", pnginfo=text)
    found = decoded(*files.values()).astype(int)
    assert [
        name for name, x in zip(files, found, strict=True) if np.abs(x - SMOOTH).max() > 8
    ] == []


def bmp(depth, rows, coding=0, header=40, extra=b"", height=HEIGHT, gap=0):
    """`extra` follows the header's first 40 bytes: masks, or a palette."""
    info = struct.pack("<IiiHHI20x", header, WIDTH, height, 1, depth, coding)
    if header == 12:
        info = struct.pack("<IHHHH", header, WIDTH, height, 1, depth)
    start = (info + extra).ljust(header, b"\0") + bytes(gap)
    return struct.pack("<2s8xI", b"BM", 14 + len(start)) + start + rows


def padded(rows):
    return b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in rows)


def test_bmp_of_every_header_and_coding_is_read_as_in_pillow(decoded):
    palette = RGBA.reshape(-1, 4)[:16]
    indices = RGBA[..., 0] % 16
    nibbles = np.pad(indices, ((0, 0), (0, 1)))
    nibbles = nibbles[:, ::2] * 16 + nibbles[:, 1::2]
    runs_8 = b"".join(b"\x20\x05\0\x05" + row[:5].tobytes() + b"\0\0\0" for row in indices)
    runs_4 = b"".join(b"\x1f\x5a\0\x06" + row[:3].tobytes() + b"\0\0\0" for row in nibbles)
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    with_alpha = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    files = {
        "runs of 8": bmp(8, runs_8 + b"\0\1", 1, extra=palette.tobytes()),
        "runs of 4": bmp(4, runs_4 + b"\0\1", 2, extra=palette.tobytes()),
        "4 bits": bmp(4, padded(nibbles), extra=palette.tobytes()),
        "OS/2": bmp(4, padded(nibbles), header=12, extra=palette[:, :3].tobytes()),
        "OS/2 2": bmp(24, padded(RGBA[..., :3]), header=64),
        "top first": bmp(24, padded(RGBA[..., :3]), height=-HEIGHT),
        "gap": bmp(24, padded(RGBA[..., :3]), gap=2000),
        "555": bmp(16, padded(RGBA[..., :2])),
        "565": bmp(16, padded(RGBA[..., :2]), 3, extra=masks),
        "565 in the header": bmp(16, padded(RGBA[..., :2]), 3, 52, masks),
        "alpha": bmp(32, padded(RGBA), 3, 56, with_alpha),
        "alpha, version 5": bmp(32, padded(RGBA), 3, 124, with_alpha),
    }
    assert_as_in_pillow(decoded, files)


def test_a_gif_may_go_on_with_a_full_table_and_lack_its_first_clear_code(decoded):
    indices = RANDOM.integers(0, 256, (100, 100), dtype=np.uint8)
    bits = used = 0
    for count, code in enumerate([*indices.tobytes(), 257]):
        bits |= code << used
        used += min(12, (257 + count).bit_length())
    stream = bits.to_bytes((used + 7) // 8, "little")
    blocks = [stream[i : i + 255] for i in range(0, len(stream), 255)]
    palette = RGBA.reshape(-1, 4)[:256, :3]
    gif = b"GIF87a" + struct.pack("<HHB2x", 100, 100, 0xF7) + palette.tobytes()
    gif += b"," + struct.pack("<4xHHxB", 100, 100, 8)
    gif += b"".join(bytes([len(block)]) + block for block in blocks) + b"\0;"
    np.testing.assert_array_equal(decoded(gif)[0], palette[indices])


PNM = {
    "bits as text": (b"P1 # made by hand\n3 1\n01\n1", [255, 0, 0]),
    "text": (b"P2\n# a\n3 1 # b\n15\n0 5\t15", [0, 85, 255]),
    "colour as text": (b"P3 1 1 255 1 2 3\n", [1, 2, 3]),
    "white at 3": (b"P5 3 1 3\n\0\1\3", [0, 85, 255]),
    "from Windows": (b"P5\r\n3 1\r\n255\r\nabc", [97, 98, 99]),
    "16 bits": (b"P5 2 1 65535\n\1\2\3\4", [258, 772]),
    "10 bits": (b"P5 2 1 1023\n\3\xff\0\1", [65535, 64]),
    "PAM": (
        b"P7\nWIDTH 2\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\7\xff\7\0",
        [7, 255],
    ),
    "floats": (b"Pf\n1 2\n-1.0\n" + struct.pack("<2f", -7.5, 900), [900, -7.5]),
}


@pytest.mark.parametrize("kind", PNM)
def test_pnm_is_read_with_its_own_white(decoded, kind):
    assert decoded(PNM[kind][0]).ravel().tolist() == PNM[kind][1]


def test_bands_are_kept_however_a_tiff_lays_them_out(decoded):
    planes = BANDS.transpose(2, 0, 1)
    grey = {"photometric": "minisblack"}
    files = [
        tiff(BANDS, planarconfig="contig", rowsperstrip=4, byteorder=">", **grey),
        tiff(BANDS, planarconfig="contig", tile=(16, 16), compression="zlib", predictor=2, **grey),
        tiff(planes, planarconfig="separate", rowsperstrip=8, bigtiff=True, **grey),
        tiff(planes, planarconfig="separate", tile=(16, 32), **grey),
        tiff(planes),
        tiff(planes, imagej=True),
        tiff(BANDS),
    ]
    found = decoded(*files)
    assert found.dtype == np.uint16
    np.testing.assert_array_equal(found, [BANDS] * len(files))


def test_deep_inks_and_colours_are_brought_to_16_bits(decoded):
    rgb = BANDS[..., :3]
    inks = np.dstack([65535 - rgb, np.zeros_like(rgb[..., 0])])
    files = tiff(inks, photometric="separated"), tiff(rgb * np.uint32(65537), photometric="rgb")
    np.testing.assert_array_equal(decoded(*files), [rgb, rgb])


def test_infrared_that_is_marked_as_opacity_is_a_band(decoded):
    np.testing.assert_array_equal(decoded(tiff(BANDS[..., :4]))[0], BANDS[..., :4])
    np.testing.assert_array_equal(decoded(tiff(RGBA), flags="--input-shape 4x21x37")[0], RGBA)


@pytest.mark.parametrize("kind", ["i2", "i4", "f2", "f4", "f8"])
def test_measurements_in_a_tiff_keep_their_numbers(decoded, kind):
    slices = np.stack([BANDS[..., 0] % 200, BANDS[..., 1] % 2000 - 1000.0]).astype(kind)
    found = decoded(*map(tiff, slices))
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found[..., 0], slices)


def test_8_and_16_bits_in_one_set_share_their_white(decoded):
    deep = BANDS[..., 0] * 16
    found = decoded(saved(in_mode("L"), "PNG"), saved(Image.fromarray(deep), "PNG"))
    np.testing.assert_array_equal(found[..., 0], [np.uint16(257) * in_mode("L"), deep])


def test_white_ink_on_nothing_goes_over_black(decoded):
    ink = RGBA.copy()
    ink[..., :3] = 255
    np.testing.assert_array_equal(decoded(saved(Image.fromarray(ink), "PNG"))[0], RGBA[..., 3:])


def test_pages_that_are_not_read_get_a_warning(run_convlet):
    SMOOTH.save("a.tif", save_all=True, append_images=[SMOOTH])
    assert "more than one page" in run_convlet("data a.tif").stderr


def cut(content):
    return content[: len(content) * 3 // 4]


UNREADABLE = {
    "TIFF": (cut(tiff(BANDS[..., 0])), "cut short"),
    "AVIF": (cut(saved(NOISE, "AVIF")), "cut short"),
    "text": (b"P2 2 2 255 1 2 3", "cut short"),
    "runs": (bmp(8, b"\5\5\0\0", 1, extra=bytes(64)), "cut short"),
    "NaN": (tiff(np.float32([[1, np.nan]])), "NaN"),
    "complex": (tiff(np.complex64([[1, 2]])), "rare kind"),
    "huge": (b"P5 70000 70000 255\n", "past the limit"),
    "JPEG 2000": (saved(NOISE, "JPEG2000"), "JPEG 2000"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_what_cannot_be_read_is_named_with_its_cause(refusal, kind):
    Path("a.png").write_bytes(UNREADABLE[kind][0])
    message = refusal("data a.png")
    assert "a.png" in message and UNREADABLE[kind][1] in message


def test_other_bands_than_the_rest_are_refused(refusal):
    Path("in").mkdir()
    Path("in/a.tif").write_bytes(tiff(BANDS))
    SMOOTH.save("in/b.png")
    assert "b.png has 3 channels, not 13" in refusal("data in")
