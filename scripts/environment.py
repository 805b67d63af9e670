"""Bring a virtual environment up to date with the pinned versions: python environment.py FOLDER.

It runs before anything is installed, so it uses the standard library alone.
"""

import subprocess
import sys
import venv
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = (ROOT / ".python-version").read_text().strip()
# An environment is of use if its Python still runs, is the pinned one, and finds its own pip.
PROBE = (
    f"import sys, pip; assert sys.version.startswith('{PYTHON}.'); print(sys.version, sys.prefix)"
)


def describe(python: Path) -> str | None:
    """The version and the place of a usable environment's Python."""
    if not python.exists():
        return None
    probe = subprocess.run([str(python), "-c", PROBE], capture_output=True, text=True)
    return None if probe.returncode else probe.stdout.strip()


def build(folder: Path) -> None:
    if not sys.version.startswith(f"{PYTHON}."):
        raise SystemExit(f"The pins need Python {PYTHON}. Name one: make PYTHON=python{PYTHON} ...")
    if any(folder.glob("*")) and not (folder / "pyvenv.cfg").exists():
        raise SystemExit(f"{folder} is no virtual environment. Move it, or choose another VENV=.")
    venv.create(folder, clear=True, symlinks=True, with_pip=True)


def install(python: Path) -> None:
    pins = ["--constraint", "constraints.txt", "--editable", ".[dev]"]
    subprocess.run([str(python), "-m", "pip", "install", "--quiet", *pins], cwd=ROOT, check=True)


def update(folder: Path) -> None:
    python, stamp = folder / "bin" / "python", folder / ".installed"
    found = describe(python)
    was, _, installed = stamp.read_text().rpartition("\n") if stamp.exists() else (found, "", "")
    if found is None or found != was:  # a move, or a new Python, breaks what is installed
        build(folder)
        found, installed = describe(python), ""
    pins = b"".join((ROOT / name).read_bytes() for name in ["pyproject.toml", "constraints.txt"])
    wanted = sha256(pins + bytes(ROOT)).hexdigest()
    if installed != wanted:
        install(python)
        stamp.write_text(f"{found}\n{wanted}")


if __name__ == "__main__":
    update(Path(sys.argv[1]).resolve())
