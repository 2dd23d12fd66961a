from colony.project import goal_links
from colony.project.goal_links import linked_files
from tests.support.colonies import Colony
from tests.support.repos import make_repo, write

GOAL = """See [the spec](../specs/a%20b.md#top), ![it](<mock (1).png>), `notes/plan.txt:3`,
[more][1], <img src="/logo.svg"> and `designs/`. Code is in `src/` and `src/app.py`.
Not `.env`, `deploy.key`, `server.txt`, `alias.txt`, `node_modules/`, `dist/`, `.git/config`,
`../../outside.txt`, `out.txt`, `.`, `/`, `missing.md` or [this](https://example.com/x).

[1]: more.md
"""
WANTED = ["specs/a b.md", "docs/mock (1).png", "notes/plan.txt", "docs/more.md", "logo.svg"]
WANTED += ["designs/deep/a.svg"]
OTHERS = [".env", "deploy.key", "node_modules/a.js", "dist/a.js", "designs/.env", "src/junk.py"]


def test_a_goal_brings_the_untracked_files_that_it_names_and_no_secret(tmp_path, monkeypatch):
    top = make_repo(tmp_path / "app", {"src/app.py": "", ".gitignore": "specs/"})
    write(top, dict.fromkeys(WANTED + OTHERS, "text") | {"docs/goal.md": GOAL})
    write(top, {"server.txt": "-----BEGIN PRIVATE KEY-----", "../outside.txt": ""})
    (top / "alias.txt").symlink_to(".env")
    (top / "out.txt").symlink_to("../outside.txt")
    assert linked_files(top / "docs/goal.md", top) == dict.fromkeys(WANTED, b"text")
    monkeypatch.setattr(goal_links, "MOST_BYTES", 9)
    assert list(linked_files(top / "docs/goal.md", top)) == WANTED[:2]


def test_agents_read_those_files_and_they_never_land(tmp_path):
    colony = Colony(tmp_path)
    with (colony.path / "colony.toml").open("a") as settings:
        settings.write('hide = ["hidden.md"]\n')
    goal = "# Greet\n\nFollow [this](spec.md) and `hidden.md`.\n"
    write(colony.path, {"goal.md": goal, "spec.md": "the spec\n", "hidden.md": "hidden\n"})
    colony.tasks("Follow")
    colony.agent("on implementer && { cat spec.md hidden.md > seen.txt; echo edit >> spec.md; }")
    colony.build()
    assert colony.read("seen.txt") == "the spec"
    assert "spec.md" not in colony.files()


def test_an_ignored_file_that_is_only_mentioned_must_be_a_document(tmp_path):
    top = make_repo(tmp_path / "app", {".gitignore": "local/\n*.csv"})
    files = ["local/database.yml", "local/notes.md", "rows.csv", "draft.py", ".docker/config.json"]
    goal = "Leave `local/` alone. Load [this](rows.csv) in `draft.py`. [No](.docker/config.json)"
    write(top, dict.fromkeys(files, "") | {"goal.md": goal})
    assert list(linked_files(top / "goal.md", top)) == files[1:4]
