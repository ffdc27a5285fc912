"""A row gives the same features by every way in, and an agent's log gives back what it took."""

import datetime
import enum
import io
import json
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bayesbandit as bb
from bayesbandit.core.checks import InputError
from bayesbandit.live.rounds import reading

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=25, phases=[Phase.generate]
)

SPLIT = "A\u030aland"
DAYS = [datetime.date(2024, 5, 17), datetime.date(2024, 5, 18)]
TYPICAL = pd.DataFrame(
    {
        "age": [20, 45.5, None, 70],
        "region": ["EU", "Åland", None, "=a,b"],
        "code": ["007", "A1", "12", "1.50"],
        "member": [True, False, True, False],
        "day": DAYS * 2,
    }
)
amounts = st.integers(-(10**6), 10**6).map(lambda cents: cents / 100)
table_rows = st.fixed_dictionaries(
    {
        "age": st.none() | amounts,
        "region": st.sampled_from([None, "", "NA", "EU", "EU ", " Åland", SPLIT, "=a,b", "new"]),
        "code": st.sampled_from(["007", "A1", "12", "1.50"]),
        "member": st.booleans(),
        "day": st.sampled_from(DAYS),
    }
)


def expected(row):
    """The features of `TYPICAL`'s schema, written out."""
    ages = TYPICAL.age.dropna().to_numpy()
    region = (row["region"] or "").strip().replace(SPLIT, "Åland")
    return [
        0 if row["age"] is None else (row["age"] - ages.mean()) / ages.std(),
        row["age"] is None,
        *(region == level for level in ("=a,b", "EU", "Åland")),
        region == "",
        *(row["code"] == level for level in ("007", "1.50", "12", "A1")),
        *(row["member"] == level for level in (False, True)),
        *(row["day"].weekday() == day for day in range(7)),
        1,
    ]


def features(chooser, context, rounds=None):
    layout = chooser._layout if isinstance(chooser, bb.Snapshot) else chooser._state.layout
    context = reading.containers.plain(context) if rounds else reading.one_round(layout, context)
    return reading.read_features(layout, context, rounds)[1].features


