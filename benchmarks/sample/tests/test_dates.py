import kit
import pytest


@pytest.mark.parametrize(
    ("year", "leap"), [(2024, True), (2023, False), (1900, False), (2000, True)]
)
def test_leap_years(year, leap):
    assert kit.is_leap(year) is leap


def test_month_lengths():
    lengths = [kit.days_in(2023, month) for month in range(1, 13)]
    assert lengths == [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


def test_february_of_a_leap_year():
    assert kit.days_in(2024, 2) == 29


class TestClock:
    def test_whole_hours(self):
        assert kit.clock(7200) == "2:00:00"

    def test_the_last_second(self):
        assert kit.clock(86399) == "23:59:59"
