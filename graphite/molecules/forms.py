"""One form for all the ways in which a molecule can be drawn: tautomers, charges, metal bonds."""

from functools import cache
from pathlib import Path

from rdkit import Chem
from rdkit.Chem import AllChem
from rdkit.Chem.MolStandardize import rdMolStandardize

from graphite.molecules.salts import METALS, neutralised

TAUTOMER_RULES = Path(__file__).with_name("tautomers.txt")
MAX_TAUTOMERS = 300


def standard_smiles(parent: str) -> str:
    """The same for every drawing of one compound. Stereoisomers and isotopes stay apart."""
    molecule = _free_ligands(Chem.MolFromSmiles(parent))
    parts = Chem.GetMolFrags(molecule, asMols=True)
    parts = [_without_enols(_normaliser().normalize(part)) for part in parts]
    return Chem.CanonSmiles(".".join(Chem.MolToSmiles(_tautomers().Canonicalize(p)) for p in parts))


def _free_ligands(molecule: Chem.Mol) -> Chem.Mol:
    """A complex as its bare metal and its neutral ligands, whether drawn bonded, dotted or ionic.

    Bonds to carbon stay. So does a complex that states its geometry, which tells cis from trans.
    """
    metals = [atom for atom in molecule.GetAtoms() if atom.GetAtomicNum() in METALS]
    has_geometry = any(atom.GetChiralTag() != Chem.ChiralType.CHI_UNSPECIFIED for atom in metals)
    if not 0 < len(metals) < molecule.GetNumAtoms() or has_geometry:
        return molecule
    free = Chem.RWMol(molecule)
    Chem.Kekulize(free, clearAromaticFlags=True)
    for metal in metals:
        free.GetAtomWithIdx(metal.GetIdx()).SetFormalCharge(0)
        for neighbour in metal.GetNeighbors():
            if neighbour.GetSymbol() != "C" and neighbour.GetAtomicNum() not in METALS:
                free.RemoveBond(metal.GetIdx(), neighbour.GetIdx())
                donor = free.GetAtomWithIdx(neighbour.GetIdx())
                donor.SetFormalCharge(0)
                donor.SetNumExplicitHs(0)
                donor.SetNoImplicit(False)
    for atom in free.GetAtoms():
        atom.SetNumRadicalElectrons(0)
    if Chem.SanitizeMol(free, catchErrors=True):
        return molecule
    return Chem.MolFromSmiles(".".join(map(Chem.MolToSmiles, neutralised(free))))


def _without_enols(molecule: Chem.Mol) -> Chem.Mol:
    """Each enol as its ketone. Only that way round, so that two ketones never become one."""
    while ketones := _ketonisation().RunReactants((molecule,)):
        molecule = Chem.MolFromSmiles(min(Chem.MolToSmiles(ketone) for (ketone,) in ketones))
    return molecule


@cache
def _ketonisation() -> AllChem.ChemicalReaction:
    # An enol with an oxygen on both carbons, as in vitamin C, has no one ketone.
    return AllChem.ReactionFromSmarts("[OH:1]-[C:2]=[CX3;!$(C-[OH]):3]>>[OH0:1]=[C:2]-[C:3]")


@cache
def _normaliser() -> rdMolStandardize.Normalizer:
    return rdMolStandardize.Normalizer()


@cache
def _tautomers() -> rdMolStandardize.TautomerEnumerator:
    settings = rdMolStandardize.CleanupParameters()
    settings.tautomerTransformsFile = str(TAUTOMER_RULES)
    settings.maxTautomers = settings.maxTransforms = MAX_TAUTOMERS
    settings.tautomerRemoveSp3Stereo = settings.tautomerRemoveBondStereo = False
    return rdMolStandardize.TautomerEnumerator(settings)
