"""What both analyses say of a job: who took part, how the data were prepared and split."""

from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from crossmode.analyses.result import Result
from crossmode.analyses.spec import AnalysisSpec, CrossValidation
from crossmode.data.blocks import as_list
from crossmode.data.geometry import Edges
from crossmode.report.parts import Listing
from crossmode.report.rows import Rows
from crossmode.report.wording import NO_VALUE, counted, names, sentences, series, short, when

KEYS = ("id", "session", "run", "condition")
MOST_REASONS, MOST_IDS = 12, 10


def key_columns(rows: Rows) -> list[str]:
    return [column for column in KEYS if rows.has(column)]


def inclusion(result: Result) -> str:
    rows = Rows(result.tables["rows"])
    used, subjects = len(rows.where(used=True)), counted(result.n_subjects, "subject")
    whose = f"{used:,} rows from {subjects}" if used != result.n_subjects else subjects
    if used == len(rows):
        return f"The analysis used {whose}. Nobody was left out."
    return f"The analysis used {whose}, and left out {len(rows) - used:,} of {len(rows):,} rows."


def left_out(result: Result) -> Listing | None:
    rows = Rows(result.tables["rows"]).where(used=False)
    keys, by_reason = key_columns(rows), defaultdict(list)
    for row in rows.records():
        by_reason[row["reason"]].append("/".join(filter(None, map(row.get, keys))) or NO_VALUE)
    if not by_reason:
        return None
    reasons = sorted(by_reason.items(), key=lambda item: -len(item[1]))
    if rest := [name for _, ids in reasons[MOST_REASONS:] for name in ids]:
        reasons = [*reasons[:MOST_REASONS], ("other reasons", rest)]
    return Listing(
        "Rows that were left out",
        [
            {
                "Reason": short(why, 160),
                "Rows": f"{len(ids):,}",
                "Who": names([*dict.fromkeys(ids)], MOST_IDS),
            }
            for why, ids in reasons
        ],
        "The job’s table “rows” accounts for every input row.",
    )


def measurements(result: Result, count: int | None) -> str:
    """X in words. Its width is unknown once a job's models are deleted."""
    geometry = result.geometry
    noun = "measurement"
    if isinstance(geometry, Edges):
        noun = "connection"
    elif geometry and geometry.kind == "voxels" and not geometry.times:
        noun = "voxel"
    return counted(count, noun) if count else f"the {noun}s"


def sample(result: Result) -> str:
    rows = Rows(result.tables["rows"])
    used = len(rows.where(used=True))
    asides = [f"{used:,} observations"] if used != result.n_subjects else []
    if used < len(rows):
        asides.append(f"{len(rows) - used:,} of {len(rows):,} input rows were excluded")
    return counted(result.n_subjects, "subject") + when(asides, f" ({'; '.join(asides)})")


def confound_names(result: Result, spec: AnalysisSpec) -> str:
    if result.models:
        return names(result.models[0].card.inputs.confounds.variables, 12)
    listed = [[] if block.exclude else block.columns or [] for block in as_list(spec.confounds)]
    return names([name for each in listed for name in each], 12) if all(listed) else "the confounds"


def preparation(result: Result, spec: AnalysisSpec, sides: str) -> str:
    extras = ["their squares"] * spec.confound_squares
    extras += ["their pairwise products"] * spec.confound_interactions
    terms = confound_names(result, spec) + when(extras, f", with {series(extras)},")
    gaps = any("of X have missing cells" in note for note in result.notices)
    filled = "values" if spec.missing == "impute" else when(gaps, "measurements")
    return sentences(
        when(filled, f"Missing {filled} were filled with means."),
        when(spec.confounds, f"The effects of {terms} were regressed out of {sides}."),
    )


def n_splits(result: Result) -> int:
    return len(Rows(result.tables["splits"]).distinct("split"))


def splitting(result: Result, spec: AnalysisSpec, strata: str | None = None) -> str:
    """The cross-validation as a noun phrase. `strata` is what is balanced by default."""
    cv, clusters = spec.cv or CrossValidation(), [short(c.column) for c in as_list(spec.clusters)]
    count = n_splits(result)
    if cv.scheme == "leave_one_out":
        unit = f"one level of {clusters[0]}" if clusters else "one subject"
        return f"cross-validation that left out {unit} at a time ({count:,} folds)"
    if cv.folds:
        return f"{counted(count, 'predefined test set')} from the column “{short(cv.folds.column)}”"
    if cv.test_fraction:
        scheme = f"{counted(count, 'random split')} with {100 * cv.test_fraction:.3g}% held out"
    else:
        repeats = when((cv.repeats or 1) > 1, f", repeated {cv.repeats} times")
        scheme = f"{cv.splits}-fold cross-validation{repeats}"
    if strata := cv.stratify.column if cv.stratify else strata:
        scheme += f", stratified by {short(strata)}"
    if clusters:
        whole = next((c for depth, c in enumerate(clusters) if _kept_whole(result, depth)), None)
        scheme += f", keeping subjects with the same {whole or clusters[-1]} together"
    return scheme


def _kept_whole(result: Result, depth: int) -> bool:
    """Whether no split parts a cluster at this depth. One that is also a confound is parted."""
    labels, splits = Rows(result.tables["labels"]), Rows(result.tables["splits"])
    cluster = np.unique(labels.values(f"clusters.{depth}"), return_inverse=True)[1]
    tested = np.asarray(pc.equal(splits.table["role"], "test")).reshape(-1, len(labels))
    return not any(np.isin(cluster[test], cluster[~test]).any() for test in tested)


def software(result: Result) -> str:
    provenance = result.provenance
    version = provenance.versions["crossmode"]
    return f"The analysis was run in crossmode {version} with random seed {provenance.seed}."
