"""The committed results belong to the committed code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from imports import imports_of, lazy_names, room, rooms_used_by
from quick import read_stages

import graphite as gi
from graphite.models.lookup import build_model
from graphite.pipeline.stages import read_code
from graphite.study.scoring import score_method

ROOT = Path(__file__).parents[1]
PARAMS = yaml.safe_load((ROOT / "params.yaml").read_bytes())
STAGES = read_stages()
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("graphite/*/**/*.py"))
]
# The map in the docs is the rule: its rows, from the top, are the order of the rooms.
ROOMS = re.findall(r"^\| `(\w+)/`", (ROOT / "docs" / "extending.md").read_text("utf-8"), re.M)


@pytest.mark.parametrize(
    ("method", "tolerance"),
    # Another processor rounds differently, which can move a network's stopping point.
    [
        ("Drug mean", 1e-4),
        ("GraphGP", 1e-3),
        ("Boosted trees", 0.05),
        ("BART", 0.05),
        ("GNN", 0.05),
        ("GraphITE", 0.05),
    ],
)
def test_refitting_a_committed_trial_gives_its_stored_scores(method, tolerance):
    stored = pd.read_csv(ROOT / "results" / "untuned.csv")
    stored = stored.query("method == @method and seed == 0 and chosen and drugs == 'all'").iloc[0]
    model = build_model(**PARAMS["untuned"]["methods"][method])
    refit = score_method(gi.datasets.load_screen("gdsc17"), method, model, seed=0)[0]
    assert [refit["rmse"], refit["ci"]] == pytest.approx(
        [stored["rmse"], stored["ci"]], abs=tolerance
    )


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_just_what_it_imports(name):
    deps, notebook = set(STAGES[name]["deps"]), STAGES[name]["cmd"].split()[2]
    borrowed = re.findall(r'project\.stage\("(\w+)"\)', read_code(ROOT / notebook))
    notebooks = {notebook, *(f"notebooks/stages/{other}.ipynb" for other in borrowed)}
    code = [read_code(ROOT / path) for path in notebooks]
    rooms = rooms_used_by("\n".join([*code, (ROOT / "scripts/execute.py").read_text()]))
    rooms -= {"pretrained"} if name == "pretrain" else set()  # which it writes
    always = {"graphite/__init__.py", "graphite/__init__.pyi", "scripts/execute.py"}
    wanted = {f"graphite/{used}" for used in rooms} | always
    assert {dep for dep in deps if dep.startswith(("graphite", "scripts"))} == wanted
    assert notebooks | {"constraints.txt"} <= deps
    assert not any("tests" in text for text in [*deps, *re.findall(r'"tests\W', "".join(code))])


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_the_parameters_and_results_that_it_reads(name):
    stage, words = STAGES[name], STAGES[name]["cmd"].split()
    code = read_code(ROOT / words[2]).replace("[stage]", f'["{words[-1]}"]')
    shown = re.findall(r"\w+", "".join(re.findall(r"show_stages(\(.*\))", code)))
    keys = {*re.findall(r'project\.params\["(\w+)"\]', code), *shown} & PARAMS.keys()
    keys |= {"stand_in"} if re.search(r"run_on_screens|project\.describe", code) else set()
    assert keys <= {key.partition(".")[0] for key in stage.get("params", [])}
    calls = re.findall(r'(?:project\.read|read_scores|with_table2)\((?:project, )?(".*?")\)', code)
    read = {f"results/{table}.csv" for table in re.findall(r"[\w/]+", "".join(calls))}
    assert read <= {*stage["deps"], *(path for out in stage.get("outs", []) for path in out)}


def test_no_stage_depends_on_where_it_runs():
    assert not [
        key for stage in STAGES.values() for key in stage.get("params", []) if "runner" in key
    ]


@pytest.mark.parametrize(
    ("tuning", "experiment"), [("paper_tuning", "table2"), ("tuning", "table2_tuned")]
)
def test_table_2_uses_the_winners_of_the_tuning(tuning, experiment):
    means = pd.read_csv(ROOT / "results" / f"{tuning}.csv").groupby("method")["rmse"].mean()
    for winner in means.groupby(lambda name: name.split(": ")[0]).idxmin():
        family, settings = winner.split(": ")
        best = {key: float(value) for key, value in re.findall(r"(\w+)=([\d.]+)", settings)}
        entry = PARAMS[experiment]["methods"].get(family) or PARAMS["rivals"]["methods"][family]
        used = build_model(**entry).get_params()
        fixed = {key: value for key, value in PARAMS[tuning]["fixed"].items() if key in used}
        assert {key: used[key] for key in best | fixed} == best | fixed, family


def test_the_map_in_the_docs_has_every_room():
    assert sorted(ROOMS) == sorted(path.name for path in ROOT.glob("graphite/[a-z]*/"))


def test_imports_run_one_way_inside_functions_too():
    upward = [
        (module, other)
        for module in MODULES
        for other in imports_of(module)
        if room(other) and ROOMS.index(room(other)) > ROOMS.index(room(module))
    ]
    assert not upward


def test_a_class_name_has_one_meaning():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("graphite/**/*.py"))
    names = pd.Series(re.findall(r"^class ([A-Z]\w*)", sources, re.M))
    assert not names[names.duplicated()].to_list()


def test_every_lazy_name_resolves_in_a_new_process_and_forests_and_graphgp_need_no_torch():
    packages = [module for module in ["graphite", *MODULES] if lazy_names(module)]
    names = [f"{package}.{name}" for package in packages for name in lazy_names(package)]
    assert "graphite.evaluation.metrics" in names
    code = f"""import graphite, graphite as gi, sys
gi.rate, gi.CausalForest, gi.CausalSurvivalForest, gi.GraphGP, gi.datasets
assert "torch" not in sys.modules
{", ".join(names)}"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_committed_notebooks_are_clean_lessons(path):
    text = path.read_text("utf-8")
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", [])]
    assert outputs and not [
        o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"
    ]
    assert "Key ideas" in text and text.count("<summary>Solution</summary>") >= 2
    assert str(ROOT) not in text
