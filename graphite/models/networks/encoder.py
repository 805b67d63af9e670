"""ψ, the graph encoder of Eq. 1 and 2, computed once for each distinct atom surrounding."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import Tensor, nn

from graphite.core.atomic import replacing
from graphite.models.networks.layers import add_rows, parameter, pick_rows, random_weights
from graphite.models.networks.neighbourhoods import Neighbourhoods

PRETRAINED = Path(__file__).parents[2] / "pretrained"


class EncoderWeights(NamedTuple):
    vocabulary: list[str]
    embedding: np.ndarray  # (1 + traits, width); row 0 is for a node with no known trait
    matrices: np.ndarray  # (depth, width, 2 width): each layer's W beside its M

    @classmethod
    def random(cls, width: int, depth: int, rng: np.random.Generator) -> EncoderWeights:
        return cls([], np.zeros((1, width)), random_weights(rng, width, depth, width, 2 * width))

    @classmethod
    def load(cls, width: int = 64, folder: Path = PRETRAINED) -> EncoderWeights:
        path = folder / f"encoder_{width}.safetensors"
        if not path.exists():
            widths = sorted(int(file.stem.split("_")[1]) for file in folder.glob("encoder_*"))
            raise ValueError(
                f"Encoders are pre-trained at the widths {widths}, and not at {width}. "
                "Choose one of those, or pass pretrained=False."
            )
        with safe_open(path, "numpy") as file:
            vocabulary = json.loads(file.metadata()["vocabulary"])
            return cls(vocabulary, file.get_tensor("embedding"), file.get_tensor("matrices"))

    def save(self, folder: Path) -> None:
        arrays = {"embedding": self.embedding, "matrices": self.matrices}
        with replacing(folder / f"encoder_{self.embedding.shape[1]}.safetensors") as scratch:
            save_file(arrays, scratch, metadata={"vocabulary": json.dumps(self.vocabulary)})

    def including(self, traits: set[str], rng: np.random.Generator) -> EncoderWeights:
        """These weights, with a random vector for each trait that they lack."""
        new = sorted(traits - set(self.vocabulary))
        vectors = rng.normal(size=(len(new), self.embedding.shape[1]))
        embedding = np.vstack([self.embedding, vectors])
        return EncoderWeights(self.vocabulary + new, embedding, self.matrices)


class GraphEncoder(nn.Module):
    """v = ReLU(W v + Σ M v') in each layer, then ψ = Σ softmax(sum of an atom's layers)."""

    centre: Tensor
    scale: Tensor

    def __init__(self, weights: EncoderWeights) -> None:
        super().__init__()
        self.embedding = parameter(weights.embedding)
        self.matrices = nn.ParameterList(parameter(matrix) for matrix in weights.matrices)
        self.register_buffer("centre", torch.zeros(1, 1, weights.embedding.shape[1]))
        self.register_buffer("scale", torch.ones(1, 1, weights.embedding.shape[1]))

    def forward(self, graphs: Neighbourhoods) -> Tensor:
        """(members, graphs, width)."""
        total = vectors = add_rows(pick_rows(self.embedding, graphs.traits), graphs.atoms)
        for matrix, sums in zip(self.matrices, graphs.layers, strict=True):
            messages = torch.bmm(vectors, matrix).view(len(matrix), sums.height, -1)
            vectors = add_rows(messages, sums).relu_()
            total = pick_rows(total, sums.rows[sums.starts[:-1]] // 2).add_(vectors)
        return (add_rows(total.softmax(-1), graphs.pooling) - self.centre) / self.scale

    @torch.no_grad()
    def standardise(self, graphs: Neighbourhoods) -> None:
        """Fix a shift and scale that give ψ unit spread over these graphs at the start.

        The next layer could absorb them, so the model is the same. But drugs have much in common,
        and without this training spends most of its epochs finding their differences.
        """
        psi = self(graphs)
        spread = psi.std(dim=1, keepdim=True, correction=0)
        self.centre = psi.mean(dim=1, keepdim=True)
        self.scale = (spread + 0.1 * spread.mean()).clamp(min=0.01)
