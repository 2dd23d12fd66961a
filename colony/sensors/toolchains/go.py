"""Go modules."""

from colony.sensors.project_files import Files
from colony.sensors.toolchains.toolchain import Found, per_test

NAME = "go"
MANIFESTS: tuple[str, ...] = ("go.mod", "go.sum", "go.work", "go.work.sum")


def find(files: Files) -> Found:
    if "go.mod" not in files and "go.work" not in files:
        return Found()
    # `./...` stops at the edge of a module, and a workspace has several.
    packages = "$(go list -m -f '{{.Path}}/...')" if "go.work" in files else "./..."
    tests = per_test(f'go test -json -count=1 {packages} > "$COLONY_REPORT"')
    has_tests = any(path.endswith("_test.go") for path in files.paths)
    return Found("go mod download", tests if has_tests else None)
