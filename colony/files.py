"""Reads files within a size limit, writes them durably, and finds those that Colony ships."""

import os
import secrets
from pathlib import Path
from typing import BinaryIO

from colony.errors import ColonyError

MB = 1024 * 1024


def read_text(path: Path, limit: int) -> str:
    """Returns the text of a UTF-8 file of at most `limit` bytes, with Unix line ends."""
    try:
        with path.open("rb") as file:
            return read_stream(file, limit, str(path), "Shorten it.").replace("\r", "\n")
    except OSError as error:
        raise ColonyError(f"Cannot read {path}: {error.strerror}.") from error


def read_stream(stream: BinaryIO, limit: int, name: str, if_too_long: str) -> str:
    """Returns the text of a UTF-8 stream of at most `limit` bytes, with LF in place of CRLF.

    An error starts with `name`, and gives `if_too_long` as the fix for a longer stream.
    """
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise ColonyError(f"{name} is too long; the limit is {limit / MB:g} MB.", if_too_long)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise ColonyError(
            f"{name} is not UTF-8 text (byte {error.start}).", "Save it as UTF-8."
        ) from error


def write_atomic(path: Path, data: bytes, *, durable: bool = True, mode: int = 0o666) -> None:
    """Replaces the file in one step, so that readers see the old content or the new.

    If `durable`, the same holds after a loss of power.
    """
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        _create(draft, data, mode, sync=durable)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def write_synced(path: Path, data: bytes) -> None:
    """Creates the file, which must not exist, and waits until its content is on disk."""
    _create(path, data, 0o666, sync=True)


def sync_folder(folder: Path) -> None:
    """Waits until the folder's list of names is on disk, which makes a rename in it durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _create(path: Path, data: bytes, mode: int, *, sync: bool) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def shipped(name: str) -> Path:
    """Returns the folder `prompts` or `skills` that comes with Colony.

    It is inside the package in a wheel, and beside it in a checkout.
    """
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
