"""An agent without a schema takes what a log's reader takes, and means the same by it."""

import datetime
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.rounds import reading
from tests.live.helpers import reloaded

ARMS = ["a", "b"]
MONDAY = datetime.datetime(2024, 5, 13)


def visit(rng):
    """A context of every kind of value, with gaps."""
    context = {
        "age": None if rng.random() < 0.2 else round(rng.normal(), 2),
        "zip": str(rng.choice(["10115", "SW1A", "007"])),
        "seen": MONDAY
        + datetime.timedelta(days=int(rng.integers(7)), hours=int(rng.integers(1, 3))),
        "user": {
            "tier": str(rng.choice(["gold", "NA"])),
            "taste": rng.normal(size=2).round(3).tolist(),
        },
        "tags": [tag for tag in ("new", "sale", "it's") if rng.random() < 0.5],
    }
    return {key: value for key, value in context.items() if key != "zip" or rng.random() < 0.8}


def span_of(features):
    """What a linear model with an intercept can fit on these rows, as a projection."""
    matrix = np.column_stack([features, np.ones(len(features))])
    return matrix @ np.linalg.pinv(matrix, rtol=1e-9)


def written_out(visits):
    """The features that the manual promises."""
    return np.array(
        [
            [
                each["age"] or 0,
                each["age"] is None,
                *(each.get("zip") == code for code in ("10115", "SW1A", "007")),
                *(each["seen"].weekday() == day for day in range(7)),
                each["seen"].hour == 1,
                each["user"]["tier"] == "NA",
                *each["user"]["taste"],
                *(tag in each["tags"] for tag in ("new", "sale", "it's")),
            ]
            for each in visits
        ],
        float,
    )


def encoded(chooser, contexts):
    layout = chooser._layout if isinstance(chooser, bb.Snapshot) else chooser._state.layout
    rows = (reading.one_round(layout, each) for each in contexts)
    return np.array([reading.read_features(layout, row, None)[1].features for row in rows])


def test_every_way_in_gives_the_same_features(tmp_path):
    rng = np.random.default_rng(0)
    visits = [visit(rng) for _ in range(60)]
    wanted = span_of(written_out(visits))
    frame = pd.DataFrame(visits).assign(arm=ARMS * 30, reward=1.0)
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    columns = ["age", "zip", "seen", "user", "tags"]
    sources = [frame, *(tmp_path / f"log.{suffix}" for suffix in ("csv", "parquet", "jsonl"))]
    sources += [pd.json_normalize(frame.to_dict("records"))]
    logs = [bb.read_log(source, context=columns) for source in sources]

    agents = [bb.Agent(bb.Uniform(), arms=ARMS) for _ in range(5)]
    one_by_one, batch, fitted, by_decisions, by_log = agents
    for each in visits:
        one_by_one.update(one_by_one.choose(each), 1)
    batch.update_batch(batch.choose_batch(visits), [1] * 60)
    fitted.fit(frame[columns], frame.arm, frame.reward)
    worker = by_decisions.snapshot(example={})
    by_log.snapshot(example={})
    served = [pickle.loads(pickle.dumps(worker.choose(each))) for each in visits]
    by_decisions.update_batch(served, [1] * 60)
    worker.to_log(served, [1] * 60, tmp_path / "worker.csv")
    by_log.fit(bb.read_log(tmp_path / "worker.csv"))
    for number, agent in enumerate((one_by_one, batch, by_decisions)):
        reloaded(agent).to_log(tmp_path / f"{number}.csv")
        logs.append(bb.read_log(tmp_path / f"{number}.csv"))

    for log in logs:
        np.testing.assert_allclose(span_of(log.features()), wanted, atol=1e-6)
    agents += [bb.Agent(bb.Uniform()).fit(log) for log in logs[:4]]
    for chooser in [*agents, reloaded(one_by_one), reloaded(one_by_one.snapshot())]:
        np.testing.assert_allclose(span_of(encoded(chooser, visits)), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["10115", "SW1A", "10115"], ["c", "c=SW1A", "c=10115"]),
        ([10115, "SW1A"], ["c", "c=SW1A"]),
        (["1.1", "1.10", "1.1"], ["c", "c=1.10", "c=1.1"]),
        ([None, "NA", "EU", "NA"], ["c=NA", "c=EU"]),
        ([30, "", "NA", np.nan], ["c", "c is missing"]),
        (["$12.50", "$3"], ["c"]),
        (["new", ["new", "sale"], []], ["c=new", "c=sale"]),
        ([[3, 17], [17]], ["c.0", "c.1", "c=17"]),
        (["NA", None], ["c=NA"]),
        (["NA", 0.5], ["c", "c is given"]),
        ([f"user{number}" for number in range(100)], [f"c=user{number}" for number in range(20)]),
    ],
)
def test_a_column_follows_what_it_turns_out_to_hold(cells, names):
    layout = bb.Agent(bb.Uniform(), arms=ARMS)._state.layout
    for cell in cells:
        layout, _ = reading.read_features(layout, {"c": cell}, None)
    assert list(layout.labelled.schema.names) == names


