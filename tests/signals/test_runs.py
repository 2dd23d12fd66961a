"""Signals in real runs, with a shell script for the agent."""

import json

from colony.journal.events import Noted, TurnEnded
from tests.signals.support import CRASH, REWORDED


def zone(colony):
    (only,) = json.loads(colony.run("zones", "--json"))["zones"]["items"]
    return only["path"], only["state"], only["trend"]


def test_two_iterations_notice_the_same_thing_and_its_task_lands_and_its_zone_cools(colony):
    colony.tasks("one", "two")
    colony.agent(f"""
        on T-001 && colony plan signal bug "{CRASH}" --path src/dates.py
        on T-001 && colony plan signal pattern "Dates are in UTC" --path src
        on T-002 && colony plan signal bug "{REWORDED}" --path "$PWD/src/dates.py"
        on T-003 && mkdir -p src && echo fixed > src/dates.py
    """)
    colony.build("2", code=3)
    assert colony.task("T-003").signals == ["S-001"]
    assert zone(colony) == ("src", "hot", "rising")
    assert "colony dismiss S-001" in colony.run("triage")

    colony.build()
    assert colony.landed() == ["T-001", "T-002", "T-003"]
    assert REWORDED in colony.prompt(3) and "Dates are in UTC" in colony.prompt(3)
    assert zone(colony) == ("src", "cooling", "falling")
    assert "settled by T-003" in colony.run("explain", "src/dates.py")


def test_evolving_lands_what_scouts_agree_on_and_cannot_loosen_a_guard(colony):
    colony.tasks("one")
    colony.agent(f"""
        report() {{
            colony plan signal bug "$1" --path src/dates.py
            colony plan signal performance "The greeting test is slow" --path tests/greeting.sh
        }}
        on scout && first look && report "{CRASH}" && exit
        on scout && told "src/dates.py (bug)" && first again && report "{REWORDED}"
        on T-003 && rm tests/greeting.sh && echo "test -e suite.sh" > tests/quick.sh
        on T-003 && echo "# Quicker" >> suite.sh
        on reviewer && colony plan verdict pass "Fine by me"
    """)
    colony.build("--evolve")

    found = ["scout", "scout", "T-002", "T-003", "T-003"]  # It is asked for a test, too.
    assert colony.turns() == ["T-001", "validator", *found, "validator", *["scout"] * 3]
    assert "parse_date" not in colony.prompt(4) and "- tests: at." in colony.prompt(4)
    assert colony.landed() == ["T-001", "T-002"] and "tests/greeting.sh" in colony.files()
    assert "only if a person approves" in colony.run("triage")

    colony.build()
    assert "reviewer" not in colony.turns()
    colony.run("approve", "T-003")
    assert "tests/greeting.sh" not in colony.files()


def test_a_run_that_lands_little_is_slowed_and_says_so(colony):
    heard = colony.shared / "heard"
    command = json.dumps(["sh", "-c", f'echo "$COLONY_EVENT $(cat)" >> {heard}'])
    colony.configure(f"[notify]\ncommand = {command}\n[breaker]\nfailures = 50")
    colony.tasks(*(f"'Task {number}'" for number in range(4)))
    colony.agent("exit")
    colony.build("11", code=3)

    assert "slowed Slowed to a tenth of its pace" in heard.read_text()
    assert any("0 of the last 10 attempts" in note.text for note in colony.events(Noted))
    *earlier, last = colony.events(TurnEnded)
    shortest = min(turn.seconds for turn in earlier)
    assert last.at - last.seconds - earlier[-1].at >= 8.9 * shortest


def test_a_person_sets_the_half_life_and_the_cap(colony):
    colony.configure("[signals]\nhalf_life = 1\nopen_proposals = 0")
    colony.tasks("one", "two")
    colony.agent(f"""
        on T-001 && colony plan signal docs "No guide"
        on T-001 && colony pause --kind bug 2> "$SHARED/refusal"
        on implementer && colony plan signal bug "{CRASH}"
    """)
    colony.build("2", code=3)
    signals = json.loads(colony.run("plan", "signals", "--json"))["signals"]
    assert [(s["state"], s["strength"]) for s in signals] == [
        ("suppressed", 0.375),
        ("open", 0.125),
    ]
    assert "not a request that an agent can make" in (colony.shared / "refusal").read_text()

    colony.configure()
    colony.build("1", code=3)
    assert colony.landed() == ["T-001", "T-002", "T-003"]
    assert "signalSettings" not in colony.paths.plan.read_text()  # the two sets of defaults agree


def test_a_persons_commands(colony):
    colony.tasks("one --path src/a.py")
    lines = "signal docs 'No guide'\nsignal pattern '-v helps'\naccept S-1"
    colony.run("plan", "batch", stdin=lines)
    assert "dropped T-002" in colony.run("dismiss", "S-001", "There is one")
    assert "1 task" in colony.run("pause", "--path", "src/")
    assert "Paused: src" in colony.run("resume", "--kind", "docs", code=1)
    assert "Resumed src" in colony.run("resume", "--path", "./src")
    assert "- -v helps" in colony.run("patterns", "export")
    assert "1 lesson" in colony.run("patterns", "import", "-", stdin="\ufeff- Keep it small\r\n")
    assert "absent" in colony.run("gaps")
