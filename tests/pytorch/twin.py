"""Builds the PyTorch twin of a model text. It shares no code with Convlet's parser."""

import math
import re

import torch
from torch import nn

SIMPLE = {
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "flatten": nn.Flatten,
    "global_avgpool": lambda: nn.AdaptiveAvgPool2d(1),
}


class Residual(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


def split_outside_brackets(text, separator):
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def pair(text):
    sides = [int(side) for side in text.split("x")]
    return sides[0], sides[-1]


def padded(make, size, stride, dilation, padding, fill=0.0):
    if padding != "same":
        return make(pair(padding))

    def pad(_module, inputs):
        sides = []
        for axis in (1, 0):
            length = inputs[0].shape[2 + axis]
            reach = (math.ceil(length / stride[axis]) - 1) * stride[axis]
            total = max(0, reach + (size[axis] - 1) * dilation[axis] + 1 - length)
            sides += [total // 2, total - total // 2]
        return nn.functional.pad(inputs[0], sides, value=fill)

    module = make(0)
    module.register_forward_pre_hook(pad)
    return module


def layer(text, x, classes):
    kind, inside = re.fullmatch(r"(\w+)(?:\((.*)\))?", text).groups()
    arguments = split_outside_brackets(inside or "", ",")
    named = dict(a.split("=", 1) for a in arguments if re.match(r"\w+=", a))
    given = [a for a in arguments if not re.match(r"\w+=", a)]
    bias = named.get("bias", "true") == "true"
    padding = named.get("padding", "0")

    if kind == "conv":
        size = pair(given[1])
        stride, dilation = pair(named.get("stride", "1")), pair(named.get("dilation", "1"))
        shape = (x.shape[1], int(given[0]), size, stride)
        rest = (dilation, int(named.get("groups", 1)), bias)
        return padded(lambda p: nn.Conv2d(*shape, p, *rest), size, stride, dilation, padding)
    if kind in ("maxpool", "avgpool"):
        size, stride = pair(given[0]), pair(named.get("stride", given[0]))
        pool, fill = (nn.MaxPool2d, -math.inf) if kind == "maxpool" else (nn.AvgPool2d, 0.0)
        return padded(lambda p: pool(size, stride, p), size, stride, (1, 1), padding, fill)
    if kind == "dense":
        return nn.Linear(x.shape[1], int(given[0]) if given else classes, bias)
    if kind == "batchnorm":
        return (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(x.shape[1])
    if kind in ("dropout", "dropout2d"):
        return (nn.Dropout if kind == "dropout" else nn.Dropout2d)(float(given[0]))
    if kind == "leaky_relu":
        return nn.LeakyReLU(*map(float, given))
    if kind == "residual":
        return Residual(twin(given[0], x, classes), twin(named.get("shortcut", ""), x, classes))
    return SIMPLE[kind]()


def twin(text, x, classes):
    """An nn.Sequential for inputs like `x`."""
    model = nn.Sequential()
    for word in split_outside_brackets(text, " "):
        model.append(layer(word, x, classes).eval())
        with torch.no_grad():
            x = model[-1](x)
    return model
