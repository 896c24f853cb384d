"""Follows a PyTorch module's calls as it runs on one image."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from convlet import _core
from convlet._arrays import shape_of
from convlet._inputs import predict_quietly
from convlet.errors import ConvletWarning, InputError, UnsupportedError
from convlet.importers import assembly, head, pixels
from convlet.importers.graph import (
    LAYER_ERRORS,
    Network,
    Tensor,
    Unknown,
    Unsupported,
    call_checked,
    name_new_nodes,
)
from convlet.importers.torch_functions import FUNCTIONS

#: Functions that only rearrange the elements of their first argument.
_MOVING = {
    "view", "reshape", "flatten", "unflatten", "permute", "transpose", "movedim", "squeeze",
    "unsqueeze", "getitem", "chunk", "split", "narrow", "expand", "expand_as", "view_as", "repeat",
    "unbind", "channel_shuffle",
}  # fmt: skip
_NO_CHANGE = {"contiguous", "clone", "detach", "float", "to", "type_as", "cpu"}
_QUESTIONS = {"get", "size", "dim", "len", "numel", "stride", "is_contiguous", "is_floating_point"}


def convert(
    module: torch.nn.Module, options: Mapping[str, Any], origin: str = ""
) -> assembly.Imported:
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        module = module.module
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise TypeError(
            f"from_torch takes an nn.Module that is not scripted, not {type(module).__name__}"
        )
    network = Network(origin or type(module).__name__)
    module = copy.deepcopy(module).to("cpu", torch.float32).eval()
    shape = shape_of(options["input_shape"])
    dims = _dims_that_run(module, shape, network.origin)
    x = pixels.input_tensor(network, list(dims), 1, options)

    tracer = _Tracer(network)
    hooks = [hook for name, part in module.named_modules() for hook in tracer.watch(name, part)]
    image = tracer.remember(torch.zeros(1, *dims), x)
    with torch.no_grad(), tracer:
        output = _only_output(module(image), network.origin)
    for hook in hooks:
        hook.remove()
    network.output = tracer.traced(output)
    if not isinstance(network.output, Tensor):
        network.output = None
        network.problems = network.problems or [
            (network.origin, "an output that does not come from the image")
        ]
    imported = assembly.assemble(network, options)
    _verify(imported.model, module, imported.preparation.expected, dims, network)
    return imported


def _dims_that_run(
    module: torch.nn.Module, shape: tuple[int, int, int], origin: str
) -> tuple[int, ...]:
    """The input shape that the module accepts: an image, a sequence or a flat row."""
    first_error = None
    for dims in [shape, *[(shape[0], shape[2])] * (shape[1] == 1), (int(np.prod(shape)),)]:
        try:
            with torch.no_grad():
                module(torch.zeros(1, *dims))
            return dims
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            first_error = first_error or error
    raise InputError(
        f"{origin} fails on an image of {'x'.join(map(str, shape))} ({first_error}); give its "
        "input_shape as (channels, height, width)"
    ) from first_error


def _only_output(result: object, origin: str) -> torch.Tensor:
    tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
    if len(tensors) != 1:
        raise UnsupportedError(
            f"{origin} gives {len(tensors)} tensors; wrap it in a module that gives only one"
        )
    return tensors[0]


def _verify(
    native: _core.Model,
    module: torch.nn.Module,
    expected: pixels.PixelMap,
    dims: Sequence[int],
    network: Network,
) -> None:
    """Compares both models on a random image, since tracing misses in-place edits of views."""
    assert network.output is not None
    channels, height, width = native.shape()
    image = np.random.default_rng(0).random((1, height, width, channels), np.float32)
    given = expected.apply(image).transpose(0, 3, 1, 2)
    with torch.no_grad():
        result = module(torch.from_numpy(given).float().reshape(1, *dims))
    outputs = _only_output(result, network.origin).flatten()
    last, segments = head.last_layer(network.output).kind, network.objective == "segmentation"
    if segments:  # as (classes, pixels)
        are_last = np.ptp(network.output.channels.flat[:2]) > 0
        outputs = (
            outputs.view(height * width, -1).T if are_last else outputs.view(-1, height * width)
        )
    wanted = _as_predicted(outputs, last, network.objective).t().flatten()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvletWarning)  # of what is assumed, or not known
        predicted = predict_quietly(native, image, device="cpu", keep_probabilities=segments)
    found = predicted.mean if network.objective == "regression" else predicted.probabilities
    difference = np.abs(np.asarray(found).ravel() - wanted.numpy()).max()
    if not difference < 1e-3 * max(float(wanted.abs().max()), 1):
        raise UnsupportedError(
            f"{network.origin} does something that tracing cannot follow: on a random image its "
            f"results differ from Convlet's by {difference:.2g}; export it to ONNX, and load that"
        )


def _as_predicted(outputs: torch.Tensor, last: str, objective: str) -> torch.Tensor:
    """The means or the probabilities that a module's outputs stand for."""
    if objective == "regression":
        return outputs
    p = outputs if last == "sigmoid" else outputs.sigmoid()
    if objective == "multi-label":
        return p
    if len(outputs) == 1:
        return torch.cat([1 - p, p])
    if last == "sigmoid":
        return outputs.double().logit(1e-12).softmax(0)
    are_probabilities = outputs.min() >= 0 and abs(outputs.sum(0) - 1).max() < 1e-4
    return outputs if are_probabilities else outputs.softmax(0)


