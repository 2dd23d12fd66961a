"""The toolchain for Maven and Gradle.

They have no set-up, since they fetch what they need as they go. Reports are in the build folders.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from colony.sensors.normalize import normalize_code
from colony.sensors.project_files import Files, join_path, name_of, text
from colony.sensors.toolchains.members import member_folders
from colony.sensors.toolchains.settings_files import blocks, settings_file
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    PackageCache,
    Purpose,
    RunRequest,
    Suppression,
    Toolchain,
    UserSettings,
    per_test,
)

_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_MANIFESTS = ("pom.xml", *_GRADLE)
_MAVEN_COMMAND = re.compile(r"\bmvnw?(?= )")
_GRADLE_COMMAND = re.compile(r"\bgradlew?(?= )")
_GRADLE_TESTS = r'(?:\btest|\( "test" \)|\bTest [>)](?: \( \))?)(?: \. \w+)?'


def find(files: Files) -> Found:
    """Returns the test sensor of a Maven or Gradle build, through its wrapper if it has one."""
    if "pom.xml" in files:
        maven = "./mvnw" if "mvnw" in files else "mvn"
        # Otherwise a red test in one module keeps the modules that depend on it from running.
        command = f"{maven} -B -ntp -Dmaven.test.failure.ignore=true test"
    elif any(path in files for path in _GRADLE):
        gradle = "./gradlew" if "gradlew" in files else "gradle"
        command = f"{gradle} --no-daemon --no-build-cache --continue test"
    else:
        return Found()
    has_tests = any("src/test/" in path for path in files.paths)
    return Found(tests=per_test(command) if has_tests else None, members=_members(files))


def _members(files: Files) -> list[str]:
    """Returns the folders of a build's modules."""
    if "pom.xml" not in files:
        # Gradle's settings are a program, so every build file below them is taken for a module.
        has_settings = any(name in files for name in _GRADLE[2:])
        return [f for name in _GRADLE[:2] for f in member_folders(files, name) if has_settings]
    folders = [""]
    for folder in folders:  # grows as it is walked
        pom = text(files, join_path(folder, "pom.xml"))
        modules = (join_path(folder, name) for name in re.findall(r"<module>\s*([^<\s]+)", pom))
        folders += [each for each in modules if each not in folders and f"{each}/pom.xml" in files]
    return folders[1:]


def _purpose_of(words: Sequence[str]) -> Purpose | None:
    if not words or name_of(words[0]) not in ("mvn", "mvnw", "gradle", "gradlew"):
        return None
    goals = {word.rpartition(":")[2] if word.startswith(":") else word for word in words[1:]}
    if any(re.match(r"deploy|publish|release|sonar|jib", goal) for goal in goals):
        return None
    skips_tests = re.search(r"-DskipTests|-Dmaven\.test\.skip|-x test", " ".join(words))
    if goals & {"test", "verify", "check", "package", "install", "build"}:
        return Purpose.BUILD if skips_tests else Purpose.TESTS
    if any(re.match(r"(?:checkstyle|spotless|ktlint|pmd):?[cC]heck|detekt", g) for g in goals):
        return Purpose.LINT
    return Purpose.BUILD if goals & {"compile", "assemble"} else None


def _report_folders(command: str, files: Files) -> list[str]:
    if not (_MAVEN_COMMAND.search(command) or _GRADLE_COMMAND.search(command)):
        return []
    modules = {posixpath.dirname(path) for path in files.paths if name_of(path) in _MANIFESTS}
    ends = ("target/surefire-reports", "target/failsafe-reports", "build/test-results")
    return [posixpath.join(module, end) for module in sorted(modules) for end in ends]


def _is_report_attachment(path: Path) -> bool:
    is_mavens = path.parent.name in ("surefire-reports", "failsafe-reports")
    return is_mavens and not path.match("TEST-*.xml")


def _select_tests(command: str, request: RunRequest) -> str:
    """Returns the command with options that run only the selected tests' classes."""
    tests = (test.removeprefix(f"{request.project_folder}/") for test in request.only)
    classes = ",".join(sorted({re.split(r"::|\$", test)[0] for test in tests}))
    if not re.fullmatch(r"[\w.,]+", classes):
        return command
    maven = f" -Dtest={classes.replace(',', '*,')}* -Dsurefire.failIfNoSpecifiedTests=false"
    command = _MAVEN_COMMAND.sub(lambda m: m[0] + maven, command)
    gradle = f" --init-script {shlex.quote(str(HOOKS / 'only.gradle'))} -PcolonyOnly={classes}"
    return _GRADLE_COMMAND.sub(lambda m: m[0] + gradle, command)


