#!/usr/bin/env bash
# Usage: run.sh PROGRAM [TEST FILE OR PYTEST OPTION...]
# CONVLET_PYTHON names a Python with the packages of requirements.txt.
python=${CONVLET_PYTHON:-python3}
if ! "$python" -c 'import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
  numpy onnx onnxruntime PIL pytest safetensors sklearn tifffile timm torch torchvision 2>/dev/null; then
  echo "SKIPPED: set CONVLET_PYTHON to a Python that has tests/pytorch/requirements.txt"
  exit 77
fi
CONVLET=$(realpath "$1")
export CONVLET
[[ $python == */* ]] && python=$(realpath --no-symlinks "$python")
cd "$(dirname "$0")" && exec "$python" -m pytest -q -rs -p no:cacheprovider "${@:2}"
