"""The demo's scripted agent. It does what a model would: edit files and call `colony plan`."""

import os
import subprocess
import sys
from pathlib import Path

PLAN = """
promise add "A number is printed as its Roman numeral"
promise add "A Roman numeral is printed as its number"
promise add "Anything else gets a short error and exit code 1"
promise assume "Only the usual spelling is a numeral, so IIII is an error"
create --as write --title "Write numbers as Roman numerals" --subtask "Set up tests" --path roman.py
create --as read --title "Read Roman numerals" --after write --path roman.py
create --title "Add the command line" --after read --path roman.py
"""

WRITE = '''\
"""Roman numerals."""

PAIRS = [
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"),
    (40, "XL"), (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
]


def to_roman(number):
    if not 1 <= number <= 3999:
        raise ValueError(f"{number} is not from 1 to 3999")
    numeral = ""
    for value, letters in PAIRS:
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral
'''
READ = """

def from_roman(numeral):
    for number in range(1, 4000):
        if to_roman(number) == numeral.upper():
            return number
    raise ValueError(f"{numeral} is not a Roman numeral")
"""
MAIN = """

if __name__ == "__main__":
    import sys

    word = " ".join(sys.argv[1:])
    try:
        print(to_roman(int(word)) if word.isdecimal() else from_roman(word))
    except ValueError as error:
        sys.exit(str(error))
"""
TEST_WRITE = """\
from roman import to_roman


def test_letters_add_up():
    assert to_roman(2026) == "MMXXVI"


def test_four_is_one_before_five():
    assert to_roman(4) == "IV"
"""
TEST_READ = """\
from roman import from_roman


def test_reads_either_case():
    assert from_roman("MCMXC") == from_roman("mcmxc") == 1990
"""
RUN = """\
import subprocess
import sys


def roman(word):
    done = subprocess.run([sys.executable, "roman.py", word], capture_output=True, text=True)
    return done.returncode, done.stdout.strip()

"""
TEST_MAIN = """
def test_prints_a_numeral():
    assert roman("1994") == (0, "MCMXCIV")
"""
TEST_GOAL = """
def test_prints_a_number():
    assert roman("MCMXCIV") == (0, "1994")


def test_refuses_anything_else():
    assert roman("4000") == roman("IIII") == (1, "")
"""
SHOWN = """
promise show 0 test_command.py::test_prints_a_numeral test_write.py
promise show 1 test_command.py::test_prints_a_number
promise show 2 test_command.py::test_refuses_anything_else
"""


def plan(commands: str) -> None:
    """Runs the commands as one `colony plan batch`."""
    subprocess.run(
        ["colony", "plan", "batch"], input=commands, text=True, check=True, capture_output=True
    )


def write(files: dict[str, str]) -> None:
    for name, text in files.items():
        Path(name).write_text(text)


def implement(task: str, prompt: str) -> str:
    """Writes the task's files, marks it done, and returns the summary.

    The first attempt at T-002 breaks a test on purpose, to show the gate refusing it.
    """
    if task == "T-001":
        write({"roman.py": WRITE, "test_write.py": TEST_WRITE})
        summary = "Add to_roman, with the project's first tests."
    elif task == "T-002" and "test_four_is_one_before_five" not in prompt:
        write({"roman.py": WRITE.replace(' (4, "IV"),', "") + READ, "test_read.py": TEST_READ})
        summary = "Add from_roman and tidy the table. All tests pass."  # they do not
    elif task == "T-002":
        write({"roman.py": WRITE + READ})
        summary = "Add from_roman. It accepts exactly what to_roman writes."
    else:
        write({"roman.py": WRITE + READ + MAIN, "test_command.py": RUN + TEST_MAIN})
        summary = "Convert in either direction from the command line."
    plan(f"update {task} --status done")
    return summary


def validate() -> str:
    """Adds tests of the goal, names each promise's, gives a verdict, and returns the summary."""
    write({"test_command.py": RUN + TEST_MAIN + "\n" + TEST_GOAL})
    answer = subprocess.run([sys.executable, "roman.py", "MCMXCIV"], capture_output=True, text=True)
    verdict = "pass" if answer.stdout.strip() == "1994" else "fail"
    plan(f'{SHOWN}verdict {verdict} "Ran roman.py MCMXCIV. Not checked: nothing"')
    return "Test both directions and bad input through the command line."


def main() -> None:
    prompt, role = sys.stdin.read(), os.environ["COLONY_ROLE"]
    if role == "bootstrap":
        plan(PLAN)
        print("Planned three tasks.")
    elif role == "implementer":
        print(implement(os.environ["COLONY_TASK"], prompt))
    elif role == "validator":
        print(validate())
    else:
        print("The script has nothing to add in this role.")


if __name__ == "__main__":
    main()
