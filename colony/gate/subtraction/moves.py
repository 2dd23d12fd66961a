"""Evidence that tests have moved between files, from the text alone, so in any language."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from colony.git.diff import Diff


@dataclass
class Moves:
    edit: Diff

    @cached_property
    def changed(self) -> set[str]:
        return set(self.edit.paths)

    @cached_property
    def whole(self) -> dict[str, str]:
        """The earlier path of each file that was renamed and lost no line."""
        return {f.path: f.old_path for f in self.edit.files if f.old_path and not f.removed}

    @cached_property
    def origins(self) -> dict[str, str]:
        """For each file, the one that lost most of the lines that it gained."""
        lost_by: dict[str, str] = {}
        gained: dict[str, set[str]] = {}
        for file in self.edit.files:
            old, new = map(_lines, self.edit.texts(file))
            lost_by |= dict.fromkeys(old - new, file.old_path or file.path)
            gained[file.path] = new - old
        found = {}
        for path, lines in gained.items():
            sources = Counter(lost_by[line] for line in sorted(lines) if line in lost_by)
            if sources.total() > len(lines) / 2:
                found[path] = sources.most_common(1)[0][0]
        return found | {file.path: file.old_path for file in self.edit.files if file.old_path}


def _lines(text: str) -> set[str]:
    """Without those that any two files share, such as a closing brace or `end`."""
    return {line for line in map(str.strip, text.splitlines()) if len(line) > 4}
