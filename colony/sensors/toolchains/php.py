"""The toolchain for PHP with Composer, and PHPUnit or Pest."""

from collections.abc import Sequence

from colony.sensors.project_files import Files, join_path, name_of, section, table
from colony.sensors.toolchains.settings_files import settings_file
from colony.sensors.toolchains.toolchain import (
    Found,
    LockFile,
    PackageCache,
    ProjectTask,
    Purpose,
    ScriptWalk,
    Suppression,
    Toolchain,
    UserSettings,
    per_test,
)

_PURPOSES = {
    **dict.fromkeys(("phpunit", "pest", "paratest", "artisan test"), Purpose.TESTS),
    **dict.fromkeys(("phpstan", "psalm"), Purpose.TYPES),
    "phpcs": Purpose.LINT,
    "composer install": Purpose.SETUP,
}


def find(files: Files) -> Found:
    """Returns the set-up command and test sensor of a Composer package."""
    if "composer.json" not in files:
        return Found()
    required = section(table(files, "composer.json"), "require-dev")
    runners = [name for name in ("pestphp/pest", "phpunit/phpunit") if name in required]
    tests = [f'vendor/bin/{name_of(name)} --log-junit "$COLONY_REPORT"' for name in runners]
    return Found("composer install --no-interaction", per_test(tests[0]) if tests else None)


def _tasks(files: Files) -> list[ProjectTask]:
    scripts = section(table(files, "composer.json"), "scripts")
    return [ProjectTask(name, f"composer run-script {name}", "composer.json") for name in scripts]


def _purpose_of(words: Sequence[str]) -> Purpose | None:
    names = [name_of(word) for word in words if word != "php"]
    return _PURPOSES.get(" ".join(names[:2])) or _PURPOSES.get("".join(names[:1]))


def _follow_scripts(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Adds the Composer scripts that the arguments name to the walk."""
    manifest = join_path(folder, "composer.json")
    walk.origins.add(manifest)
    for name, script in section(table(walk.files, manifest), "scripts").items():
        lines = [str(line) for line in (script if isinstance(script, list) else [script])]
        if name in arguments and walk.add_part(f"{manifest}: scripts.{name}", "\n".join(lines)):
            for line in lines:
                called = line.replace("@php ", "php ").replace("@composer ", "@")
                walk.follow(f"composer {called[1:]}" if called[:1] == "@" else called, folder)


TOOLCHAIN = Toolchain(
    name="php",
    markers=("composer.json",),
    find=find,
    tasks=_tasks,
    purpose_of=_purpose_of,
    manifests=("composer.json", "composer.lock"),
    lock_files=(
        LockFile("composer.lock", "composer update --minimal-changes --no-install --no-scripts"),
    ),
    installers=("composer",),
    source_files=("*.php",),
    test_files=("*Test.php",),
    build_output={"composer.json": "vendor"},
    user_settings=tuple(
        UserSettings(f"{folder}/{name}.json")
        for folder in (".config/composer", ".composer")
        for name in ("config", "auth")
    ),
    registry_variables="COMPOSER_AUTH",
    missing_name_output=(r"Call to undefined (?:function|method)|Class .* not found",),
    package_caches=(PackageCache("COMPOSER_CACHE_DIR", "composer", downloads_only=True),),
    settings_files=(settings_file("phpunit pest paratest artisan", "phpunit.xml*"),),
    shared_settings=("composer.json",),
    task_runners={"composer": _follow_scripts},
    suppressions=(Suppression(r"[ \t]*(?://|/\*+) *phpcs:(?:ignoreFile|disable)", "phpcs:enable"),),
    stack_frames=(r"#\d+ (?:\S+\(\d+\): .*|\{main\})", r"\S+\.php:\d+"),
)
