"""`convlet import`, which the native program hands over to."""

from __future__ import annotations

import argparse
import io
import json
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from convlet import _core, errors, importers, loading
from convlet._display import printable
from convlet.dataset import Dataset
from convlet.importers import containers, objectives
from convlet.importers.preparation import Preparation
from convlet.model import Model, check_model_output
from convlet.options import given

_EXAMPLES = """examples:
  convlet import keras_model.h5 -o model.safetensors
  convlet import resnet.onnx -o model.safetensors --preprocess torch
  convlet import unknown.h5 -o model.safetensors --data labelled_photos
  convlet import age.onnx -o model.safetensors --objective regression
  convlet import cifar-10-batches-py -o cifar.npz"""
_FLAGS = {
    "--objective KIND": "classification, multi-label, regression or segmentation, if in doubt",
    "--class-names A,B,...": "the classes, labels or targets, in order",
    "--input-shape CxHxW": "where a model leaves it open; for data, what encoded images become",
    "--pixel-range LOW,HIGH": "what the network expects for black and white: 0,1 or 0,255 or -1,1",
    "--mean M,M,M": "what is then subtracted from each channel",
    "--std S,S,S": "and what it is divided by",
    "--preprocess MODE": "in place of those three: tf, caffe or torch, as Keras's preprocess_input",
    "--resize HOW": "stretch or crop, for images of another size",
    "--resample FILTER": "nearest, bilinear, bicubic or lanczos, as Pillow's; or "
    "bilinear-no-antialias, as TensorFlow and OpenCV resize",
    "--data DATA": "labelled images, on which the usual preparations are tried",
    "--dropout P": "add dropout to the head of a model that has none",
    "--model NAME": "whose layers a state dict is for: a torchvision name, or model text",
    "--label-column NAME": "for data: the column or array with the labels",
    "--image-column NAME": "for data: the column or array with the images",
    "--group NAME|none": "for data: the column, array or tag whose samples stay together",
    "--group-pattern REGEX": "the same for DICOM, by the first capture in each file's name",
}
_SWITCHES = {
    "--bgr": "the network expects OpenCV's channel order",
    "--invert": "it expects dark and light swapped",
    "--window": "for DICOM: with --no-window, grey files keep their rescaled values",
}
_ONLY_FOR_DATA = {"label_column", "image_column", "group", "group_pattern", "window"}
_FOR_DATA = _ONLY_FOR_DATA | {"objective", "class_names", "input_shape"}


