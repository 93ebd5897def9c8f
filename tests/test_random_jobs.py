"""Features crossed at random: a job is refused at submission, or all of it works."""

import os

import numpy as np
import pyarrow as pa
import pytest

from crossmode.analyses.jobs import model_table, model_table_names
from crossmode.core.parallel import Work
from crossmode.errors import InvalidInputError
from crossmode.report.document import render_report
from tests.support.random_jobs import random_job
from tests.support.studies import apply_to, plan_job

SEEDS = range(int(os.environ.get("RANDOM_JOBS", "60")))


def planned(seed):
    spec, datasets = random_job(seed)
    try:
        return plan_job(spec, **datasets), spec, datasets
    except InvalidInputError:
        return None, spec, datasets


def assert_finite(tables):
    for name, table in tables.items():
        for field, column in zip(table.schema, table.columns, strict=True):
            if pa.types.is_floating(field.type):
                assert np.isfinite(column.drop_null()).all(), (name, field.name)


def check(seed):
    plan, spec, datasets = planned(seed)
    if plan is None:
        return None
    result = plan.run(Work())
    assert_finite(result.tables)
    if spec["analysis"] == "predict":
        assert result.tables["predictions"]["predicted"].null_count == 0
    assert plan_job(result.provenance.spec, **datasets).provenance.spec == result.provenance.spec
    request = {
        name: spec[name] for name in ("x", "y", "confounds", "groups", "conditions") if name in spec
    }
    for model in result.models:
        names = model_table_names(spec["analysis"])
        assert_finite({name: model_table(model, name) for name in names})
        applied = apply_to(model, request, **datasets)
        assert_finite(applied.tables)
        assert applied.tables["predictions"]["predicted"].null_count == 0
    return result


def test_most_random_specs_are_accepted():
    assert sum(planned(seed)[0] is not None for seed in SEEDS) > 0.6 * len(SEEDS)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_accepted_spec_gives_finite_tables_a_usable_model_and_a_report(seed):
    if result := check(seed):
        assert "<rare>" not in render_report(result)
