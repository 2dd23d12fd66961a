from pathlib import Path

import kit


def test_receipt():
    assert kit.receipt([1000, 250]) == Path("golden/receipt.txt").read_text()
