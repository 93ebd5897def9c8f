import numpy as np
import pytest

from crossmode.report.citations import references
from crossmode.report.figures import reporter_of
from crossmode.report.wording import number, p_equals, series, short, two_lines
from tests.support.report_cases import (
    SPECS,
    associate,
    columns,
    datasets,
    label,
    predict,
    result_of,
)
from tests.support.studies import dataset_of, run_job, subject_ids


def finding_of(case):
    result = result_of(case)
    return reporter_of(result).finding(result)


def methods_of(result):
    return reporter_of(result).methods(result)


@pytest.mark.parametrize(
    ("case", "verdict", "headline"),
    [
        (
            "predict",
            "found",
            "2 of 3 scores can be predicted in new subjects, beyond the confounds",
        ),
        ("predict null", "none", "There is no evidence that any of the 3 scores"),
        ("predict permuted", "found", "“memory” can be predicted"),
        ("predict too few permutations", "unclear", "The evidence is mixed"),
        ("predict leave one out", "found", "2 of 3 scores"),
        ("predict one test set", "unclear", "cannot tell"),
        ("classify", "found", "1 of 2 targets"),
        ("classify leave one out", "unclear", "cannot tell"),
        ("pls", "found", "One component shows a link between the connections and the scores. Held"),
        ("pls null", "none", "No component passes"),
        ("pls untested", "unclear", "No component was tested"),
        ("pls too few permutations", "unclear", "too few permutations"),
        ("pls rotated", "unclear", "the rotated test, which often passes false ones"),
        ("cca", "found", "between the voxels and the scores, beyond the confounds"),
        ("pca", "found", "One component shows structure"),
        ("pls_da", "found", "between the classes"),
        ("task_pls", "found", "between the conditions within a group"),
        ("contrast_pls", "found", "One contrast shows"),
    ],
)
def test_the_headline_says_what_was_planted_and_no_more_than_was_tested(case, verdict, headline):
    finding = finding_of(case)
    assert headline in finding.headline
    assert finding.verdict == verdict


def test_only_the_planted_scores_are_marked_as_predicted():
    scores = finding_of("predict").listings[0]
    assert [scores.rows[place]["Score"] for place in scores.marked] == ["memory", "speed"]
    assert "no such evidence for luck" in finding_of("predict").paragraphs[0]


def test_a_strong_effect_that_two_folds_cannot_show_is_not_called_weak():
    result = run_job(predict(y=["memory"], cv={"scheme": "kfold", "splits": 2}), **datasets())
    (row,), finding = result.tables["summary"].to_pylist(), reporter_of(result).finding(result)
    assert row["r2_low"] < 0 < 0.3 < row["r2"]
    assert f"an R² of up to {row['r2_high']:.2f} fits" in finding.paragraphs[-1]
    assert "weak" not in finding.paragraphs[-1]


def test_only_the_planted_variables_are_said_to_carry_a_component():
    text = finding_of("pls").paragraphs[0]
    assert "3 of 36 connections, 1 of 6 network averages and 2 of 3 Y variables" in text
    assert "memory" in text
    assert "luck" not in text


def test_a_component_that_failed_is_given_no_variables():
    text = " ".join(finding_of("pls null").paragraphs)
    assert "which could be chance" in text
    assert not any(name in text for name in ("memory", "speed", "luck"))


def test_the_numbers_in_the_finding_are_those_of_the_tables():
    row = next(
        row
        for row in result_of("predict leave one out").tables["summary"].to_pylist()
        if row["target"] == "memory"
    )
    expected = f"{row['r2']:.2f}, 95% interval {row['r2_low']:.2f} to {row['r2_high']:.2f}"
    assert expected in finding_of("predict leave one out").paragraphs[0]


