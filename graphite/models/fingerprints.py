"""Fixed descriptions of a treatment's structure: counts of the neighbourhoods that it contains."""

from zlib import crc32

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from scipy import sparse

from graphite.models.graphs import Graph

RADIUS = 2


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
