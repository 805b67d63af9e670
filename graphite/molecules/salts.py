"""A drug without its counter-ions, solvents and charges."""

from functools import cache

from rdkit import Chem
from rdkit.Chem.MolStandardize import rdMolStandardize

# Any metal but the alkali and alkaline-earth counter-ions is part of the drug, as in cisplatin.
METALS = {13, *range(21, 33), *range(39, 52), *range(57, 84), *range(89, 104)}
# The elements of water, halides, sulfate, sodium and the like, but not of arsenic trioxide.
_SPECTATORS = {1, 3, 5, 7, 8, 9, 11, 12, 15, 16, 17, 19, 20, 35, 37, 38, 53, 55, 56}
# Acids and bases that are drugs themselves, such as salicylic acid, are left out on purpose.
_ORGANIC_PARTNERS = {
    "acetate": "CC(=O)O",
    "adipate": "OC(=O)CCCCC(=O)O",
    "benzoate": "OC(=O)c1ccccc1",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "citrate": "OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "edisylate": "OS(=O)(=O)CCS(=O)(=O)O",
    "esylate": "CCS(=O)(=O)O",
    "formate": "OC=O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(=O)O",
    "glycolate": "OCC(=O)O",
    "isethionate": "OCCS(=O)(=O)O",
    "lactate": "CC(O)C(=O)O",
    "malate": "OC(=O)CC(O)C(=O)O",
    "maleate, fumarate": "OC(=O)C=CC(=O)O",
    "malonate": "OC(=O)CC(=O)O",
    "mesylate": "CS(=O)(=O)O",
    "methyl sulfate": "COS(=O)(=O)O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "oxalate": "OC(=O)C(=O)O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O",
    "succinate": "OC(=O)CCC(=O)O",
    "tartrate": "OC(=O)C(O)C(O)C(=O)O",
    "tosylate": "Cc1ccc(cc1)S(=O)(=O)O",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "xinafoate": "OC(=O)c1ccc2ccccc2c1O",
    "choline": "C[N+](C)(C)CCO",
    "diethanolamine": "OCCNCCO",
    "diethylamine": "CCNCC",
    "erbumine": "CC(C)(C)N",
    "ethanolamine": "NCCO",
    "ethylenediamine": "NCCN",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "triethylamine": "CCN(CC)CC",
    "tromethamine": "NC(CO)(CO)CO",
    "acetone": "CC(C)=O",
    "acetonitrile": "CC#N",
    "dichloromethane": "ClCCl",
    "dimethyl sulfoxide": "CS(C)=O",
    "ethanol": "CCO",
    "ethyl acetate": "CCOC(C)=O",
    "isopropanol": "CC(C)O",
    "methanol": "CO",
    "propylene glycol": "CC(O)CO",
}
_PARTNERS = {Chem.CanonSmiles(smiles) for smiles in _ORGANIC_PARTNERS.values()}
_CARBONATE = Chem.CanonSmiles("OC(=O)O")


def parent_smiles(molecule: Chem.Mol) -> str:
    """The drug's own canonical SMILES. Metal complexes, minerals and mixtures stay whole."""
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    if any(atom.GetAtomicNum() in METALS for atom in molecule.GetAtoms()):
        return Chem.MolToSmiles(molecule)
    parts = [p for p in neutralised(_disconnector().Disconnect(molecule)) if not _is_spectator(p)]
    drugs = [part for part in parts if _flat(part) not in _PARTNERS]
    if not drugs:
        # In sodium acetate the partner is the drug, but in lithium citrate the lithium is.
        if not parts or any(atom.GetSymbol() == "Li" for atom in molecule.GetAtoms()):
            return Chem.MolToSmiles(molecule)
        drugs = [
            max(parts, key=lambda part: (_has_nitrogen(part), part.GetNumAtoms(), _flat(part)))
        ]
    return ".".join(sorted({Chem.MolToSmiles(drug) for drug in drugs}))


def neutralised(molecule: Chem.Mol) -> list[Chem.Mol]:
    """Each fragment, with hydrogens in place of its charges where that is possible."""
    parts = []
    for part in Chem.GetMolFrags(molecule, asMols=True):
        Chem.Kekulize(part, clearAromaticFlags=True)  # a ring may be aromatic only while charged
        parts.append(rdMolStandardize.Uncharger().uncharge(part))
        Chem.SanitizeMol(parts[-1])
    return parts


@cache
def _disconnector() -> rdMolStandardize.MetalDisconnector:
    return rdMolStandardize.MetalDisconnector()


def _flat(part: Chem.Mol) -> str:
    return Chem.MolToSmiles(part, isomericSmiles=False)


def _has_nitrogen(part: Chem.Mol) -> bool:
    return any(atom.GetSymbol() == "N" for atom in part.GetAtoms())


def _is_spectator(part: Chem.Mol) -> bool:
    return {atom.GetAtomicNum() for atom in part.GetAtoms()} <= _SPECTATORS or _flat(
        part
    ) == _CARBONATE
