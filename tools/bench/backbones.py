#!/usr/bin/env python3
"""Time the pretrained bases beside PyTorch, ONNX Runtime and OpenVINO.

Prints a Markdown table. The programs take turns, and the ratio is the median of the rounds' ratios
to the fastest peer. The peers get a batch that is in memory, and their warm-up is left out.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from compare import AVX2, CONVLET, output_of, ratio_text

TORCHVISION_NAMES = {
    "resnet18": "resnet18",
    "mobilenet-v2": "mobilenet_v2",
    "resnet50": "resnet50",
    "mobilenet-v3": "mobilenet_v3_large",
    "efficientnet-b0": "efficientnet_b0",
    "convnext-tiny": "convnext_tiny",
}
Peers = dict[str, Callable[[], object]]


def make_peers(args: argparse.Namespace, model: str, task: str, batch: int) -> Peers:
    # These read the variables that hold them to AVX2 as they are imported.
    import onnxruntime
    import torch
    import torchvision

    torch.set_num_threads(args.threads)
    bf16 = args.precision == "bf16"
    net = torchvision.models.get_model(TORCHVISION_NAMES[model], num_classes=10)
    x = torch.rand(batch, 3, args.side, args.side)
    peers: Peers = {}
    if task == "predict":
        with tempfile.TemporaryDirectory() as folder:
            file, pixels = f"{folder}/net.onnx", x.numpy()
            torch.onnx.export(net.eval(), (x,), file, input_names=["x"], verbose=False)
            if not args.no_openvino:
                import openvino

                settings = {
                    "INFERENCE_NUM_THREADS": args.threads,
                    "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
                }
                compiled = openvino.Core().compile_model(file, "CPU", settings)
                peers["OpenVINO"] = lambda: compiled(pixels)
            if not args.avx2:  # which ONNX Runtime has no switch for
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = args.threads
                session = onnxruntime.InferenceSession(file, options)
                peers["ONNX Runtime"] = lambda: session.run(None, {"x": pixels})

    net, x = net.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    labels = torch.randint(10, (batch,))
    optimizer = torch.optim.Adam(net.parameters(), 1e-5, fused=True)

    def in_torch() -> None:
        with torch.inference_mode(task == "predict"), torch.autocast("cpu", enabled=bf16):
            logits = net(x)
        if task == "train":
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits.float(), labels).backward()
            optimizer.step()

    return peers | {"PyTorch": in_torch}


def measure(args: argparse.Namespace, model: str, task: str, batch: int) -> str:
    from torch_peer import keep_freed_memory, rate

    keep_freed_memory()
    flags = (
        f"--task {task} --batch-size {batch} --input-shape 3x{args.side}x{args.side} --device cpu "
        f"--threads {args.threads} --precision {args.precision} --seconds {args.seconds} --json"
    )
    peers = make_peers(args, model, task, batch)
    speeds: dict[str, list[float]] = {name: [] for name in peers}
    ours, shares = [], []
    for turn in range(args.rounds):
        result = json.loads(output_of(args.convlet, "bench", model, *flags.split()))
        ours.append(result[task]["images_per_second"])
        flops = sum(step["flops"] for step in result[task]["steps"]) / batch
        shares.append(flops * ours[-1] / result["peak_flops"])
        for name, work in peers.items():
            speeds[name].append(rate(work, batch, args.seconds, lambda: None, 0 if turn else 3))
        best = max(speeds[name][-1] for name in peers)
        peers = {name: work for name, work in peers.items() if speeds[name][-1] > best * 0.6}
    fastest = max(peers, key=lambda name: statistics.median(speeds[name]))
    return (
        f"| `{model}` | {task} {batch} | {statistics.median(ours):.1f} "
        f"| {statistics.median(speeds[fastest]):.1f}, {fastest} "
        f"| {ratio_text(ours, speeds[fastest])} | {statistics.median(shares):.0%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--models", nargs="+", choices=TORCHVISION_NAMES, default=TORCHVISION_NAMES)
    parser.add_argument("--jobs", nargs="+", default=["predict-16", "predict-1", "train-16"])
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--avx2", action="store_true", help="hold all the programs to AVX2")
    parser.add_argument("--no-openvino", action="store_true", help="where it is not installed")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    os.environ.update(AVX2 if args.avx2 else {})

    print("| Model | Job | Convlet | Fastest peer | Ratio | Of the FMA limit |")
    print("|---|---|--:|--:|--:|--:|")
    for model in args.models:
        for job in args.jobs:
            task, batch = job.split("-")
            print(measure(args, model, task, int(batch)), flush=True)


if __name__ == "__main__":
    main()
