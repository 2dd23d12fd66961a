"""A name finds its tests however a runner spells it, and never by a guess."""

import pytest

from colony.sensors.named_tests import TestIndex

PY, JS, GO = "tests/test_x.py", "web/src/sum.test.ts", "example.com/m/cache"
FILES = {
    f"{PY}::test_a": PY,
    f"{PY}::test_ab": PY,
    f"{PY}::test_each[1-a/b.c]": PY,
    f"{PY}::test_each[2]": PY,
    f"{PY}::Dates::test_leap": PY,
    f"{PY}::Dates::test_twin": PY,
    f"{PY}::Times::test_twin": PY,
    "other/test_x.py::test_a": "other/test_x.py",
    f"{JS}::sum > adds numbers": JS,
    f"{JS}::sum > never adds strings": JS,
    f"{JS}::sum > handles a/b": JS,
    f"{JS}::sum > handles +": JS,
    f"{JS}::rows > adds 1 and 2": JS,
    f"{JS}::rows > adds 3 and 4": JS,
    f"{JS}::calls parse()": JS,
    "test/m.js::Array finds an item": "test/m.js",
    f"{GO}::TestGet": "cache/get_test.go",
    f"{GO}::TestGet/empty_key": "cache/get_test.go",
    f"{GO}::TestGetAll": "cache/all_test.go",
    "src/lib.rs::parse::tests::reads": "src/parse.rs",
    "com.acme.CartTest::adds(int)[1]": "src/test/java/com/acme/CartTest.java",
    "com.acme.CartTest::empties": "src/test/java/com/acme/CartTest.java",
}
INDEX = TestIndex(list(FILES), FILES)


@pytest.mark.parametrize(
    ("name", "ends"),
    [
        (f"{PY}::test_a", ["test_a"]),
        (f"./{PY}::test_a", ["test_a"]),
        ("test_ab", ["test_ab"]),
        (f"{PY}::test_each", ["[1-a/b.c]", "[2]"]),
        ("test_each[2]", ["[2]"]),
        (f"{PY}::test_leap", ["test_leap"]),
        ("Dates", ["test_leap", "test_twin"]),
        ("tests.test_x.Dates.test_twin", ["Dates::test_twin"]),
        ("test_twin (tests.test_x.Times.test_twin)", ["Times::test_twin"]),
        ("test_twin (tests.test_x.Times)", ["Times::test_twin"]),
        ("other/test_x.py", ["other/test_x.py::test_a"]),
        ("adds numbers", ["adds numbers"]),
        ("sum adds numbers", ["adds numbers"]),
        ("sum \u203a adds numbers", ["adds numbers"]),
        ("src/sum.test.ts > sum > adds numbers", ["adds numbers"]),
        (f"{JS}::handles a/b", ["a/b"]),
        ("calls parse()", ["parse()"]),
        ("adds %i and %i", ["1 and 2", "3 and 4"]),
        (f"{JS}::rows > adds $a and $b", ["1 and 2", "3 and 4"]),
        ("test/m.js::Array > finds an item", ["an item"]),
        ("TestGet", ["TestGet", "empty_key"]),
        (f"{GO}::TestGet", ["TestGet", "empty_key"]),
        ("TestGet/empty key", ["empty_key"]),
        ("cache.TestGetAll", ["TestGetAll"]),
        ("cache/all_test.go::TestGetAll", ["TestGetAll"]),
        ("all_test.go", ["TestGetAll"]),
        ("parse::tests::reads", ["reads"]),
        ("src/parse.rs::tests::reads", ["reads"]),
        ("CartTest#adds", ["[1]"]),
        ("com.acme.CartTest.empties", ["empties"]),
    ],
)
def test_a_name_finds_its_tests(name, ends):
    found = INDEX.find(name).tests
    assert len(found) == len(ends) and all(map(str.endswith, found, ends)), found


@pytest.mark.parametrize("name", ["test_a", "test_x.py", f"{PY}::test_twin", "test_x.py::test_a"])
def test_a_name_that_fits_two_places_finds_neither(name):
    match = INDEX.find(name)
    assert (match.tests, len(match.rivals)) == ([], 2)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "tests/test_new.py::test_ab",
            "other/test_x.py::test_ab",
            "cache/get_test.go::TestGetAll",
        ),
        *("adds strings", "handles -", "b", "calls parse", "test_each[3]", "Test", "test"),
        *("web", "web/src", "", "::", "%s", "*", "[", "adds numbers twice"),
    ],
)
def test_a_part_of_a_title_a_folder_or_another_files_test_is_no_match(name):
    match = INDEX.find(name)
    assert (match.tests, match.rivals) == ([], [])


def test_a_slip_gets_near_matches():
    assert INDEX.near(f"{PY}::Dates::test_leep")[0] == f"{PY}::Dates::test_leap"
    assert INDEX.near("finds an item") == ["test/m.js::Array finds an item"]
    assert INDEX.near("quite unlike any") == []
