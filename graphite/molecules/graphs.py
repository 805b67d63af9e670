"""Treatments as labelled graphs, from SMILES, RDKit molecules, NetworkX or PyTorch Geometric."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from rdkit import Chem, rdBase

from graphite.core.inputs import check_size, listed, row_labels
from graphite.molecules.forms import standard_smiles
from graphite.molecules.salts import parent_smiles

MAX_NODES = 1_000
MAX_TREATMENTS = 100_000
NAME_ONLY = "name:"  # as in name:cetuximab, for a treatment that has no structure


class Graph(NamedTuple):
    """A treatment. Equal keys mean the same treatment; a molecule's key is its canonical SMILES."""

    key: str
    labels: tuple[str, ...]
    edges: np.ndarray  # (2, edges), each edge once in each direction
    is_molecule: bool

    @property
    def has_structure(self) -> bool:
        return not self.key.startswith(NAME_ONLY)


def read_treatments(
    treatments: Any, name: str = "treatments", as_drawn: bool = False
) -> tuple[list[Graph], np.ndarray]:
    """The distinct graphs, sorted by key, and each entry's position among them.

    `as_drawn` drops a molecule's salts, but does not bring it to its standard form.
    """
    if isinstance(treatments, pd.DataFrame):
        raise TypeError(f"{name} must be a single column, not a DataFrame.")
    entries = list(treatments)
    identities = [entry if isinstance(entry, str) else id(entry) for entry in entries]
    distinct = dict(zip(identities, entries, strict=True))
    check_size(len(distinct), MAX_TREATMENTS, f"distinct {name}")
    graphs, problems = {}, {}
    for identity, entry in distinct.items():
        try:
            graphs[identity] = to_graph(entry, as_drawn)
        except ValueError as error:
            problems[identity] = str(error)
    if problems:
        rows: dict[str, list[Any]] = {}
        for row, identity in zip(row_labels(treatments), identities, strict=True):
            if identity in problems:
                rows.setdefault(problems[identity], []).append(row)
        lines = "".join(f"\n  row {listed(where)}: {problem}" for problem, where in rows.items())
        raise ValueError(
            f"{name} must be SMILES, molecules or graphs. Correct these, or write "
            f"{NAME_ONLY}cetuximab for a drug with no structure:{lines}"
        )
    by_key = {graph.key: graph for graph in graphs.values()}
    position = {key: i for i, key in enumerate(sorted(by_key))}
    codes = np.array([position[graphs[identity].key] for identity in identities], dtype=int)
    return [by_key[key] for key in position], codes


def name_treatments(treatments: Any) -> pd.Series:
    """One treatment or several, by name: a Series' index, a dict's keys, or else the SMILES."""
    if isinstance(treatments, pd.Series | pd.DataFrame):
        return treatments
    if isinstance(treatments, Mapping):
        names, entries = list(treatments), list(treatments.values())
    else:
        is_one = isinstance(treatments, str | Graph | Chem.Mol | nx.Graph) or _is_pyg(treatments)
        entries = (
            [treatments] if is_one or not isinstance(treatments, Iterable) else list(treatments)
        )
        names = [entry if isinstance(entry, str) else i for i, entry in enumerate(entries)]
    return pd.Series(np.fromiter(entries, object, len(entries)), index=names)


def to_graph(treatment: Any, as_drawn: bool = False) -> Graph:
    if isinstance(treatment, Graph):
        return treatment
    if isinstance(treatment, str) and treatment.strip().startswith(NAME_ONLY):
        key = NAME_ONLY + treatment.strip().removeprefix(NAME_ONLY).strip()
        return Graph(key, (key,), np.zeros((2, 0), int), False)
    if isinstance(treatment, str):
        return _from_smiles(treatment.strip(), as_drawn)
    if isinstance(treatment, Chem.Mol):
        return _from_smiles(Chem.MolToSmiles(treatment), as_drawn)
    if isinstance(treatment, nx.Graph):
        return _from_networkx(treatment)
    if _is_pyg(treatment):
        return _from_pyg(treatment)
    raise ValueError(f"{treatment!r} is not a molecule or a graph")


@lru_cache(maxsize=20_000)
def _from_smiles(smiles: str, as_drawn: bool) -> Graph:
    options = Chem.SmilesParserParams()
    options.parseName = False  # or "C CO" would be methane, named CO
    with rdBase.BlockLogs():
        is_plausible = (
            smiles.isascii() and smiles.isprintable() and 0 < len(smiles) <= 10 * MAX_NODES
        )
        molecule = Chem.MolFromSmiles(smiles, options) if is_plausible else None
        if molecule is None:
            raise ValueError(f"{smiles[:200]!r} is not a valid SMILES")
        check_size(molecule.GetNumAtoms(), MAX_NODES, "atoms")
        key = parent_smiles(molecule)
        if Chem.MolFromSmiles(key) is None:
            raise ValueError(f"{smiles[:200]!r} is not a valid SMILES once its salts are removed")
        key = key if as_drawn else standard_smiles(key)
        molecule = Chem.MolFromSmiles(key)  # read again, so that every spelling has one atom order
    labels = tuple(
        atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol()
        for atom in molecule.GetAtoms()
    )
    return Graph(key, labels, np.array(Chem.GetAdjacencyMatrix(molecule).nonzero()), True)


def _from_networkx(graph: nx.Graph) -> Graph:
    check_size(len(graph), MAX_NODES, "nodes")
    labels = nx.get_node_attributes(graph, "label")
    if not 0 < len(labels) == len(graph):
        raise ValueError("a NetworkX graph needs nodes, each with a 'label' attribute")
    if graph.is_directed() or graph.is_multigraph():
        raise ValueError(
            "a NetworkX graph must be simple and undirected; use networkx.Graph(graph)"
        )
    # Distances tell apart graphs that look alike locally, such as two triangles and a hexagon.
    marked = nx.Graph(graph)
    for node, distances in nx.all_pairs_shortest_path_length(graph):
        marked.nodes[node]["label"] = ascii((str(labels[node]), Counter(distances.values())))
    key = nx.weisfeiler_lehman_graph_hash(marked, node_attr="label", iterations=5)
    edges = np.array(nx.to_numpy_array(graph, weight=None).nonzero())
    return Graph(f"graph:{key}", tuple(map(str, labels.values())), edges, False)


def _is_pyg(treatment: Any) -> bool:
    return hasattr(treatment, "edge_index")


def _from_pyg(data: Any) -> Graph:
    if data.x is None or data.edge_index is None or data.x.is_floating_point():
        raise ValueError("a PyTorch Geometric graph needs edge_index, and integer node labels in x")
    graph = nx.Graph()
    for node, label in enumerate(data.x.reshape(len(data.x), -1).tolist()):
        graph.add_node(node, label=",".join(map(str, label)))
    graph.add_edges_from(data.edge_index.T.tolist())
    return _from_networkx(graph)