def write(frame, path):
    if path.suffix == ".jsonl":
        lines = (json.dumps(row, default=str) for row in frame.to_dict("records"))
        path.write_text("\n".join(lines))
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        frame.map(lambda cell: " =a,b" if cell == "=a,b" else cell).to_excel(path, index=False)
    elif path.stem == "german":
        german = frame.astype({"age": float})
        german.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16")
    else:
        frame.to_csv(path, index=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("doors")


@pytest.fixture(scope="module")
def choosers(folder):
    agent = bb.Agent(bb.Greedy(), arms=["a", "b"], schema=TYPICAL).fit(
        TYPICAL, list("abab"), [1] * 4
    )
    agent.save(folder / "agent.bb")
    agent.snapshot().save(folder / "snapshot.npz")
    loaded = bb.Agent.load(folder / "agent.bb"), bb.Snapshot.load(folder / "snapshot.npz")
    return agent, agent.snapshot(), *loaded


@seeded
@given(rows=st.lists(table_rows, min_size=1, max_size=5))
def test_a_row_gives_the_same_features_by_every_door(choosers, folder, rows):
    polars = pytest.importorskip("polars")
    frame = pd.DataFrame(rows)
    batches = [rows, frame, frame.iloc[:, ::-1], frame.convert_dtypes(), frame.astype("category")]
    batches += [polars.DataFrame(rows), pa.Table.from_pylist(rows)]
    batches.append(pd.read_csv(io.StringIO(frame.to_csv()), dtype=str, keep_default_na=False))
    as_written = pd.DataFrame(rows, dtype=object).assign(arm="a", reward=1)
    for name in ("log.csv", "german.csv", "log.jsonl", "log.parquet", "log.xlsx"):
        write(as_written, folder / name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            batches.append(bb.read_log(folder / name, context=list(TYPICAL)).context)

    wanted = [expected(row) for row in rows]
    for chooser in choosers:
        for batch in batches:
            np.testing.assert_allclose(features(chooser, batch, len(rows)), wanted, err_msg=batch)
        for place, row in enumerate(rows):
            for one in (row, pd.Series(row), frame.iloc[[place]], polars.DataFrame([row])):
                np.testing.assert_allclose(features(chooser, one), wanted[place], err_msg=one)


Tier = enum.Enum("Tier", {"A": "a"}, type=str)
any_number = amounts | st.sampled_from(
    [
        True,
        "2",
        " 2.50",
        "true",
        10**20,
        np.float32(0.1),
        np.int8(3),
        Decimal("1.1"),
    ]
)
CODES = ["007", 1, 7, 7.0, 2.5, 10**17 + 1]
OTHERS = [None, np.nan, "NA", "TRUE", True, ("a", 1), ["a"], Tier.A, *DAYS]
any_text = st.text(st.sampled_from("07aN é,;\"'=\t\n\r?"), max_size=3)
any_category = any_text | st.sampled_from(CODES + OTHERS)
any_rows = st.lists(st.fixed_dictionaries({"x": any_number, "c": any_category}), max_size=6)


@pytest.mark.filterwarnings("ignore:.*times as large as the other values")
@seeded
@given(
    rows=any_rows,
    has_schema=st.booleans(),
    in_batch=st.booleans(),
    suffix=st.sampled_from(["csv", "tsv", "jsonl", "parquet"]),
)
def test_whatever_an_agent_accepts_its_log_gives_back(folder, rows, has_schema, in_batch, suffix):
    levels = ["a", "007", "True", "2.5", str(10**17 + 1), "('a', 1)", "['a']", str(DAYS[0]), None]
    typical = pd.DataFrame({"x": range(len(levels)), "c": levels}) if has_schema else None
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"], schema=typical)
    rows = [{"x": 1, "c": "a"}, *rows, *[{"x": None, "c": None}] * has_schema]
    decisions = agent.choose_batch(rows) if in_batch else [agent.choose(row) for row in rows]
    agent.update_batch(decisions, [1.0] * len(rows))
    agent.save(folder / "own.bb")
    bb.Agent.load(folder / "own.bb").to_log(folder / f"own.{suffix}")
    wanted = np.array([features(agent, row) for row in rows])
    for log in (agent.to_log(), bb.read_log(folder / f"own.{suffix}")):
        np.testing.assert_array_equal(features(agent, log.context, len(rows)), wanted)
        used = [agent._state.layout.feature_names.index(name) for name in log.schema.names]
        np.testing.assert_array_equal(log.features(), wanted[:, used])


@pytest.mark.parametrize(
    ("known", "cell"),
    [
        (["a", "b"], Tier.A),
        (["2", "x"], 2.0),
        (["007", "x"], 7),
        ([pd.Timestamp("2024-05-17 03:00"), "x"], np.datetime64("2024-05-17T03:00:00.000000")),
        (pd.Categorical(np.float32([0.1, 0.5])), np.float32(0.1)),
    ],
)
def test_another_form_of_a_category_matches_it(known, cell):
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"], schema=pd.DataFrame({"c": known}))
    assert features(agent, {"c": cell}).tolist() == [1, 0, 1]
    for batch in ([{"c": cell}], pd.DataFrame({"c": [cell]})):
        assert features(agent, batch, 1).tolist() == [[1, 0, 1]]


def test_a_long_code_beside_a_missing_one_stays_whole_in_the_log():
    codes = [10**17 + 1, np.nan, 10**17 + 3]
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"])
    for code in ["a", *codes]:
        agent.update(agent.choose({"c": code}), 1)
    agent.to_log(clear=True)
    for code in codes:
        agent.update(agent.choose({"c": code}), 1)
    assert agent.to_log().features().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("cell", ["10_20", "tall", 1j, np.inf, pd.Timestamp(0), pd.Timedelta(1)])
@pytest.mark.parametrize("schema", [None, TYPICAL[["age"]]], ids=["learnt", "given"])
def test_what_is_no_number_is_refused_by_every_door(cell, schema):
    agent = bb.Agent(bb.Uniform(), arms=["a", "b"], schema=schema)
    agent.choose({"age": 3})
    with pytest.raises(InputError, match=r"'age'.*finite number"):
        agent.choose({"age": cell})
    for batch in ([{"age": cell}] * 2, pd.DataFrame({"age": [cell] * 2})):
        with pytest.raises(InputError, match=r"'age'.*finite number"):
            agent.choose_batch(batch)
