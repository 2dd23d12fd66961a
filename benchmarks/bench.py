"""What the benchmarks of whole runs share."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch():
    """A folder with a home of its own. It is kept if the benchmark fails."""
    folder = Path(tempfile.mkdtemp(prefix="colony-bench-")).resolve()
    home = folder / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    earlier = dict(os.environ)
    for name in ("XDG_STATE_HOME", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(HOME=str(home), PATH=path)
    try:
        yield folder
    except BaseException:
        print(f"Kept {folder}", file=sys.stderr)
        raise
    finally:
        os.environ.clear()
        os.environ.update(earlier)
    shutil.rmtree(folder, ignore_errors=True)
