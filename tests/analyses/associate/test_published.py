"""Results of other software: the Rotman PLS toolbox, and UCLA's worked example of CCA."""

import numpy as np
import pytest
from pymatreader import read_mat

from tests.support.association import column, label
from tests.support.studies import dataset_from, dataset_of, run_job

ROTMAN = [
    "behaviour_1group",
    "behaviour_3groups",
    "meancentred_3groups",
    "meancentred_3groups_small",
    "meancentred_3groups_3conditions",
]


def rotman_job(file, components):
    result = file.get("result") or file["results"]
    x = np.vstack(file.get("datamat_lst", file.get("datamat")))
    sizes, conditions = np.atleast_1d(file["num_subj_lst"]).astype(int), int(file["num_cond"])
    # Rows are subject within condition within group. The ids sort them quite differently.
    rows = [
        (f"s{97 - subject}x{group}", f"g{group}", f"c{condition}")
        for group, size in enumerate(sizes)
        for condition in range(conditions)
        for subject in range(size)
    ]
    ids, groups, condition = zip(*rows, strict=True)
    keys = {"ids": ids, **({"condition": condition} if conditions > 1 else {})}
    behaviour = "stacked_behavdata" in result
    spec = {
        "analysis": "associate",
        "method": "pls" if behaviour else "task_pls",
        "x": {"dataset": "x"},
        "groups": label("group"),
        "components": components,
        "test": "rotated",
        "permutation_indices": {"dataset": "permutations"},
        "bootstrap_indices": {"dataset": "bootstraps"},
        "bootstrap_includes_sample": behaviour,
    }
    datasets = {
        "x": dataset_of(x, **keys),
        "labels": dataset_of({"group": groups}, **keys),
        "permutations": dataset_of(result["perm_result"]["permsamp"], ids=None),
        "bootstraps": dataset_of(result["boot_result"]["bootsamp"], ids=None),
    }
    if behaviour:
        spec["y"], datasets["y"] = (
            {"dataset": "y"},
            dataset_of(result["stacked_behavdata"], ids, "y"),
        )
    if conditions > 1:
        spec["conditions"] = label("condition")
    return run_job(spec, **datasets).tables


@pytest.mark.parametrize("name", ROTMAN)
def test_a_job_reproduces_the_rotman_toolbox(shared_data, name):
    file = read_mat(shared_data / "rotman" / f"{name}.mat")
    expected = file.get("result") or file["results"]
    count = int((expected["s"] > 1e-4).sum())
    tables = rotman_job(file, count)

    u = column(tables["x_weights"], "salience")
    signs = np.sign((u * expected["u"][:, :count]).sum(axis=0))
    np.testing.assert_allclose(tables["components"]["singular_value"], expected["s"][:count], 1e-5)
    np.testing.assert_allclose(u * signs, expected["u"][:, :count], atol=3e-5)
    v = column(tables["y_weights"], "salience")
    np.testing.assert_allclose(v * signs, expected["v"][:, :count], atol=3e-5)
    permutations = expected["perm_result"]
    counts = tables["components"]["p_value"].to_numpy() * (permutations["num_perm"] + 1) - 1
    np.testing.assert_allclose(counts, permutations["sp"][:count], atol=1e-6)
    np.testing.assert_allclose(
        column(tables["x_weights"], "bootstrap_ratio") * signs,
        expected["boot_result"]["compare_u"][:, :count],
        rtol=1e-4,
        atol=3e-4,
    )


def test_cca_reproduces_the_textbook_correlations_and_wilks_lambda(shared_data):
    students = dataset_from(shared_data / "textbook" / "mmreg.csv")
    spec = {
        "analysis": "associate",
        "method": "cca",
        "x": {"dataset": "students", "columns": students.columns[:3]},
        "y": {"dataset": "students", "columns": students.columns[3:]},
        "bootstraps": 0,
    }
    components = run_job(spec, students=students).tables["components"]
    correlations = [0.4640861, 0.1675092, 0.1039911]
    np.testing.assert_allclose(components["singular_value"], correlations, atol=1e-7)
    np.testing.assert_allclose(components["correlation"], correlations, atol=1e-7)
    np.testing.assert_allclose(
        components["wilks_lambda"], [0.7543611, 0.9614300, 0.9891858], atol=1e-7
    )
    # Rao's F approximation gives 7e-28, 0.003 and 0.091.
    np.testing.assert_allclose(components["p_value"], [0.001, 0.003, 0.091], rtol=0.25, atol=0.005)
