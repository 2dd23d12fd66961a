"""Maven and Gradle. They fetch what they need as they go, and report in their build folders."""

import posixpath

from colony.sensors.project_files import Files, name_of
from colony.sensors.toolchains.toolchain import Found, per_test

NAME = "jvm"
_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
MANIFESTS: tuple[str, ...] = ("pom.xml", *_GRADLE)


def find(files: Files) -> Found:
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
    return Found(tests=per_test(command) if has_tests else None)


def report_folders(files: Files) -> list[str]:
    modules = {posixpath.dirname(path) for path in files.paths if name_of(path) in MANIFESTS}
    ends = ("target/surefire-reports", "target/failsafe-reports", "build/test-results")
    return [posixpath.join(module, end) for module in sorted(modules) for end in ends]
