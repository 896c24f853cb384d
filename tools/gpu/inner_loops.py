#!/usr/bin/env python3
"""Usage: inner_loops.py PTX [TARGET...]

Counts the instructions in the tiled convolutions' main loops.
It compiles the PTX with ptxas and reads the result with nvdisasm, both from the PATH. It fails if
multiply-adds are under 70% of the loop in a kernel with large tiles, for a plain convolution.
Cards before sm_70 multiply integers in three instructions, and are held to 65%.
"""

import re
import subprocess
import sys
import tempfile

TARGETS = sys.argv[2:] or ["sm_50", "sm_61", "sm_75", "sm_90", "sm_120"]


def share_of_multiply_adds(listing: str) -> float:
    """In the shortest loop that has most of them, barriers and fetching included."""
    labels: dict[str, int] = {}
    opcodes: list[str] = []
    loops = []
    for line in listing.splitlines():
        if label := re.match(r"\s*(\.L\w+):", line):
            labels[label[1]] = len(opcodes)
        elif instruction := re.search(r"/\*[0-9a-f]{4,}\*/[\s{]*(?:@\S+\s+)?([A-Z0-9]+)", line):
            opcodes.append(instruction[1])
            target = re.search(r"`\((\.L\w+)\)", line)
            if instruction[1] == "BRA" and target and target[1] in labels:
                loops.append(opcodes[labels[target[1]] :])
    most = max(loop.count("FFMA") for loop in loops)
    return max(most / len(loop) for loop in loops if loop.count("FFMA") == most)


def main() -> None:
    shares: dict[str, list[float]] = {}
    with tempfile.NamedTemporaryFile() as cubin:
        for target in TARGETS:
            subprocess.run(["ptxas", "-arch", target, sys.argv[1], "-o", cubin.name], check=True)
            listing = subprocess.check_output(["nvdisasm", "-c", cubin.name], text=True)
            for section in listing.split(".section\t.text.convlet_")[1:]:
                if (name := section.partition(",")[0]).startswith("conv_"):
                    shares.setdefault(name, []).append(share_of_multiply_adds(section))
    print(f"| Kernel | {' | '.join(TARGETS)} |\n|---|{'--:|' * len(TARGETS)}")
    for name, row in sorted(shares.items()):
        print(f"| `{name}` | {' | '.join(f'{share:.0%}' for share in row)} |")
    for name, row in shares.items():
        for target, share in zip(TARGETS, row, strict=True):
            least = 0.7 if int(target[3:]) >= 70 else 0.65
            if share < least and not re.search("small|strided", name):
                sys.exit(f"error: {name} is under {least:.0%} multiply-adds on {target}")


if __name__ == "__main__":
    main()
