"""Parses amounts as people type them on the command line."""

import re
from datetime import datetime, timedelta

import typer

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MULTIPLES = {"": 1, "k": 1_000, "m": 1_000_000, "b": 1_000_000_000}


def duration(text: str) -> float:
    """Parses a length of time, such as 1h30m, into seconds."""
    part = rf"{_NUMBER}\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
    typed = text.strip().lower()
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(part, typed))
    if not re.fullmatch(f"(?:{part})+", typed) or not 0 < seconds < 10 * 365 * 86400:
        raise typer.BadParameter(f"{text!r} is not a length of time. Try 8h, 90m or 1h30m.")
    return seconds


def next_time(text: str, now: datetime | None = None) -> float:
    """Parses a time of day into the next timestamp at which the local clock shows it."""
    now = now or datetime.now()
    for form in ("%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"):
        try:
            clock = datetime.strptime(text.replace(" ", ""), form).time()
        except ValueError:
            continue
        today = datetime.combine(now.date(), clock)
        return (today if today > now else today + timedelta(days=1)).timestamp()
    raise typer.BadParameter(f"{text!r} is not a time of day. Try 07:00 or 7am.")


def dollars(text: str) -> float:
    """Parses an amount such as $7.50."""
    match = re.fullmatch(rf"\$?{_NUMBER}", text.strip())
    if not match or not float(match[1]):
        raise typer.BadParameter(f"{text!r} is not an amount of dollars. Try 20 or 7.50.")
    return float(match[1])


def tokens(text: str) -> int:
    """Parses a count such as 500k."""
    match = re.fullmatch(rf"{_NUMBER}([kmb]?)", re.sub(r"[,_](?=\d{3})", "", text.strip().lower()))
    if not match or (amount := int(float(match[1]) * _MULTIPLES[match[2]])) < 1:
        raise typer.BadParameter(f"{text!r} is not a number of tokens. Try 500000, 500k or 2m.")
    return amount


def share(text: str) -> float:
    """Parses a percentage into a fraction of 1."""
    match = re.fullmatch(rf"{_NUMBER}\s*(%?)", text.strip())
    # Without the sign, 0.8 could mean 80% or 0.8%.
    if not match or not (0 if match[2] else 1) < float(match[1]) <= 100:
        raise typer.BadParameter(f"{text!r} is not a percentage. Try 80%.")
    return float(match[1]) / 100
