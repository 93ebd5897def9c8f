"""From a spec's `cv` to its splits, with the defaults filled in and the impossible refused."""

import numpy as np
import pyarrow as pa

from crossmode.analyses.spec import CrossValidation
from crossmode.analyses.tidy import tidy
from crossmode.core.arrays import Indices
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.splits import Split, kfold_splits, leave_one_out, shuffle_splits
from crossmode.data.subjects import Factor, Subjects
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

MANY_SUBJECTS = 5_000
# Beyond those that the intercept and the confounds use up.
FEWEST_FREE_ROWS = 3
TRAINING_NAMES = {"train", "training", "discovery"}
TEST_NAMES = {"test", "testing", "val", "valid", "validation", "holdout", "replication"}
SETTINGS = {
    "shuffle": {"splits", "test_fraction", "stratify"},
    "kfold": {"splits", "repeats", "stratify"},
    "leave_one_out": set(),
    "custom": {"folds"},
}


def design_splits(
    cv: CrossValidation,
    subjects: Subjects,
    seed: int,
    limits: Limits,
    strata: Indices | None = None,
) -> tuple[CrossValidation, list[Split]]:
    """`strata` are balanced over the test sets, unless the spec names a label of its own."""
    units = independent_units(subjects)
    n_units = int(units.max()) + 1
    cv = _filled(cv, subjects, n_units)
    _refuse_confounded_clusters(cv, subjects)
    if n_units < (sets := max(2, cv.splits or 2) if cv.scheme == "kfold" else 2):
        kind = "clusters" if subjects.clusters else "subjects"
        raise InvalidInputError(
            f"Too few {kind}: {n_units} cannot be split into {sets} separate sets. Use fewer "
            "folds or more data.",
            "cv",
        )
    if cv.stratify:
        strata = subjects.factors["cv.stratify"].codes
    if cv.scheme == "custom":
        folds = subjects.factors["cv.folds"]
        _refuse_too_many(len(folds.levels), subjects, limits)
        splits = _own_folds(folds, units, subjects)
    else:
        _refuse_too_many((cv.splits or n_units) * (cv.repeats or 1), subjects, limits)
        if cv.splits is None:
            splits = leave_one_out(units)
        elif cv.test_fraction is None:
            splits = kfold_splits(units, cv.splits, seed, cv.repeats or 1, strata)
        else:
            splits = shuffle_splits(units, cv.splits, cv.test_fraction, seed, strata)
    _refuse_small_training_sets(splits, subjects)
    return cv, splits


def independent_units(subjects: Subjects) -> Indices:
    """Number the sets of rows that a split must keep whole.

    These are the outermost clusters that are not also a confound, or else the subjects.
    """
    cluster = next((c for c in subjects.clusters if not _confound_within(c, subjects)), None)
    if cluster is None:
        return subjects.subject
    # A subject who was seen in two clusters ties them together.
    return linked(cluster.codes, subjects.subject)


def linked(sets: Indices, other_sets: Indices) -> Indices:
    """Number the smallest sets of rows that keep the sets of both numberings whole."""
    units = sets
    while not np.array_equal(tied := least_in(least_in(units, other_sets), sets), units):
        units = tied
    return np.unique(units, return_inverse=True)[1]


def splits_table(splits: list[Split], subjects: Subjects) -> pa.Table:
    table = tidy({"split": range(1, len(splits) + 1), "row": subjects.keys}, {})
    held_out = np.zeros((len(splits), subjects.n_rows), dtype=np.int8)
    for number, split in enumerate(splits):
        held_out[number, split.test] = 1
    return table.append_column(
        "role", pa.DictionaryArray.from_arrays(held_out.ravel(), ["train", "test"])
    )


