#!/usr/bin/env bash
# Usage: run.sh PROGRAM [PYTEST OPTION...]
# CONVLET_PYTHON names a Python with the packages of requirements.txt.
python=${CONVLET_PYTHON:-python3}
if ! "$python" -c 'import numpy, pytest, safetensors, sklearn, torch' 2>/dev/null; then
  echo "SKIPPED: set CONVLET_PYTHON to a Python that has tests/pytorch/requirements.txt"
  exit 77
fi
CONVLET=$1 exec "$python" -m pytest -q -p no:cacheprovider "$(dirname "$0")" "${@:2}"
