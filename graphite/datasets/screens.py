"""The three drug screens. An outcome is -log2 IC50 in µM: higher means a more sensitive line."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphite.datasets.downloads import fetch

BUNDLED = Path(__file__).with_name("bundled")


class Screen(NamedTuple):
    """Units x features, units x drugs (NaN where unmeasured), and each drug's SMILES."""

    covariates: pd.DataFrame
    outcomes: pd.DataFrame
    smiles: pd.Series

    def __repr__(self) -> str:
        units, drugs = self.outcomes.shape
        return f"Screen({units:,} units x {drugs:,} drugs, {self.outcomes.count().sum():,} values)"

    def pairs(self) -> pd.DataFrame:
        """One row per measured pair: unit, drug, smiles, outcome."""
        long = self.outcomes.rename_axis(index="unit", columns="drug").stack().dropna()
        table = long.rename("outcome").reset_index()
        table.insert(2, "smiles", table["drug"].map(self.smiles))
        return table


def load_screen(name: str = "gdsc17") -> Screen:
    """The bundled `gdsc17`, or the paper's `ccle` or `gdsc`, which are downloaded on first use."""
    name = _checked(name)
    outcomes = list(selection_steps(name).values())[-1]
    units = outcomes.index
    covariates = _similarity(name).loc[units, units].rename_axis(index="unit", columns=None)
    smiles = drug_table(name).loc[outcomes.columns, "smiles"].rename_axis("drug")
    return Screen(covariates, outcomes.rename_axis(index="unit", columns="drug"), smiles)


def drug_table(name: str) -> pd.DataFrame:
    """The drugs of a screen that have a checked structure: their names and SMILES, by id."""
    if _checked(name) == "ccle":
        return _read(BUNDLED / "ccle_drugs.csv").assign(name=lambda table: table.index)
    return _read(BUNDLED / "gdsc_drugs.csv")


def selection_steps(name: str) -> dict[str, pd.DataFrame]:
    """A screen's outcomes after each rule that selects its lines and drugs."""
    name = _checked(name)
    if name == "ccle":
        source = -_read(fetch("ccle_all_abs_ic50_bayesian_sigmoid.csv"))
        with_expression = source[source.index.isin(_similarity(name).index)]
        return {"source file": source, "lines with expression": with_expression}
    if name == "gdsc17":
        source = -_read(BUNDLED / "gdsc17_ln_ic50.csv.gz") / np.log(2)
        return {"source file": source, "well measured": _well_measured(source)}
    source = -_read(fetch("gdsc_all_abs_ic50_bayesian_sigmoid.csv"))
    # Only its row names are used: its values derive from the outcomes, and would leak them.
    with_expression = source[source.index.isin(_read(fetch("gdsc_all_pred_end.csv")).index)]
    paper = _well_measured(with_expression)
    with_features = paper[paper.index.isin(_similarity(name).index)]
    return {
        "source file": source,
        "lines with expression": with_expression,
        "well measured": paper,
        "lines with our features": with_features,
        "drugs with a structure": with_features.loc[:, paper.columns.isin(drug_table(name).index)],
    }


def _checked(name: str) -> str:
    if str(name).lower() not in ("ccle", "gdsc", "gdsc17"):
        raise ValueError(f"There is no screen named {name!r}. Choose ccle, gdsc or gdsc17.")
    return name.lower()


def _read(path: Path) -> pd.DataFrame:
    # The copy merges a block per column into one, which makes every later selection far quicker.
    return pd.read_csv(path, index_col=0).rename(index=str).copy()


def _well_measured(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Drugs measured in over 90% of the lines, then lines measured for over half of those."""
    drugs = outcomes.loc[:, outcomes.notna().mean() > 0.9]
    return drugs[drugs.notna().mean(axis=1) > 0.5]


def _similarity(name: str) -> pd.DataFrame:
    """Expression similarity between lines, double-centred, with a unit diagonal."""
    if name != "ccle":
        return _read(BUNDLED / "gdsc_similarity.csv.gz")
    lines = pd.read_excel(fetch("cellline_id_name.xlsx"), header=None)[1].to_list()
    matrix = _unit_diagonal(np.loadtxt(fetch("cellline_similarity.txt")))
    centred = matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
    return pd.DataFrame(_unit_diagonal(centred), lines, lines)


def _unit_diagonal(matrix: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.diag(matrix))
    return matrix / np.outer(scale, scale)
