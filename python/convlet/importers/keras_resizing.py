"""A Keras model's leading Resizing layer, whose work Convlet does as it reads an image."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from convlet.importers.graph import Network, Tensor, Unsupported, steps_to
from convlet.importers.keras_file import Json

#: The filter that gives the same numbers, by interpolation, antialias and crop_to_aspect_ratio.
#: Keras's nearest neighbour is not Pillow's where two pixels are equally near.
_FILTERS = {
    ("bilinear", False, False): "bilinear-no-antialias",
    ("bilinear", False, True): "bilinear-no-antialias",
    ("bilinear", True, False): "bilinear",
}
#: Layers and operations that may scale each channel, which commutes with resizing.
_SCALING = {
    "inputlayer", "identity", "cast", "rescaling", "normalization", "add", "biasadd", "subtract",
    "multiply", "divide", "truediv", "truedivide",
}  # fmt: skip


class LeadingResizing:
    """Follows the tensors that in Keras still have the size of the caller's image."""

    def __init__(self, network: Network, image: Tensor, options: Mapping[str, Any]) -> None:
        self._network = network
        self._unresized = [image]
        self._has_own_filter = "resample" in options

    def follow(self, kind: str, config: Json, inputs: list[Any], result: Any) -> Any:
        """Checks a layer's inputs and result, and returns the result to use."""
        x = next((x for x in inputs if isinstance(x, Tensor) and x in self._unresized), None)
        if x is None:
            return result
        if kind == "Resizing":
            self._take(config)
            return result.moved(result.index)  # a new tensor, which is not followed
        if (
            kind.lower().replace("_", "") not in _SCALING
            or any(node.kind not in ("input", "scale") for node in steps_to(result.node))
            or not np.array_equal(result.index, x.index)
        ):
            raise Unsupported(
                "a layer that reads the image before Resizing does (only scaling may come first)"
            )
        self._unresized.append(result)
        return result

    def _take(self, config: Json) -> None:
        if config.get("pad_to_aspect_ratio"):
            raise Unsupported("Resizing with pad_to_aspect_ratio (pad the images beforehand)")
        interpolation = config.get("interpolation", "bilinear")
        antialias, crop = (bool(config.get(key)) for key in ("antialias", "crop_to_aspect_ratio"))
        resample = _FILTERS.get((interpolation, antialias, crop))
        if resample is None and not self._has_own_filter:
            closest = {"area": "bilinear", "nearest": "nearest"}.get(interpolation, "bicubic")
            raise Unsupported(
                f"Resizing by {interpolation} interpolation{' with antialias' * antialias}"
                f"{' after a crop' * crop} (or add resample={closest!r} or another of Convlet's "
                "filters, which gives slightly different numbers)"
            )
        network, found = self._network, ("crop" if crop else "stretch", resample)
        if network.resize and (network.resize, network.resample) != found:
            raise Unsupported("resizing the image in two different ways")
        network.resize, network.resample = found