class _UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message}; see `convlet import --help`")


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    parser = _Parser(
        "convlet import",
        description="Convert a Keras, ONNX or PyTorch model to a model file, or a container\n"
        "of data (pickle, .mat, HDF5, Parquet, DICOM) to an .npz.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("path", metavar="PATH", help="a model, or a file or folder of data")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="a .safetensors, or for data an .npz"
    )
    for usage, meaning in _FLAGS.items():
        flag, value = usage.split()
        parser.add_argument(flag, metavar=value, help=meaning, type=float if value == "P" else str)
    for flag, meaning in _SWITCHES.items():
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=meaning)
    parser.add_argument(
        "--overwrite", action="store_true", help="let OUT replace a file of another kind"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    # argparse would take -1,1 for a flag.
    return vars(
        parser.parse_args([f" {a}" if re.match(r"-[\d.][\d.,e-]*$", a) else a for a in arguments])
    )


def _as_flags(message: str) -> str:
    """Rewrites the Python keywords in an importer's message as command-line flags."""
    names = "pixel_range|class_names|input_shape|label_column|image_column|group_pattern"
    names += "|(?:preprocess|model|objective|group|data|mean|std|bgr|invert|resize|resample)(?==)"
    message = re.sub(r"(?<=[ (])(overwrite|bgr|invert|window)=True", r"--\1", message)
    message = re.sub(r"(?<=[ (])(bgr|invert|window)=False", r"--no-\1", message)

    def flag(match: re.Match[str]) -> str:
        value = " " + re.sub(r"[() ']", "", match[2]) if match[2] else ""
        return f"--{match[1].replace('_', '-')}{value}"

    return re.sub(
        rf"(?<=[ (])({names})(?:=(\([^)]*\)|'[^']*'|[\d.]+)?)?(?![\w/]|\.\w)", flag, message
    )


def _outputs(source: Model | Dataset) -> tuple[dict[str, Any], str]:
    """What is predicted, for the JSON and as a line."""
    facts = {key: getattr(source, key) for key in ("objective", "classes", "target_names")}
    names = source.classes or source.target_names
    noun = objectives.NOUNS[source.objective][1]
    return facts, f"{noun:8}{', '.join(names[:12]) or 'none'}{', ...' * (len(names) > 12)}"


def _preparation_lines(prepared: Preparation) -> list[str]:
    keywords = " ".join(f"{key}={value!r}" for key, value in prepared.options.items())
    return [
        _as_flags(f"pixels  {keywords}"),
        *[f"        chosen by {' and '.join(prepared.evidence)}"] * bool(prepared.evidence),
        *["        predict will centre drawings, and read them on any paper"]
        * bool(prepared.glyphs),
    ]


def _import_model(
    path: str, output: str, overwrite: bool, options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    check_model_output(output, [path], overwrite)
    if unused := options.keys() & _ONLY_FOR_DATA:
        raise _UsageError(
            f"--{min(unused).replace('_', '-')} is for data, which is imported to an .npz"
        )
    if importers.model_format(path) is None:
        try:
            _core.Model.load(path)
        except errors.InputError:
            raise errors.InputError(
                f"{path} is no Keras, ONNX or PyTorch model; if it is data, end the output's name "
                "with .npz"
            ) from None
        model, prepared = loading.load(path, **options), None
    else:
        native, prepared = importers.import_model(path, options)
        model = Model._of(native, path)
    if overwrite:
        model.save(output, overwrite=True)
    else:
        model._native.save_keeping_earlier(output, errors.warn)
    shape = "x".join(map(str, model.shape))
    outputs = objectives.counted(len(model.classes or model.target_names), model.objective)
    has_dropout = re.search(r"(^| )dropout(2d)?\(", model.text) is not None
    facts, names = _outputs(model)
    facts |= {"model": model.text, "input_shape": model.shape}
    facts |= {"parameters": model.parameter_count, "has_dropout": has_dropout}
    chosen = prepared.options if prepared else {}
    facts |= {"preparation": chosen, "assumed": model.assumed}
    is_regression = model.objective == "regression"
    example = "ROWS" if model.shape[1:] == (1, 1) else "IMAGE"
    saved = _core.shell_word(output)
    freezing = " --freeze backbone" if model.text.count("conv(") > 1 else ""
    return facts, [
        f"model   {shape} to {outputs}, {model.parameter_count:,} parameters",
        names,
        *(_preparation_lines(prepared) if prepared and chosen else []),
        *[f"noise   unknown; for error bars, run convlet calibrate {saved} DATA"] * is_regression,
        *["dropout none; MC dropout needs --dropout 0.2, and then fine-tuning"] * (not has_dropout),
        f"saved   {output}",
        f"next    convlet predict {saved} {example}" + " --mc-samples 50" * has_dropout,
        f"        convlet train DATA --weights {saved}{freezing} -o tuned.safetensors",
    ]


def _import_data(
    path: str, output: str, overwrite: bool, options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    if unused := options.keys() - _FOR_DATA:
        raise _UsageError(
            f"--{min(unused).replace('_', '-')} is for models, and an .npz holds data"
        )
    wanted = containers.Wanted._make(map(options.get, containers.Wanted._fields))
    data, grouped_by, scale = containers.convert(path, output, wanted, overwrite)
    sizes = ", ".join(f"{size:,} {split}" for split, size in data.splits.items())
    facts, names = _outputs(data)
    shape = f"images of {'x'.join(map(str, data.shape))}"
    groups = len({group for split in data.splits for group in data.groups(split)} - {""})
    facts |= {"shape": data.shape, "splits": data.splits, "groups": groups, "scale": scale}
    saved = _core.shell_word(output)
    return facts, [
        f"data    {sizes} {f'rows of {data.shape[0]}' if data.shape[1:] == (1, 1) else shape}",
        names,
        *[f"pixels  {scale}"] * bool(scale),
        *[f"groups  {groups:,}, from {grouped_by}; change that with --group"] * (groups > 0),
        f"saved   {output}",
        f"next    convlet train {saved} -o model.safetensors"
        if data.classes or data.target_names
        else f"next    convlet predict MODEL {saved}",
    ]


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    told: list[str] = []
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # as the other commands write
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def show(message: Warning | str, category: type[Warning], *_: object) -> None:
        if issubclass(category, errors.ConvletWarning):
            told.append(_as_flags(str(message)))
            print(f"warning: {printable(told[-1])}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", errors.ConvletWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        try:
            options = given(_parse(arguments))
            path, output, is_json, is_quiet = map(options.pop, ("path", "output", "json", "quiet"))
            convert = _import_data if output.lower().endswith(".npz") else _import_model
            facts, lines = convert(path, output, options.pop("overwrite"), options)
        except (errors.Error, _UsageError) as error:
            print(f"error: {printable(message := _as_flags(str(error)))}", file=sys.stderr)
            if "--json" in arguments:
                print(json.dumps({"error": message}))
            return 2 if isinstance(error, _UsageError) else 1
        except KeyboardInterrupt:
            return 130
    if is_json:
        print(json.dumps({"output": output, **facts, "warnings": told}))
    elif not is_quiet:
        print(printable("\n".join(lines)))
    return 0