def _filled(cv: CrossValidation, subjects: Subjects, n_units: int) -> CrossValidation:
    given = {name for name, value in cv if value is not None} - {"scheme"}
    usual = ["kfold", "shuffle"] if subjects.n_subjects > MANY_SUBJECTS else ["shuffle", "kfold"]
    fitting = (scheme for scheme in [*usual, "custom"] if given <= SETTINGS[scheme])
    likeliest = next(fitting, usual[0])
    scheme: str = cv.scheme or likeliest
    if stray := given - SETTINGS[scheme]:
        raise InvalidInputError(
            f"The scheme '{scheme}' does not take {listing(sorted(stray))}. Remove that, or choose "
            "another scheme.",
            f"cv.{min(stray)}",
        )
    if scheme == "custom" and cv.folds is None:
        raise InvalidInputError("The scheme 'custom' needs `folds`, a label.", "cv.folds")
    if scheme == "kfold" and cv.splits == 1:
        raise InvalidInputError("The scheme 'kfold' needs at least 2 splits, not 1.", "cv.splits")
    defaults: dict[str, dict[str, float]] = {
        "shuffle": {"splits": cv.splits or 100, "test_fraction": cv.test_fraction or 0.25},
        "kfold": {"splits": cv.splits or min(10, n_units), "repeats": cv.repeats or 1},
    }
    return cv.model_copy(update={"scheme": scheme, **defaults.get(scheme, {})})


def least_in(values: Indices, sets: Indices) -> Indices:
    """For each row, the least value among the rows of its set."""
    least = np.full(sets.max() + 1, values.max())
    np.minimum.at(least, sets, values)
    return least[sets]


def _confound_within(held_out: Factor, subjects: Subjects) -> str | None:
    """A categorical confound whose every level lies inside one level of `held_out`."""
    confounds, schema = subjects.confounds, subjects.inputs.confounds
    for variable in np.unique(confounds.variable[confounds.indicator]):
        members = confounds.values[:, confounds.variable == variable].T == 1
        if len(members) > 1 and all(len(np.unique(held_out.codes[rows])) <= 1 for rows in members):
            return schema.variables[int(variable)]
    return None


def _refuse_confounded_clusters(cv: CrossValidation, subjects: Subjects) -> None:
    if cv.scheme == "custom":
        held_out = [subjects.factors["cv.folds"]]
    else:
        held_out = subjects.clusters[:1] if cv.scheme == "leave_one_out" else subjects.clusters[-1:]
    for factor in held_out:
        if confound := _confound_within(factor, subjects):
            raise InvalidInputError(
                f"'{factor.name}' is held out whole, so the effect of the confound '{confound}' on "
                "a test set can never be learned from its training set. Use it either as a "
                "confound or to split by.",
                "confounds",
            )


def _own_folds(folds: Factor, units: Indices, subjects: Subjects) -> list[Split]:
    if len(folds.levels) < 2:
        raise InvalidInputError(
            f"'{folds.name}' has the single value {listing(folds.levels)}; folds need two or more.",
            "cv.folds",
        )
    if len(torn := np.flatnonzero(least_in(folds.codes, units) != folds.codes)):
        raise InvalidInputError(
            f"The folds in '{folds.name}' part {listing(subjects.keys['id'].take(torn).unique())} "
            "from other rows of the same subject or cluster, which would leak into the test set. "
            "Give each subject and cluster one fold.",
            "cv.folds",
        )
    names = [level.casefold() for level in folds.levels]
    trains, tests = ([name in roles for name in names] for roles in (TRAINING_NAMES, TEST_NAMES))
    if not any(trains):
        return leave_one_out(folds.codes)
    if len(names) > 2 or not any(tests):
        raise InvalidInputError(
            f"'{folds.name}' has the values {listing(folds.levels)}. Give either 'train' and "
            "'test', or folds that are each tested in turn. Tuning makes its own validation sets "
            "from the training rows.",
            "cv.folds",
        )
    return [Split.holding_out(folds.codes == tests.index(True))]


def _refuse_too_many(count: int, subjects: Subjects, limits: Limits) -> None:
    most = min(limits.max_resamples, limits.max_result_rows // subjects.n_rows)
    if count > most:
        raise InvalidInputError(
            f"{count:,} splits of {subjects.n_rows:,} rows are past the limit of {most:,}. Ask for "
            "fewer, for example with the scheme 'kfold'.",
            "cv.splits",
        )


def _refuse_small_training_sets(splits: list[Split], subjects: Subjects) -> None:
    smallest = min(len(split.train) for split in splits)
    confound_rank = ConfoundCoding.fit(subjects.confounds).rank
    if smallest < (needed := 1 + confound_rank + FEWEST_FREE_ROWS):
        because = f", since the confounds use up {confound_rank}" if confound_rank else ""
        raise InvalidInputError(
            f"Too few subjects: {subjects.n_subjects} are usable, which leaves a training set of "
            f"{smallest} rows, and at least {needed} are needed{because}. Add subjects, or hold "
            "out fewer.",
            "cv",
        )
