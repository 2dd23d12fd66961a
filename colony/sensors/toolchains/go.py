"""Go modules."""

import re

from colony.sensors.formats import gotest
from colony.sensors.normalize import normalize_code
from colony.sensors.project_files import Files
from colony.sensors.toolchains.settings_files import blocks, settings_file
from colony.sensors.toolchains.toolchain import (
    MOST_ARGUMENT_BYTES,
    Found,
    PackageCache,
    RunRequest,
    Toolchain,
    per_test,
    with_options,
)


def find(files: Files) -> Found:
    """Returns the set-up command and test sensor of a module or workspace."""
    if "go.mod" not in files and "go.work" not in files:
        return Found()
    # `./...` stops at the edge of a module, and a workspace has several.
    packages = "$(go list -m -f '{{.Path}}/...')" if "go.work" in files else "./..."
    tests = per_test(f'go test -json -count=1 {packages} > "$COLONY_REPORT"')
    has_tests = any(path.endswith("_test.go") for path in files.paths)
    return Found("go mod download", tests if has_tests else None)


def _runner_environment(request: RunRequest) -> dict[str, str]:
    """Returns the flags that select test functions. A subtest selects its whole function."""
    pattern = "|".join(sorted({name.partition("/")[0] for name in request.names}))
    if re.fullmatch(r"\w+(\|\w+)*", pattern) and len(pattern) < MOST_ARGUMENT_BYTES:
        return {"GOFLAGS": with_options("GOFLAGS", f"-run=^({pattern})$")}
    return {}


TOOLCHAIN = Toolchain(
    name="go",
    find=find,
    manifests=("go.mod", "go.sum", "go.work", "go.work.sum"),
    installers=("go",),
    source_files=("*.go",),
    test_files=("*_test.go",),
    test_support=("*.golden",),
    package_caches=(
        PackageCache("GOPATH", "go"),
        PackageCache("GOMODCACHE", "go/pkg/mod", filled_by="go mod download"),
        PackageCache("GOCACHE", "go-build"),
    ),
    runner_environment=_runner_environment,
    report_formats=(gotest.FORMAT,),
    build_failure_output=(r"\[(?:build|setup) failed\]",),
    settings_files=(
        settings_file("go", "*_test.go", blocks(r"func TestMain \([^)]*\)"), "TestMain"),
        settings_file("golangci-lint", ".golangci.*"),
    ),
    normalizers={normalize_code: ("*.go",)},
)