@pytest.mark.parametrize(
    "cells", [["10115", "SW1A"], ["1.1", "1.10"], [[7, 12], [7]], ["a", "cut \ud83d", "a\0b"]]
)
def test_a_worker_serves_and_logs_what_its_agent_would_take(cells, tmp_path):
    agent = bb.Agent(bb.Uniform(), arms=ARMS)
    worker = agent.snapshot(example=[{"c": cells[0]}] * 2)
    contexts = [{"c": cell} for cell in cells]
    worker.to_log(list(map(worker.choose, contexts)), [1] * len(cells), tmp_path / "log.csv")
    agent.fit(bb.read_log(tmp_path / "log.csv"))
    assert len(np.unique(encoded(agent, contexts), axis=0)) == len(cells)


@pytest.mark.parametrize("as_log", [False, True])
def test_a_served_decision_is_not_lost_to_a_value_that_the_learner_cannot_read(as_log):
    agent = bb.Agent(bb.Uniform(), arms=ARMS)
    worker = agent.snapshot(example={})
    agent.update(worker.choose({"age": 30}), 1)
    served = [worker.choose({"age": "unknown"})]
    with pytest.warns(UserWarning, match="counts as missing"):
        agent.fit(worker.to_log(served, [1])) if as_log else agent.update_batch(served, [1])
    assert agent.to_log().features().tolist() == [[0, 1], [0, 0]]  # its age, and whether it has one


def test_pandas_categories_are_categories_by_every_way(tmp_path):
    frame = pd.DataFrame({"shop": pd.Categorical([10, 20, 30])})
    batch, one_by_one, learner = (bb.Agent(bb.Uniform(), arms=ARMS) for _ in range(3))
    batch.update_batch(batch.choose_batch(frame), [1] * 3)
    worker = learner.snapshot(example={})
    for row in range(3):
        one_by_one.update(one_by_one.choose(frame.iloc[[row]]), 1)
        learner.update(worker.choose(frame.iloc[[row]]), 1)
    for agent in (batch, one_by_one, learner):
        assert agent.to_log().schema.names == ("shop=10", "shop=20", "shop=30")
        assert encoded(agent, [{"shop": 20}])[0, :3].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["Drama|War", "War", "Drama", "Drama|Kids", "Kids|War"], ("c=Drama", "c=Kids", "c=War")),
        (["EU|a", "EU|b", "US|a", "US|b", "US|c", "EU|c"], 6),
        (["[0.5 1. ]", "[2. 3.]"], ("c.0", "c.1")),
        (["31/03/2024", "01/04/2024"], 7),
        (["2024-03-31T10:00:00+02:00", "2024-04-01T00:00:00Z"], 31),
    ],
)
def test_lists_and_dates_as_files_hold_them(cells, names):
    log = bb.read_log(pd.DataFrame({"c": cells, "arm": "a", "reward": 1}), context="c")
    assert names in (log.schema.names, len(log.schema.names))
    assert len(np.unique(log.features(), axis=0)) == len(cells)


def test_dates_whose_day_could_be_the_month_are_named():
    frame = pd.DataFrame({"c": ["03/04/2024", "04/03/2024"], "arm": "a", "reward": 1})
    with pytest.warns(UserWarning, match="the day or the month"):
        bb.read_log(frame, context="c")


@pytest.mark.parametrize("cell", [[[1, 2], [3, 4]], [1.0, np.inf], [1.5], "soon"])
def test_a_cell_that_fits_no_rule_is_refused_and_changes_nothing(cell):
    agent = bb.Agent(bb.Uniform(), arms=ARMS)
    agent.choose({"v": [0.5, 1.0]})
    layout = agent._state.layout
    with pytest.raises(bb.InputError, match="'v'"):
        agent.choose({"v": cell, "new": 1})
    assert agent._state.layout is layout


