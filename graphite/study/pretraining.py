"""Pre-training of the graph encoder on three measured properties of small molecules."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from graphite.datasets.downloads import fetch
from graphite.models.graphs import read_treatments
from graphite.models.network_model import DEPTH, WIDTH
from graphite.models.networks.encoder import EncoderWeights
from graphite.models.networks.layers import MLP
from graphite.models.networks.plain import PlainEncoder
from graphite.progress import progress_bar

MOLECULENET = {
    "ESOL": ("ESOL_delaney-processed.csv", "measured log solubility in mols per litre"),
    "FreeSolv": ("FreeSolv_SAMPL.csv", "expt"),
    "Lipophilicity": ("Lipophilicity.csv", "exp"),
}


def load_moleculenet() -> pd.DataFrame:
    """One row per measurement: smiles, task, value."""
    tables = [
        pd.read_csv(fetch(file)).rename(columns={column: "value"}).assign(task=task)
        for task, (file, column) in MOLECULENET.items()
    ]
    return pd.concat(tables, ignore_index=True)[["smiles", "task", "value"]]


def pretrain(data: pd.DataFrame, epochs: int, seed: int) -> tuple[EncoderWeights, pd.DataFrame]:
    """An encoder trained on all tasks at once, and its RMSE on a held-out tenth of molecules."""
    rng = np.random.default_rng(seed)
    graphs, molecule = read_treatments(data["smiles"])
    labels = {label for graph in graphs for label in graph.labels}
    encoder = PlainEncoder(EncoderWeights.random(WIDTH, DEPTH, rng).including(labels, rng))
    task, names = pd.factorize(data["task"])
    head = MLP([WIDTH, WIDTH, len(names)], rng)
    by_task = data.groupby("task")["value"]
    centre, scale = by_task.transform("mean"), by_task.transform("std")
    target = torch.tensor(((data["value"] - centre) / scale).to_numpy(np.float32))
    molecules = [encoder.data(graph) for graph in graphs]

    def errors(rows: np.ndarray, batch: Batch) -> Tensor:
        return head(encoder(batch)[None])[0, np.arange(len(rows)), task[rows]] - target[rows]

    def collate(rows: np.ndarray) -> tuple[np.ndarray, Batch]:
        return rows, Batch.from_data_list([molecules[i] for i in molecule[rows]])

    held_out = rng.permutation(len(graphs))[molecule] < len(graphs) / 10
    order = rng.permutation(np.flatnonzero(~held_out))
    batches = [collate(rows) for rows in np.array_split(order, 1 + len(order) // 64)]
    optimiser = torch.optim.Adam(nn.ModuleList([encoder, head]).parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, epochs * len(batches))
    for _ in progress_bar(range(epochs), "epochs", True, mininterval=5):
        for i in rng.permutation(len(batches)):
            optimiser.zero_grad()
            errors(*batches[i]).square().mean().backward()
            optimiser.step()
            rates.step()

    with torch.no_grad():
        residuals = errors(*collate(np.flatnonzero(held_out))).numpy() * scale[held_out]
    squares = pd.DataFrame({"rmse": residuals, "rmse_of_mean": data["value"] - centre}) ** 2
    scores = squares[held_out].groupby(data["task"]).mean() ** 0.5
    return encoder.weights(), scores.reset_index()
