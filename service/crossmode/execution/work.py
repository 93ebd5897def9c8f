"""Where a job's parallel work goes, as the settings say."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec

from crossmode.core.parallel import Work
from crossmode.errors import CrossmodeError
from crossmode.execution.threads import local_work
from crossmode.settings import Settings


@contextmanager
def configured_work(settings: Settings, report: Callable[[float], None]) -> Iterator[Work]:
    with local_work(settings.limits, report, settings.threads) as work:
        if settings.dask_scheduler is None:
            yield work
            return
        if find_spec("distributed") is None:
            raise CrossmodeError(
                "CROSSMODE_DASK_SCHEDULER is set, but Dask is not installed. Install crossmode "
                "with its `dask` extra."
            )
        from crossmode.execution.cluster import dask_executor

        with dask_executor(settings.dask_scheduler) as executor:
            yield replace(work, executor=executor)
