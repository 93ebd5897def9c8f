import numpy as np
import pandas as pd
import pytest

from crossmode.data.ranges import column_ranges


@pytest.mark.parametrize("shape", [(1, 1), (70_000, 5), (40, 60_000), (900, 400)])
@pytest.mark.parametrize("share_missing", [0, 1e-4, 0.3])
def test_ranges_are_those_that_pandas_finds(shape, share_missing):
    random = np.random.default_rng(0)
    values = np.where(random.random(shape) < share_missing, np.nan, random.normal(size=shape))
    values[:, shape[1] // 2] = np.nan
    frame = pd.DataFrame(values)
    np.testing.assert_array_equal(column_ranges(values), [frame.count(), frame.min(), frame.max()])
