#!/usr/bin/env python3
"""Usage: cudnn_engines.py DRIVER_STUB, which is a toolkit's stubs/libcuda.so.

Asks the real cuDNN, with no card, which engines the built-in models' convolutions would get.
It describes some cards to cuDNN's heuristics, in float32 with no TF32 and only deterministic
engines, as Convlet runs by default. The table gives the place of the first such engine in cuDNN's
own ranking, in each layout that Convlet times. It fails if a convolution gets none in either.
"""

import ctypes
import importlib.util
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

import convlet

CARDS = {"T4": (750, 40), "RTX 3060": (860, 28), "H100": (900, 132)}  # capability, processors
SMALL = ["lenet", "small-cnn", "quick-cnn", "wide-cnn"]
BASES = ["resnet18", "resnet50", "mobilenet-v2", "mobilenet-v3", "efficientnet-b0", "convnext-tiny"]
MODELS = (
    dict.fromkeys(SMALL, (128, 1, 28, 28))
    | {"vgg-bn": (128, 3, 32, 32), "photo-cnn": (32, 3, 128, 128)}
    | dict.fromkeys(BASES, (32, 3, 224, 224))
)
# Each direction's names for x, the weights and y.
DIRECTIONS = {
    "FORWARD": ("FORWARD", "X", "W", "Y"),
    "BACKWARD_DATA": ("BWD_DATA", "DX", "W", "DY"),
    "BACKWARD_FILTER": ("BWD_FILTER", "X", "DW", "DY"),
}
Shape = tuple[int, ...]
Handle = ctypes.c_void_p
Attribute = Handle | bytes | float | str | Shape


@dataclass(frozen=True)
class Conv:
    x: Shape
    w: Shape
    y: Shape
    strides: Shape
    pads: Shape
    dilations: Shape


def convolutions_of(name: str, batch: Shape) -> Iterator[Conv]:
    with tempfile.TemporaryDirectory() as folder:
        model = convlet.Model(name, input_shape=batch[1:], class_names=["a", "b"], quiet=True)
        model.export_onnx(f"{folder}/m.onnx")
        graph = onnx.shape_inference.infer_shapes(onnx.load(f"{folder}/m.onnx")).graph
    shapes = {weight.name: tuple(weight.dims) for weight in graph.initializer}
    for value in [*graph.input, *graph.value_info]:
        shapes[value.name] = (
            batch[0],
            *(d.dim_value for d in value.type.tensor_type.shape.dim[1:]),
        )
    for node in graph.node:
        if node.op_type == "Conv":
            given = {attribute.name: tuple(attribute.ints) for attribute in node.attribute}
            x, w, y = (shapes[tensor] for tensor in (*node.input[:2], node.output[0]))
            yield Conv(x, w, y, given["strides"], given["pads"][:2], given["dilations"])


