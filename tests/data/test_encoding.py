import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.schema import Schema

FRAME = pd.DataFrame({"age": [20, 40, None], "city": ["Rome", None, "Oslo"]})


def test_matches_scikit_learn():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(5, 3, 50), "c": rng.choice(list("abc"), 50)})
    numbers = StandardScaler().fit_transform(frame[["x"]])
    categories = OneHotEncoder(sparse_output=False).fit_transform(frame[["c"]])
    np.testing.assert_allclose(Schema.fit(frame).encode(frame), np.hstack([numbers, categories]))


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.convert_dtypes(), FRAME.astype({"city": "category"})]
)
def test_missing_cells_get_an_indicator(frame):
    schema = Schema.fit(frame)
    assert schema.names == ("age", "age is missing", "city=Oslo", "city=Rome", "city is missing")
    assert schema.encode(frame).tolist() == [[-1, 0, 0, 1, 0], [1, 0, 0, 0, 1], [0, 1, 1, 0, 0]]


def test_later_frames_use_what_was_fitted_and_unseen_categories_are_zeros():
    later = pd.DataFrame({"extra": [1], "city": ["Lima"], "age": [50]})
    assert Schema.fit(FRAME).encode(later).tolist() == [[2, 0, 0, 0, 0]]


def test_a_level_matches_whatever_type_holds_it():
    schema = Schema.fit(pd.DataFrame({"doors": ["2", "more"]}))
    assert schema.encode(pd.DataFrame({"doors": [2, None]})).tolist() == [[1, 0], [0, 0]]


def test_constant_columns_are_zero_and_empty_ones_are_left_out():
    frame = pd.DataFrame({"tenth": [0.1] * 7, "zero": 0, "empty": np.nan})
    schema = Schema.fit(frame)
    assert schema.names == ("tenth", "zero")
    assert not schema.encode(frame).any()


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_infinite_numbers_are_refused_with_their_place(value):
    frame = FRAME.assign(age=[1, 2, value])
    for use in (Schema.fit, Schema.fit(FRAME).encode):
        with pytest.raises(InputError, match=r"column 'age' has .* at row 2"):
            use(frame)


def test_a_later_frame_must_fit_the_schema():
    schema = Schema.fit(FRAME)
    with pytest.raises(InputError, match="lacks the column 'city'"):
        schema.encode(FRAME[["age"]])
    with pytest.raises(InputError, match="column 'age' has 'old' at row 0"):
        schema.encode(FRAME.assign(age="old"))


def test_ids_are_left_out():
    frame = pd.DataFrame({"id": [f"user{i}" for i in range(500)]})
    with pytest.warns(UserWarning, match="'id' has 500 different values"):
        assert Schema.fit(frame).encode(frame).shape == (500, 0)


def test_categories_that_recur_are_kept_as_far_as_there_is_room():
    frame = pd.DataFrame({"town": [f"town{i}" for i in range(300)] * 3 + ["town299", "once"]})
    assert len(Schema.fit(frame).names) == 300
    with pytest.warns(UserWarning, match="the 180 rarest"):
        names = Schema.fit(frame, most=120).names
    assert len(names) == 120
    assert "town=town299" in names


def test_survives_json():
    schema = Schema.fit(FRAME)
    again = Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))
    assert (again, hash(again)) == (schema, hash(schema))
