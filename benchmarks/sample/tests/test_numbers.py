import kit
import pytest


def test_median():
    assert kit.median([5, 1, 3]) == 3
    assert kit.median([8, 1, 2, 4]) == 3


def test_checksum():
    assert kit.checksum("79927398713") == 0
    assert kit.checksum("1259") == 4


@pytest.mark.parametrize(
    ("grams", "express", "price"), [(100, False, 120), (200, False, 190), (200, True, 395)]
)
def test_postage(grams, express, price):
    assert kit.postage(grams, express) == price


def test_pages():
    assert [kit.pages(items, 10) for items in (0, 1, 10, 11)] == [0, 1, 1, 2]
    assert kit.pages(3, 1) == 3


def test_a_page_cannot_be_empty():
    with pytest.raises(ValueError, match="at least one"):
        kit.pages(3, 0)


def test_overlap():
    assert kit.overlap((1, 5), (3, 9)) == 2
    assert kit.overlap((1, 2), (3, 4)) == 0


def test_fahrenheit():
    assert kit.fahrenheit(100) == 212


def test_grades():
    assert [kit.grade(points, 100) for points in (90, 89, 75, 74)] == ["A", "B", "B", "C"]
