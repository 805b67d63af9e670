"""The encoder of Eq. 1 and 2 in plain PyTorch Geometric, one vector per atom.

Pre-training uses it, since there no molecule repeats. It is also what the fast encoder must equal.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GraphConv, global_add_pool

from graphite.models.networks.encoder import EncoderWeights
from graphite.models.networks.neighbourhoods import trait_codes
from graphite.molecules.graphs import Graph


class PlainEncoder(nn.Module):
    def __init__(self, weights: EncoderWeights) -> None:
        super().__init__()
        self.vocabulary = weights.vocabulary
        self.embedding = nn.Parameter(torch.tensor(weights.embedding, dtype=torch.float32))
        width = weights.embedding.shape[1]
        layers = [GraphConv(width, width, bias=False) for _ in weights.matrices]
        for layer, matrix in zip(layers, torch.tensor(weights.matrices).float(), strict=True):
            layer.lin_root.weight.data, layer.lin_rel.weight.data = matrix.T.contiguous().chunk(2)
        self.layers = nn.ModuleList(layers)

    def forward(self, batch: Batch) -> Tensor:
        """(graphs, width)."""
        total = vectors = batch.x.to(self.embedding.dtype) @ self.embedding
        for layer in self.layers:
            vectors = layer(vectors, batch.edge_index).relu()
            total = total + vectors
        return global_add_pool(total.softmax(-1), batch.batch)

    def data(self, graph: Graph) -> Data:
        """x counts each node's traits."""
        size = len(self.embedding)
        counts = [np.bincount(c, minlength=size) for c in trait_codes([graph], self.vocabulary)]
        return Data(
            x=torch.tensor(np.array(counts, np.float32)), edge_index=torch.tensor(graph.edges)
        )

    def weights(self) -> EncoderWeights:
        state = {name: value.numpy().copy() for name, value in self.state_dict().items()}
        matrices = [
            np.vstack([state[f"layers.{i}.lin_root.weight"], state[f"layers.{i}.lin_rel.weight"]]).T
            for i in range(len(self.layers))
        ]
        return EncoderWeights(self.vocabulary, state["embedding"], np.ascontiguousarray(matrices))
