"""Where computations run: threads, child processes and Dask."""
