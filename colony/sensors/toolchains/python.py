"""The toolchain for Python: pytest, unittest and Django. Each project has its own `.venv`."""

import posixpath
import re
import shlex

from colony.sensors.formats import python_hooks
from colony.sensors.normalize import normalize_table
from colony.sensors.project_files import Files, name_of, named, section, table, text
from colony.sensors.toolchains.python_commands import adapt_check, adapt_setup, purpose_of
from colony.sensors.toolchains.python_environment import (
    job_environment,
    launchers,
    runner_environment,
)
from colony.sensors.toolchains.python_functions import FUNCTIONS
from colony.sensors.toolchains.python_settings import SETTINGS_FILES, normalize_python
from colony.sensors.toolchains.python_setup import Dependencies, marks_src_layout
from colony.sensors.toolchains.python_tasks import tasks
from colony.sensors.toolchains.toolchain import (
    Found,
    LockFile,
    PackageCache,
    Suppression,
    Toolchain,
    UserSettings,
    coverage,
    in_test_folder,
    per_test,
)
from colony.settings import Sensor

PYTEST = 'python -m pytest -q --junitxml="$COLONY_REPORT"'
DJANGO = "python manage.py test --noinput"

_MARKERS = ("pyproject.toml", "setup.py", "Pipfile", "requirements.txt", "manage.py")
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock", ".python-version"),
    *("*requirements*.txt", "requirements/*.txt", "constraints*.txt", "uv.toml", "poetry.toml"),
    *("Pipfile", "Pipfile.lock", "pdm.lock", "pytest.ini", "tox.ini", "tox.toml", "noxfile.py"),
    *("*.c", "*.cpp", "*.h", "*.pyx", "*.pxd", "*.rs"),  # an editable install compiles them once
)
_COLLECTED = ("test_*.py", "*_test.py")
_NOT_COLLECTED = ("test*.py", "*_tests.py")
"""The names of test modules that pytest passes over unless it is told."""
_is_collected, _may_hold_tests = named(*_COLLECTED), named(*_NOT_COLLECTED)
_HAS_TEST = re.compile(r"^\s*(?:async )?def test|^(?:import|from) unittest\b", re.M)


def find(files: Files) -> Found:
    """Returns the set-up commands and sensors of a Python project."""
    sources = [path for path in files.paths if path.endswith(".py")]
    code_folders = _code_folders(files, sources)
    needs = Dependencies(files, code_folders)
    setups = needs.setups()
    tests = _test_sensors(files, needs, sources)
    # A Django site with no manifest of its own is installed from the folder around it.
    sites = [site for site in _django_sites(sources) if setups and not _has_manifest(files, site)]
    return Found(
        setup=next(iter(setups), None),
        other_setups=setups[1:],
        tests=next(iter(tests), None),
        other_tests=tests[1:],
        checks=_checks(files, needs, bool(tests) and tests[0].command.startswith(PYTEST)),
        members=[*needs.members, *code_folders, *filter(None, sites)],
    )


def _code_folders(files: Files, sources: list[str]) -> list[str]:
    """Returns the subfolders with code and its requirements, whose tests are in this folder."""
    tested = {path.partition("/")[0] for path in sources if _is_collected(path)}
    return [
        folder
        for folder in ("src", "app", "backend", "api", "server")
        if f"{folder}/requirements.txt" in files and folder not in tested
        if tested & {"test", "tests"}
    ]


def _django_sites(sources: list[str]) -> list[str]:
    """Returns the folders that have a manage.py, the outermost first."""
    scripts = [p for p in sources if name_of(p) == "manage.py" and not in_test_folder(p)]
    return sorted(map(posixpath.dirname, scripts), key=len)


def _has_manifest(files: Files, folder: str) -> bool:
    names = {*_MARKERS, "requirements/base.txt"} - {"manage.py"}
    return any(posixpath.join(folder, name) in files for name in names)


