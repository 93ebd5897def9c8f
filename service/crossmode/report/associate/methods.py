"""The methods paragraph of an `associate` job, from the spec that it ran with."""

from crossmode.analyses.associate import Spec
from crossmode.analyses.associate.spec import METHODS
from crossmode.analyses.result import Result
from crossmode.data.blocks import as_list
from crossmode.report import study
from crossmode.report.associate.evidence import Evidence
from crossmode.report.citations import Work
from crossmode.report.wording import counted, names, sentences, series, short, when

SOURCES = {
    **dict.fromkeys(
        ("pls", "seed_pls", "task_pls", "contrast_pls"), f"{Work.MCINTOSH}; {Work.KRISHNAN}"
    ),
    "multiblock_pls": Work.KRISHNAN,
    "cca": Work.HOTELLING,
    "sparse_pls": Work.WITTEN,
}
CENTRINGS = {
    "within_group": "each group’s mean over conditions",
    "within_condition": "the mean over groups",
    "grand": "the grand mean",
    "interaction": "the main effects of group and condition",
}


def methods(result: Result) -> str:
    evidence = Evidence(result)
    spec = evidence.spec
    what, source = METHODS[spec.method].title, SOURCES.get(spec.method)
    cited = when(source, f" ({source})")
    y = _other_side(evidence)
    return sentences(
        f"We applied {what}{cited} to {study.measurements(result, evidence.n_variables)} (X)"
        f"{when(y, f' and {y} (Y)')} in {study.sample(result)}.",
        _cells(evidence),
        study.preparation(result, spec, "X and Y" if y else "X"),
        _decomposition(evidence),
        _test(evidence),
        _bootstrap(evidence),
        _validation(evidence),
        study.software(result),
    )


def _other_side(evidence: Evidence) -> str:
    spec = evidence.spec
    variables = evidence.rows("y_weights").distinct("variable")
    if evidence.has("design_scores"):
        cells = set(evidence.rows("design_scores").distinct("cell"))
        variables = [name for name in variables if name not in cells]
    if spec.method == "pls_da":
        return f"the indicators of {len(variables)} classes"
    noun = "seed" if spec.seeds else "score"
    return (
        names(variables, 8)
        if len(variables) <= 8 and not spec.seeds
        else counted(len(variables), noun)
    )


def _cells(evidence: Evidence) -> str:
    spec = evidence.spec
    if spec.method == "pls_da" or not (spec.groups or spec.conditions):
        return ""
    scores = evidence.rows("scores", component=1)
    parts = [
        f"{counted(len(scores.distinct(noun)), noun)} ({short(label.column)})"
        for noun, label in (("group", spec.groups), ("condition", spec.conditions))
        if label and scores.has(noun)
    ]
    return f"The design had {series(parts)}."


def _decomposition(evidence: Evidence) -> str:
    spec = evidence.spec
    scaled = "standardised" if spec.scale else "centred"
    within = when(spec.groups or spec.conditions, " within each cell of the design")
    products = f"{'correlations' if spec.scale else 'covariances'} of X with Y"
    means = f"cell means of X, less {CENTRINGS[spec.centring or 'grand']}"
    match spec.method:
        case "pca":
            return f"X was {scaled} and submitted to singular value decomposition."
        case "cca":
            return sentences(f"Variables were {scaled}.", _reductions(evidence))
        case "sparse_pls" | "sparse_cca":
            return f"Variables were {scaled}{within}. {_sparsity(spec)}"
        case "contrast_pls":
            contrasts = counted(len(evidence.components), "contrast")
            of = "cell means of X" if evidence.compares_means else products + within
            return f"We applied {contrasts}, each scaled to unit length, to the {of}."
        case "task_pls":
            matrix = f"{means},"
        case "multiblock_pls":
            matrix = (
                f"{means}, stacked with the {products}{within} and scaled to rows of unit length,"
            )
        case _:
            matrix = products + ("" if spec.method == "pls_da" else within)
    return f"The {matrix} were submitted to singular value decomposition."


def _reductions(evidence: Evidence) -> str:
    spec = evidence.spec
    widths = evidence.n_variables, len(evidence.rows("y_weights", component=1))
    reduced = zip("XY", (spec.x_reduction, spec.y_reduction), widths, strict=True)
    penalised = (("X", spec.alpha), ("Y", spec.alpha_y))
    return sentences(
        *(
            f"{side} was then reduced to {counted(kept, 'principal component')}."
            for side, kept, width in reduced
            if kept and kept < width
        ),
        *(f"A ridge penalty of {alpha:g} was put on {side}." for side, alpha in penalised if alpha),
    )


