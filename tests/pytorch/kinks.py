"""Finds images that bring a model within rounding of a kink.

There a relu or a max pool falls either way, in PyTorch too, and the gradient jumps with it.
"""

import math

import torch
from torch import nn

MARGIN = 5e-6  # of the size of a layer's inputs: some forty roundings of a float
KINKS = {
    nn.ReLU: [0],
    nn.LeakyReLU: [0],
    nn.ReLU6: [0, 6],
    nn.Hardsigmoid: [-3, 3],
    nn.Hardswish: [-3, 3],
}


def distances(module, x):
    if not isinstance(module, nn.MaxPool2d):
        return torch.stack([(x - kink).abs() for kink in KINKS[type(module)]]).amin(0)
    (height, width), (down, across), (top, left) = (
        (value, value) if isinstance(value, int) else value
        for value in (module.kernel_size, module.stride, module.padding)
    )
    padded = nn.functional.pad(x, (left, left, top, top), value=-math.inf)
    best = padded.unfold(2, height, down).unfold(3, width, across).flatten(4).topk(2).values
    return best[..., 0] - best[..., 1]


def near_a_kink(model, images):
    """One bool for each image. The model is float64, where only a tie by design is exact, as
    between two zeros from a relu; and those every implementation breaks alike."""
    near = torch.zeros(len(images), dtype=torch.bool)

    def look(module, inputs):
        x = inputs[0]
        apart = distances(module, x).flatten(1)
        size = x[x.isfinite()].square().mean().sqrt()
        near.logical_or_(((apart > 0) & (apart < MARGIN * size)).any(1))

    kinked = [m for m in model.modules() if type(m) in KINKS or isinstance(m, nn.MaxPool2d)]
    hooks = [module.register_forward_pre_hook(look) for module in kinked]
    with torch.no_grad():
        model(images)
    for hook in hooks:
        hook.remove()
    return near
