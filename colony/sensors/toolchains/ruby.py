"""The toolchain for Ruby, with Bundler and Rake.

`hooks/ruby` gets minitest, test-unit and RSpec to report.
"""

import os
import re
from collections.abc import Sequence

from colony.sensors.project_files import Files, is_within, join_path, name_of, named, text
from colony.sensors.toolchains.settings_files import settings_file
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    JobPlace,
    LockFile,
    PackageCache,
    ProjectTask,
    Purpose,
    RunRequest,
    ScriptWalk,
    Suppression,
    Toolchain,
    UserSettings,
    per_test,
    with_options,
)
from colony.settings import Sensor

_GEMS = ".colony-gems"
# test_helper.rb holds no tests.
_TEST_FILES = ("*_test.rb", "test_[!h]*.rb", "test_h[!e]*.rb", "test_he[!l]*.rb")
_is_spec = named("*_spec.rb")
_is_test = named(*_TEST_FILES)
_LOAD_TESTS = (
    "ruby -Ilib -Itest -e"
    """ 'Dir["{test,tests}/**/{*_test,test_*}.rb"].sort.each { |file| require "./#{file}" }'"""
)
# The classes that define a task, with its name if they are given none.
_TASK_CLASSES = {
    "Rake::TestTask": "test",
    "Minitest::TestTask": "test",
    "RSpec::Core::RakeTask": "spec",
    "RuboCop::RakeTask": "rubocop",
}
_PURPOSES = {
    Purpose.SETUP: r"bundle( install( .*)?)?$|(rails|rake) db:(test:prepare|schema:load)$",
    Purpose.TESTS: r"rspec\b|rails (\S+ )*(test|t|spec)( |$)|rake( -\S+)*$"
    r"|rake (\S+ )*(test|spec|default)(:units?)?( |$)|ruby .*(\btests?/|_test\.rb|\btest_\w+\.rb)",
    Purpose.LINT: r"(rubocop|standardrb)\b|rake (rubocop|standard|lint)$",
    Purpose.TYPES: r"srb tc\b|steep check\b",
}


def find(files: Files) -> Found:
    """Returns the set-up commands and sensors of a Ruby project."""
    has_bundle = "Gemfile" in files
    specs, tests = any(map(_is_spec, files.paths)), any(map(_is_test, files.paths))
    commands = ["rspec"] if specs and (not tests or ".rspec" in files) else []
    if tests and "bin/rails" in files:
        commands.append("bin/rails test")
    if specs or tests:
        commands += [f"rake {name}" for name in ("test", "spec") if name in _task_names(files)]
    commands += [_LOAD_TESTS] if tests else []
    commands += ["rspec"] if specs else []
    bundled = [f"bundle exec {command}" for command in commands if has_bundle]
    sensors = [per_test(command) for command in dict.fromkeys(bundled + commands)]
    has_rubocop = ".rubocop.yml" in files and "rubocop" in text(files, "Gemfile")
    return Found(
        setup="bundle install --local || bundle install" if has_bundle else None,
        # The machine's own gems may be enough for the tests, where the bundle cannot be had.
        other_setups=["ruby --version"] if has_bundle else [],
        tests=next(iter(sensors), None),
        other_tests=sensors[1:],
        checks={"lint": Sensor(command="bundle exec rubocop")} if has_rubocop else {},
    )


def _task_names(files: Files) -> list[str]:
    source = re.sub(r"(?m)^\s*#.*", "", text(files, "Rakefile"))
    names = re.findall(r"""(?m)^(?:multi)?task[ (]+[:"']?(\w+)""", source)
    for owner, usual in _TASK_CLASSES.items():
        given = re.findall(rf"""{owner}\.(?:new|create)(?:[ (]+[:"'](\w+))?""", source)
        names += [name or usual for name in given]
    return list(dict.fromkeys(names))


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the Rakefile's tasks that are outside namespaces."""
    rake = "bundle exec rake" if "Gemfile" in files else "rake"
    return [ProjectTask(name, f"{rake} {name}", "Rakefile") for name in _task_names(files)]


