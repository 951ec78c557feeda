"""One writer at a time. Readers take no lock."""

import errno
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from objrec_gpu.core.errors import BusyError

if TYPE_CHECKING:
    import filelock

log = logging.getLogger(__name__)

_LOCK, _MARKER, _HOLDER = "writer.lock", "writer.marker", "writer.txt"
LOCK_FILES = (_LOCK, _MARKER, _HOLDER)


@contextmanager
def writing(index: Path, wait: bool) -> Iterator[None]:
    """Hold the index's lock. It clears by itself when its holder dies."""
    try:
        lock = _acquire(index, wait=False)
    except TimeoutError:
        holder = "another process"
        with suppress(OSError):
            holder = (index / _HOLDER).read_text() or holder
        if not wait:
            raise BusyError(f"{index} is being written by {holder}. Try again later, or pass wait=true.") from None
        log.info("Waiting for %s to finish with %s.", holder, index)
        lock = _acquire(index, wait=True)
    try:
        with suppress(OSError):  # on a full disk, `remove` should still get its chance
            started = datetime.now().isoformat(" ", "seconds")
            (index / _HOLDER).write_text(f"process {os.getpid()} on {socket.gethostname()}, since {started}")
        yield
    finally:
        (index / _HOLDER).unlink(missing_ok=True)
        lock.release()


def _acquire(index: Path, wait: bool) -> "filelock.BaseFileLock":
    import filelock  # slow to import, and readers need none

    lock: filelock.BaseFileLock = filelock.FileLock(index / _LOCK, blocking=wait)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        # NFS without its lock service still creates files exclusively.
        lock = filelock.SoftFileLock(index / _MARKER, blocking=wait)
        lock.acquire()
    return lock