@pytest.mark.parametrize(
    ("case", "said", "unsaid"),
    [
        (
            "predict",
            [
                "36 connections in 88 subjects (2 of 90 input rows were excluded)",
                "The effects of age",
                "rank 2, a ridge penalty of 10",
                "12 random splits with 25% held out",
                "20, 40 and 60 training rows",
            ],
            ["permutation", "Hoerl"],
        ),
        ("predict permuted", ["39 permutations", "the same site together"], ["regressed out"]),
        (
            "predict leave one out",
            ["one subject at a time (90 folds)", "pooled"],
            ["random splits"],
        ),
        ("predict one test set", ["1 predefined test set"], ["Confidence intervals"]),
        ("classify", ["5-fold cross-validation, stratified by diagnosis"], ["Pearson"]),
        ("pls", ["99 permutations", "40 bootstrap samples", "5-fold", "5 random splits"], []),
        ("pls untested", ["were not tested"], ["permutation", "bootstrap", "cross-validation"]),
        ("cca", ["X was then reduced to 8 principal components", "Wilks"], ["Y was then"]),
        ("task_pls", ["3 groups (hand) and 2 conditions", "99 sign flips"], ["permutations"]),
        ("sparse_pls", ["X (0.3 times", "Y (tuned"], []),
    ],
)
def test_the_methods_describe_the_spec_that_ran(case, said, unsaid):
    text = methods_of(result_of(case))
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


def test_the_methods_count_the_permutations_that_a_small_design_allows():
    few = {"dataset": "noise", "where": {"id": [f"s0000{number}" for number in range(4)]}}
    spec = associate(y=["memory"], bootstraps=0) | {"x": few}
    # Four subjects have 4! orders, one of which is the sample's own.
    assert "with 23 permutations" in methods_of(run_job(spec, **datasets()))


def test_the_methods_survive_the_deletion_of_a_jobs_models():
    result = run_job(predict(confounds=columns("age")), **datasets())
    result.models.clear()
    assert "from the connections in 88 subjects" in methods_of(result)
    assert "The effects of age" in methods_of(result)


def test_the_references_are_the_works_that_the_text_cites():
    entries = references(methods_of(result_of("predict permuted")))
    assert [entry.split(",")[0] for entry in entries] == ["Benjamini", "Hoerl", "Nadeau", "Rahim"]


def test_rounding_hides_neither_a_sign_nor_a_small_p_value():
    assert [number(value) for value in (0.004, -0.004, -0.5, None)] == [
        "0.004",
        "−0.004",
        "−0.50",
        "–",
    ]
    assert p_equals(1 / 1001).split() == ["p", "<", "0.001"]


def test_long_names_and_lists_keep_their_ends():
    assert short("start_" + "x" * 100 + "_end", 20) == "start_xx…xxxx_end"
    assert two_lines("working_memory_total", 18) == "working_memory_\ntotal"
    assert series([*"abcde"], 2) == "a, b and 3 more"


def test_a_link_that_only_held_out_subjects_show_is_not_called_absent():
    """One strong factor in X and in Y, unrelated, outweighs a weak link that is real."""
    random = np.random.default_rng(0)
    trait, x_factor, y_factor = np.linalg.qr(random.normal(size=(200, 3)))[0].T[..., None] * 14
    x = random.normal(size=(200, 300)) + np.hstack([x_factor.repeat(298, 1), trait, trait]) * 2
    y = np.hstack([(y_factor + 0.08 * x_factor).repeat(9, 1), trait])
    y = y + 0.1 * random.normal(size=y.shape)
    spec = associate("x", permutations=199, bootstraps=0, cv={}) | {"y": {"dataset": "y"}}
    result = run_job(spec, x=dataset_of(x), y=dataset_of(y, prefix="y"))
    finding = reporter_of(result).finding(result)
    assert finding.verdict == "unclear"
    assert "No component passes the test, yet component 2 correlates" in finding.headline


def finding_for(spec, **data):
    result = run_job(spec, **(datasets() | data))
    return reporter_of(result).finding(result)


def test_a_class_that_test_sets_lack_does_not_make_a_constant_guess_a_finding():
    """Always naming the first class has a recall of 1 and 0 on the two that are present."""
    labels = dataset_of({"sex": ["f", "m"] * 44 + ["f", "other"], "fold": [*"aabbcc"] * 15})
    spec = predict("noise", y=["sex"], models=[{"method": "rrr"}], cv={"folds": label("fold")})
    finding = finding_for(spec, scores=labels)
    assert finding.listings[0].rows[0]["Chance"] == f"{(1 / 2 + 1 / 2 + 1 / 3) / 3:.2f}"
    assert finding.verdict == "none"


