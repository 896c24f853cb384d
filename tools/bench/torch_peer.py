#!/usr/bin/env python3
"""Time PyTorch on the reference models, in each of its fast modes.

Prints one JSON object per mode. The data is already in memory as one tensor and
warm-up (compilation included) is left out, so these are PyTorch's best figures.
"""

import argparse
import ctypes
import json
import time
from collections.abc import Callable

import torch
from torch import nn


def conv_bn(c_in: int, c_out: int) -> list[nn.Module]:
    return [nn.Conv2d(c_in, c_out, 3, padding=1, bias=False), nn.BatchNorm2d(c_out), nn.ReLU()]


def mlp() -> nn.Sequential:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(784, 512),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(512, 512),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(512, 10),
    )


def lenet() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(500, 10),
    )


def bayes_lenet() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.Dropout(0.5),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.Dropout(0.5),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(500, 10),
    )


def small_cnn() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(1600, 10),
    )


def wide_cnn() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(9216, 128),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(128, 10),
    )


def vgg_bn() -> nn.Sequential:
    return nn.Sequential(
        *conv_bn(3, 32),
        *conv_bn(32, 32),
        nn.MaxPool2d(2),
        *conv_bn(32, 64),
        *conv_bn(64, 64),
        nn.MaxPool2d(2),
        *conv_bn(64, 128),
        *conv_bn(128, 128),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(128, 10),
    )


def resnet18() -> nn.Sequential:
    import torchvision

    *base, last = torchvision.models.resnet18(num_classes=10).children()
    return nn.Sequential(*base, nn.Flatten(), nn.Dropout(0.2), last)


def strided() -> nn.Sequential:
    convolutions = [
        nn.Conv2d(3, 24, 5, 2, 2),
        nn.Conv2d(24, 48, 3, 2, 1),
        nn.Conv2d(48, 96, 3, 2, 1),
    ]
    body = [layer for conv in convolutions for layer in (conv, nn.ReLU())]
    return nn.Sequential(
        *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(96, 10)
    )


def averaged() -> nn.Sequential:
    convolutions = [nn.Conv2d(1, 6, 5, padding=2), nn.Conv2d(6, 16, 5)]
    body = [layer for conv in convolutions for layer in (conv, nn.Tanh(), nn.AvgPool2d(2))]
    return nn.Sequential(*body, nn.Flatten(), nn.Dropout(0.2), nn.Linear(400, 10))


def odd_widths() -> nn.Sequential:
    first = [nn.Conv2d(3, 17, 3), nn.ReLU(), nn.Conv2d(17, 43, 3), nn.ReLU(), nn.MaxPool2d(3)]
    return nn.Sequential(
        *first, nn.Conv2d(43, 70, 1), nn.ReLU(), nn.Flatten(), nn.Dropout(0.2), nn.Linear(10010, 10)
    )


MODELS: dict[str, tuple[Callable[[], nn.Sequential], tuple[int, int, int]]] = {
    "mlp": (mlp, (1, 28, 28)),
    "lenet": (lenet, (1, 28, 28)),
    "bayes-lenet": (bayes_lenet, (1, 28, 28)),
    "small-cnn": (small_cnn, (1, 28, 28)),
    "wide-cnn": (wide_cnn, (1, 28, 28)),
    "vgg-bn": (vgg_bn, (3, 32, 32)),
    "resnet18": (resnet18, (3, 64, 64)),
    "strided": (strided, (3, 64, 64)),
    "averaged": (averaged, (1, 28, 28)),
    "odd-widths": (odd_widths, (3, 45, 37)),
}
MODES = ("eager", "channels-last", "compile")


def keep_freed_memory() -> None:
    """Stop glibc from unmapping each freed activation, which can halve PyTorch's speed."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def rate(
    work: Callable[[], object],
    images: int,
    seconds: float,
    sync: Callable[[], None],
    warm_ups: int = 3,
) -> float:
    """Images per second over `seconds`, after a warm-up."""
    for _ in range(warm_ups):
        work()
    sync()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        work()
        calls += 1
    sync()
    return calls * images / (time.perf_counter() - start)


def as_cuda_graph(work: Callable[[], None]) -> Callable[[], None]:
    with torch.cuda.stream(torch.cuda.Stream()):  # a capture must be warmed up on a side stream
        torch.cuda.synchronize()
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def measure(args: argparse.Namespace, mode: str) -> float:
    build, shape = MODELS[args.model]
    layout = torch.contiguous_format if mode == "eager" else torch.channels_last
    model = build().to(args.device, memory_format=layout)  # type: ignore[call-overload]
    x = torch.rand(args.batch_size, *shape, device=args.device).to(memory_format=layout)
    y = torch.randint(10, (args.batch_size,), device=args.device)
    first_dropout = [isinstance(layer, nn.Dropout) for layer in model].index(True)
    once = model[: first_dropout if args.cache_prefix else 0]
    net = model[len(once) :]
    if mode == "compile":
        net = torch.compile(net, mode="reduce-overhead" if args.device == "cuda" else None)
    graphed = mode == "cuda-graphs"
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-5, fused=True, capturable=graphed)
    if args.device == "cuda":  # eager is PyTorch as it comes, and the others are it at its best
        torch.backends.cudnn.benchmark = mode != "eager"
        torch.set_float32_matmul_precision("highest" if mode == "eager" else "high")

    def train_step() -> None:
        optimizer.zero_grad()
        with torch.autocast(args.device, torch.bfloat16, enabled=args.bf16):
            loss = nn.functional.cross_entropy(net(once(x)), y)
        loss.backward()
        optimizer.step()

    def mc_dropout() -> None:
        with torch.no_grad(), torch.autocast(args.device, torch.bfloat16, enabled=args.bf16):
            features = once(x)
            torch.stack([net(features).softmax(1) for _ in range(args.mc_samples)]).mean(0)

    if args.mc_samples:
        for module in model.modules():
            module.train(isinstance(module, nn.Dropout))
    sync = torch.cuda.synchronize if args.device == "cuda" else lambda: None
    work = mc_dropout if args.mc_samples else train_step
    return rate(as_cuda_graph(work) if graphed else work, args.batch_size, args.seconds, sync)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--modes", nargs="+", choices=[*MODES, "cuda-graphs"], default=MODES)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--mc-samples", type=int, default=0, help="time MC-dropout, not training")
    parser.add_argument(
        "--cache-prefix",
        action="store_true",
        help="run the layers before the first dropout once per batch",
    )
    args = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(args.threads)
    for mode in args.modes:
        result = {
            "model": args.model,
            "mode": mode,
            "images_per_second": round(measure(args, mode)),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
