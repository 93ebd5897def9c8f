"""Limits on input, all set above real use. Each is also a CROSSMODE_* setting."""

import os

from pydantic import BaseModel, PositiveInt

GIB = 2**30


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 16 * GIB
    max_expanded_bytes: PositiveInt = 64 * GIB
    max_cells: PositiveInt = 1_000_000_000
    max_columns: PositiveInt = 2_000_000
    max_archive_members: PositiveInt = 200_000
    max_scores: PositiveInt = 10_000
    max_confound_terms: PositiveInt = 2_000
    max_resamples: PositiveInt = 100_000
    max_result_rows: PositiveInt = 100_000_000
    max_job_memory_bytes: PositiveInt = 16 * GIB


def available_cores() -> int:
    """The cores that this process may use, which under Slurm are fewer than the machine's."""
    return os.process_cpu_count() or 1
