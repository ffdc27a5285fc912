"""Values that differ in the source stay apart, by every way in."""

import enum
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import bayesbandit as bb
from bayesbandit.data.encoding.schema import Schema

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=4, phases=[Phase.generate]
)

LONG = [10**20 + 1, 10**20 + 2]
TWINS = [
    ["1.1", "1.10"],
    ["1E5", "10E4"],
    ["7", "007"],
    ["1", "1.0"],
    ["0", "-0"],
    ["NA", "null", "?"],
    ["$5", "$5.00"],
    list(map(str, LONG)),
]
Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str)
Size = enum.Enum("Size", {"SMALL": 1, "LARGE": 2}, type=int)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("names")


def sources(columns, folder):
    """The same table in files without types, and then in sources that have them."""
    frame = pd.DataFrame(columns)
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_excel(folder / "t.xlsx", index=False)
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "t.parquet")
    files = [folder / f"t.{suffix}" for suffix in ("csv", "xlsx", "jsonl", "parquet")]
    return [*files, frame, frame.astype(object), frame.astype("category"), pa.table(columns)]


def played(log):
    return [log.arms[arm] for arm in log.chosen]


@pytest.mark.parametrize("names", TWINS, ids=str)
def test_names_stay_apart_in_every_source(folder, names):
    count = len(names)
    columns = {"arm": names, "task": names, "id": names, "available": ["|".join(names)] * count}
    for source in sources(columns | {"reward": [1] * count}, folder):
        log = bb.read_log(source, id="id")
        for found in (played(log), log.task, log.ids):
            assert list(map(str, found)) == names
        assert log.mask().tolist() == [[True] * count] * count
    for source in sources({"arm": names, "x": range(count)}, folder):
        table = bb.envs.Table(source, "arm")
        assert [str(table.arm_names[each]) for each in table.classes] == names
        assert list(map(str, bb.Agent(bb.Uniform(), items=source).arms)) == names
    for source in sources({"y": ["a"] * count, "task": names}, folder):
        assert list(map(str, bb.envs.Table(source, "y", task="task").task_names)) == names


@pytest.mark.parametrize("names", TWINS, ids=str)
def test_strings_stay_apart_as_categories(folder, names):
    count = len(names)
    typed_sources = sources({"arm": ["a"] * count, "reward": [1] * count, "c": names}, folder)[2:]
    for source in typed_sources:
        log = bb.read_log(source, context="c")
        assert log.schema.names == tuple(f"c={name}" for name in sorted(names))
        np.testing.assert_array_equal(log.features().sum(0), 1)


@pytest.mark.filterwarnings("ignore:.*which count as different")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@seeded
@given(st.lists(st.sampled_from(np.concatenate(TWINS).tolist()), min_size=8, unique=True))
def test_names_and_categories_survive_an_agent_and_its_files(folder, suffix, names):
    typical = pd.DataFrame({"c": [*names, None]}, dtype="category")
    agent = bb.Agent(bb.Uniform(), arms=names, schema=typical)
    for name in names:
        agent.update(agent.choose({"c": name}, available=[name]), 1)
    agent.save(folder / "agent.bb")
    bb.Agent.load(folder / "agent.bb").to_log(folder / f"log.{suffix}")
    log = bb.read_log(folder / f"log.{suffix}")
    assert played(log) == log.context["c"].tolist() == names
    rows, columns = log.features().nonzero()
    assert rows.tolist() == list(range(len(names)))
    assert [log.schema.names[column] for column in columns] == [f"c={name}" for name in names]


