import json
import os
from dataclasses import replace

from colony.agents.registry import withheld
from colony.agents.transcript import Transcript, prune
from colony.sandbox.process import Tail
from colony.sandbox.secrets import known_secrets, mask
from colony.sandbox.shell import run_shell
from colony.settings import Settings


def test_secrets_come_from_the_environment_logins_and_files(home, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "from-env-123")
    monkeypatch.setenv("SSH_KEY", str(home))
    (home / ".codex").mkdir()
    login = {"tokens": {"refresh_token": "from-login-123", "account_id": "account-123"}}
    (home / ".codex/auth.json").write_text(json.dumps(login))
    dotenv = tmp_path / ".env"
    dotenv.write_bytes(
        b'\xef\xbb\xbfexport API_KEY="from file 123"\r\nURL=pg://me:from-url-123@db/x\r\n'
        b"DB_PASSWORD=postgres\r\nNAME=not-secret-123\r\nPUBLIC_KEY=not-secret-456\r\n"
    )
    found = known_secrets(
        replace(withheld(Settings()), project_files=(dotenv, tmp_path / "absent"))
    )
    ours = {secret for secret in found if "123" in secret or "456" in secret}
    assert ours == {"from-env-123", "from-login-123", "from file 123", "from-url-123"}
    assert not {"postgres", str(home)} & set(found)


def test_a_secret_that_holds_another_is_masked_whole():
    assert mask("a abcdefgh-ijk b", ["abcdefgh", "abcdefgh-ijk", ""]) == "a [secret] b"


def test_a_cut_leaves_no_half_of_a_secret():
    tail = Tail(12)
    tail.add(b"x" * 50_000 + b"0123456789abcdefghij end")
    assert tail.text(["0123456789abcdefghij"]) == "[secret] end"


def test_secrets_are_masked_wherever_output_goes(bench, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tok-0123456789")
    script = "printf tok-0123; sleep 0.1; echo 456789; echo tok-0123456789 >&2; exit 1"
    outcome = bench.command(script, prompt="use tok-0123456789")
    done = run_shell(script, bench.sandbox, 30, lambda: False)
    assert outcome.summary == done.stdout.strip() == "[secret]"
    assert "tok-" not in f"{outcome}{done}{bench.activity}{bench.transcript.read_text()}"


def test_a_transcript_is_private_plain_and_readable_as_it_goes(tmp_path):
    path = tmp_path / "logs/1.jsonl"
    with Transcript(path, 1, []) as transcript:
        transcript.add("message", "\x1b[31mred\ud800\nline")
        entry = json.loads(path.read_text())
    assert (entry["kind"], entry["text"], entry["at"] > 0) == ("message", "red\nline", True)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_transcript_keeps_its_start_and_end(tmp_path):
    path = tmp_path / "1.jsonl"
    with Transcript(path, 0.02, []) as transcript:
        for number in range(5000):
            transcript.add("output", str(number))
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines()]
    assert path.stat().st_size <= 0.02 * 2**20
    assert (texts[0], texts[-1]) == ("0", "4999")
    assert f"The transcript is full: {5001 - len(texts):,} records left out here." in texts


def test_pruning_removes_the_oldest_and_never_the_newest(tmp_path):
    for age, name in enumerate(["10", "9", "8"]):
        (tmp_path / f"{name}.jsonl").write_bytes(b"x" * 2**19)
        os.utime(tmp_path / f"{name}.jsonl", (100 - age, 100 - age))
    assert [path.stem for path in prune(tmp_path, 1)] == ["8"]
    assert [path.stem for path in prune(tmp_path, 0.1)] == ["9"]
    assert prune(tmp_path / "absent", 1) == []
