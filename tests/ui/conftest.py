import pytest

from tests.support import nights
from tests.ui.clients import served

ODD = (
    "<img src=x.png onerror=alert(1)></dl></main><script>document.title='ran'</script> "
    "[bold red]rich[/] [/nope] [@click=app.quit]x[/] $primary :smile: "
    "\x1b[2J\x1b]0;title\x07\x9b1m\r\u202e"
)


@pytest.fixture
def troubled(tmp_path):
    return nights.troubled(tmp_path / "troubled")


@pytest.fixture
def odd(tmp_path):
    """The troubled night, with markup and escapes in every text that an agent or user wrote."""
    return nights.troubled(tmp_path / "odd", lambda said: f"{ODD} {said}")


@pytest.fixture
def site(troubled):
    with served(troubled) as site:
        yield site
