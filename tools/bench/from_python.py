"""Times training from Python beside the command line, by turns, and `import convlet`.

Usage: from_python.py [DATA], with the package installed or on PYTHONPATH.
"""

import statistics
import subprocess
import sys
import tempfile
import time

import convlet
from convlet._installation import PROGRAM

ROUNDS = 9
IMPORT = (
    "import numpy, time; t = time.perf_counter(); import convlet; print(time.perf_counter() - t)"
)


def main(data: str = "fashion-mnist") -> None:
    ratios, imports = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            flags = ["--model", "small-cnn", "--epochs", "2", "--quiet", "-o", f"{folder}/a"]
            subprocess.run([PROGRAM, "train", data, *flags], check=True, capture_output=True)
            middle = time.perf_counter()
            convlet.train("small-cnn", data, epochs=2, quiet=True, output=f"{folder}/b")
            ratios.append((time.perf_counter() - middle) / (middle - start))
            imports.append(float(subprocess.check_output([sys.executable, "-c", IMPORT])))
    print(f"Python takes {statistics.median(ratios):.3f} times as long as the command line")
    print(f"import convlet takes {statistics.median(imports):.3f} s beyond NumPy")


if __name__ == "__main__":
    main(*sys.argv[1:])
