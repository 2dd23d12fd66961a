"""Failures that a person can act on. Any other exception is a bug."""


class ColonyError(Exception):
    """Names the cause and, where there is one, the fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}" if self.fix else self.cause
