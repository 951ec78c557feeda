"""Writing files so that a crash leaves the old content or the new, never a part."""

import errno
import os
import threading
from pathlib import Path

from objrec_gpu.core.errors import ObjrecError

PARTIAL = ".objrec-partial"


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f"{path.name}.{threading.get_native_id()}{PARTIAL}")
    try:
        path.parent.mkdir(exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise ObjrecError(
            f"{path}: cannot be written: {error.strerror}. The index keeps its last commit; run again to resume."
        ) from error


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # some network drives cannot sync a folder
                raise
        finally:
            os.close(descriptor)
