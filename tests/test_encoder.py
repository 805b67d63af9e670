import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch

from graphite.datasets import drug_table
from graphite.models.networks.encoder import EncoderWeights, GraphEncoder
from graphite.models.networks.neighbourhoods import find_neighbourhoods
from graphite.models.networks.plain import PlainEncoder
from graphite.molecules.graphs import read_treatments, to_graph


def assert_encoders_agree(weights, graphs, chosen):
    fast, plain = GraphEncoder(weights).double(), PlainEncoder(weights).double()
    sums = find_neighbourhoods(graphs, weights.vocabulary, len(weights.matrices))
    ours = fast(sums.take(chosen))[0]
    theirs = plain(Batch.from_data_list([plain.data(graphs[i]) for i in chosen]))
    torch.testing.assert_close(ours, theirs)

    direction = torch.tensor(np.random.default_rng(0).normal(size=ours.shape))
    (ours * direction).sum().backward()
    (theirs * direction).sum().backward()
    torch.testing.assert_close(fast.embedding.grad[0], plain.embedding.grad)
    for matrix, layer in zip(fast.matrices, plain.layers, strict=True):
        expected = torch.cat([layer.lin_root.weight.grad, layer.lin_rel.weight.grad]).T
        torch.testing.assert_close(matrix.grad[0], expected)


def test_fast_encoder_equals_pytorch_geometric_on_drugs():
    graphs, _ = read_treatments([*drug_table("gdsc")["smiles"][:40], "C", "[Na+].[Br-]", "C[Te]C"])
    chosen = np.random.default_rng(0).permutation(len(graphs))
    assert_encoders_agree(EncoderWeights.load(), graphs, chosen)
    assert_encoders_agree(EncoderWeights.load(), graphs, chosen[:5])


@given(st.integers(0, 10_000))
def test_fast_encoder_equals_pytorch_geometric_on_random_graphs(seed):
    rng, graphs = np.random.default_rng(seed), []
    for size in rng.integers(1, 9, size=4).tolist():
        graph = nx.gnp_random_graph(size, 0.4, seed=rng)
        nx.set_node_attributes(graph, dict(enumerate(rng.choice(list("abz"), size))), "label")
        graphs.append(to_graph(graph))
    weights = EncoderWeights.random(8, 3, rng).including({"a", "b"}, rng)
    assert_encoders_agree(weights, graphs, rng.permutation(4)[:3])


def test_atoms_with_equal_surroundings_share_a_vector():
    sums = find_neighbourhoods([to_graph("c1ccccc1"), to_graph("CCCCCCCCCCCC")], ["c", "C"], 3)
    # Benzene has one kind of atom; a chain has its middle and one kind more for each layer.
    assert [len(layer.starts) - 1 for layer in sums.layers] == [3, 4, 5]


def test_plain_encoder_hands_back_its_weights():
    weights = EncoderWeights.load()
    assert PlainEncoder(weights).weights().matrices == pytest.approx(weights.matrices)
