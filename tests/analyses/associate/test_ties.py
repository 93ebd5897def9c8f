import numpy as np

from crossmode.report.figures import reporter_of
from tests.support.associate_jobs import N, datasets, spec_of
from tests.support.association import column
from tests.support.studies import dataset_of, run_job


def two_components(second):
    """The first 20 columns of X go with two scores, and the next 20 with two others."""
    rng = np.random.default_rng(0)
    latent = np.linalg.qr(rng.normal(size=(200, 2)))[0] * 200**0.5 * [1.5, 1.5 * second]
    x, y = rng.normal(size=(200, 100)), rng.normal(size=(200, 6))
    x[:, :40] += latent.repeat(20, axis=1)
    y[:, :4] += latent.repeat(2, axis=1)
    return run_job(spec_of("pls", bootstraps=100), x=dataset_of(x), y=dataset_of(y, prefix="y"))


def test_components_of_equal_strength_say_so_and_name_the_variables_that_they_share():
    result = two_components(second=1)
    assert result.tables["components"]["tie"].to_pylist()[:3] == [1, 1, None]
    assert any("Components 1 and 2 are so close" in notice for notice in result.notices)
    found = column(result.tables["x_weights"], "joint_q_value")[:, 0] <= 0.05
    assert found[:40].all()
    assert found[40:].sum() <= 5
    first = reporter_of(result).finding(result).paragraphs[0]
    assert "Components 1 and 2 are too close in strength" in first
    assert f"together involve {found.sum()} of 100" in first


def test_components_that_stand_apart_have_no_joint_test():
    result = two_components(second=0.4)
    assert column(result.tables["x_weights"], "q_value").shape[1] == 2
    assert "joint_q_value" not in result.tables["x_weights"].column_names


def test_a_component_spread_thinly_over_x_says_why_no_variable_passes():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(N, 1))
    x = rng.normal(size=(N, 3000)) + 0.05 * y
    result = run_job(spec_of("pls", bootstraps=100), **datasets(x, y))
    assert any("spread over many variables" in notice for notice in result.notices)