def test_what_was_learnt_stays_when_features_are_added():
    rng = np.random.default_rng(0)
    rows = [{"x": rng.normal()} for _ in range(40)]
    rows += [{"x": rng.normal(), "shop": f"s{number % 40}"} for number in range(200)]
    agent = bb.Agent(bb.LinUCB(ridge=1.0), arms=ARMS)
    for row in rows:
        agent.update(agent.choose(row), rng.normal())
    assert len(agent.to_log().schema.names) == 41

    records = list(agent._state.ledger.records("true"))
    features = np.zeros((len(rows), agent._state.layout.dim))
    for row, record in zip(features, records, strict=True):
        row[: record.entry.encoded.features.size - 1] = record.entry.encoded.features[:-1]
    whole = bb.Agent(bb.LinUCB(ridge=1.0), arms=ARMS)
    whole.fit(features, [each.entry.name for each in records], [each.reward for each in records])
    np.testing.assert_allclose(agent._player.state.mean, whole._player.state.mean, atol=1e-9)


def test_a_policy_with_a_number_for_each_feature_refuses_more():
    agent = bb.Agent(bb.FGTS(bb.priors.Gaussian(scale=[1.0, 2.0])), arms=ARMS)
    agent.snapshot(draws=1, example={"x": 1})
    with pytest.raises(bb.InputError, match="schema="):
        agent.choose({"x": 1, "y": 2})
    assert agent._state.layout.dim == 1


@pytest.mark.parametrize("way", ["dicts", "arrays", "fit", "log"])
@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1.0), (1.7e12, 1e3), (59.9, 1e-6)])
def test_a_numbers_origin_and_unit_do_not_matter(way, origin, unit):
    rng = np.random.default_rng(0)
    steps = np.arange(300.0)
    values = origin + unit * steps
    agent = bb.Agent(bb.LinTS(), arms=ARMS)
    arms = np.array(ARMS * 150)
    rewards = np.where(arms == "a", 0.5, steps / 300) + 0.05 * rng.normal(size=300)
    ask = (lambda value: np.array([value])) if way == "arrays" else (lambda value: {"t": value})
    if way == "fit":
        agent.fit(pd.DataFrame({"t": values}), arms, rewards)
    for value, arm, reward in zip(values, arms, rewards, strict=True) if way != "fit" else ():
        agent.update(agent.choose(ask(value), available=[arm]), reward)
    agent = bb.Agent(bb.LinTS()).fit(agent.to_log()) if way == "log" else reloaded(agent)
    for chooser in (agent, agent.snapshot()):
        assert chooser.probabilities(ask(values[10]))[0] > 0.99
        assert chooser.probabilities(ask(values[-1]))[1] > 0.99


def test_nor_does_it_for_unnamed_arms_that_have_a_constant_or_in_an_evaluation():
    rng = np.random.default_rng(0)
    agent = bb.Agent(bb.Greedy())
    for ages in rng.uniform(0, 3600, (100, 2)):
        decision = agent.choose([[1.7e9 - age, 1] for age in ages], propensity=True)
        agent.update(decision, ages[decision.arm] / 3600)
    assert agent.choose([[1.7e9 - 100, 1], [1.7e9 - 200, 1]]).arm == 1
    with warnings.catch_warnings(action="ignore"):
        assert bb.evaluate(agent.to_log(), bb.Greedy())["ess"]["dr"] > 80


def test_only_context_is_flattened():
    frame = pd.DataFrame({"arm": ['{"size": 1}', '{"size": 2}'], "reward": 1, "user": '{"age": 3}'})
    log = bb.read_log(frame, context="user.age")
    assert (log.arms, log.schema.names) == (tuple(frame.arm), ("user.age",))


def test_an_agent_that_was_fitted_on_dsjson_takes_the_same_objects(tmp_path):
    def context(tier):
        arms = [
            {"Page": {"topic": "art", "tags": ["new"]}},
            {"Page": {"topic": "cars", "v": [0.5]}},
        ]
        return {"User": {"tier": tier, "geo": {"far": 1}}, "_multi": arms}

    events = [
        {"_label_cost": -int((tier == "gold") == arm), "_labelIndex": arm, "c": context(tier)}
        for tier in ("gold", "plain")
        for arm in (0, 1)
    ]
    (tmp_path / "log.dsjson").write_text("\n".join(map(json.dumps, events * 10)))
    log = bb.read_log(tmp_path / "log.dsjson")
    agent = bb.Agent(bb.Greedy()).fit(log)
    gold = context("gold")
    merged = [{"User": gold["User"], **arm} for arm in gold["_multi"]]
    for asked in (gold, {"c": gold}, merged, pd.json_normalize(merged)):
        np.testing.assert_array_equal(encoded(agent, [asked]), log.features([0]))
    assert [agent.choose(context(tier)).arm for tier in ("gold", "plain")] == [1, 0]
