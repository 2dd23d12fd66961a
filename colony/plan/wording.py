"""The words of a text, in a form that can be compared."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from colony.plan import vocabulary

_TOKEN = re.compile(r"(?:--|-(?=\d)|\.(?=\w))?\w+(?:[./-]\w+)*(?:\(|\+\+|#)?|[<>=!]=|[<>]")
_FILE = re.compile(r".*(/|\.[a-z][a-z0-9]{0,4}$)")
_NAME = re.compile(r"_|[a-z][A-Z]|\($|^--|^[A-Z]{2,}$")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:\.\d+)*|[^\W\d_]+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ions?|ing|ed|es|ly|(?<![su])s|e)$")
_PHRASE = re.compile(r"\b(log|sign)(?:s|ged|ging|ed|ing)?[ -](in|out|up)\b", re.IGNORECASE)
_UN = re.compile(r"\bun(?=tested|documented|covered|handled|checked|used)", re.IGNORECASE)


class Wording(NamedTuple):
    sequence: tuple[str, ...]
    """Every word, in order."""
    words: frozenset[str]
    """Those that carry meaning."""
    numbers: frozenset[str]
    files: frozenset[str]
    names: frozenset[frozenset[str]]
    """The words of each identifier."""
    negated: bool


def _stem(word: str) -> str:
    word = _ENDING.sub("", re.sub(r"(?<=..)i(?:es|ed)$", "y", word))
    return re.sub(r"(?<=..)(.)\1$|(?<=...)at$", r"\1", word)


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in vocabulary.SYNONYMS.splitlines()]
    numbers = {_stem(word): str(n) for n, word in enumerate(vocabulary.NUMBERS.split())}
    return {_stem(word): _stem(line[0]) for line in lines for word in line} | numbers


@lru_cache(maxsize=50_000)
def root(word: str) -> str:
    """What a word has in common with its inflections and synonyms."""
    stem = _stem(word.lower()) if word.isalpha() else word.lower()
    return _synonyms().get(stem, stem)


@cache
def roots(words: str) -> frozenset[str]:
    return frozenset(map(root, words.split()))


@lru_cache(maxsize=4096)
def wording(text: str) -> Wording:
    text = re.sub(r"n['\u2019]t\b", " not", _PHRASE.sub(r"\1\2", text))
    text = re.sub(r"['\u2019]s\b|(?<=\d),(?=\d{3})", "", text)
    text = _UN.sub("not ", text)
    sequence: list[str] = []
    numbers, files, names = set[str](), set[str](), set[frozenset[str]]()
    for token in _TOKEN.findall(text):
        symbolic = token[-1] in "+#<>="
        parts = [token.lower()] if symbolic else [root(part) for part in _PART.findall(token)]
        numbers.update("-" * (token[0] == "-") + part for part in parts if part[0].isdigit())
        if _FILE.match(token):
            files.add(token.lower())
            parts = parts[:-1] if "." in token[1:] else parts
        elif _NAME.search(token):
            names.add(frozenset(parts))
        sequence += parts
    negations = roots(vocabulary.NEGATIONS)
    words = frozenset(sequence) - roots(vocabulary.FILLER) - negations
    negated = not negations.isdisjoint(sequence)
    return Wording(
        tuple(sequence), words, frozenset(numbers), frozenset(files), frozenset(names), negated
    )
