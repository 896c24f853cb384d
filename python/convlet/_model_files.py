"""Opens a model's file of any format. The importers are loaded only when they are needed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from convlet import _core
from convlet.errors import OptionError
from convlet.options import PathLike


def open_model(path: PathLike, import_options: Mapping[str, Any]) -> _core.Model:
    from convlet import importers

    if importers.model_format(path) is not None:
        return importers.import_model(path, import_options).model
    native = _core.Model.load(path)
    if import_options:
        raise OptionError(
            f"{os.fspath(path)} is a Convlet model, which needs no importing; leave out "
            + ", ".join(import_options)
        )
    return native


def weights_in(path: PathLike) -> PathLike | tuple[str, bytes]:
    """The path of a safetensors file. Any other file is converted, to (name, safetensors bytes)."""
    from convlet import importers

    kind = importers.model_format(path)
    if kind == "state dict":
        from convlet.importers import state_dicts

        return os.fspath(path), state_dicts.as_safetensors(Path(path))
    if kind is None or kind == "bare weights":
        return path
    return os.fspath(path), open_model(path, {}).to_bytes()