def purpose_of(words: Sequence[str]) -> Purpose | None:
    """Returns what a command of Ruby's tools is for."""
    words = [word for word in words if not re.match(r"\w+=", word)]
    command = " ".join([*map(name_of, words[:1]), *words[1:]])
    command = re.sub(r"^bundle exec (\S*/)?", "", command)
    return next((each for each, known in _PURPOSES.items() if re.match(known, command)), None)


def adapt_check(command: str, files: Files) -> str:
    """Returns the command without RuboCop's options that rewrite files."""
    fixes = r"\b((?:rubocop|standardrb)\b[^;&|]*?) (?:-[aAx]|--auto-?correct(?:-all)?|--fix)(?!\S)"
    return re.sub(fixes, r"\1", command)


def _job_environment(place: JobPlace) -> dict[str, str]:
    """Returns the variables that install gems in the worktree, and still find the machine's."""
    theirs = filter(None, map(os.environ.get, ("GEM_HOME", "GEM_PATH")))
    # A separator at the end stands for Ruby's own folders.
    path = "".join(folder + os.pathsep for folder in (str(place.worktree / _GEMS), *theirs))
    return {"GEM_HOME": str(place.worktree / _GEMS), "GEM_PATH": path}


def _runner_environment(request: RunRequest) -> dict[str, str]:
    # RUBYOPT cannot hold a path with a space.
    folders = [os.environ.get("RUBYLIB"), str(HOOKS / "ruby")]
    return {
        "RUBYLIB": os.pathsep.join(filter(None, folders)),
        "RUBYOPT": with_options("RUBYOPT", "-rcolony_report"),
    }


def _follow_rake(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Adds the whole Rakefile, since it is code and any line may decide what a task runs."""
    path = join_path(folder, "Rakefile")
    walk.origins.add(path)
    loaded = (each for each in walk.files.paths if each.endswith(".rake"))
    walk.unfollowed.update([path], (each for each in loaded if is_within(each, folder)))
    lines = (line.strip() for line in text(walk.files, path).splitlines())
    walk.add_part(path, "\n".join(line for line in lines if line and not line.startswith("#")))


TOOLCHAIN = Toolchain(
    name="ruby",
    markers=("Gemfile", "Rakefile", "*.gemspec", ".rspec"),
    find=find,
    tasks=tasks,
    purpose_of=purpose_of,
    adapt_check=adapt_check,
    manifests=("Gemfile", "Gemfile.lock", "*.gemspec"),
    lock_files=(LockFile("Gemfile.lock", "bundle lock"),),
    installers=("bundle",),
    source_files=("*.rb",),
    # A gemspec loads version.rb, so Bundler stops on it before any test could.
    tool_files=("db/migrate/*", "db/schema.rb", "db/seeds.rb", "version.rb"),
    test_files=("*_spec.rb", *_TEST_FILES),
    dependency_folders=(_GEMS,),
    home_folders=(".rbenv", ".rubies", ".rvm", ".gem/ruby", ".local/share/gem/ruby"),
    location_variables=("RBENV_ROOT", "GEM_HOME", "GEM_PATH", "RUBYLIB"),
    user_settings=(UserSettings(".bundle/config", "BUNDLE_USER_HOME"), UserSettings(".gemrc")),
    registry_variables=r"BUNDLE_.*__.*",
    package_caches=(PackageCache("BUNDLE_USER_HOME", "bundle", settings=("config",)),),
    job_environment=_job_environment,
    bin_folders=(f"{_GEMS}/bin",),
    runner_environment=_runner_environment,
    missing_command_output=(r"^bundler: command not found.*", r"^Don't know how to build task.*"),
    build_failure_output=(r"\(SyntaxError\)|^SyntaxError:",),
    missing_name_output=(r"uninitialized constant|undefined method .* for (?!nil)|LoadError",),
    settings_files=(
        settings_file("rspec rake", ".rspec"),
        settings_file("rubocop", ".rubocop.yml .rubocop_todo.yml"),
    ),
    interpreters=("ruby",),
    task_runners={"rake": _follow_rake},
    suppressions=(
        Suppression(
            r"[ \t]*# *(?:rubocop|standard) *: *(?:disable|todo) ",
            r"(?:rubocop|standard) *: *enable",
        ),
        Suppression(r"# *typed: *ignore"),
    ),
    stack_frames=(r"[ \t]*(?:# |from )?\S+:\d+:in [`'][^'\n]*'",),
)
