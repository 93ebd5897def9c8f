"""Errands that open datasets: checking a spec, and applying a model to new subjects."""

from crossmode.analyses.jobs import Plan, apply_model, prepare
from crossmode.analyses.spec import AnalysisSpec, NewSubjects
from crossmode.report.table_files import records
from crossmode.store.database import Store
from crossmode.store.datasets import catalogue
from crossmode.store.idempotency import Once
from crossmode.store.models import read_model
from crossmode.store.predictions import add_prediction
from crossmode.store.resources import Record


def check(store: Store, project: str, spec: AnalysisSpec) -> Record:
    """What is known of a job before it runs."""
    plan = prepare(spec, catalogue(store, project), store.settings.limits)
    return _known(plan) | {"inputs": list(plan.provenance.datasets)}


def dry_run(store: Store, project: str, spec: AnalysisSpec) -> Record:
    plan = prepare(spec, catalogue(store, project), store.settings.limits)
    subjects = plan.subjects
    unused = subjects.rows.filter(~subjects.rows["used"].to_numpy()).drop_columns("used")
    return _known(plan) | {
        "n_rows": subjects.n_rows,
        "n_features": subjects.x.shape[1],
        "targets": subjects.inputs.y.variables,
        "confounds": subjects.inputs.confounds.variables,
        "subjects": list(dict.fromkeys(row["id"] for row in records(subjects.keys))),
        "n_left_out": len(unused),
        "left_out": records(unused),
        "memory_bytes": plan.design.memory_bytes,
    }


def _known(plan: Plan) -> Record:
    n_subjects = plan.subjects.n_subjects
    return {"spec": plan.provenance.spec, "n_subjects": n_subjects, "notices": plan.notices}


def predict(store: Store, once: Once, model_id: str, request: Record) -> str:
    """The id of the stored prediction."""
    if earlier := once.earlier(store):
        return earlier
    _, model = read_model(store, once.project, model_id)
    subjects = NewSubjects.model_validate(request)
    findings = apply_model(model, subjects, catalogue(store, once.project))
    return add_prediction(store, once, model_id, request, findings)
