import numpy as np
import pytest

from tests.support.association import label, planted
from tests.support.studies import dataset_of, run_job


@pytest.mark.parametrize("p", [12, 100, 400])
@pytest.mark.parametrize(
    "fields",
    [
        {"method": "pls"},
        {"method": "pca", "y": None},
        {"method": "multiblock_pls", "groups": label("group")},
    ],
    ids=lambda fields: fields["method"],
)
def test_the_order_of_the_columns_changes_no_null_draw(fields, p):
    x, y = planted(40, p, 4)
    spec = {"analysis": "associate", "x": {"dataset": "x"}, "y": {"dataset": "y"}}
    spec |= {"permutations": 30, "bootstraps": 0, **fields}
    labels = dataset_of({"group": ["a", "b"] * 20})
    first, second = (
        run_job(spec, x=dataset_of(x[:, order]), y=dataset_of(y[:, order]), labels=labels)
        for order in (slice(None), slice(None, None, -1))
    )
    np.testing.assert_allclose(*(each.tables["nulls"]["statistic"] for each in (first, second)))
