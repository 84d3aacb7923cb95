import os
import select


def ends(pid, patience=60):
    """Whether a process ends. One that was just killed takes a moment to."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    with os.fdopen(handle):
        return bool(select.select([handle], [], [], patience)[0])
