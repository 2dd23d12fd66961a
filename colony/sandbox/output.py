"""A process's output in bounded memory, however much there is."""

from collections.abc import Iterator, Sequence

from colony.sandbox.secrets import mask

# Kept beyond a limit until after masking, so that the cut does not leave half of a secret.
MARGIN = 8192


class Tail:
    """The last `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self._data += data
        del self._data[: -self._limit - MARGIN]

    def text(self, secrets: Sequence[str]) -> str:
        masked = mask(self._data.decode(errors="replace"), secrets)
        return masked.encode()[-self._limit :].decode(errors="ignore")


class Lines:
    """Regroups chunks into blocks of whole lines. A line loses what is past `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit + MARGIN
        self._open = bytearray()

    def add(self, data: bytes) -> Iterator[str]:
        end, newline, rest = data.partition(b"\n")
        self._open += end[: max(self._limit - len(self._open), 0)]
        if newline:
            yield from self.finish()
            whole, _, start = rest.rpartition(b"\n")
            self._open += start
            if whole:
                yield whole.decode(errors="replace")

    def finish(self) -> Iterator[str]:
        line, self._open = self._open, bytearray()
        if line:
            yield line.decode(errors="replace")
