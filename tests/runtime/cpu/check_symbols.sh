#!/usr/bin/env bash
# Usage: check_symbols.sh SET OBJECT...
# Fails if an instruction set's objects define a function that is not in that set's namespaces. The
# linker could give that copy to the rest of the program, which would crash on older CPUs.
set -euo pipefail
name=$1
shift
functions=$(nm --defined-only "$@" | awk '$2 == "T" || $2 == "W" { print $3 }')
grep -q "$name" <<<"$functions"
if shared=$(grep -v -e "$name" -e __clang_call_terminate <<<"$functions"); then
  echo "These are compiled for $name but shared with other code:"
  c++filt <<<"$shared"
  exit 1
fi