class Cudnn:
    """Its backend API, with the constants read from its own header."""

    def __init__(self) -> None:
        spec = importlib.util.find_spec("nvidia.cudnn")
        if spec is None or not spec.submodule_search_locations:
            sys.exit("error: this Python has no cuDNN; install PyTorch for CUDA")
        root = Path(spec.submodule_search_locations[0])
        header = (root / "include/cudnn_graph.h").read_text()
        self.constants = {k: int(v) for k, v in re.findall(r"CUDNN_(\w+)[^=\n,]*= *(\d+)", header)}
        ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
        for pattern in (
            "../*/lib/libnvrtc.so.*",
            "../*/lib/libcublasLt.so.*",
            "lib/libcudnn_*.so.9",
        ):
            for part in sorted(root.glob(pattern)):
                ctypes.CDLL(str(part), ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(root / "lib/libcudnn.so.9"))

    def blank(self, kind: str) -> Handle:
        handle = Handle()
        number = self.constants[f"BACKEND_{kind}_DESCRIPTOR"]
        self.check(self.library.cudnnBackendCreateDescriptor(number, ctypes.byref(handle)), kind)
        return handle

    def make(self, kind: str, prefix: str, **attributes: Attribute) -> Handle:
        """A value is a handle, bytes, a float, whole numbers, or a type and a constant."""
        handle = self.blank(kind)
        for name, value in attributes.items():
            items: ctypes.Array[Any]
            if isinstance(value, Handle):
                of, items = "BACKEND_DESCRIPTOR", (Handle * 1)(value)
            elif isinstance(value, bytes):
                of, items = "CHAR", ctypes.create_string_buffer(value)
            elif isinstance(value, float):
                of, items = "FLOAT", (ctypes.c_float * 1)(value)
            elif isinstance(value, str):
                of, constant = value.split()
                items = (ctypes.c_int * 1)(self.constants[constant])
            else:
                numbers = value if isinstance(value, tuple) else (value,)
                of, items = "INT64", (ctypes.c_int64 * len(numbers))(*numbers)
            key, count = self.constants[f"ATTR_{prefix}_{name}"], ctypes.c_int64(len(items))
            set_it = self.library.cudnnBackendSetAttribute
            self.check(set_it(handle, key, self.constants[f"TYPE_{of}"], count, items), name)
        self.check(self.library.cudnnBackendFinalize(handle), kind)
        return handle

    def get(self, handle: Handle, name: str, of: str, room: "ctypes.Array[Any]") -> int:
        count = ctypes.c_int64()
        key, kind = self.constants[f"ATTR_{name}"], self.constants[f"TYPE_{of}"]
        get_it = self.library.cudnnBackendGetAttribute
        status = get_it(handle, key, kind, ctypes.c_int64(len(room)), ctypes.byref(count), room)
        self.check(status, name)
        return count.value

    def check(self, status: int, what: str) -> None:
        if status != 0:
            message = ctypes.create_string_buffer(1000)
            self.library.cudnnGetLastErrorString(message, ctypes.c_size_t(len(message)))
            sys.exit(f"error: cuDNN refuses {what} with status {status}: {message.value.decode()}")

    def card(self, name: str) -> Handle:
        capability, processors = CARDS[name]
        properties = {
            "deviceName": name,
            "deviceVer": capability,
            "multiProcessorCount": processors,
            "warpSize": 32,
            "maxSharedMemoryPerBlock": 48 << 10,
            "maxSharedMemoryPerBlockOptin": {750: 64, 860: 99, 900: 227}[capability] << 10,
            "reservedSharedMemoryPerBlock": 0 if capability < 800 else 1024,
            "maxRegistersPerSM": 65536,
            "regsPerBlock": 65536,
            "maxCtasPerSM": 16,
            "maxThreadsPerBlock": 1024,
            "maxThreadsPerSM": {750: 1024, 860: 1536, 900: 2048}[capability],
            "maxBlockSize": [1024, 1024, 64],
            "maxGridSize": [2**31 - 1, 65535, 65535],
            "totalGlobalMem": 12 << 30,
            "smClockRateKHz": 1_600_000,
            "memClockRateKHz": 5_000_000,
            "memoryBusWidth": 256,
            "l2CacheSize": 4 << 20,
            "supportCoopLaunch": 1,
            "pciDeviceId": 0,
            "isTccDriver": 0,
            "cudaDeviceId": 0,
            "driverVer": 13000,
        }
        text = json.dumps(properties).encode()
        return self.make("DEVICEPROP", "DEVICEPROP", JSON_REPRESENTATION=text)

    def tensor(self, number: int, shape: Shape, channels_last: bool) -> Handle:
        _, c, h, w = shape
        strides = (c * h * w, 1, w * c, c) if channels_last else (c * h * w, h * w, w, 1)
        return self.make(
            "TENSOR", "TENSOR", DATA_TYPE="DATA_TYPE DATA_FLOAT", DIMENSIONS=shape,
            STRIDES=strides, UNIQUE_ID=number, BYTE_ALIGNMENT=16,
        )  # fmt: skip

    def place_of_first_usable(
        self, card: Handle, conv: Conv, direction: str, channels_last: bool
    ) -> int | None:
        settings = self.make(
            "CONVOLUTION", "CONVOLUTION", COMP_TYPE="DATA_TYPE DATA_FLOAT", SPATIAL_DIMS=2,
            CONV_MODE="CONVOLUTION_MODE CROSS_CORRELATION", FILTER_STRIDES=conv.strides,
            PRE_PADDINGS=conv.pads, POST_PADDINGS=conv.pads, DILATIONS=conv.dilations,
        )  # fmt: skip
        short, *roles = DIRECTIONS[direction]
        tensors = {
            role: self.tensor(number, shape, channels_last)
            for number, (role, shape) in enumerate(
                zip(roles, (conv.x, conv.w, conv.y), strict=True)
            )
        }
        operation = self.make(
            f"OPERATION_CONVOLUTION_{direction}", f"OPERATION_CONVOLUTION_{short}",
            CONV_DESC=settings, ALPHA=1.0, BETA=0.0, **tensors,
        )  # fmt: skip
        graph = self.make("OPERATIONGRAPH", "OPERATIONGRAPH", OPS=operation)
        barred = ("TENSOR_CORE", "NONDETERMINISTIC", "DOWN_CONVERT_INPUTS")
        numbers = {self.constants[f"NUMERICAL_NOTE_{note}"] for note in barred}
        ranking = enumerate(self.notes_of_ranked_engines(card, graph), 1)
        return next((place for place, notes in ranking if not numbers & notes), None)

    def notes_of_ranked_engines(self, card: Handle, graph: Handle) -> Iterator[set[int]]:
        for mode in ("A", "FALLBACK"):
            heuristics = self.make(
                "ENGINEHEUR", "ENGINEHEUR", OPERATION_GRAPH=graph, DEVICEPROP=card,
                MODE=f"HEUR_MODE HEUR_MODE_{mode}",
            )  # fmt: skip
            ranked = (Handle * 100)(*(self.blank("ENGINECFG") for _ in range(100)))
            for place in range(
                self.get(heuristics, "ENGINEHEUR_RESULTS", "BACKEND_DESCRIPTOR", ranked)
            ):
                engine, notes = (Handle * 1)(self.blank("ENGINE")), (ctypes.c_int * 16)()
                self.get(Handle(ranked[place]), "ENGINECFG_ENGINE", "BACKEND_DESCRIPTOR", engine)
                count = self.get(
                    Handle(engine[0]), "ENGINE_NUMERICAL_NOTE", "NUMERICAL_NOTE", notes
                )
                yield set(notes[:count])


def main() -> None:
    cudnn = Cudnn()
    cards = {name: cudnn.card(name) for name in CARDS}
    print("The median and the worst place, with channels last and with channels first.\n")
    print(f"| Model | {' | '.join(cards)} |\n|---|{'---|' * len(cards)}")
    unserved = []
    for model, batch in MODELS.items():
        problems = [
            (conv, way) for conv in set(convolutions_of(model, batch)) for way in DIRECTIONS
        ]
        cells = []
        for name, card in cards.items():
            places = [
                [cudnn.place_of_first_usable(card, *problem, last) for problem in problems]
                for last in (True, False)
            ]
            unserved += [
                f"{name}: {problem}"
                for problem, *found in zip(problems, *places, strict=True)
                if not any(found)
            ]
            known = [[place for place in layout if place] for layout in places]
            cells.append("; ".join(f"{statistics.median(p):.0f}, {max(p)}" for p in known))
        print(f"| `{model}` | {' | '.join(cells)} |", flush=True)
    if unserved:
        sys.exit("error: cuDNN has no engine for\n" + "\n".join(unserved))


if __name__ == "__main__":
    main()
