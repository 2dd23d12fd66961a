import pytest

from tests.support import nights


@pytest.fixture
def calm(tmp_path):
    return nights.calm(tmp_path / "calm")


@pytest.fixture
def troubled(tmp_path):
    return nights.troubled(tmp_path / "troubled")


@pytest.fixture
def night(tmp_path):
    """A run that has started, for the test to go on with."""
    night = nights.Night(tmp_path / "night")
    night.start()
    return night
