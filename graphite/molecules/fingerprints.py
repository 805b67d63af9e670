"""Fixed descriptions of a treatment's structure: counts of the patterns that it contains."""

from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
from rdkit import Chem
from rdkit.Chem import MACCSkeys, rdFingerprintGenerator
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from graphite.molecules.graphs import Graph

SIZE = 2048
RADIUS = 2
FARTHEST = 30


def count_fingerprints(graphs: list[Graph]) -> sparse.csr_array:
    """(graphs, SIZE) hashed counts: Morgan for molecules, Weisfeiler-Lehman for other graphs."""
    rows = [sparse.csr_array(count_neighbourhoods(graph)[None]) for graph in graphs]
    return sparse.vstack([sparse.csr_array((0, SIZE)), *rows], format="csr")


def count_neighbourhoods(graph: Graph) -> np.ndarray:
    """One row of `count_fingerprints`."""
    if graph.is_molecule:
        return _morgan().GetCountFingerprintAsNumPy(_molecule(graph.key))
    return np.bincount(np.array(_neighbourhoods(graph)) % SIZE, minlength=SIZE)


def count_stereo(graphs: list[Graph]) -> sparse.csr_array:
    """(graphs, SIZE) hashed counts of the neighbourhoods that differ between stereoisomers."""
    rows = []
    for graph in graphs:
        counts = np.zeros(SIZE, int)
        if graph.is_molecule and set(graph.key) & set("@/\\"):
            aware = _morgan(chiral=True).GetCountFingerprintAsNumPy(_molecule(graph.key))
            counts = (aware.astype(int) - count_neighbourhoods(graph)).clip(0)
        rows.append(sparse.csr_array(counts[None]))
    return sparse.vstack(rows, format="csr")


def count_pairs(graph: Graph) -> np.ndarray:
    """(SIZE,) hashed counts of (kind of node, distance, kind of node): size and overall shape."""
    n = len(graph.labels)
    if graph.is_molecule:
        distances = Chem.GetDistanceMatrix(_molecule(graph.key))
    else:
        edges = np.ones(graph.edges.shape[1]), tuple(graph.edges.astype(np.int32))
        distances = shortest_path(sparse.csr_array(edges, shape=(n, n)))
    described = zip(graph.labels, np.bincount(graph.edges[0], minlength=n).tolist(), strict=True)
    kinds = np.array([crc32(ascii(node).encode()) for node in described], np.uint64)
    # A product ignores the order of the pair; a large odd factor then spreads it over the bits.
    codes = np.outer(kinds, kinds) + np.minimum(distances, FARTHEST).astype(np.uint64)
    codes = codes[np.tri(n, dtype=bool)] * np.uint64(0x9E3779B97F4A7C15) >> 32
    return np.bincount(codes.astype(np.int64) % SIZE, minlength=SIZE)


def chemical_groups(molecule: Graph) -> np.ndarray:
    """(SIZE,) marks of the MACCS keys present. The unused key 0 is set, so that none is empty."""
    keys = MACCSkeys.GenMACCSKeys(_molecule(molecule.key)).GetOnBits()
    return np.bincount([0, *keys], minlength=SIZE)


@lru_cache(maxsize=1)
def _molecule(smiles: str) -> Chem.Mol:
    """A molecule's descriptions are asked for one after another, and parsing is slow."""
    return Chem.MolFromSmiles(smiles)


@lru_cache
def _morgan(chiral: bool = False) -> Any:
    return rdFingerprintGenerator.GetMorganGenerator(
        radius=RADIUS, fpSize=SIZE, includeChirality=chiral
    )


def _neighbourhoods(graph: Graph) -> list[int]:
    """A code for each node at each radius. Python's own `hash` would differ between processes."""
    neighbours: list[list[int]] = [[] for _ in graph.labels]
    for node, other in graph.edges.T.tolist():
        neighbours[node].append(other)
    codes = [crc32(ascii(label).encode()) for label in graph.labels]
    found = list(codes)
    for _ in range(RADIUS):
        codes = [
            crc32(ascii((code, sorted(codes[other] for other in others))).encode())
            for code, others in zip(codes, neighbours, strict=True)
        ]
        found += codes
    return found
