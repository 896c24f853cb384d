#!/usr/bin/env python3
"""Time Convlet's training beside PyTorch, Keras on TensorFlow and Keras on JAX.

Prints a Markdown table, and can draw it. The programs take turns, and a ratio is the median of the
rounds' ratios to the fastest peer; after the first round, only the two leading peers go on. Convlet
trains on real images, since its sparse gradients depend on them. It is timed in its loop, and as a
whole command that also reads the data, tests and saves. The peers are timed in their loops only. On
a GPU Convlet and eager PyTorch have their defaults; PyTorch's other modes tune and may use TF32.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
CONVLET = HERE.parents[1] / "build/release/convlet"
TORCH_MODES = ["eager", "channels-last", "compile", "cuda-graphs"]
KERAS_BACKENDS = ["tensorflow", "jax"]
AVX2 = {
    "CONVLET_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
SHAPES = {"vgg-bn": "3x32x32", "resnet18": "3x64x64", "strided": "3x64x64", "odd-widths": "3x45x37"}
BUILT_IN = ["small-cnn", "wide-cnn", "lenet", "mlp", "vgg-bn", "resnet18"]
# A whole command takes a few seconds on two cores, or else one epoch.
EPOCHS = {"small-cnn": 3, "lenet": 2, "mlp": 4}
# Nets that no kernel was tuned on. torch_peer.py has them under the same names.
TEXTS = {
    "strided": "conv(24,5,stride=2,padding=2) relu conv(48,3,stride=2,padding=1) relu "
    "conv(96,3,stride=2,padding=1) relu global_avgpool flatten dropout(0.2) dense",
    "averaged": "conv(6,5,padding=2) tanh avgpool(2) conv(16,5) tanh avgpool(2) "
    "flatten dropout(0.2) dense",
    "odd-widths": "conv(17,3) relu conv(43,3) relu maxpool(3) conv(70,1) relu "
    "flatten dropout(0.2) dense",
}


@dataclass
class Result:
    model: str
    in_loop: list[float]
    whole: list[float]
    share_of_limit: float
    peers: dict[str, list[float]]

    @property
    def fastest(self) -> list[float]:
        finalists = [speeds for speeds in self.peers.values() if len(speeds) == len(self.whole)]
        return max(finalists, key=statistics.median)

    @property
    def ratio(self) -> float:
        return statistics.median(ratios(self.whole, self.fastest))


def ratios(ours: list[float], theirs: list[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def ratio_text(ours: list[float], theirs: list[float]) -> str:
    each = ratios(ours, theirs)
    return f"**{statistics.median(each):.2f}×** ({min(each):.2f} to {max(each):.2f})"


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def convlet_flags(args: argparse.Namespace, model: str) -> list[str]:
    return (
        f"--input-shape {SHAPES.get(model, '1x28x28')} --batch-size {args.batch_size} "
        f"--threads {args.threads} --device {args.device} --json"
    ).split()


def time_loop(args: argparse.Namespace, model: str) -> tuple[float, float]:
    """Images a second, and the plain algorithm's FLOPs as a share of the machine's limit."""
    flags = [*convlet_flags(args, model), "--task", "train", "--seconds", args.seconds]
    result = json.loads(
        output_of(args.convlet, "bench", TEXTS.get(model, model), args.data, *flags)
    )
    speed = result["train"]["images_per_second"]
    flops = sum(step["flops"] for step in result["train"]["steps"]) * speed / args.batch_size
    return speed, flops / (result["peak_flops"] or float("inf"))


def time_command(args: argparse.Namespace, model: str) -> float:
    epochs = EPOCHS.get(model, 1)
    flags = [*convlet_flags(args, model), "--epochs", epochs, "--validation-split", 0]
    with TemporaryDirectory() as folder:
        command = ["train", args.data, "--model", TEXTS.get(model, model), "-o", f"{folder}/m"]
        start = time.perf_counter()
        result = json.loads(output_of(args.convlet, *command, *flags))
        seconds = time.perf_counter() - start
    images = sum(epoch["seconds"] * epoch["images_per_second"] for epoch in result["epochs"])
    return float(images / seconds)


def time_peer(args: argparse.Namespace, model: str, peer: str) -> float:
    flags = f"{model} --batch-size {args.batch_size} --seconds {args.seconds}"
    if peer in TORCH_MODES:
        flags += (
            f" --threads {args.threads} --device {args.peer_device or args.device} --modes {peer}"
        )
    script = HERE / ("torch_peer.py" if peer in TORCH_MODES else "keras_peer.py")
    line = output_of(sys.executable, script, *flags.split(), KERAS_BACKEND=peer)
    return float(json.loads(line)["images_per_second"])


def measure(args: argparse.Namespace, model: str) -> Result:
    peers: dict[str, list[float]] = {
        peer: [] for peer in args.peers if peer in TORCH_MODES or model in BUILT_IN
    }
    racing = list(peers)
    loops, whole = [], []
    for turn in range(args.rounds):
        loops.append(time_loop(args, model))
        whole.append(time_command(args, model))
        for peer in racing:
            peers[peer].append(time_peer(args, model, peer))
        if turn == 0:
            racing = sorted(racing, key=lambda name: -peers[name][0])[:2]
    speeds, shares = zip(*loops, strict=True)
    return Result(model, list(speeds), whole, statistics.median(shares), peers)


def chart(results: list[Result]) -> str:
    unit = 400 / max(1, *(result.ratio for result in results))
    height = 30 * len(results) + 50
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 {height}" width="560" '
        'font-family="sans-serif" font-size="14"><rect width="100%" height="100%" fill="#fff"/>'
    ]
    for row, result in enumerate(results):
        y, width = 30 * row + 12, result.ratio * unit
        svg.append(
            f'<text x="92" y="{y + 16}" text-anchor="end">{result.model}</text>'
            f'<rect x="100" y="{y}" width="{width:.0f}" height="22" fill="#2b6cb0"/>'
            f'<text x="{106 + width:.0f}" y="{y + 16}">{result.ratio:.1f}×</text>'
        )
    svg.append(
        f'<path d="M{100 + unit:.0f} 6V{height - 30}" stroke="#c05621" stroke-width="2"/>'
        f'<text x="{100 + unit:.0f}" y="{height - 12}" text-anchor="middle" fill="#c05621">'
        "the fastest peer</text></svg>\n"
    )
    return "\n".join(svg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="fashion-mnist", help="as `convlet` takes it")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--models", nargs="+", choices=[*BUILT_IN, "bayes-lenet", *TEXTS])
    parser.add_argument("--peers", nargs="+", choices=TORCH_MODES + KERAS_BACKENDS)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--peer-device", choices=("cpu", "cuda"), help="if it is another")
    parser.add_argument("--avx2", action="store_true", help="hold Convlet and PyTorch to AVX2")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    parser.set_defaults(models=BUILT_IN[:-1], peers=TORCH_MODES[:-1] + KERAS_BACKENDS)
    args = parser.parse_args()
    os.environ.update(AVX2 if args.avx2 else {})
    # Keras takes every core that it may.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    titles = [f"{'PyTorch' if peer in TORCH_MODES else 'Keras'}, {peer}" for peer in args.peers]
    titles = ["Model", "Convlet", *titles, "In the loop", "Start to exit", "Of the FMA limit"]
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    results = []
    for model in args.models:
        results.append(result := measure(args, model))
        speeds = [result.in_loop, *map(result.peers.get, args.peers)]
        cells = [f"{statistics.median(each):,.0f}" if each else "" for each in speeds]
        print(
            f"| `{model}` | {' | '.join(cells)} | {ratio_text(result.in_loop, result.fastest)} "
            f"| {ratio_text(result.whole, result.fastest)} | {result.share_of_limit:.0%} |",
            flush=True,
        )
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
