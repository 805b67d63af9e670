"""Fixed descriptions of a treatment's structure: counts of the patterns that it contains."""

from zlib import crc32

import numpy as np
from rdkit import Chem
from rdkit.Chem import MACCSkeys, rdFingerprintGenerator
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from graphite.models.graphs import Graph

RADIUS = 2
FARTHEST = 30


def count_fingerprints(graphs: list[Graph], size: int = 2048) -> sparse.csr_array:
    """(graphs, size) hashed counts: Morgan for molecules, Weisfeiler-Lehman for other graphs."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=RADIUS, fpSize=size)
    rows: list[int] = []
    columns: list[int] = []
    for row, graph in enumerate(graphs):
        if graph.is_molecule:
            counts = morgan.GetCountFingerprint(Chem.MolFromSmiles(graph.key)).GetNonzeroElements()
            found = [column for column, count in counts.items() for _ in range(count)]
        else:
            found = [code % size for code in _neighbourhoods(graph)]
        rows += [row] * len(found)
        columns += found
    positions = np.array([rows, columns], dtype=np.int32)
    return sparse.csr_array((np.ones(len(rows)), tuple(positions)), shape=(len(graphs), size))


def count_pairs(graph: Graph, size: int = 2048) -> np.ndarray:
    """(size,) hashed counts of (kind of node, distance, kind of node): size and overall shape."""
    n = len(graph.labels)
    adjacency = np.zeros((n, n))
    adjacency[tuple(graph.edges)] = 1
    first, second = np.triu_indices(n)
    distance = np.minimum(shortest_path(adjacency)[first, second], FARTHEST).astype(np.uint64)
    described = zip(graph.labels, adjacency.sum(axis=0).astype(int).tolist(), strict=True)
    kinds = np.array([crc32(ascii(node).encode()) for node in described], np.uint64)
    # A product ignores the order of the pair; a large odd factor then spreads it over the bits.
    codes = (kinds[first] * kinds[second] + distance) * np.uint64(0x9E3779B97F4A7C15) >> 32
    return np.bincount(codes.astype(np.int64) % size, minlength=size)


def chemical_groups(molecule: Graph, size: int = 2048) -> np.ndarray:
    """(size,) marks of the MACCS keys present. The unused key 0 is set, so that none is empty."""
    keys = MACCSkeys.GenMACCSKeys(Chem.MolFromSmiles(molecule.key)).GetOnBits()
    return np.bincount([0, *keys], minlength=size)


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
