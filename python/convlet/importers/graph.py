"""The graph of Convlet's layers that every importer builds.

Foreign graphs transpose, reshape, slice and pad between their layers, which Convlet never does. So
a foreign tensor is a layer's output plus an index array that gives each element's position in it.
Such operations change only the index array, and the next layer absorbs their effect.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convlet._arrays import Array

#: The index of an element that is zero padding.
PADDING = -1
#: The limit on one image's tensor, whose index array takes four bytes per element.
MOST_ELEMENTS = 2**27

_order = itertools.count()


class Unsupported(Exception):
    """A layer cannot be computed exactly. The importer adds the layer's name to the message."""


def refuse(what: str, unknown: Mapping[str, Any]) -> None:
    """Raises Unsupported unless `unknown` is empty. `what` is a noun such as "setting"."""
    if unknown:
        shown = [
            f"{key}={value!r}" if isinstance(value, str | int | float | None) else key
            for key, value in unknown.items()
        ]
        raise Unsupported(f"the unsupported {what}{'s' * (len(shown) > 1)} {', '.join(shown)}")


def call_checked(function: Callable[..., Any], /, *inputs: Any, **arguments: Any) -> Any:
    """Calls the function, or raises Unsupported for a keyword that it does not take."""
    known = inspect.signature(function).parameters
    refuse("argument", {key: value for key, value in arguments.items() if key not in known})
    return function(*inputs, **arguments)


class Unknown:
    """The output of a layer that failed. For later layers, only the type is checked."""


@dataclass(eq=False)
class Node:
    """A layer of the model language, or with a `problem`, a step that a later one may absorb."""

    kind: str
    inputs: list[Node]
    shape: tuple[int, int, int]  #: (channels, height, width)
    flat: bool
    arguments: dict[str, Any] = field(default_factory=dict)  #: a key of digits is positional
    weights: dict[str, Array] = field(default_factory=dict)
    problem: str = ""
    name: str = ""  #: of the foreign layer that it came from
    order: float = field(default_factory=lambda: next(_order))
    #: For each earlier node that alone determines this one: the output if it is elementwise.PROBE.
    curves: dict[Node, Array] = field(default_factory=dict)
    flattened: Node | None = None

    def then(self, kind: str, *values: object, **arguments: object) -> Node:
        """A layer that keeps the shape."""
        return Node(kind, [self], self.shape, self.flat, by_place(*values) | arguments)

    def upsampled(self, factors: tuple[int, int], **arguments: object) -> Node:
        shape = (self.shape[0], self.shape[1] * factors[0], self.shape[2] * factors[1])
        return Node("upsample", [self], shape, False, by_place(factors) | arguments)

    def flatten(self) -> Node:
        if not self.flat and self.flattened is None:
            self.flattened = Node("flatten", [self], (self.size, 1, 1), True)
        return self.flattened or self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def pixels(self) -> int:
        return self.shape[1] * self.shape[2]


@dataclass(frozen=True, eq=False)
class Tensor:
    """A foreign tensor, for a batch of one."""

    node: Node
    index: Array  #: has the tensor's shape, and holds flat CHW indices into the node's output

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.index.shape)

    @property
    def channels(self) -> Array:
        """The channel that each element lies in."""
        return self.index // self.node.pixels

    def moved(self, index: Array) -> Tensor:
        return Tensor(self.node, np.asarray(index))

    def padded(self, widths: Any) -> Tensor:
        if np.min(widths) < 0 or np.any(widths[0]):
            raise Unsupported("padding that is negative, or that adds images")
        check_size(tuple(np.sum(widths, axis=1) + self.shape))
        return self.moved(np.pad(self.index, widths, constant_values=PADDING))


def by_place(*values: object) -> dict[str, Any]:
    return {str(place): value for place, value in enumerate(values)}


def check_size(shape: tuple[int, ...]) -> None:
    if min(shape) < 1:
        raise Unsupported("the image is too small for it; give a larger input shape")
    if math.prod(map(int, shape)) > MOST_ELEMENTS:
        raise Unsupported(f"a result of more than {MOST_ELEMENTS:,} numbers for one image")


@functools.lru_cache(8)
def places(shape: tuple[int, ...]) -> Array:
    check_size(shape)
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def tensor_of(node: Node, rank: int, channel_axis: int) -> Tensor:
    """The node's result as rows (rank 2), sequences (3) or images (4)."""
    shape = {2: (1, node.size), 3: (1, node.shape[0], node.pixels), 4: (1, *node.shape)}[rank]
    return Tensor(node, np.moveaxis(places(shape), 1, channel_axis))


def steps_to(output: Node) -> list[Node]:
    """The node and all that it depends on, in topological order."""
    found, waiting = {output}, [output]
    while waiting:
        new = set(waiting.pop().inputs) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda node: node.order)


def name_new_nodes(result: object, name: str) -> None:
    """Gives a foreign layer's name to the nodes that it added."""
    if isinstance(result, Tensor):
        waiting = [result.node]
        while waiting:
            if not (node := waiting.pop()).name:
                node.name = name
                waiting += node.inputs
    elif isinstance(result, list | tuple):
        for part in result:
            name_new_nodes(part, name)


@dataclass
class Network:
    """What an importer found in a file."""

    origin: str  #: the file, for messages
    output: Tensor | None = None
    problems: list[tuple[str, str]] = field(default_factory=list)  #: layers, and what is wrong
    skipped: list[str] = field(default_factory=list)  #: layers that act only in training
    loss: str = ""  #: in lower case without underscores, if the file has one
    objective: str = ""  #: empty until it is given or detected
    is_table: bool = False
    may_segment: bool = False  #: if so, an input whose size is open gets one
    #: Set if the input got such a size. It is raised unless the network does segment.
    open_size: Exception | None = None
    class_names: list[str] = field(default_factory=list)
    names_file: str = ""  #: the source of class_names, which may belong to another model
    pixel_range: tuple[float, float] | None = None
    resize: str | None = None
    resample: str | None = None
    glyphs: dict[str, Any] | None = None  #: the frame of drawings, as its input takes them
    masks: str | None = None  #: in Convlet's own export, the JSON for the training masks' values
    #: The first batch norm may have been frozen, so its statistics may come from pretraining.
    has_frozen_start: bool = False

    def add_problem(self, layer: str, error: Exception) -> None:
        """Any error but Unsupported comes from settings or weights that do not fit together."""
        malformed = f"its settings or weights are malformed ({type(error).__name__}: {error})"
        self.problems.append((layer, str(error) if isinstance(error, Unsupported) else malformed))


#: What converting one layer may raise.
LAYER_ERRORS = (Unsupported, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
