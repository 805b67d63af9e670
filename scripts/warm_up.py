"""The start-up that the quick run's kernels share: they are forked from a process that did it."""

import gc
import sys
from importlib import import_module

import numba

from graphite.pipeline.digest import Digester

MODULES = [
    "execute",
    "ipykernel.debugger",
    "ipykernel.kernelapp",
    "ipywidgets",
    "networkx",
    "rdkit.Chem",
    "seaborn",
    "sklearn.ensemble",
    "torch._dynamo",  # which the first optimiser loads
]

for name in MODULES:
    import_module(name)
numba.njit(lambda: 0)()  # its first call sets up the compiler
Digester()(None)  # and this reads the libraries' versions
assert "tqdm.auto" not in sys.modules, "With no kernel running yet, it settles on text bars."
gc.freeze()  # or each kernel would search, and so copy, all of this