class _Tracer(TorchFunctionMode):
    def __init__(self, network: Network) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._network = network
        self._modules: list[str] = []
        # Holds each tensor, so that no other takes its id.
        self._traced: dict[int, tuple[torch.Tensor, object]] = {}

    def watch(self, name: str, module: torch.nn.Module) -> list[Any]:
        def leave(*_: object) -> None:
            self._modules.pop()

        enter = module.register_forward_pre_hook(lambda *_: self._modules.append(name))
        return [enter, module.register_forward_hook(leave)]

    def remember(self, tensor: torch.Tensor, value: object) -> torch.Tensor:
        self._traced[id(tensor)] = tensor, value
        return tensor

    def traced(self, value: object) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return self._traced[id(value)][1] if id(value) in self._traced else value.detach().numpy()

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        real = function(*args, **kwargs)
        name = getattr(function, "__name__", "").strip("_")
        is_traced = any(id(leaf) in self._traced for leaf in tree_leaves((args, kwargs)))
        if not is_traced or (name in _QUESTIONS and not isinstance(real, torch.Tensor)):
            return real
        layer = self._modules[-1] or name
        results: Any = [Unknown] * len(tree_leaves(real))
        try:
            if name == "alpha_dropout":
                self._network.skipped.append(layer)
                return self.remember(real, self.traced(args[0]))
            if name not in FUNCTIONS and name not in _MOVING | _NO_CHANGE:
                raise Unsupported(f"the function {name}")
            if isinstance(real, torch.Tensor) and real.dtype not in (torch.float32, torch.float64):
                raise Unsupported(f"a result of the type {real.dtype}")
            inputs, keywords = tree_map(self.traced, (list(args), kwargs))
            if not any(value is Unknown for value in tree_leaves((inputs, keywords))):
                results = _apply(name, function, inputs, keywords)
        except (*LAYER_ERRORS, RuntimeError) as error:
            self._network.add_problem(layer, error)
        name_new_nodes(results, layer)
        for tensor, value in zip(tree_leaves(real), results, strict=False):
            if isinstance(tensor, torch.Tensor):
                self.remember(tensor, value)
        return real


def _apply(
    name: str, function: Callable[..., Any], inputs: list[Any], keywords: dict[str, Any]
) -> list[Tensor]:
    if name in _NO_CHANGE:
        return inputs[:1]
    if name not in _MOVING:
        keywords.pop("inplace", None)
        first = [keywords.pop(key) for key in ("input", "tensors") if key in keywords]
        return [call_checked(FUNCTIONS[name], *first, *inputs, **keywords)]
    indices = [torch.tensor(v.index.copy()) if isinstance(v, Tensor) else v for v in inputs]
    return [inputs[0].moved(index.numpy()) for index in tree_leaves(function(*indices, **keywords))]
