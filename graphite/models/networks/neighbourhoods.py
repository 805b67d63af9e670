"""Which atoms of a set of graphs must share a vector, so that the encoder computes it once.

Atoms whose surroundings agree up to depth c have the same vector in layer c. Each layer of Eq. 1
is then a list of sums: one for each distinct surrounding, over rows of the layer below.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphite.core.compiled import compiled
from graphite.molecules.graphs import Graph
from graphite.molecules.traits import node_traits


class Sums(NamedTuple):
    """Sum i adds up the rows `rows[starts[i]:starts[i + 1]]` of a table with `height` rows."""

    starts: np.ndarray
    rows: np.ndarray
    height: int

    def take(self, wanted: np.ndarray, stride: int) -> tuple[Sums, np.ndarray]:
        """The wanted sums over a table cut to the blocks of `stride` rows they use, and those."""
        starts, rows, blocks = _select(self.starts, self.rows, self.height, wanted, stride)
        return Sums(starts, rows, len(blocks) * stride), blocks


class Neighbourhoods(NamedTuple):
    """The sums that encode some graphs.

    `atoms` gives the first table: for each kind of atom, the sum of its `traits`' vectors. In each
    of `layers`, row 2j stands for W v_j and row 2j + 1 for M v_j, and a sum starts with the atom's
    own row. `pooling` adds up each graph's atoms.
    """

    traits: np.ndarray
    atoms: Sums
    layers: list[Sums]
    pooling: Sums

    def take(self, graphs: np.ndarray) -> Neighbourhoods:
        """Just the sums that these graphs need."""
        pooling, needed = self.pooling.take(graphs, stride=1)
        layers = []
        for layer in reversed(self.layers):
            sums, needed = layer.take(needed, stride=2)
            layers.append(sums)
        atoms, needed = self.atoms.take(needed, stride=1)
        return Neighbourhoods(self.traits[needed], atoms, layers[::-1], pooling)


def trait_codes(graphs: list[Graph], vocabulary: list[str]) -> list[tuple[int, ...]]:
    """Each node's traits as positions in `vocabulary`, counted from 1; (0,) if none is there."""
    code = {trait: i + 1 for i, trait in enumerate(vocabulary)}

    @cache
    def encode(traits: tuple[str, ...], own: int | None) -> tuple[int, ...]:
        return tuple(filter(None, [*map(code.get, traits), own])) or (0,)

    owns = [code.get(_own_trait(graph)) for graph in graphs]
    return [encode(t, own) for g, own in zip(graphs, owns, strict=True) for t in node_traits(g)]


def traits_to_learn(graphs: list[Graph], depth: int) -> set[str]:
    """The nodes' traits, and one of its own for any graph that would look just like another.

    Isomers that differ only in how far apart their groups lie can have the same neighbourhoods.
    """
    traits = {trait for graph in graphs for node in node_traits(graph) for trait in node}
    pooling = find_neighbourhoods(graphs, sorted(traits), depth).pooling
    looks = pd.Index([np.sort(a).tobytes() for a in np.split(pooling.rows, pooling.starts[1:-1])])
    return traits | {_own_trait(graphs[i]) for i in np.flatnonzero(looks.duplicated(keep=False))}


def _own_trait(graph: Graph) -> str:
    return f"part of {graph.key}"


def find_neighbourhoods(graphs: list[Graph], vocabulary: list[str], depth: int) -> Neighbourhoods:
    first_atom = np.cumsum([0, *(len(graph.labels) for graph in graphs)])
    atom, neighbour = np.hstack([g.edges + i for g, i in zip(graphs, first_atom, strict=False)])
    kind, kinds = pd.factorize(pd.Series(trait_codes(graphs, vocabulary)), sort=True)
    traits, rows = np.unique(np.concatenate(kinds.to_list()), return_inverse=True)
    atoms = Sums(np.cumsum([0, *map(len, kinds)]), rows, len(traits))
    rng, layers = np.random.default_rng(0), []
    for _ in range(depth):
        # A sum of random 64-bit tags names a multiset; two collide with probability 2^-64 or so.
        height = 2 * (kind.max() + 1)
        tags = rng.integers(2**64, size=height, dtype=np.uint64)
        signature = tags[2 * kind]
        np.add.at(signature, atom, tags[2 * kind[neighbour] + 1])
        _, examples, next_kind = np.unique(signature, return_index=True, return_inverse=True)
        of_example = examples[next_kind[atom]] == atom
        owners = np.append(np.arange(len(examples)), next_kind[atom[of_example]])
        rows = np.append(2 * kind[examples], 2 * kind[neighbour[of_example]] + 1)
        starts = np.append(0, np.bincount(owners).cumsum())
        layers.append(Sums(starts, rows[np.argsort(owners, kind="stable")], height))
        kind = next_kind
    return Neighbourhoods(traits, atoms, layers, Sums(first_atom, kind, kind.max() + 1))


@compiled
def _select(
    starts: np.ndarray, rows: np.ndarray, height: int, wanted: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    new_starts = np.zeros(len(wanted) + 1, np.int64)
    for i, old in enumerate(wanted):
        new_starts[i + 1] = new_starts[i] + starts[old + 1] - starts[old]
    new_rows = np.empty(new_starts[-1], np.int64)
    new_block = np.full(height // stride, -1)
    used, n_used = np.empty(len(new_rows), np.int64), 0
    for i, old in enumerate(wanted):
        for j in range(starts[old + 1] - starts[old]):
            block, offset = divmod(rows[starts[old] + j], stride)
            if new_block[block] < 0:
                new_block[block], used[n_used] = n_used, block
                n_used += 1
            new_rows[new_starts[i] + j] = new_block[block] * stride + offset
    return new_starts, new_rows, used[:n_used]


@compiled
def transpose(starts: np.ndarray, rows: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the table, the sums that it enters: the way back for a gradient."""
    new_starts = np.zeros(height + 1, np.int64)
    for row in rows:
        new_starts[row + 1] += 1
    new_starts = np.cumsum(new_starts)
    cursor, new_rows = new_starts.copy(), np.empty_like(rows)
    for i in range(len(starts) - 1):
        for row in rows[starts[i] : starts[i + 1]]:
            new_rows[cursor[row]] = i
            cursor[row] += 1
    return new_starts, new_rows
