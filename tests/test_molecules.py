"""Drawings of one compound are one treatment, and different compounds are two, in every model."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from torch_geometric.data import Data

import graphite as gi
from graphite.molecules.graphs import read_treatments, to_graph

DRUGS = gi.datasets.drug_table("gdsc17")["smiles"].unique()
SAME = {
    "pyrazole": "Cc1cc[nH]n1 Cc1ccn[nH]1",
    "sulfoxide": "CS(C)=O C[S+](C)[O-]",
    "pyridone": "Oc1ccncc1 O=c1cc[nH]cc1",
    "enol": "CC(=O)CC(C)=O CC(O)=CC(C)=O C/C(O)=C/C(C)=O",
    "amide": "CC(=O)Nc1ccc(O)cc1 C/C(O)=N/c1ccc(O)cc1",
    "guanine": "Nc1nc2[nH]cnc2c(=O)[nH]1 Nc1nc(O)c2[nH]cnc2n1 N=c1[nH]c(=O)c2nc[nH]c2[nH]1",
    "edaravone": "CC1=NN(c2ccccc2)C(=O)C1 Cc1cc(O)n(-c2ccccc2)n1",
    "barbiturate": "O=C1CC(=O)NC(=O)N1 O=c1[cH-]c(=O)[n-]c(=O)[nH]1",
    "cisplatin": """N.N.Cl[Pt]Cl [NH3][Pt]([NH3])(Cl)Cl [NH3]->[Pt](<-[NH3])(Cl)Cl N[Pt](N)(Cl)Cl
        [NH3+][Pt-2]([NH3+])(Cl)Cl N.N.[Cl-].[Cl-].[Pt+2] [NH2-].[NH2-].Cl[Pt+2]Cl""",
    "carboplatin": "C1CC(C1)(C(=O)[O-])C(=O)[O-].N.N.[Pt+2] N.N.O=C1O[Pt]OC(=O)C12CCC2",
}
DIFFERENT = {
    "estrone and estradiol": "CC12CCC3c4ccc(O)cc4CCC3C1CCC2=O CC12CCC3c4ccc(O)cc4CCC3C1CCC2O",
    "mirror images": "C[C@H](N)c1ccccc1 C[C@@H](N)c1ccccc1",
    "cis and trans": "C/C=C/c1ccccc1 C/C=C\\c1ccccc1",
    "two rings": "C1CCC2CCCCC2C1 C1CCC(C1)C1CCCC1",
    "far apart": "CCCCCCCCC(O)CCCCCCCCCCCC CCCCCCCCCC(O)CCCCCCCCCCC",
    "isotopes": "CC(=O)O [2H]C([2H])([2H])C(=O)O",
}


@pytest.mark.parametrize("name", SAME)
def test_drawings_of_one_compound_are_one_treatment(name):
    assert len(read_treatments(SAME[name].split())[0]) == 1


@pytest.mark.parametrize(
    "pair",
    [
        "O=C1CCC=CC1 O=C1CCCC=C1",
        "OCC(O)C=O OCC(=O)CO",
        "OC(=O)/C=C/C(=O)O OC(=O)/C=C\\C(=O)O",
        "C[C@H](N)C(=O)O C[C@@H](N)C(=O)O",
        "[Fe+2] [Fe+3]",
        "Cl[Pt@SP1](Cl)([NH3])[NH3] Cl[Pt@SP2](Cl)([NH3])[NH3]",
    ],
)
def test_stable_isomers_are_not_merged(pair):
    assert len(read_treatments(pair.split())[0]) == 2


@given(st.sampled_from(DRUGS.tolist()), st.integers(1, 1000))
def test_the_standard_form_ignores_atom_order_and_is_its_own_standard_form(smiles, seed):
    (shuffled,) = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=seed)
    key = to_graph(smiles).key
    assert to_graph(shuffled).key == key == to_graph(key).key


@pytest.mark.parametrize("name", ["GraphGP", "GraphITE", "GNN", "GNNMMD", "SIN", "BoostedTrees"])
@pytest.mark.parametrize("pair", DIFFERENT)
def test_a_true_effect_between_close_relatives_is_found(name, pair):
    rng, pair = np.random.default_rng(1000), DIFFERENT[pair].split()
    X, drug = rng.normal(size=(400, 2)), rng.integers(4, size=400)
    model = getattr(gi, name)()
    settings = {"lambdas": 0.1, "random_state": 0, "progress": False}
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params().keys()})
    model.fit(X, np.array([*pair, *DRUGS[:2]])[drug], 3 * (drug == 0) + rng.normal(size=400))
    assert model.effect(X, *pair).mean() == pytest.approx(3, abs=1)


@pytest.mark.parametrize("name", ["GraphGP", "GNN", "BoostedTrees"])
def test_molecules_and_other_graphs_are_not_mixed_up(name):
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40)
    ethanol = Data(x=torch.tensor([6, 6, 8]), edge_index=torch.tensor([[0, 1], [1, 2]]))
    with pytest.raises(ValueError, match="fitted on SMILES.*candidates mine"):
        getattr(gi, name)().fit(X, ["CCO", "CCN"] * 20, y).predict(X, {"mine": ethanol})
    path = nx.path_graph(3)
    nx.set_node_attributes(path, "C", "label")
    with pytest.raises(ValueError, match="fitted on labelled graphs"):
        getattr(gi, name)().fit(X, [path, ethanol] * 20, y).predict(X, "CCO")
