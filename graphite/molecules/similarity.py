"""How alike two treatments' structures are."""

from functools import lru_cache

import numpy as np

from graphite.molecules.fingerprints import SIZE, chemical_groups, count_neighbourhoods, count_pairs
from graphite.molecules.graphs import Graph


def describe(graphs: list[Graph]) -> np.ndarray:
    """(3, graphs, SIZE): neighbourhoods present, pairs of nodes counted, and chemical groups."""
    counts = np.empty((3, len(graphs), SIZE), np.float32)
    for i, graph in enumerate(graphs):
        edges = tuple(graph.edges.ravel().tolist())
        counts[:, i] = _describe(graph.key, graph.labels, edges, graph.is_molecule)
    return counts


@lru_cache(maxsize=512)
def _describe(key: str, labels: tuple, edges: tuple, is_molecule: bool) -> np.ndarray:
    graph = Graph(key, labels, np.array(edges, int).reshape(2, -1), is_molecule)
    local = count_neighbourhoods(graph)
    groups = chemical_groups(graph) if is_molecule else local
    return np.array([local > 0, count_pairs(graph), groups], np.float32)


def tanimoto(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(graphs of a, graphs of b) Σ min / Σ max of counts, averaged over the descriptions."""
    similarity = np.zeros((a.shape[1], b.shape[1]))
    for left, right in zip(a, b, strict=True):
        by_column, totals = np.ascontiguousarray(right.T), right.sum(axis=1, dtype=float)
        for row, counts in zip(similarity, left, strict=True):
            present = np.flatnonzero(counts)
            shared = np.minimum(by_column[present], counts[present, None]).sum(axis=0, dtype=float)
            row += shared / (counts.sum(dtype=float) + totals - shared) / len(a)
    return similarity
