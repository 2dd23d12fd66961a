"""A sample project for planted_faults.py to break."""


def is_leap(year):
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def days_in(year, month):
    if month == 2:
        return 29 if is_leap(year) else 28
    return 30 if month in (4, 6, 9, 11) else 31


def clock(seconds):
    return f"{seconds // 3600}:{seconds % 3600 // 60:02}:{seconds % 60:02}"


def median(values):
    ordered, middle = sorted(values), len(values) // 2
    if len(values) % 2 == 1:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2


def checksum(number):
    total = 0
    for place, digit in enumerate(map(int, reversed(number))):
        value = digit * 2 if place % 2 == 1 else digit
        total += value - 9 if value > 9 else value
    return total % 10


def postage(grams, express):
    price = 120 if grams <= 100 else 120 + (grams - 100) // 50 * 35
    return price * 2 + 15 if express and grams < 2000 else price


def pages(items, size):
    if size < 1:
        raise ValueError("a page holds at least one item")
    return (items + size - 1) // size


def overlap(first, second):
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))


def fahrenheit(celsius):
    return celsius * 9 / 5 + 32


def grade(points, possible):
    percent = points * 100 // possible
    return "A" if percent >= 90 else "B" if percent >= 75 else "C"


def receipt(prices):
    total = sum(prices)
    tax = total * 20 // 100
    return f"net {total}\ntax {tax}\ndue " + str(total + tax) + "\n"
