"""Molecules from SDF and .smi files, as a table with the columns `name` and `smiles`."""

import re
from pathlib import Path

import pandas as pd

from graphite.core.inputs import check_size, listed
from graphite.files.names import loose
from graphite.files.text import open_bytes, read_lines

MAX_MOLECULES = 100_000
SMI_LINE = r"\s*([^\s#]\S*)(?: \|[^|]*\|)?\s*([^\t\n]*)"  # CXSMILES puts its notes between bars


def read_sdf(path: Path) -> pd.DataFrame:
    """Each record's title, its structure, and its data fields as text."""
    from rdkit import Chem, rdBase  # trials need no RDKit

    records, unread = [], []
    try:
        with open_bytes(path) as stream, rdBase.BlockLogs():
            for number, molecule in enumerate(Chem.ForwardSDMolSupplier(stream), 1):
                check_size(number, MAX_MOLECULES, "molecules")
                if molecule is None:
                    unread.append(number)
                    continue
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                title = molecule.GetProp("_Name") or fields.get("name", "")
                first = {"name": title, "smiles": Chem.MolToSmiles(molecule)}
                records.append(first | fields | first)
    except UnicodeError as error:
        raise ValueError(f"It is not UTF-8 text ({error}). Save it as UTF-8.") from None
    if unread:
        raise ValueError(f"Record {listed(unread)} is no valid molecule. Correct it or remove it.")
    return pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1))


def read_smi(path: Path, encoding: str) -> pd.DataFrame:
    """A SMILES on each line, then its name up to any tab. One with no name is named by itself."""
    records: dict[int, tuple[str, str]] = {}
    for number, line in enumerate(read_lines(path, encoding), 1):
        check_size(len(records), MAX_MOLECULES, "molecules")
        found = re.match(SMI_LINE, line)
        if found and "smiles" not in loose(found[1]):
            records[number] = (found[2] or found[1], found[1])
    return pd.DataFrame.from_dict(records, orient="index", columns=["name", "smiles"])