def test_a_marker_is_missing_among_numbers_and_a_value_among_text(tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward,x,c\na,1,1,NA\na,1,NA,\na,1,3,EU\n")
    log = bb.read_log(tmp_path / "log.csv", context=["x", "c"])
    assert log.schema.names == ("x", "x is missing", "c=EU", "c=NA", "c is missing")
    assert log.features().tolist() == [[-1, 0, 0, 1, 0], [0, 1, 0, 0, 1], [1, 0, 1, 0, 0]]
    assert log.schema.encode_row({"x": "null", "c": "null"}).tolist() == [0, 1, 0, 0, 0]


def test_a_released_encoding_still_takes_a_marker_for_missing():
    saved = [{"kind": "Category", "levels": ["EU"]}, {"kind": "Missing"}]
    schema = Schema.from_json([entry | {"column": "c"} for entry in saved])
    assert schema.encode_row({"c": "NA"}).tolist() == [0, 1]


def test_an_unknown_string_is_not_a_known_one_with_other_zeros():
    schema = Schema.fit(pd.DataFrame({"c": ["007", "1.1"]}))
    cells = ["7", "1.10", 7, 1.1]
    assert [schema.encode_row({"c": cell}).sum() for cell in cells] == [0, 0, 1, 1]


def test_an_agent_without_a_schema_keeps_categories_apart():
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"])
    rows = [{"c": "NA", "v": "1.1", "id": str(LONG[0])}, {"c": None, "v": "1.10", "id": "1"}]
    agent.update_batch(agent.choose_batch([*rows, {"c": "EU"}]), [1, 1, 1])
    assert agent.to_log().features([0, 1]).tolist() == [[1, 0, 1, 0, 1, 0], [0, 0, 0, 1, 0, 1]]


def test_long_whole_numbers_beside_a_missing_one_stay_apart(tmp_path):
    codes = [10**17 + 1, 10**17 + 2, None]
    (tmp_path / "t.json").write_text(json.dumps([{"y": code, "x": 1} for code in codes]))
    parquet.write_table(pa.table({"y": codes}), tmp_path / "t.parquet")
    polars = pytest.importorskip("polars").DataFrame({"y": codes})
    for source in (tmp_path / "t.json", tmp_path / "t.parquet", polars):
        with pytest.warns(UserWarning, match="1 of 3 rows have no 'y'"):
            assert bb.envs.Table(source, "y").arm_names == tuple(codes[:2])


@pytest.mark.parametrize("arms", [list(Colour), list(Size), list(np.array(["a", "b"]))], ids=str)
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_enums_and_numpy_strings_stand_for_their_values(tmp_path, arms, suffix):
    agent = bb.Agent(bb.Uniform(), arms=arms)
    for arm, colour in zip(arms, Colour, strict=True):
        agent.update(agent.choose({"c": colour}, available=[arm], id=colour), 1)
    agent.to_log(tmp_path / f"log.{suffix}")
    log = bb.read_log(tmp_path / f"log.{suffix}")
    assert (played(log), log.context["c"].tolist()) == (arms, ["red", "blue"])
    assert bb.Agent(bb.Uniform(), arms=arms).fit(log).rounds == 2

    cells = pd.Series(arms, dtype=object)
    frame = pd.DataFrame({"arm": cells, "task": cells, "id": cells, "available": [arms] * 2})
    log = bb.read_log(frame.assign(reward=1), id="id")
    assert played(log) == log.task.tolist() == log.ids.tolist() == arms


def test_a_number_and_its_text_are_two_arms_of_one_log_but_one_between_log_and_agent(tmp_path):
    with pytest.warns(UserWarning, match="both 1 and '1'"):
        assert bb.read_log(pd.DataFrame({"arm": [1, "1"], "reward": 1})).arms == ("1", 1)
    as_text = pd.DataFrame({"arm": ["10", "2", "2"], "reward": 1})
    as_text.to_csv(tmp_path / "log.csv")
    assert bb.read_log(as_text).arms == ("2", "10")
    for source, arms in [(as_text, [10, 2]), (tmp_path / "log.csv", ["10", "2"])]:
        assert bb.Agent(bb.Uniform(), arms=arms).fit(bb.read_log(source)).rounds == 3


@pytest.mark.parametrize("is_new", [True, False])
def test_a_call_may_spell_a_column_as_the_reader_was_told_it(is_new):
    frame = pd.DataFrame({"arm": ["a", "b"], "reward": 1, "CITY": ["Oslo", "Rome"]})
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"])
    if not is_new:
        agent.choose({"city": "Oslo"})
    agent.fit(bb.read_log(frame, context=["city"]))
    decisions = [agent.choose({"city": "Rome"}), agent.choose({"CITY": "Rome"})]
    decisions += agent.choose_batch(pd.DataFrame({"city": ["Rome"]}))
    agent.update_batch(decisions, [1] * 3)
    assert agent.to_log().features().tolist() == [[0, 1]] * 3


def test_a_parquet_folder_is_one_table(tmp_path):
    frame = pd.DataFrame({"arm": ["007", "7", "a/b"], "day": [1, 2, 2], "reward": [0, 1, 2]})
    frame.to_parquet(tmp_path / "log", partition_cols=["arm", "day"])
    (tmp_path / "log" / "_SUCCESS").touch()
    log = bb.read_log(tmp_path / "log", task="day")
    assert sorted(zip(played(log), log.task, log.rewards, strict=True)) == [
        tuple(row) for row in frame.to_numpy()
    ]


def test_arrow_lists_and_lazy_frames_are_read():
    polars = pytest.importorskip("polars")
    dask = pytest.importorskip("dask.dataframe")
    table = pa.table({"arm": ["a", "b"], "reward": [1, 0], "available": [["a", "c"], ["b"]]})
    in_arrow = table.to_pandas(types_mapper=pd.ArrowDtype)
    for source in (table, in_arrow, polars.from_arrow(table).lazy(), dask.from_pandas(in_arrow, 2)):
        assert bb.read_log(source).mask().tolist() == [[True, False, True], [False, True, False]]
    agent = bb.Agent(bb.Uniform(), arms=list("abc"))
    for lists in (table["available"], in_arrow["available"], polars.Series(table["available"])):
        assert agent.choose_batch([{}] * 2, available=lists)[1].arm == "b"


def test_a_target_names_arms_and_columns_as_the_log_does():
    rows = {"arm": ["1", "2"] * 20, "reward": [1, 0] * 20, "CITY": "Oslo", "propensity": 0.5}
    log = bb.read_log(pd.DataFrame(rows), context=["city"])
    for target in 1, "1", lambda context: "1" if context["city"] == "Oslo" else "2":
        assert bb.evaluate(log, target).at["snips", "value"] == 1


def test_long_whole_numbers_in_a_frame_stay_apart_as_categories():
    rows = {"arm": "a", "reward": 1, "shop": [2**60 + 1, 2**60 + 2]}
    assert bb.read_log(pd.DataFrame(rows), context="shop").features().tolist() == [[1, 0], [0, 1]]
