"""Unpacks a set of DICOM files to a folder of images that are all on one scale."""

from __future__ import annotations

import contextlib
import csv
import io
import re
import warnings
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import pydicom
from pydicom.dataelem import RawDataElement

from convlet.errors import InputError, warn
from convlet.importers.dicom_pixels import COLOUR, Kind, Scale, first_frame, kind_of, sop_class
from convlet.importers.groups import ValuesByFile
from convlet.importers.reading import need, reading

_SUFFIX = r"(?i)\.(dcm|dicom|ima)"
#: Ends an element of undefined length.
_END_OF_SEQUENCE = b"\xfe\xff\xdd\xe0\0\0\0\0"


def unpack(
    files: list[Path],
    tables: list[Path],
    root: Path,
    folder: Path,
    tags: list[str],
    applies_window: bool,
) -> tuple[Scale, ValuesByFile]:
    """Writes TIFFs in the same folders, copies any tables, and returns the scale and `tags`."""
    pillow = need("PIL.Image", root)
    names = {file: re.sub(f"{_SUFFIX}$", "", file.relative_to(root).as_posix()) for file in files}
    kinds: dict[Kind, list[Path]] = {}
    skipped, with_frames = [], []
    for file in files:
        with _opened(file) as data:
            if not _has_pixels(data, file):
                skipped.append(file)
                continue
            kinds.setdefault(kind_of(data, applies_window), []).append(file)
            if int(data.get("NumberOfFrames") or 1) > 1:
                with_frames.append(file)
    if not kinds:
        raise InputError(f"found no DICOM with pixels, only {_counted(skipped)}; give the images")
    scale = _choose_scale(kinds, root)
    if skipped:
        warn(f"skipped DICOM with no pixels: {_counted(skipped)}")
    if with_frames:
        warn(f"only the first frame is taken of {_counted(with_frames)}")

    skipped_names = [names.pop(file) for file in skipped]
    found: ValuesByFile = {}
    sources: dict[str, Path] = {}
    for file, name in names.items():
        if sources.setdefault(name, file) != file:
            raise InputError(f"{sources[name]} and {file} differ only in their suffix; rename one")
        target = folder / f"{name}.tif"
        with _opened(file) as data:
            image = pillow.fromarray(first_frame(data, scale, file))
            for tag in tags:
                if pydicom.datadict.tag_for_keyword(tag) and data.get(tag):
                    found.setdefault(tag, {})[target] = str(data.get(tag))
        target.parent.mkdir(parents=True, exist_ok=True)
        image.save(target)
    for table in tables:
        text = table.read_bytes().decode(errors="surrogateescape")
        if skipped:
            with reading(table, "a table"):
                text = _drop_rows(text, skipped_names, list(names.values()))
        copy = folder / table.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(re.sub(rf"{_SUFFIX}\b", ".tif", text).encode(errors="surrogateescape"))
    return scale, found


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[pydicom.Dataset]:
    """Large values, such as the pixels, are read only when they are used."""
    with reading(file, "DICOM"), warnings.catch_warnings(), open(file, "rb") as stream:
        warnings.simplefilter("ignore")  # pydicom warns of each value that breaks the standard
        start = stream.read(132)
        lacks_padding = start.startswith(b"DICM") and start[128:] != b"DICM"
        source = io.BytesIO(bytes(128) + start + stream.read()) if lacks_padding else file
        yield pydicom.dcmread(source, defer_size="64 KB", force=True)


def _has_pixels(data: pydicom.Dataset, file: Path) -> bool:
    """False for a report, a plan, a DICOMDIR or a header that was saved alone."""
    for name in "PixelData", "FloatPixelData", "DoubleFloatPixelData":
        if name in data:
            element = data.get_item(name, keep_deferred=True)
            return (
                element.length > 0 if isinstance(element, RawDataElement) else bool(element.value)
            )
    if not sop_class(data):
        raise InputError(f"{file} is not DICOM, or is cut short; copy it again, or remove it")
    if "Image Storage" in sop_class(data) and not _is_complete(data, file):
        raise InputError(f"{file} is cut short or damaged before its pixels end; copy it again")
    return False


def _is_complete(data: pydicom.Dataset, file: Path) -> bool:
    """Whether the last element ends with the file. pydicom accepts a file that is cut short."""
    last = data.get_item(max(data.keys()), keep_deferred=True) if data else None
    if isinstance(last, RawDataElement) and last.value_tell + last.length == file.stat().st_size:
        return True
    with open(file, "rb") as stream:
        stream.seek(-len(_END_OF_SEQUENCE), io.SEEK_END)
        return stream.read() == _END_OF_SEQUENCE


def _choose_scale(kinds: dict[Kind, list[Path]], root: Path) -> Scale:
    scales = {kind.scale for kind in kinds}
    listed = " and ".join(f"{kind.name} ({_counted(files)})" for kind, files in kinds.items())
    if len(scales) == 1:
        if len(kinds.keys() - {COLOUR}) > 1:
            warn(
                f"{root} mixes {listed}, so one intensity may get different numbers and a model "
                "may learn the scanner; give every file a window, or add window=False"
            )
        return scales.pop()
    if "Hounsfield units" in scales or COLOUR in kinds:
        raise InputError(
            f"{root} mixes {listed}, which have no common scale; import one kind at a time"
        )
    warn(
        f"{root} mixes {listed}, so all keep their rescaled values, and no window is applied. "
        "Import later files of this set with window=False"
    )
    return "rescaled values"


def _counted(files: list[Path]) -> str:
    return f"{len(files):,} files, such as {files[0]}" if files[1:] else f"1 file, {files[0]}"


def _drop_rows(table: str, skipped: list[str], kept: list[str]) -> str:
    """Removes the rows that name a skipped file. The names are paths without a suffix."""
    is_kept = {end: False for name in skipped for end in _path_ends(name)}
    is_kept |= {end: True for name in kept for end in _path_ends(name)}

    def file_in(cell: str) -> str:
        name = re.sub(f"{_SUFFIX}$", "", cell.strip("\ufeff\t ").replace("\\", "/"))
        return next((end for end in _path_ends(name) if end in is_kept), "")

    lines = list(io.StringIO(table, newline=""))
    delimiter = max(",;\t|", key=table.count) if re.search("[,;\t|]", table) else " "
    reader = csv.reader(lines, delimiter=delimiter)
    rows, texts, start = [], [], 0
    for row in reader:
        rows.append([file_in(cell) for cell in row])
        texts.append("".join(lines[start : reader.line_num]))
        start = reader.line_num
    # A label such as 1 may look like 1.dcm too, so take the column that names the most files.
    column = max(zip_longest(*rows), key=lambda files: len(set(files)), default=[""] * len(rows))
    return "".join(text for text, end in zip(texts, column, strict=True) if is_kept.get(end, True))


def _path_ends(name: str) -> list[str]:
    """a/b/c, b/c and c, in lower case."""
    parts = name.lower().split("/")
    return ["/".join(parts[n:]) for n in range(len(parts))]
