"""A git that is too old is refused with the way to a newer one."""

import os
import shutil


def test_ubuntus_git_is_refused_with_the_commands_that_replace_it(colony, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").write_text(
        '#!/bin/sh\ncase "$*" in *version) echo "git version 2.34.1"; exit;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    (folder / "git").chmod(0o755)
    env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    for command in ("doctor", "build"):
        output = colony.run(command, code=1, env=env)
        assert "git version 2.34.1" in output and "add-apt-repository ppa:git-core/ppa" in output