def test_trying_many_labels_on_noise_is_seldom_called_a_finding():
    """With each label at its own 95% interval, about 4 in 10 of these would be."""
    verdicts = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        labels = {f"l{number}": random.choice(["a", "b"], 90).tolist() for number in range(30)}
        spec = predict("noise", y=labels, cv={"splits": 20})
        data = {"noise": dataset_of(random.normal(size=(90, 30))), "scores": dataset_of(labels)}
        verdicts.append(finding_for(spec, **data).verdict)
    assert verdicts.count("found") <= 1


def test_one_test_set_is_credited_with_no_interval_and_no_comparison():
    models = [{"method": "ridge"}, {"method": "ols"}]
    finding = finding_for(predict(cv={"folds": label("fold")}, permutations=99, models=models))
    assert "Bold: R² lies above 0 and q ≤ 0.05" in finding.listings[0].note
    assert "cannot tell whether it is reliably ahead" in finding.paragraphs[1]


def test_contrasts_that_holms_adjustment_could_never_pass_are_not_called_absent():
    """29 draws allow p = 1/30, which two contrasts double."""
    finding = finding_for(SPECS["contrast_pls"] | {"permutations": 29, "bootstraps": 0})
    assert "too few permutations" in finding.headline


def test_a_sparse_component_of_noise_is_called_absent():
    spec = associate("noise", method="sparse_pls", bootstraps=0, penalty=0.3)
    assert finding_for(spec).verdict == "none"


@pytest.mark.parametrize(("confounds", "whole"), [(None, "site"), (columns("site"), "family")])
def test_the_methods_name_the_clusters_that_were_really_held_out(confounds, whole):
    families = dataset_of({"family": [f"f{number // 3}" for number in range(90)]})
    spec = predict(clusters=[label("site"), label("family", "families")], confounds=confounds)
    text = methods_of(run_job(spec, **datasets(), families=families))
    assert f"the same {whole} together" in text


def test_the_methods_say_that_missing_measurements_were_filled():
    values = np.random.default_rng(0).normal(size=(90, 4))
    values[3, 1] = np.nan
    text = methods_of(run_job(predict("gappy"), **datasets(), gappy=dataset_of(values)))
    assert "Missing measurements were filled with means" in text
    assert "Missing" not in methods_of(result_of("predict null"))


def test_a_label_that_the_headline_counts_is_named_however_many_come_before_it():
    labels = {f"l{number}": ["a", "b"] * 45 for number in range(16)}
    labels["diagnosis"] = datasets()["scores"].cells("diagnosis")
    finding = finding_for(predict(y=labels), scores=dataset_of(labels))
    assert "classifies diagnosis" in finding.paragraphs[0]
    assert finding.listings[0].rows[0]["Label"] == "diagnosis"


@pytest.mark.parametrize(
    ("centring", "verdict", "compared"),
    [
        ("within_group", "none", "between the conditions within a group"),
        ("interaction", "none", "between the conditions that depends on the group"),
        ("within_condition", "found", "between the groups within a condition"),
        ("grand", "found", "between the cells of the design"),
    ],
)
def test_a_difference_that_the_centring_removed_is_not_called_absent(centring, verdict, compared):
    values = np.random.default_rng(0).normal(size=(180, 12)) + 3 * (np.arange(180) % 3)[:, None]
    task = dataset_of(values, subject_ids(90) * 2, condition=["rest"] * 90 + ["task"] * 90)
    finding = finding_for(SPECS["task_pls"] | {"centring": centring, "bootstraps": 0}, task=task)
    assert (finding.verdict, compared in finding.headline) == (verdict, True)


def test_too_few_held_out_permutations_neither_confirm_a_component_nor_refute_it():
    finding = finding_for(associate(bootstraps=0, cv_permutations=9))
    assert (finding.verdict, "eld-out" in finding.headline) == ("found", False)
