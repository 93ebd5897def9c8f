"""Wait for a job to change, holding neither a thread nor a database connection."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from anyio import to_thread

from crossmode.api.service import Service
from crossmode.store.jobs import read_job
from crossmode.store.queue import ACTIVE, progress_topic
from crossmode.store.resources import Record

# A notification can be lost, as when its sender is killed just after a commit.
RECHECK_SECONDS = 5


async def watch(
    service: Service, project: str, job_id: str, seconds: float, progress: bool = False
) -> AsyncGenerator[Record]:
    """The job now, and whenever it may have changed, until it ends or the time is up."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()
    deadline = loop.time() + seconds
    topics = [job_id, progress_topic(job_id)] if progress else [job_id]
    with service.listener.subscribed(topics, partial(loop.call_soon_threadsafe, changed.set)):
        while True:
            changed.clear()
            job = await to_thread.run_sync(read_job, service.store, project, job_id)
            yield job
            left = deadline - loop.time()
            if job["status"] not in ACTIVE or left <= 0 or service.listener.stopping.is_set():
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(left, RECHECK_SECONDS))
