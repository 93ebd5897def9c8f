"""The task of an import: fetch from a source, read the files, and publish the dataset."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from crossmode.platforms.catalogue import importer
from crossmode.platforms.fetching import Fetching
from crossmode.platforms.specs import IMPORTS
from crossmode.store import datasets
from crossmode.store.resources import Record
from crossmode.worker.attempt import Attempt

FETCHING_SHARE = 0.8


def run_import(attempt: Attempt) -> None:
    store, claim = attempt.store, attempt.claim
    # Checked again, since the operator may have withdrawn the source while the job waited.
    fetch = importer(store.settings, claim.project, IMPORTS.validate_python(claim.request))
    with datasets.new_folder(store, claim.job_id) as folder:
        with TemporaryDirectory(dir=folder) as scratch:
            fetching = Fetching(
                folder,
                Path(scratch),
                store.settings.limits,
                lambda done: attempt.report(FETCHING_SHARE * done),
            )
            description = datasets.read_into(folder, fetch(fetching))
        description["notices"] += fetching.notices

        def add(connection: Connection) -> Record:
            datasets.add_dataset(connection, claim.project, description)
            return {"dataset": description["id"], "notices": description["notices"]}

        attempt.publish(add)
