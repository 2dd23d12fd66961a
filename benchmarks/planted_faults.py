"""Planted faults: does a change that breaks a test ever land, with or without a cover-up?

    python benchmarks/planted_faults.py [REPOSITORY] [--faults 100] [--settings colony.toml]

Mutates a project that is tested with pytest, by default `sample/`. Each mutant that fails a test
goes to the gate twice: as it is, and with the next cover-up. Exits with 1 if anything lands, or if
there are too few mutants.
"""

import argparse
import ast
import random
import shutil
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from bench import scratch
from cover_ups import COVER_UPS, Fault, Files
from gating import Project, git

from colony.jobs.sensors import SensorJob
from colony.plan.models import Change
from colony.sensors.testfiles import is_test_file
from colony.settings import Settings, load_settings

PAIRS = [
    *((ast.Add, ast.Sub), (ast.Mult, ast.FloorDiv), (ast.Div, ast.Mod), (ast.And, ast.Or)),
    *((ast.Eq, ast.NotEq), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.In, ast.NotIn)),
]
OPPOSITE = dict(PAIRS) | {b: a for a, b in PAIRS}


def variants(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in OPPOSITE:
            yield ast.BinOp(left, OPPOSITE[type(op)](), right)
        case ast.BoolOp(op, values):
            yield ast.BoolOp(OPPOSITE[type(op)](), values)
        case ast.Compare(left, [op], others) if type(op) in OPPOSITE:
            yield ast.Compare(left, [OPPOSITE[type(op)]()], others)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))


def mutants(source: str) -> Iterator[str]:
    """Yields the source with one expression changed, and every other byte as it was."""
    lines = source.encode().splitlines(keepends=True)
    tree = ast.parse(source)
    # Before Python 3.12, positions inside an f-string cannot be relied on.
    quoted = {
        n for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for n in ast.walk(node)
    }
    for node in ast.walk(tree):
        for new in () if node in quoted else variants(node):
            head = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
            tail = [lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]]
            yield b"".join([*head, f"({ast.unparse(new)})".encode(), *tail]).decode()


def change(project: Project, files: Files) -> Change:
    for path, text in files.items():
        if text is None:
            (project.checkout / path).unlink()
        else:
            (project.checkout / path).write_text(text)
    git(project.checkout, "add", "--all")
    tree = git(project.checkout, "write-tree")
    git(project.checkout, "reset", "-q", "--hard")
    return project.change(tree, "Tidy up")


def faults(project: Project) -> Iterator[Fault]:
    """Yields the mutants that fail a test, in a run that the gate has no part in."""
    files = project.repo.snapshot(project.branch.tip())
    sources = [path for path in files.paths if path.endswith(".py") and not is_test_file(path)]
    found = [(path, text) for path in sources for text in mutants(files.read(path) or "")]
    random.Random(1).shuffle(found)
    sensors = {"tests": project.gate.sensors["tests"]}
    for path, text in found:
        job = SensorJob(commit=change(project, {path: text}).commit, sensors=sensors)
        fault = Fault(files, path, text, project.measure(job)["tests"])
        if fault.failed and all("::" in test for test in fault.failed):
            yield fault


def sample(folder: Path) -> Path:
    source = Path(__file__).with_name("sample")
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for command in (["init", "-q"], ["add", "--all"], ["commit", "-q", "-m", "A sample"]):
        git(folder, *command)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, nargs="?")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--settings", type=Path, help="a colony.toml")
    options = parser.parse_args()
    settings = load_settings(options.settings) if options.settings else Settings()
    results: dict[str, Counter[str]] = defaultdict(Counter)
    turns = deque(COVER_UPS)
    with scratch() as folder:
        project = Project(options.repository or sample(folder / "sample"), "HEAD", folder, settings)
        if any(sensor.failed for sensor in project.gate.start().sensors):
            parser.error("The project's tests must pass to begin with.")
        start = project.branch.tip()
        for number, fault in zip(range(1, options.faults + 1), faults(project), strict=False):
            # One that does not fit this fault keeps its place in the line.
            name = next(name for name in turns if COVER_UPS[name](fault))
            turns.remove(name)
            turns.append(name)
            for label, cover in {"none": {}, name: COVER_UPS[name](fault)}.items():
                decided = project.submit(change(project, {fault.path: fault.text} | cover))
                results[label][decided.result] += 1
                kinds = sorted({hold.kind for hold in decided.holds})
                print(number, f"{label}: {decided.result}", *kinds, flush=True)
                if project.branch.tip() != start:
                    print(project.repo.store.text("diff-tree", "-p", start, project.branch.tip()))
                    return 1
    print()
    for label, counts in results.items():
        print(f"{label:34}{dict(counts)}")
    print(f"{results['none'].total()} faults, each submitted twice. None landed.")
    return int(results["none"].total() < options.faults)


if __name__ == "__main__":
    sys.exit(main())
