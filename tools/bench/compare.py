#!/usr/bin/env python3
"""Time Convlet's training beside PyTorch, Keras on TensorFlow and Keras on JAX.

Prints a Markdown table, and can draw it. The programs take turns and each keeps its best round;
after the first, only the two leading peers go on. Convlet trains on real images, since its sparse
gradients depend on them, and its time includes shuffling and gathering each batch. On a GPU both it
and PyTorch time cuDNN's algorithms and may use TF32.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
CONVLET = HERE.parents[1] / "build/release/convlet"
TORCH_MODES = ["eager", "channels-last", "compile"]
KERAS_BACKENDS = ["tensorflow", "jax"]
AVX2 = {
    "CONVLET_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
SHAPES = {"vgg-bn": "3x32x32", "resnet18": "3x64x64", "strided": "3x64x64", "odd-widths": "3x45x37"}
BUILT_IN = ["small-cnn", "wide-cnn", "lenet", "mlp", "vgg-bn", "resnet18"]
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
    speed: float
    share_of_limit: float
    one_thread: float
    peers: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.speed / max(self.peers.values())


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def time_convlet(args: argparse.Namespace, model: str, threads: int) -> tuple[float, float]:
    """Images a second, and the plain algorithm's FLOPs as a share of the machine's limit."""
    flags = (
        f"--task train --input-shape {SHAPES.get(model, '1x28x28')} --seconds {args.seconds} "
        f"--batch-size {args.batch_size} --threads {threads} --device {args.device} --json "
        + ("--tune --precision tf32" if args.device == "cuda" else "")
    )
    text = TEXTS.get(model, model)
    result = json.loads(output_of(args.convlet, "bench", text, args.data, *flags.split()))
    speed = result["train"]["images_per_second"]
    flops = sum(step["flops"] for step in result["train"]["steps"]) * speed / args.batch_size
    return speed, flops / (result["peak_flops"] or float("inf"))


def time_peer(args: argparse.Namespace, model: str, peer: str) -> float:
    flags = f"{model} --batch-size {args.batch_size} --seconds {args.seconds}"
    if peer in TORCH_MODES:
        flags += f" --threads {args.threads} --device {args.device} --modes {peer}"
    script = HERE / ("torch_peer.py" if peer in TORCH_MODES else "keras_peer.py")
    line = output_of(sys.executable, script, *flags.split(), KERAS_BACKEND=peer)
    return float(json.loads(line)["images_per_second"])


def measure(args: argparse.Namespace, model: str) -> Result:
    peers = {peer: 0.0 for peer in args.peers if peer in TORCH_MODES or model in BUILT_IN}
    ours, alone = [], []
    for turn in range(args.rounds):
        ours.append(time_convlet(args, model, args.threads))
        alone.append(time_convlet(args, model, 1)[0])
        for peer in sorted(peers, key=lambda name: -peers[name])[: 2 if turn else None]:
            peers[peer] = max(peers[peer], time_peer(args, model, peer))
    return Result(model, *max(ours), max(alone), peers)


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
    parser.add_argument("--avx2", action="store_true", help="hold Convlet and PyTorch to AVX2")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    parser.set_defaults(models=BUILT_IN, peers=TORCH_MODES + KERAS_BACKENDS)
    args = parser.parse_args()
    os.environ.update(AVX2 if args.avx2 else {})
    # Keras takes every core that it may.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    titles = [f"{'PyTorch' if peer in TORCH_MODES else 'Keras'}, {peer}" for peer in args.peers]
    titles = ["Model", "Convlet", *titles, "Ratio", "Of FMA limit", "To one thread"]
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    results = []
    for model in args.models:
        results.append(result := measure(args, model))
        speeds = [result.speed, *map(result.peers.get, args.peers)]
        print(
            f"| `{model}` | {' | '.join(f'{speed:,.0f}' if speed else '' for speed in speeds)} "
            f"| **{result.ratio:.2f}×** | {result.share_of_limit:.0%} "
            f"| {result.speed / result.one_thread:.2f}× |",
            flush=True,
        )
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
