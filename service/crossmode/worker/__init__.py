"""Workers claim jobs, run each in a child process, and publish the results."""
