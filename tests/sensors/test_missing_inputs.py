import pytest

from colony.jobs.missing_inputs import missing_inputs
from tests.support.repos import make_repo, write

UNTRACKED = [
    *("app/_version.py", "app/local_settings.py", "app/yaml_notes.py", "data/users.csv"),
    *("src/generated/client.ts", "node_modules/left/index.js", "notes.txt", "certs/dev.pem"),
]
CASES = {
    "E   KeyError: 'DATABASE_URL'": [".env"],
    "Error: Environment variable not found: DATABASE_URL.": [".env"],
    "E   database_url\nE     Field required [type=missing]": [".env"],
    "Error: ENOENT: no such file or directory, open '/state/gate/tree/.env'": [".env"],
    "ModuleNotFoundError: No module named 'app._version'": ["app/_version.py"],
    "ImportError: cannot import name 'local_settings' from 'app'": ["app/local_settings.py"],
    "Error: Cannot find module '../generated/client'": ["src/generated/client.ts"],
    "FileNotFoundError: [Errno 2] No such file or directory: 'data/users.csv'": ["data/users.csv"],
    "open certs/dev.pem: no such file or directory": ["certs/dev.pem"],
    "ModuleNotFoundError: No module named 'yaml'": [],
    "Error: Cannot find module 'left'": [],
    "KeyError: 'OTHER_DATABASE_URL'": [],
    "No such file or directory: 'fixtures/users.csv'": [],
    "    url = os.environ['DATABASE_URL']  # see notes.txt\nAssertionError: 1 != 2": [],
}


@pytest.mark.parametrize(("output", "wanted"), CASES.items())
def test_the_files_that_a_failure_asks_for(tmp_path, output, wanted):
    checkout = make_repo(tmp_path / "app", {"app/__init__.py": "", ".gitignore": ".env\ndata/"})
    write(checkout, dict.fromkeys(UNTRACKED, "") | {".env": "export DATABASE_URL=secret"})
    assert missing_inputs(checkout, output) == wanted
