"""Opening models of any kind. The importers are loaded only when they are needed."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from convlet._model_files import open_model
from convlet.dataset import Dataset
from convlet.model import Model
from convlet.options import ImportOptions, Names, Objective, PathLike, Shape, given

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack


def load(
    path: PathLike,
    *,
    input_shape: Shape | None = None,
    model: str | None = None,
    **options: Unpack[ImportOptions],
) -> Model:
    """Opens a Convlet, Keras (.h5, .keras) or ONNX model, or a PyTorch state dict.

    Nothing in a file is ever run. What cannot be computed exactly raises `UnsupportedError`, which
    lists every such layer. The options are for foreign files, and a warning says what was assumed.

    Args:
        input_shape: (channels, height, width), where the file leaves the size open.
        model: What a state dict is for: a torchvision name, a built-in's name, or model text.
        options: `pixel_range`, which is what the network expects for black and white, such as
            (0, 1), (0, 255) or (-1, 1). `objective`, if the file does not say. Also `mean`,
            `std`, `preprocess`, `bgr`, `invert`, `class_names`, `resize`, `resample` and `dropout`.
            `data` is the path of labelled images, on which the usual preparations are tried. See
            `convlet.options.ImportOptions`.
    """
    chosen = given({**options, "input_shape": input_shape, "model": model})
    return Model._of(open_model(path, chosen), os.fspath(path))


def from_torch(
    module: torch.nn.Module, input_shape: Shape, **options: Unpack[ImportOptions]
) -> Model:
    """Converts a live PyTorch module. Its dropout stays dropout, and its batch norm trainable.

    The module is left as it is. The result is checked against it on a random image.

    Args:
        input_shape: Of one image, as (channels, height, width).
        options: As for `load`. torchvision's weights need `mean=(0.485, 0.456, 0.406)` and
            `std=(0.229, 0.224, 0.225)`, or `preprocess="torch"`. Outputs with no sigmoid are taken
            for classes' logits, unless `objective` is "multi-label" or "regression".
    """
    from convlet import importers

    imported = importers.import_module(module, given({**options, "input_shape": input_shape}))
    return Model._of(imported.model, type(module).__name__)


def import_data(
    path: PathLike,
    output: PathLike,
    *,
    class_names: Names | None = None,
    input_shape: Shape | None = None,
    label_column: str | None = None,
    image_column: str | None = None,
    objective: Objective | None = None,
    group: str | None = None,
    group_pattern: str | None = None,
    window: bool | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Converts CIFAR's pickles, .mat, HDF5, Hugging Face Parquet or DICOM to an .npz.

    `Dataset.open` and the command line read that, with its class names. It is also returned.

    Args:
        input_shape: What encoded images are resized to, or what flat rows stand for.
        label_column: The column or array with the labels, if its name does not identify it. Several
            columns have commas between them.
        image_column: Likewise, with the images.
        objective: Needed if the labels are ambiguous, such as whole numbers for regression.
        group: The column, array or DICOM tag whose samples stay on one side of every split, or
            "none". The default is one that names a person or a recording.
        group_pattern: The same for DICOM, by the first capture in each file's name.
        window: With False, grey DICOM keeps its rescaled values, whatever its window or depth.
    """
    from convlet.importers import containers

    wanted = containers.Wanted(
        class_names,
        input_shape,
        label_column,
        image_column,
        objective,
        group,
        group_pattern,
        window,
    )
    return containers.convert(path, output, wanted, overwrite)[0]
