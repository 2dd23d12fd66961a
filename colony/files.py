"""Bounded reads and durable writes."""

import os
import secrets
from pathlib import Path

from colony.errors import ColonyError

MB = 1024 * 1024


def read_text(path: Path, limit: int) -> str:
    """A file that a person wrote, of at most `limit` bytes."""
    try:
        if (size := path.stat().st_size) > limit:
            raise ColonyError(
                f"{path} is {size / MB:.1f} MB; the limit is {limit / MB:g} MB.", "Shorten it."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ColonyError(
            f"{path} is not UTF-8 text (byte {error.start}).", "Save it as UTF-8."
        ) from error
    except OSError as error:
        raise ColonyError(f"Cannot read {path}: {error.strerror}.") from error


def write_atomic(path: Path, data: bytes, *, durable: bool = True, mode: int = 0o666) -> None:
    """Readers see the old file or the new one. If `durable`, so does a machine that lost power."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def shipped(name: str) -> Path:
    """`prompts` or `skills`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