def _test_sensors(files: Files, needs: Dependencies, sources: list[str]) -> list[Sensor]:
    """Returns the sensors that may run the project's tests, the likeliest first."""
    command = _pytest_command(files, needs, sources)
    if command is None:
        return []
    pytest = [command, f"{command} --import-mode=importlib"]
    pytest += [f"{command} tests"] if any(p.startswith("tests/") for p in sources) else []
    scripts = [p for p in ("runtests.py", "run_tests.py", "tests/runtests.py") if p in files]
    others = [per_test(f"python {path}") for path in scripts] + [per_test("python -m unittest")]
    sites = [
        (site, text(files, posixpath.join(site, "manage.py"))) for site in _django_sites(sources)
    ]
    site, manage = next(((site, script) for site, script in sites if "django" in script), ("", ""))
    if not manage:
        return [*map(per_test, pytest), *others]
    django = Sensor(kind="junit", command=DJANGO, folder=site)
    if not needs.has("pytest-django"):
        return [django, per_test(command), *others]
    settings = re.search(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)""", manage)
    if settings and "DJANGO_SETTINGS_MODULE" not in needs.pytest_settings:
        return [per_test(f"{command} --ds={settings[1]}"), django, per_test(command)]
    return [per_test(command), django]


def _pytest_command(files: Files, needs: Dependencies, sources: list[str]) -> str | None:
    """Returns a pytest command that collects all the project's tests, or None if it has none."""
    if "python_files" in needs.pytest_settings:
        return PYTEST
    others = [path for path in sources if not _is_collected(path)]
    # Beside tests that pytest finds, a file such as testing.py is their helper.
    has_usual_tests = len(others) < len(sources)
    passed_over = [p for p in others if not has_usual_tests or name_of(p) == "tests.py"]
    if any(_HAS_TEST.search(text(files, path)) for path in filter(_may_hold_tests, passed_over)):
        names = "test_*.py *_test.py tests.py" if has_usual_tests else "test*.py *_test.py"
        if not has_usual_tests and any(path.endswith("_tests.py") for path in others):
            names += " *_tests.py"
    elif has_usual_tests:
        return PYTEST
    elif any(_HAS_TEST.search(text(files, path)) for path in filter(in_test_folder, others)):
        names = "test/*.py tests/*.py"
    else:
        return None
    return f"{PYTEST} -o {shlex.quote(f'python_files={names}')}"


def _checks(files: Files, needs: Dependencies, has_tests: bool) -> dict[str, Sensor]:
    tools = section(needs.project, "tool")
    sections = [*table(files, "setup.cfg"), *table(files, "tox.ini")]

    def configured(tool: str, *own_files: str) -> bool:
        shared = tool in tools or any(name.partition(":")[0] == tool for name in sections)
        return shared or any(path in files for path in own_files)

    checks = {}
    if needs.has("ruff") and configured("ruff", "ruff.toml", ".ruff.toml"):
        checks["lint"] = Sensor(command="ruff check --no-fix .")
    elif needs.has("flake8") and configured("flake8", ".flake8"):
        checks["lint"] = Sensor(command="flake8 $(git ls-files '*.py')")
    if needs.has("mypy") and configured("mypy", "mypy.ini", ".mypy.ini"):
        options = [section(tools, "mypy")]
        options += [
            section(table(files, p), "mypy") for p in ("mypy.ini", ".mypy.ini", "setup.cfg")
        ]
        has_targets = any({"files", "packages", "modules"} & set(found) for found in options)
        folder = "src" if any(path.startswith("src/") for path in files.paths) else "."
        checks["types"] = Sensor(command="mypy" if has_targets else f"mypy {folder}")
    if has_tests and configured("coverage", ".coveragerc"):
        total = "coverage report --format=total --precision=2 --fail-under=0"
        if needs.has("pytest-cov"):
            checks["coverage"] = coverage(f"python -m pytest -q --cov >&2; {total}")
        elif needs.has("coverage"):
            run = "coverage run -m pytest -q >&2; coverage combine -q"
            checks["coverage"] = coverage(f"{run}; {total}")
    return checks


def _programs(files: Files) -> list[str]:
    manifest = table(files, "pyproject.toml")
    scripts = section(manifest, "project", "scripts") or section(
        manifest, "tool", "poetry", "scripts"
    )
    mains = (re.fullmatch(r"(?:src/)?(\w+)/__main__\.py", path) for path in files.paths)
    django = ["python manage.py runserver"] if "manage.py" in files else []
    return [*django, *(f"python -m {main[1]}" for main in mains if main), *scripts]