def _sparsity(spec: Spec) -> str:
    def strength(penalty: float | None) -> str:
        if penalty is None:
            return "tuned by cross-validation"
        return f"{penalty:g} times the least that selects nothing"

    return (
        f"An ℓ1 penalty was put on the weights of X ({strength(spec.penalty)}) and of Y "
        f"({strength(spec.y_penalty)})."
    )


def _test(evidence: Evidence) -> str:
    spec, noun = evidence.spec, evidence.noun
    if not evidence.tested:
        return f"The {noun}s were not tested for significance."
    sequential = spec.test == "sequential"
    flips = sequential and (
        evidence.has("design_scores") or spec.method in ("pls_da", "contrast_pls")
    )
    kind = "sign flip" if flips and not spec.permutation_indices else "permutation"
    draws = counted(evidence.n_draws(), f"{when(spec.permutation_indices, 'supplied ')}{kind}")
    if spec.clusters and not spec.permutation_indices:
        draws += f" that respected {names([label.column for label in as_list(spec.clusters)])}"
    return f"We tested the {noun}s at the {spec.level:g} level with {draws}, {_how_tested(spec)}."


def _how_tested(spec: Spec) -> str:
    if spec.test == "same_index":
        return "comparing each singular value with the permuted one of the same rank"
    if spec.test == "rotated":
        return "comparing each singular value with its permuted one along the observed Y saliences"
    if spec.method == "contrast_pls":
        return f"and adjusted the p-values for their number ({Work.HOLM})"
    if spec.method == "pca":
        how = "comparing each singular value with the largest one after each column was shuffled"
    elif spec.method == "cca":
        statistic = "the largest root" if spec.alpha or spec.alpha_y else "Wilks’ Λ"
        how = f"one at a time, by {statistic} of the remaining variates (after {Work.WINKLER})"
    elif spec.method.startswith("sparse"):
        how = "one at a time, in subjects that had no part in selecting the variables"
    else:
        how = "one at a time, by the largest singular value that the earlier components left"
    return f"{how}; no p-value was allowed to fall below an earlier one"


def _bootstrap(evidence: Evidence) -> str:
    spec, weights = evidence.spec, evidence.rows("x_weights")
    own = "each variable’s correlation with its own side’s score"
    if not spec.bootstraps:
        return f"We report loadings ({own})."
    samples = counted(
        spec.bootstraps, f"{when(spec.bootstrap_indices, 'supplied ')}bootstrap sample"
    )
    if not spec.bootstrap_indices:
        samples += when(spec.groups or spec.method == "pls_da", " drawn within groups")
        samples += when(spec.clusters, ", respecting the clusters")
    samples += when(spec.bootstrap_includes_sample, ", with the sample itself as one more")
    if not spec.bootstrap_loadings:
        return f"The stability of the saliences was measured by bootstrap ratios from {samples}."
    if spec.variable_test == "loading":
        test = (
            f"its loading over the bootstrap standard deviation, read as a z-score ({Work.KEBETS})"
        )
    else:
        whose = "the score" if spec.method == "pca" else "the other side’s score"
        test = f"Fisher’s z of its correlation with {whose}, over its bootstrap standard error"
    which = "that passed" if evidence.tested else "described"
    return sentences(
        f"Confidence intervals for the loadings ({own}) came from {samples}.",
        when(
            weights.has("q_value"),
            f"For each {evidence.noun} {which}, every variable was tested by {test}, with the "
            f"false discovery rate controlled at 5% ({Work.BENJAMINI}).",
        ),
        when(
            weights.has("joint_q_value"),
            "Components of nearly equal strength were also aligned by Procrustes rotation in each "
            "sample and tested together, with Bonferroni’s adjustment.",
        ),
        when(
            evidence.has("network_weights"),
            f"Loadings were also averaged by network in each bootstrap sample (after {Work.KEBETS})"
            f"{when(weights.has('q_value'), ', and the averages were tested likewise')}.",
        ),
    )


def _validation(evidence: Evidence) -> str:
    spec = evidence.spec
    halves = (
        f"Reliability was the absolute correlation between the saliences of two halves of the "
        f"subjects, averaged over {counted(spec.split_half, 'random split')}."
    )
    if not spec.cv:
        return when(spec.split_half, halves)
    return sentences(
        f"Generalisation was assessed by {study.splitting(evidence.result, spec)}: the model and "
        "its preprocessing were fitted to the training set, and X and Y scores were correlated in "
        "the test set.",
        when(
            evidence.has("cv_nulls"),
            "That correlation was tested by rerunning all splits under the null hypothesis "
            f"{evidence.n_draws('cv_nulls'):,} times.",
        ),
        when(spec.split_half, halves),
    )
