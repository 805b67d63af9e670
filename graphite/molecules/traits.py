"""What a node's label leaves unsaid: an atom's hydrogens, charge, rings and handedness."""

from functools import lru_cache

from rdkit import Chem
from rdkit.Chem import rdCIPLabeler

from graphite.molecules.graphs import Graph


def node_traits(graph: Graph) -> list[tuple[str, ...]]:
    """Each node's label, followed by whatever else is known of it."""
    more = _atom_traits(graph.key) if graph.is_molecule else [()] * len(graph.labels)
    return [(label, *traits) for label, traits in zip(graph.labels, more, strict=True)]


@lru_cache(maxsize=20_000)
def _atom_traits(smiles: str) -> list[tuple[str, ...]]:
    """With its neighbours, an atom's hydrogens tell its bond orders."""
    molecule = Chem.MolFromSmiles(smiles)
    rdCIPLabeler.AssignCIPLabels(molecule)
    rings, found = molecule.GetRingInfo(), []
    for atom in molecule.GetAtoms():
        stereo = [part for part in [atom, *atom.GetBonds()] if part.HasProp("_CIPCode")]
        traits = [f"stereo {part.GetProp('_CIPCode')}" for part in stereo]
        traits += [f"ring {size}" for size in sorted(set(rings.AtomRingSizes(atom.GetIdx())))]
        counts = {
            "hydrogens": atom.GetTotalNumHs(),
            "charge": atom.GetFormalCharge(),
            "isotope": atom.GetIsotope(),
        }
        found.append((*traits, *(f"{name} {count}" for name, count in counts.items() if count)))
    return found
