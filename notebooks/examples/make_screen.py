"""Cut the example screen from the bundled gdsc17: python notebooks/examples/make_screen.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from graphite.datasets.screens import BUNDLED, drug_table, load_screen

UNITS, NEW_UNITS, DRUGS, CANDIDATES = 100, 10, 18, 4
TWINS = ["205", "1072"]  # one molecule, screened under two ids


def example_tables() -> dict[str, pd.DataFrame]:
    """The three example files, and the outcomes that they leave out."""
    screen, rng = load_screen("gdsc17"), np.random.default_rng(0)
    units = rng.permutation(screen.outcomes.index)[: UNITS + NEW_UNITS]
    drugs = [*TWINS, *rng.permutation(screen.smiles.drop_duplicates(keep=False).index)]
    drugs = drugs[: len(TWINS) + DRUGS + CANDIDATES]
    names = drug_table("gdsc17").loc[drugs, "name"]
    names[TWINS] += [f" ({drug})" for drug in TWINS]
    lines = pd.read_csv(BUNDLED / "gdsc_cell_lines.csv", index_col=0).rename(index=str).loc[units]

    components = PCA(8, svd_solver="full").fit_transform(screen.covariates.loc[units])
    covariates = pd.DataFrame(
        components.round(2), columns=[f"expression_{i + 1}" for i in range(8)]
    )
    is_blood = lines["tissue"].isin(["leukemia", "lymphoma", "myeloma"])
    covariates.insert(0, "origin", np.where(is_blood, "blood", "solid"))
    covariates.insert(0, "unit", lines["name"].to_numpy())

    wide = screen.outcomes.loc[units, drugs].round(2).rename(index=lines["name"], columns=names)
    pairs = wide.stack().dropna().rename("outcome").reset_index()
    is_shown = pairs["unit"].isin(wide.index[:UNITS]) & pairs["drug"].isin(names[:-CANDIDATES])
    return {
        "outcomes": pairs[is_shown],
        "covariates": covariates,
        "smiles": pd.DataFrame({"drug": names, "smiles": screen.smiles[drugs]}),
        "withheld": pairs[~is_shown],
    }


if __name__ == "__main__":
    for name, table in example_tables().items():
        table.to_csv(Path(__file__).with_name(f"screen_{name}.csv"), index=False)
