import numpy as np
import pytest

from crossmode.analyses.jobs import model_table
from crossmode.errors import InvalidInputError
from crossmode.execution.threads import local_work
from tests.support.associate_jobs import (
    AGE,
    BASE,
    CONFOUNDS,
    GROUP,
    GROUP_CONFOUND,
    LABELS,
    WITH_Y,
    N,
    X,
    Y,
    datasets,
    every_method,
    everything,
    repeated,
    spec_of,
)
from tests.support.association import column, correlations, label, planted, residuals
from tests.support.studies import apply_to, dataset_from, dataset_of, plan_job, run_job, subject_ids


def assert_same_tables(ours, theirs, **tolerance):
    for name in (ours.keys() | theirs.keys()) - {"rows", "labels"}:
        for field in ours[name].schema:
            left, right = (each[name][field.name].to_pylist() for each in (ours, theirs))
            if field.type == "double":
                left, right = np.array([left, right], dtype=float)
                np.testing.assert_allclose(left, right, **tolerance, err_msg=f"{name}.{field.name}")
            else:
                assert left == right


@every_method
def test_results_depend_on_neither_threads_nor_the_order_of_a_files_rows(name):
    first = run_job(everything(name), **datasets())
    order = np.random.default_rng(0).permutation(N)
    shuffled = dataset_of(X[order], ids=[subject_ids(N)[row] for row in order])
    with local_work(threads=3) as work:
        second = run_job(first.provenance.spec, work, **datasets() | {"x": shuffled})
    assert second.provenance.spec == first.provenance.spec
    assert_same_tables(first.tables, second.tables, rtol=1e-9, atol=1e-12)


@every_method
def test_the_planted_component_passes_with_all_of_its_columns_filled(name):
    tables = run_job(everything(name) | {"permutations": 99}, **datasets()).tables
    assert tables["components"]["p_value"][0].as_py() <= 0.05
    assert not any(values.null_count for values in tables["x_weights"][:60].columns)
    weights = {
        key: column(tables["x_weights"], key) for key in ("loading_low", "loading", "loading_high")
    }
    assert (np.diff(list(weights.values()), axis=0) > 0).all()
    if name != "pca":
        assert tables["components"]["cv_p_value"][0].as_py() <= 0.05


@every_method
def test_the_stored_model_gives_the_training_subjects_their_scores(name):
    spec = spec_of(name, permutations=0, bootstraps=0, **CONFOUNDS)
    result = run_job(spec, **datasets())
    request = {key: spec[key] for key in ("x", "y", "groups", "confounds") if key in spec}
    reversed_x = dataset_of({f"v{j}": X[:25, j] for j in reversed(range(80))})
    found = apply_to(result.models[0], request, **datasets() | {"x": reversed_x}).tables
    for side in ["x_score", "y_score"][: 1 + ("y" in spec)]:
        projected = found["predictions"][side].to_numpy().reshape(25, -1)
        np.testing.assert_allclose(projected, column(result.tables["scores"], side)[:25], atol=1e-8)
    exported = model_table(result.models[0], "saliences")
    assert exported.equals(result.tables["x_weights"].select(exported.column_names))


def test_a_model_that_standardises_within_groups_asks_for_them():
    model = run_job(spec_of("pls in groups", bootstraps=0), **datasets()).models[0]
    with pytest.raises(InvalidInputError, match="'g0', 'g1', 'g2'"):
        apply_to(model, {"x": {"dataset": "x"}}, **datasets())


@every_method
def test_constant_and_duplicate_columns_and_gaps_break_nothing(name):
    x, y = X.copy(), Y.copy()
    x[:, 1], x[:, 2], x[:, 3], x[5, 4], y[:, 3] = 7.3, np.arange(N) == 0, x[:, 5], np.nan, y[:, 2]
    tables = run_job(everything(name) | {"permutations": 99}, **datasets(x, y)).tables
    weights = {row["variable"]: row for row in tables["x_weights"][:20].to_pylist()}
    assert [weights["v1"][key] for key in ("salience", "bootstrap_ratio", "p_value")] == [0, 0, 1]
    assert weights["v3"]["bootstrap_ratio"] == pytest.approx(weights["v5"]["bootstrap_ratio"])
    assert None not in weights["v2"].values()


