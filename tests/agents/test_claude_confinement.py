"""What Claude's commands and tools can read, write and reach."""

import socket

from tests.support.model import say, shell


def put(path, text="hidden-word\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


SOCKETS = """import multiprocessing, socket, sys
print("own", multiprocessing.Manager().list([42]))
print("the user's", socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]) == 0)
"""


def test_the_innermost_rule_decides(bench, serve, home):
    hidden = [home / "secret", home / ".claude/history.jsonl", home / "extra/token"]
    hidden += [home / "tools/token", home / "tools/keys/a"]
    shown = [put(home / "tools/keys/public/a", "shown\n"), put(home / "tools/a", "shown\n")]
    shown.append(put(home / "extra/a", "shown\n"))
    script = [f"cat {put(path)}" for path in hidden]
    script += [f"cat {path}; echo more >> {path}" for path in shown]
    put(bench.tree / "sockets.py", SOCKETS)
    put(bench.tree / "try", "\n".join([*script, f"python sockets.py {home}/tools/s"]))
    model = serve([shell("sh try"), say("Done.")])
    hide = ["~", "~/tools/token", "~/tools/keys", "~/tools/s", "~/extra/token"]
    bench.configure(sandbox={"hide": hide, "writable": ["~/extra"]})
    bench.change(read_only=(home / "tools", home / "tools/keys/public"))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(home / "tools/s"))
        server.listen()
        assert bench.turn("claude").ending == "finished"
    output = model.requests[-1].outputs[0]
    assert ("hidden-word" in output, output.count("shown")) == (False, 3)
    assert ["more" in path.read_text() for path in shown] == [False, False, True]
    assert "own [42]\nthe user's False" in output
