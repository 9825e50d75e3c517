#!/usr/bin/env bash
# Test in a fresh environment: tools/test_other_versions.sh PYTHON oldest|newest [PYTEST OPTIONS]
# "oldest" pins each dependency to the least version that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$1" -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"

if [ "$2" = oldest ]; then
  python - >"$scratch/pins.txt" <<'EOF'
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*(each.replace(">=", "==") for each in project["dependencies"]), sep="\n")
EOF
  pip install --quiet -e . -r "$scratch/pins.txt" pytest mpmath
  # TensorFlow, onnx and grpcio-tools all need a newer protobuf.
  pytest tests/{core,registry,ops,graph,compiler,executor,cli,random} -m "not peer" "${@:3}"
else
  pip install --quiet -e ".[test-full,emulator]"
  pytest --tier both "${@:3}"
fi

corpus=../shared/tf-corpus/check.py
if [ -f "$corpus" ]; then
  python "$corpus"
fi
