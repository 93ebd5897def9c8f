import numpy as np
import pytest

from tests.support.prediction import predict_job, study

BY_PERSON = {"dataset": "o", "column": "person"}


def notices_with(words, *data, **fields):
    return [notice for notice in predict_job(*data, **fields).notices if words in notice]


@pytest.mark.parametrize("p", [10, 300])
def test_one_row_under_two_ids_is_named_unless_clusters_tie_them(p):
    x, y = study(40, p, 2)
    x[::5, p // 2] = np.nan
    assert not notices_with("same X", x, y, ["ridge"])
    x[30] = x[5]
    (notice,) = notices_with("same X", x, y, ["ridge"])
    assert "'s00005', 's00030'" in notice
    person = {"person": [f"p{5 if row == 30 else row}" for row in range(40)]}
    assert not notices_with("same X", x, y, ["ridge"], others=person, clusters=BY_PERSON)


def test_subjects_who_agree_on_a_few_ratings_are_no_copies():
    x = np.random.default_rng(0).integers(2, size=(200, 10)).astype(float)
    assert len(np.unique(x, axis=0)) < 200
    assert not notices_with("same X", x, study(200, 10, 2)[1], ["ridge"])


def test_a_score_that_is_in_x_in_other_units_is_traced_to_its_column():
    x, y = study(80, 30, 2)
    assert not notices_with("almost perfectly", x, y, ["auto"])
    x[:, 17] = 12 * y[:, 1]
    (notice,) = notices_with("almost perfectly", x, y, ["pls", "auto"])
    assert "predicts 'y1' almost perfectly from 'x17' alone" in notice