TOOLCHAIN = Toolchain(
    name="python",
    markers=_MARKERS,
    find=find,
    tasks=tasks,
    programs=_programs,
    purpose_of=purpose_of,
    adapt_check=adapt_check,
    manifests=_MANIFESTS,
    lock_files=(
        LockFile("uv.lock", "uv lock"),
        # Poetry 2 does by default what Poetry 1 needs the option for.
        LockFile("poetry.lock", "poetry lock $(poetry lock --help | grep -om1 -e --no-update)"),
        LockFile("pdm.lock", "pdm lock --update-reuse"),
    ),
    other_manifests=("environment.y*ml",),
    affects_setup=marks_src_layout,
    installers=("uv", "poetry"),
    adapt_setup=adapt_setup,
    source_files=("*.py",),
    tool_files=(
        *("setup.py", "manage.py", "noxfile.py", "runtests.py", "run_tests.py", "fabfile.py"),
        *("conftest.py", "hatch_build.py", "doc*/conf.py", "doc*/source/conf.py"),
    ),
    test_files=("test_*.py", "*_test.py", "*_tests.py", "tests.py", "test.py"),
    test_support=("conftest.py",),
    dependency_folders=(".venv",),
    cache_folders=("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    ignored=("*.egg-info/", ".tox/", ".nox/", ".coverage", ".coverage.*", ".pdm-python"),
    output_markers=("venv/pyvenv.cfg", "env/pyvenv.cfg", "htmlcov/index.html"),
    home_folders=(
        *(".pyenv", ".python-version", ".local/share/uv/python", ".local/share/uv/tools"),
        *(".local/share/pipx/venvs", ".local/pipx/venvs", ".local/share/pypoetry/venv"),
        *(".rye/py", ".rye/self", "Library/Python"),
    ),
    location_variables=(
        *("PYENV_ROOT", "VIRTUAL_ENV", "PYTHONPATH", "UV_PYTHON_INSTALL_DIR"),
        *("PIP_FIND_LINKS", "PIP_CONSTRAINT", "UV_FIND_LINKS", "UV_CONSTRAINT"),
    ),
    user_settings=(
        UserSettings(".config/pip/pip.conf", "PIP_CONFIG_FILE"),
        UserSettings(".config/uv/uv.toml", "UV_CONFIG_FILE"),
        *map(UserSettings, (".pip/pip.conf", ".config/pdm/config.toml", ".condarc")),
        UserSettings(".local/share/uv/credentials/credentials.toml"),
        UserSettings("Library/Application Support/pip/pip.conf"),
        *(
            UserSettings(f"{folder}/pypoetry/{name}.toml")
            for folder in (".config", "Library/Application Support")
            for name in ("config", "auth")
        ),
    ),
    registry_files=("pyproject.toml", "uv.toml", "requirements.txt", "Pipfile"),
    registry_variables=r"(PIP|UV)_(EXTRA_|DEFAULT_)?INDEX.*|POETRY_HTTP_BASIC_.*|PDM_PYPI_.*",
    package_caches=(
        PackageCache("PIP_CACHE_DIR", "pip", downloads_only=True),
        PackageCache("UV_CACHE_DIR", "uv", downloads_only=True),
        PackageCache("POETRY_CACHE_DIR", "poetry", downloads_only=True),
        PackageCache("UV_TOOL_DIR", "uv-tools"),
        PackageCache("PDM_LOG_DIR", "pdm-logs"),
        PackageCache("VIRTUALENV_OVERRIDE_APP_DATA", "virtualenv"),
    ),
    job_environment=job_environment,
    launchers=launchers,
    bin_folders=(".venv/bin",),
    checkout_bin_folders=(".venv/bin",),
    runner_environment=runner_environment,
    report_formats=(python_hooks.FORMAT,),
    missing_command_output=(r"^/.*python[\d.]*: No module named .*",),
    missing_package_output=(
        "No module named|could not import|PackageNotFoundError",
        r"unrecognized arguments|fixture '\w+' not found|Missing required plugins",
    ),
    functions=(FUNCTIONS,),
    failed_assertion_output=(r"\bAssertionError\b", r"^E +(?:assert|Failed:) "),
    missing_name_output=(
        r"\b(?:Import|ModuleNotFound|Name)Error: ",
        r"AttributeError: (?!'NoneType')",
        r"TypeError: .*(?:unexpected keyword argument|positional argument)",
    ),
    build_failure_output=(
        "ImportError while loading conftest",
        "Error importing plugin",
        r"^ERROR: .*\.(?:toml|ini|cfg)\b",
        r"^\s*(?:Syntax|Indentation)Error\b",
    ),
    settings_files=SETTINGS_FILES,
    shared_settings=("pyproject.toml", "setup.cfg"),
    normalizers={
        normalize_python: ("*.py",),
        normalize_table: (".coveragerc", ".flake8", ".pylintrc"),
    },
    interpreters=(r"python[\d.]*",),
    command_prefixes=("uv", "poetry", "run"),
    suppressions=(
        Suppression(r"[ \t]*# *(?i:(?:ruff|flake8) *[:=] *noqa)"),
        Suppression(r"# *ruff: *disable\[", r"# *ruff: *enable\["),
        Suppression(r"# *pylint: *(?:skip-file|disable *=)", r"# *pylint: *enable"),
        Suppression(r"# *(?:type: *ignore|pyre-ignore-all-errors|pytype: *skip-file)"),
        Suppression(r"# *mypy:.*(?:ignore[-_]|disable[-_]|\ballow[-_]|\bno[-_]|= *False)"),
        Suppression(r"# *pyright:.*(?:basic|= *(?:false|none|warning|information))"),
    ),
    failure_margins=(r"E(?: +|$)",),
    stack_frames=(
        r"Traceback \(most recent call last\):",
        r'  File ".*", line \d+.*(?:\n    .*)*',
        r"\S+\.py:\d+: in \S+(?:\n    .*)*",
        r"\S+\.py:\d+: \w*",
        r"(?:_ ){10,}_?",
    ),
)
