import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesbandit as bb
from bayesbandit.cli import comparison, lineups, main

POLICIES = ["FGTS", "LinUCB", "LinTS", "Greedy", "Uniform", "FGTS-nonlinear", "LinUCB-nonlinear"]
# Rich would read the brackets as markup, and matplotlib the dollars as a formula.
NAME = "[red]$^$"
COMPARE = ["compare", f"{NAME}.csv", "--label", "side"]
LIGHT_MAIN = """
import sys
from bayesbandit.cli import main

assert main() == 0
assert not {"jax", "numpy", "bayesbandit.studies.schema"} & set(sys.modules)
"""


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "side": np.where(x > 0, "right", "left")})
    frame.to_csv(f"{NAME}.csv", index=False)
    return frame


def test_compare_prints_a_table_and_writes_the_files(capsys):
    assert main([*COMPARE, "--runs", "2"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith(f"{NAME}.csv: 2 arms, 2 features, 200 rounds, 2 runs\n")
    assert not err
    rows = [line.split() for line in out.splitlines() if "±" in line and "s.e." not in line]
    printed = {name: float(regret) for name, regret, *_ in rows}
    assert list(printed) == POLICIES
    assert printed["FGTS"] < printed["Uniform"] / 3

    folder = Path(f"bayesbandit-{NAME}")
    assert (folder / "regret.png").read_bytes().startswith(b"\x89PNG")
    with xr.open_dataset(folder / "result.nc", engine="h5netcdf") as saved:
        regrets = saved["regret"].sum("round").mean("run")
    assert regrets.to_series().to_dict() == pytest.approx(printed)


@pytest.mark.filterwarnings("default:column 'id'")
def test_json_is_alone_on_standard_output(table, capsys):
    table.assign(id=[f"row{i}" for i in table.index]).to_csv(f"{NAME}.csv", index=False)
    assert main([*COMPARE, "--runs", "1", "--json", "--out", "a/b"]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out, parse_constant=pytest.fail)
    assert list(found["policies"]) == POLICIES
    assert found["policies"]["FGTS"]["regret_se"] is None
    for path in map(Path, found["files"].values()):
        assert path.parent == Path("a/b")
        assert path.exists()
    assert err.startswith("note: column 'id'")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", "absent.csv", "--label", "side"], "absent.csv: No such file"),
        ([*COMPARE[:3], "[/bold]"], "unknown column '[/bold]'"),
        ([*COMPARE[:3], "x"], "measurement or an id"),
        (COMPARE[:2], "--label"),
        ([*COMPARE, "--rounds", "-5"], "--rounds"),
        ([*COMPARE, "--rounds", "201"], "200"),
        ([*COMPARE, "--runs", "many"], "--runs"),
        ([*COMPARE, "--drop", "z"], "unknown column 'z'"),
        ([*COMPARE, "--out", f"{NAME}.csv/results"], "cannot write to"),
        (["demo", "--out", f"{NAME}.csv"], "cannot write to"),
        (["demo", "--fast"], "--fast"),
        (["dmeo"], "dmeo"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_nothing(arguments, cause, capsys, tmp_path):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert not out
    assert err.startswith("error: ")
    assert err.count("\n") == 1
    assert cause in err
    assert len(list(tmp_path.iterdir())) == 1


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(comparison, "compare", interrupt)
    assert main(COMPARE) == 130
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "word"),
    [([], "compare"), (["--help"], "compare"), (["list", "--json"], "example")],
)
def test_help_and_list_import_nothing_heavy(arguments, word):
    command = [sys.executable, "-c", LIGHT_MAIN, *arguments]
    assert word in subprocess.check_output(command, text=True)


def test_ordered_and_task_bring_their_policies(tmp_path):
    path = tmp_path / "sites.csv"
    columns = {"site": ["a", "b"] * 15, "x": np.arange(30) % 7, "y": ["q", "p", "p"] * 10}
    pd.DataFrame(columns).to_csv(path, index=False)
    env = bb.envs.Table(path, "y", shuffle=False, task="site")
    assert (env.task_names, env.feature_names) == (("a", "b"), ("x", "intercept"))
    names = set(lineups.for_world(env, 30, ordered=True))
    assert {"FGTS switching", "FGTS drifting", "FGTS rank 2", "LinUCB per task"} < names
    assert main(["compare", str(path), "--label", "y", "--ordered", "--task", "place"]) == 2