@pytest.mark.parametrize("name", ["pls", "cca", "task_pls"])
@pytest.mark.parametrize(("offset", "unit"), [(1e6, 1), (0, 1e-8)])
def test_huge_offsets_and_tiny_units_lose_no_accuracy(name, offset, unit):
    plain, moved = (
        run_job(spec_of(name), **datasets(x, y)).tables["x_weights"]
        for x, y in ((X, Y), (X * unit + offset, Y * unit + offset))
    )
    assert_same_tables({"x": plain}, {"x": moved}, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("unit", [1e-13, 1e7])
def test_the_two_blocks_of_wide_multiblock_pls_may_have_very_different_units(unit):
    x = np.hstack([X, planted(N, 100, 4)[0]])
    plain, moved = (
        run_job(spec_of("multiblock_pls"), **datasets(each)).tables for each in (x, x * unit)
    )
    for tables in (plain, moved):
        del tables["scores"], tables["cv_scores"], tables["design_scores"]
    assert_same_tables(plain, moved, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(("n", "p", "q"), [(60, 1, 1), (60, 30, 1), (12, 30, 40), (5, 3, 2)])
@pytest.mark.parametrize("method", ["pls", "cca"])
def test_one_column_and_more_scores_than_subjects_work(method, n, p, q):
    x, y = planted(n, p, q)
    spec = BASE | WITH_Y | {"method": method, "cv": {"scheme": "leave_one_out"}}
    tables = run_job(spec, **datasets(x, y)).tables
    expected = correlations(
        column(tables["scores"], "x_score"), column(tables["scores"], "y_score")
    )
    assert tables["components"]["correlation"][0].as_py() == pytest.approx(expected[0, 0])
    assert -1 <= tables["components"]["cv_correlation"][0].as_py() <= 1


@pytest.mark.parametrize(
    ("fields", "draws"),
    [({}, 200), ({"cv": {"splits": 3}}, 250), ({"cv_permutations": 30}, 30), ({"cv": None}, None)],
)
def test_held_out_scores_are_tested_unless_cv_is_null(fields, draws):
    result = run_job(spec_of("pls", permutations=250, bootstraps=0, **fields), **datasets())
    assert result.provenance.spec["cv_permutations"] == draws
    assert result.tables["components"]["cv_p_value"][0].as_py() == (draws and 1 / (draws + 1))


def test_too_few_subjects_for_the_default_cv_leave_it_out_and_say_so():
    few = datasets(X[:4], Y[:4])
    result = run_job(spec_of("pls"), **few)
    assert result.provenance.spec["cv"] is None
    assert any("no cross-validation. Too few subjects" in notice for notice in result.notices)
    with pytest.raises(InvalidInputError, match="Too few subjects"):
        plan_job(spec_of("pls", cv={"splits": 2}), **few)


def test_held_out_scores_that_never_vary_have_no_correlation():
    tables = run_job(spec_of("pls"), **datasets(1.0 + (np.arange(N) == 0)[:, None])).tables
    assert tables["components"]["cv_p_value"].to_pylist() == [None]


def test_subjects_are_held_out_where_the_sites_are_also_a_confound():
    spec = spec_of("pls", clusters=label("group"), bootstraps=0, **GROUP_CONFOUND)
    roles = run_job(spec | {"cv": {"splits": 4}}, **datasets()).tables["splits"]["role"]
    held_out = np.reshape(roles.to_pylist(), (4, N)) == "test"
    assert [set(GROUP[rows]) for rows in held_out] == [{0, 1, 2}] * 4
    with pytest.raises(InvalidInputError, match="held out whole"):
        plan_job(spec | {"cv": {"scheme": "leave_one_out"}}, **datasets())


def test_subjects_are_held_out_where_the_sites_are_the_groups():
    spec = spec_of("pls in groups", clusters=label("group"), bootstraps=0)
    assert run_job(spec, **datasets()).tables["components"]["cv_correlation"][0].as_py() > 0.5
    by_site = run_job(spec | {"cv": {"scheme": "leave_one_out"}}, **datasets())
    assert any("no `cv_correlation`" in notice for notice in by_site.notices)


def test_groups_of_two_are_tested_exactly():
    labels = dataset_of({"group": ["a", "a", "b", "b"]})
    result = run_job(spec_of("task_pls"), x=dataset_of(X[:4]), labels=labels)
    assert len(result.tables["nulls"]) == 15
    assert any("only 16 rearrangements" in notice for notice in result.notices)


def test_components_that_fail_have_weights_but_no_p_values():
    tables = run_job(
        spec_of("pls", components=4, permutations=199), **datasets(*planted(N, 80, 4))
    ).tables
    assert tables["components"]["p_value"].to_pylist()[:2] == [0.005, 0.005]
    assert np.isnan(column(tables["x_weights"], "q_value")).all(axis=0).tolist() == [0, 0, 1, 1]
    assert np.isfinite(column(tables["x_weights"], "loading_ratio")).all()


def test_seeds_leave_x_and_a_region_is_the_mean_of_its_columns():
    seeded = run_job(spec_of("seed_pls"), **datasets()).tables
    y = np.column_stack([X[:, 0], X[:, 70:].mean(axis=1)])
    expected = np.linalg.svdvals(correlations(y, X[:, 1:70]))
    np.testing.assert_allclose(seeded["components"]["singular_value"], expected)
    assert seeded["x_weights"]["variable"][0].as_py() == "v1"


@pytest.mark.parametrize("cells", [LABELS["group"], GROUP])
def test_pls_da_takes_its_label_as_y_or_as_groups(cells):
    data = datasets(labels=dataset_of({"group": cells}))
    as_y = BASE | {"method": "pls_da", "y": {"dataset": "labels"}}
    ours, theirs = (run_job(spec, **data).tables for spec in (as_y, spec_of("pls_da")))
    assert_same_tables(ours, theirs)
    expected = np.linalg.svdvals(correlations(np.eye(3)[GROUP], X))[:2]
    np.testing.assert_allclose(ours["components"]["singular_value"], expected)


def test_cca_of_wide_x_is_reduced_to_a_tenth_of_the_subjects_and_says_so():
    plan = plan_job(spec_of("cca"), **datasets())
    assert plan.provenance.spec["x_reduction"] == 6
    assert any("first 6 principal components" in notice for notice in plan.notices)


@pytest.mark.parametrize("centring", ["within_group", "within_condition", "grand", "interaction"])
def test_each_centring_removes_its_own_effects(centring):
    spec = spec_of("task_pls", conditions=label("condition"), centring=centring, components=1)
    tables = run_job(spec, **repeated()).tables
    by_subject = X.reshape(20, 3, -1)[:, [1, 2, 0]]
    means = np.array([by_subject[:8].mean(axis=0), by_subject[8:].mean(axis=0)])
    group, condition, grand = (means.mean(axis, keepdims=True) for axis in (1, 0, (0, 1)))
    removed = {"within_group": group, "within_condition": condition, "grand": grand}
    centred = (means - removed.get(centring, group + condition - grand)).reshape(6, -1)
    singular = np.linalg.svdvals(centred)
    np.testing.assert_allclose(tables["components"]["singular_value"], singular[singular > 1e-9])
    cells = tables["design_scores"].to_pydict()
    assert cells["cell"][:4] == ["a, mid", "a, post", "a, pre", "b, mid"]
    np.testing.assert_allclose(cells["centred_score"], centred @ tables["x_weights"]["salience"])
    assert (np.diff([cells[f"mean_{end}"] for end in ("low", "score", "high")], axis=0) > 0).all()


@pytest.mark.parametrize(
    ("atlas", "name_column"),
    [
        ("atlaspack/atlas-4S156Parcels_dseg.tsv", "label"),
        ("templateflow/*100Parcels7Networks_dseg.tsv", "name"),
        ("templateflow/*100Parcels7Networks_dseg.tsv", "index"),
    ],
)
def test_real_atlas_tables_sort_edges_into_network_blocks(shared_data, atlas, name_column):
    table = dataset_from(next((shared_data / "lab-files").glob(atlas)))
    regions = table.cells(name_column)
    rows, columns = np.tril_indices(len(regions), -1)
    x, y = planted(20, len(rows), 2)
    edges = {f"{regions[a]}~{regions[b]}": v for a, b, v in zip(rows, columns, x.T, strict=True)}
    spec = spec_of("pls", networks={"dataset": "atlas"}, permutations=0, bootstraps=5)
    tables = run_job(spec, **datasets(edges, y, atlas=table)).tables
    blocks = {(b["network_a"], b["network_b"]): b for b in tables["network_weights"].to_pylist()}
    # Schaefer's 100 regions have 17 in the visual network: the first 9 of one side, 8 of the other.
    visual = [*range(9), *range(50, 58)]
    inside = np.isin(rows, visual) & np.isin(columns, visual)
    assert blocks["Vis", "Vis"]["n_variables"] == 17 * 16 / 2
    loadings = tables["x_weights"]["loading"].to_numpy()
    assert blocks["Vis", "Vis"]["loading"] == pytest.approx(loadings[inside].mean())
    assert sum(block["n_variables"] for block in blocks.values()) == len(rows)


@pytest.mark.parametrize("name", ["network", "lobe"])
def test_a_network_table_may_list_plain_variables(name):
    atlas = dataset_of({"variable": ["v0", "v1", "v2"], name: ["a", "a", "b"]}, ids=None)
    result = run_job(
        spec_of("pls", networks={"dataset": "atlas"}, components=1), **datasets(atlas=atlas)
    )
    assert result.tables["network_weights"]["n_variables"].to_pylist() == [2, 1]
    assert any("'v3'" in notice and "want of a network" in notice for notice in result.notices)


def test_confounds_are_removed_from_both_sides():
    tables = run_job(spec_of("pls", **CONFOUNDS), **datasets()).tables
    expected = np.linalg.svdvals(correlations(residuals(Y, AGE), residuals(X, AGE)))
    np.testing.assert_allclose(tables["components"]["singular_value"], expected)
