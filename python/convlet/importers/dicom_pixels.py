"""Turns a DICOM file's stored numbers into Hounsfield units, brightness or rescaled values."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.pixels.utils import pixel_array

from convlet._arrays import Array
from convlet.errors import InputError, MissingPackageError
from convlet.importers.reading import check_fits

Scale = Literal["Hounsfield units", "brightness", "rescaled values"]
_RESCALE_TAGS = "RescaleSlope", "RescaleIntercept", "RescaleType", "ModalityLUTSequence"
_WINDOW_TAGS = "WindowCenter", "WindowWidth", "VOILUTFunction", "VOILUTSequence"
#: For files without a Modality: words in the names of the SOP classes.
_MODALITIES = {"CT Image": "CT", "MR Image": "MR", "Positron": "PT", "PET": "PT", "Nuclear": "NM"}


class Kind(NamedTuple):
    """Files of one kind are converted by the same rule."""

    scale: Scale
    name: str


COLOUR = Kind("brightness", "colour")


def kind_of(data: pydicom.Dataset, applies_window: bool) -> Kind:
    """Depends only on the file's own header."""
    if not data.PhotometricInterpretation.startswith("MONOCHROME"):
        return COLOUR
    tags = _first_frame_tags(data)
    by_class = (modality for words, modality in _MODALITIES.items() if words in sop_class(data))
    modality = data.get("Modality") or next(by_class, None)
    is_rescaled = (tags.RescaleSlope, tags.RescaleIntercept) != (1, 0)
    is_rescaled |= "ModalityLUTSequence" in tags
    lowest, highest = _stored_range(data)
    is_plain = not is_rescaled and lowest == 0 < highest < 2**16
    # Screenshots and exports have 8 bits, and keep the modality of their source.
    is_picture = is_plain and highest < 2**8
    if tags.get("RescaleType") == "HU" or (modality == "CT" and not is_picture):
        return Kind("Hounsfield units", "CT")
    if applies_window and _has_window(tags):
        return Kind("brightness", "windowed images")
    if applies_window and (is_picture or (is_plain and modality not in ("MR", "PT", "NM"))):
        return Kind("brightness", f"{data.BitsStored} bits with no window")
    if data.PhotometricInterpretation == "MONOCHROME1":
        return Kind("rescaled values", f"measurements inverted within {lowest} to {highest}")
    return Kind("rescaled values", "measurements with no window")


def sop_class(data: pydicom.Dataset) -> str:
    """Its name, such as "CT Image Storage", or an empty text."""
    uid = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID") or ""
    return pydicom.uid.UID(uid).name


def first_frame(data: pydicom.Dataset, scale: Scale, file: Path) -> Array:
    """Brightness is uint8 RGB or uint16 grey, and the other scales are float32."""
    stored = _decode(data, file)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, data)[..., :3]
        bits = min(data.RedPaletteColorLookupTableDescriptor[2], 8 * colours.itemsize)
        return _quantize(colours / (2**bits - 1), np.uint8)
    lowest, highest = _stored_range(data)
    if stored.ndim == 3:  # pydicom has converted any YBR to RGB
        return _quantize(stored / highest, np.uint8)

    tags = _first_frame_tags(data)
    # pydicom indexes a table in the array's own type, which may overflow.
    values: Array = apply_modality_lut(stored.astype(np.result_type(stored, np.int64)), tags)
    is_inverted = data.PhotometricInterpretation == "MONOCHROME1"
    if scale == "brightness":
        shown = _apply_window(values, tags) if _has_window(tags) else values / highest
        return _quantize(1 - shown if is_inverted else shown, np.uint16)
    values = values.astype(np.float32)
    return lowest + highest - values if is_inverted and scale == "rescaled values" else values


def _decode(data: pydicom.Dataset, file: Path) -> Array:
    check_fits(data.Rows * data.Columns * data.SamplesPerPixel * 32)
    if not data.file_meta.get("TransferSyntaxUID"):
        # The header has been parsed, so only the byte order still matters.
        little, big = pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.ExplicitVRBigEndian
        data.file_meta.TransferSyntaxUID = little if data.original_encoding[1] else big
    syntax = data.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError as error:
        raise InputError(
            f"{file} has the transfer syntax {syntax.name}, which pydicom cannot decode; export "
            "it as uncompressed DICOM"
        ) from error
    try:
        return pixel_array(data, index=0)
    except RuntimeError as error:
        # Pillow decodes only some kinds of JPEG, and pylibjpeg all of them.
        if "JPEG" not in syntax.name or "pylibjpeg" in decoder.available_plugins:
            raise
        raise MissingPackageError(
            f"{file} has the transfer syntax {syntax.name}, and no installed plug-in of pydicom "
            'can decode it; run `pip install "pylibjpeg[all]"`'
        ) from error


def _stored_range(data: pydicom.Dataset) -> tuple[int, int]:
    """(0, 0) for floats, which have no fixed range."""
    if "PixelData" not in data:
        return 0, 0
    count = 2**data.BitsStored
    lowest = -count // 2 if data.PixelRepresentation else 0
    return lowest, lowest + count - 1


def _first_frame_tags(data: pydicom.Dataset) -> pydicom.Dataset:
    """The rescale and the window, which enhanced files keep in functional groups."""
    sources = [data]
    for name in "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence":
        for group in (data.get(name) or [])[:1]:
            for part in "PixelValueTransformationSequence", "FrameVOILUTSequence":
                sources += (group.get(part) or [])[:1]
    tags = pydicom.Dataset()
    tags.file_meta = data.file_meta  # for the byte order of tables
    tags.RescaleSlope, tags.RescaleIntercept = data.get("DoseGridScaling") or 1, 0
    for source in sources:
        for name in _RESCALE_TAGS + _WINDOW_TAGS:
            if name in source and not source[name].is_empty:
                tags[name] = source[name]
    return tags


def _window_width(tags: pydicom.Dataset) -> float:
    return float(np.ravel(tags.get("WindowWidth", 0))[0])


def _has_window(tags: pydicom.Dataset) -> bool:
    return "VOILUTSequence" in tags or ("WindowCenter" in tags and _window_width(tags) > 0)


def _apply_window(values: Array, tags: pydicom.Dataset) -> Array:
    """From 0 to 1."""
    # pydicom's output range follows the bits stored and the rescale, so give it 16 plain bits.
    window = pydicom.Dataset({tag.tag: tag for tag in tags if tag.keyword in _WINDOW_TAGS})
    window.file_meta = tags.file_meta
    window.PhotometricInterpretation = "MONOCHROME2"
    window.BitsStored, window.PixelRepresentation = 16, 0
    bits = 16
    if "VOILUTSequence" in window:
        table = window.VOILUTSequence[0]
        count, first, bits = table.LUTDescriptor
        # pydicom indexes the table in the type of its entries, which may overflow.
        table.LUTDescriptor = [count, 0, 16]
        values = np.clip(np.round(values) - float(first), 0, 65535).astype(np.int64)
    elif _window_width(window) < 1 and window.get("VOILUTFunction") != "SIGMOID":
        window.VOILUTFunction = "LINEAR_EXACT"  # LINEAR is defined only for widths from 1
    shown: Array = apply_voi_lut(values, window) / (2**bits - 1)
    return shown


def _quantize(brightness: Array, dtype: type[np.unsignedinteger[Any]]) -> Array:
    result: Array = np.round(np.clip(brightness, 0, 1) * np.iinfo(dtype).max).astype(dtype)
    return result