def _redirect_maven_repository(env: dict[str, str], cache: Path) -> None:
    repository = f"-Dmaven.repo.local={cache / 'maven/repository'}"
    variable = "MAVEN_OPTS"
    # MAVEN_OPTS is split at spaces, even in quotes. JAVA_TOOL_OPTIONS is not, but prints a notice.
    if " " in repository:
        variable, repository = "JAVA_TOOL_OPTIONS", shlex.quote(repository)
    env[variable] = f"{env.get(variable, '')} {repository}".strip()


def _maven_test_settings(files: Files, path: str) -> str:
    pom = re.sub(r"<!--.*?-->|<version>[^<]*</version>", "", text(files, path), flags=re.S)
    pom = re.sub(r"\s*([<>])\s*", r"\1", pom)
    plugins = re.findall(r"<plugin>.*?</plugin>", pom, re.S)
    found = [p for p in plugins if re.search("surefire|failsafe", p) and "<configuration>" in p]
    properties = r"<(?:skip\w*Tests|maven\.test\.|surefire\.(?!version)|test>|testSource|groups)"
    return "\n".join(found + re.findall(rf"{properties}[^<]*", pom))


TOOLCHAIN = Toolchain(
    name="jvm",
    markers=_MANIFESTS,
    find=find,
    purpose_of=_purpose_of,
    manifests=_MANIFESTS,
    source_files=("*.java", "*.kt", "*.groovy", "*.scala"),
    tool_files=("buildSrc/*", ".mvn/*"),
    test_files=("*Test.java", "*Tests.java", "*Test.kt"),
    ignored=(".gradle/",),
    # A clean checkout does not keep these, since they can hold deleted classes.
    build_output={"pom.xml": "target", **dict.fromkeys(_GRADLE, "build")},
    home_folders=(".sdkman/candidates", ".jenv", ".jdks", ".gradle/jdks"),
    location_variables=("JAVA_HOME", "MAVEN_HOME", "GRADLE_HOME", "ANDROID_HOME", "CLASSPATH"),
    user_settings=(
        *(
            UserSettings(f".m2/{name}.xml")
            for name in ("settings", "settings-security", "toolchains")
        ),
        UserSettings(".gradle/init.d/*"),
        UserSettings(".gradle/gradle.properties", "GRADLE_USER_HOME"),
        UserSettings(".gradle/init.gradle", "GRADLE_USER_HOME"),
    ),
    registry_variables="ORG_GRADLE_PROJECT_.*",
    downloads_in_every_job=True,
    package_caches=(
        PackageCache("MAVEN_USER_HOME", "maven"),
        PackageCache(
            "GRADLE_USER_HOME", "gradle", settings=("gradle.properties", "init.gradle", "init.d")
        ),
    ),
    redirect_other_caches=_redirect_maven_repository,
    select_tests=_select_tests,
    report_folders=_report_folders,
    is_report_attachment=_is_report_attachment,
    build_failure_output=(
        "COMPILATION ERROR",
        "Compilation (?:failed|failure|error)",
        r"The build could not read \d+ project",
    ),
    settings_files=(
        settings_file("mvn mvnw", "pom.xml", _maven_test_settings, "test settings"),
        settings_file("mvn mvnw", ".mvn/maven.config .mvn/jvm.config .mvn/extensions.xml"),
        settings_file(
            "gradle gradlew", "*.gradle *.gradle.kts", blocks(_GRADLE_TESTS), "test settings"
        ),
        settings_file("mvn mvnw gradle gradlew", "junit-platform.properties services/org.junit.*"),
    ),
    normalizers={normalize_code: ("*.gradle", "*.kts")},
    suppressions=(
        Suppression(r"@(?:file:Suppress|SuppressWarnings)\("),
        Suppression(r"// *CHECKSTYLE: *OFF", r"CHECKSTYLE: *ON"),
    ),
    stack_frames=(r"[ \t]+at [\w$./@<>-]+(?:\(.*\)|.*…)", r"[ \t]+\.\.\. \d+ more"),
)
