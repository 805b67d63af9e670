"""One GraphITE epoch: our training path beside a plain one-graph-per-row PyTorch Geometric loop.

Both train the same model (λ = 1, pre-trained encoder, principal components) on one thread. Our
time includes the validation check of each epoch; the plain loop does none.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA
from torch import nn
from torch_geometric.loader import DataLoader

import graphite as gi
from graphite.models.networks.encoder import EncoderWeights
from graphite.models.networks.plain import PlainEncoder
from graphite.molecules.graphs import to_graph
from graphite.study.protocol import draw_trial

SMALL = "--small" in sys.argv
EPOCHS, REPEATS = (2, 1) if SMALL else (10, 3)


def mlp(*widths):
    layers = [nn.Linear(a, b) for a, b in zip(widths, widths[1:], strict=False)]
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


def centred_kernel(z):
    squared = torch.cdist(z, z) ** 2
    kernel = torch.exp(-squared / squared.detach().mean())
    return kernel - kernel.mean(1, keepdim=True)


def plain_epoch_seconds(trial, batch_size):
    x = ((trial.train.X - trial.train.X.mean()) / trial.train.X.std()).to_numpy()
    x = torch.tensor(PCA(gi.GraphITE().min_components, whiten=True).fit_transform(x)).float()
    y = torch.tensor(trial.train.y.to_numpy()).float()
    encoder, phi, head = (
        PlainEncoder(EncoderWeights.load()),
        mlp(x.shape[1], 64, 64, 64),
        mlp(128, 64, 64, 1),
    )
    graphs = [encoder.data(to_graph(smiles)) for smiles in trial.train.treatments]
    loader = DataLoader(
        list(zip(graphs, x, (y - y.mean()) / y.std(), strict=True)), batch_size, shuffle=True
    )
    optimiser = torch.optim.AdamW(nn.ModuleList([encoder, phi, head]).parameters(), 3e-3)
    start = time.perf_counter()
    for _ in range(EPOCHS):
        for molecules, units, outcomes in loader:
            u, v = phi(units), encoder(molecules)
            kh, lh = centred_kernel(u), centred_kernel(v)
            error = (head(torch.cat([u, v], 1))[:, 0] - outcomes).square().mean()
            optimiser.zero_grad()
            (error + (kh * lh.T).sum() / (kh.norm() * lh.norm() + 1e-6)).backward()
            optimiser.step()
    return (time.perf_counter() - start) / EPOCHS


def our_epoch_seconds(trial, batch_size, lambdas):
    """Per λ, from two fits of different lengths, so that reading the inputs cancels."""

    def fit_seconds(epochs):
        settings = {"batch_size": batch_size, "max_epochs": epochs, "patience": epochs}
        start = time.perf_counter()
        trial.fit(gi.GraphITE(lambdas=lambdas, progress=False, random_state=0, **settings))
        return time.perf_counter() - start

    return (fit_seconds(1 + EPOCHS) - fit_seconds(1)) / EPOCHS / len(lambdas)


def main():
    torch.set_num_threads(1)
    rows = []
    for name in ["gdsc17"] if SMALL else ["ccle", "gdsc"]:
        trial = draw_trial(gi.datasets.load_screen(name), seed=2000)
        our_epoch_seconds(trial, 128, [1])  # loads the compiled helpers
        for batch_size in [128, gi.GraphITE().batch_size]:
            runs = [
                [
                    plain_epoch_seconds(trial, batch_size),
                    our_epoch_seconds(trial, batch_size, [1]),
                    our_epoch_seconds(trial, batch_size, gi.GraphITE().lambdas),
                ]
                for _ in range(REPEATS)
            ]
            plain, alone, stacked = 1000 * np.median(runs, axis=0)
            rows.append([name, batch_size, plain, alone, plain / alone, stacked, plain / stacked])
    columns = ["plain_ms", "one_lambda_ms", "one_lambda_speedup", "stacked_ms", "stacked_speedup"]
    table = pd.DataFrame(rows, columns=["screen", "batch_size", *columns]).round(1)
    print(table.to_string(index=False))
    if not SMALL:
        table.to_csv(Path(__file__).parent / "results" / "training.csv", index=False)


if __name__ == "__main__":
    main()
