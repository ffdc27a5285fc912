"""Policies ranked over the worlds of a study."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.studies import ranking

STUDY = """
format = 1
ranking = true
rounds = 20
policies = { Uniform = {} }
parts.plain = { title = "Plain", world = { kind = "MultiArmed", means = [0.1, 0.9] } }
"""


def summary(**regrets):
    return pd.DataFrame({"policy": list(regrets), "regret": list(regrets.values())})


def test_ratios_and_their_means_are_by_group_and_over_all():
    regrets = ranking.regrets(
        {
            ("first", "a"): summary(x=10, y=40),
            ("first", "b"): summary(x=18, y=2, z=4),
            ("second", "c"): summary(x=0, y=0),
        }
    )
    table = ranking.table(regrets).set_index(["group", "world"])
    np.testing.assert_allclose(table.loc["first", "a"], [10, 1, 4, np.nan])
    np.testing.assert_allclose(table.loc["first", "Geometric mean"], [np.nan, 3, 2, 2])
    np.testing.assert_allclose(table.loc["second", "c"], [0, 1, 1, np.nan])
    np.testing.assert_allclose(table.iloc[-1], [np.nan, 9, 4, 2])


def test_a_policy_that_diverged_is_last():
    table = ranking.table(ranking.regrets({("", "a"): summary(x=10, y=np.nan)}))
    assert table["y"].tolist() == [np.inf] * 3


def load(tmp_path, more):
    (tmp_path / "study.toml").write_text(STUDY + more)
    return bb.studies.load(tmp_path / "study.toml")


def test_only_an_optional_part_may_lack_its_data(tmp_path):
    table = 'parts.real.world = { kind = "Table", data = "gone.csv", label = "y" }\n'
    with pytest.raises(bb.InputError, match=r"gone\.csv"):
        load(tmp_path, table)
    study = load(tmp_path, table + "parts.real.optional = true")
    assert list(study.parts) == ["plain"]
    assert "gone.csv" in study.missing[0]


def test_a_sweep_cannot_be_ranked(tmp_path):
    with pytest.raises(bb.InputError, match="put that in best_of"):
        load(tmp_path, "sweep = { rounds = [10, 20] }")


def test_the_arena_has_all_its_worlds_given_the_tables(data_folder):
    study = bb.studies.load("arena", data=data_folder)
    groups = [part.group for part in study.parts.values()]
    assert not study.missing
    assert groups.count("First worlds") == groups.count("Further worlds") == 12


def test_a_part_and_its_result_know_their_batches(tmp_path):
    late = 'parts.late = { batch = 5, delay = 10, world = { kind = "RandomArms", arms = 2 } }'
    study = load(tmp_path, late)
    results = bb.studies.play(study, tmp_path)
    assert study.parts["late"].feedback == results["late"].feedback == (5, 10)
    assert results["plain"].feedback == (1, 0)
