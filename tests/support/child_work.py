"""Functions for child processes to run, which must be able to import them."""

import os
import signal
import time

import numpy as np
import psutil


def halfway(parent, value):
    parent.report(0.5)
    return value


def throw(parent, error):
    raise error


def sleep(parent):
    time.sleep(600)


def own_pid(store):
    return os.getpid()


def hoard(store, n_bytes):
    held = np.ones(n_bytes, np.uint8)
    time.sleep(600)
    return held


def die(store):
    os.kill(os.getpid(), signal.SIGKILL)


def add_up(parent, path, mmap_mode):
    values = np.load(path, mmap_mode=mmap_mode)
    total = float(values.sum())
    # Until the parent has had several looks at the memory.
    for _ in range(6):
        time.sleep(0.06)
        parent.report(1)
    return total


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
