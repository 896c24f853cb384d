#!/usr/bin/env python3
"""Builds one HTML file that holds the page, the tiny runtime as WebAssembly, and the digits.

On Debian: scripts/install-packages --core lld libc++-dev-wasm32 libclang-rt-dev-wasm32
Elsewhere, set WASM_CXX to a clang++ that can build for WASI, such as that of the WASI SDK.
"""

import argparse
import base64
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
FLAGS = [
    "--target=wasm32-wasi",
    "-mexec-model=reactor",  # a library, with no main()
    "-msimd128",  # vectors of four floats
    "-std=c++20",
    "-O3",
    "-fno-exceptions",  # the C++ library for WASI has none
    "-Wall",
    "-Wextra",
    "-Wl,--export-dynamic,--strip-all",
]


def compile_runtime() -> bytes:
    compiler = shlex.split(os.environ.get("WASM_CXX", "clang++"))
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "runtime.wasm")
        try:
            subprocess.run([*compiler, *FLAGS, HERE / "bindings.cpp", "-o", module], check=True)
        except (OSError, subprocess.CalledProcessError):
            tools = __doc__.split("\n\n")[1].strip()
            sys.exit(f"error: {compiler[0]} could not compile to WebAssembly.\n{tools}")
        return module.read_bytes()


def inline_files(page: str) -> str:
    """Replaces each link to a style sheet or a script by that file's text."""

    def element(tag: str, name: str) -> str:
        return f"<{tag}>\n{(HERE / name).read_text(encoding='utf-8')}</{tag}>"

    page = re.sub(r'<link rel="stylesheet" href="(.+?)">', lambda m: element("style", m[1]), page)
    return re.sub(r'<script src="(.+?)"></script>', lambda m: element("script", m[1]), page)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "build/digits.html")
    output = parser.parse_args().output

    files = {path.name: path.read_bytes() for path in sorted(ROOT.glob("data/samples/*.gz"))}
    files["runtime.wasm"] = compile_runtime()
    encoded = {name: base64.b64encode(data).decode() for name, data in files.items()}
    page = inline_files((HERE / "page.html").read_text(encoding="utf-8"))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page.replace("EMBEDDED_FILES", json.dumps(encoded)), encoding="utf-8")
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB). Open it in a browser.")


if __name__ == "__main__":
    main()
