#!/usr/bin/env bash
# Install the library in a clean environment, from a wheel and then from git, and use it there.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"python$(cat "$root/.python-version")" -m venv env
git clone --quiet "$root" source
env/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./source
cp source/scripts/use_installed.py .
for package in wheels/*.whl "git+file://$root"; do
  env/bin/pip install --quiet --constraint source/constraints.txt "$package"
  GRAPHITE_CACHE="$(mktemp -d "$scratch/cache.XXXX")" env/bin/python use_installed.py
  env/bin/pip uninstall --quiet --yes graphite-effects
done
