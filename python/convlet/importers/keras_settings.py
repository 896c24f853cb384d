"""Refuses the settings and call arguments of a Keras layer that the importer does not know."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from convlet.importers.graph import Unsupported, refuse
from convlet.importers.keras_file import Json

#: Settings of any layer that have no effect on inference, or that keras_model.py reads.
_GENERAL = re.compile(
    "name|trainable|dtype|autocast|seed|(batch_|build_)?input_shape|batch_shape"
    r"|\w+_(initializer|regularizer|constraint)"
)
#: These dtype policies differ from float32 only in how intermediate results are rounded.
HALF_PRECISION = "float16", "mixed_float16", "mixed_bfloat16"
_FULL_PRECISION = "float32", "float64", "infer", "_infer"


def own_settings(config: Json) -> dict[str, Json]:
    return {key: value for key, value in config.items() if not _GENERAL.fullmatch(key)}


def check_settings(config: Json, known: Collection[str]) -> None:
    """`known` are those that the layer's converter reads, or that have no effect on inference."""
    refuse("setting", {k: v for k, v in own_settings(config).items() if k not in known})


def call_arguments(keywords: Mapping[str, Json]) -> dict[str, Json]:
    """Without `training`, which keras_model.py follows, and without an empty mask."""
    arguments = {k: v for k, v in keywords.items() if k not in ("training", "name")}
    mask = arguments.get("mask")
    if all(part is None for part in (mask if isinstance(mask, list | tuple) else [mask])):
        arguments.pop("mask", None)
    return arguments


def dtype_policy(dtype: Json) -> str:
    """The policy's name. Integers and quantized policies are refused."""
    if isinstance(dtype, dict):
        dtype = dtype["config"].get("name") or dtype["config"].get("mode") or dtype["class_name"]
    if dtype not in (None, *_FULL_PRECISION, *HALF_PRECISION):
        raise Unsupported(f"the dtype {dtype} (use float32, without quantization)")
    return str(dtype or "float32")
