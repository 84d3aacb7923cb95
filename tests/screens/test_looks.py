"""A few pictures guard the look. After a change on purpose: `pytest --snapshot-update`."""

import pytest

from relcon_screens.app import RelconApp
from support.console import User
from support.projects import kernels


@pytest.mark.parametrize(
    ("keys", "size", "theme", "no_colour"),
    [
        pytest.param(["space"], (110, 30), "textual-dark", False, id="archs-dark"),
        pytest.param(["3"], (80, 24), "textual-light", False, id="sizes-light"),
        pytest.param(["space", "w"], (80, 24), "textual-dark", False, id="dialog-dark"),
        pytest.param(["6"], (80, 24), "textual-dark", True, id="checks-no-colour"),
    ],
)
def test_look(snap_compare, tmp_path, monkeypatch, keys, size, theme, no_colour):
    if no_colour:
        monkeypatch.setenv("NO_COLOR", "1")

    async def play(pilot):
        pilot.app.theme = theme
        user = User(pilot)
        await user.settle()
        await user.press(*keys)
        pilot.app.tick.publish(None)  # The header shows a job until the tick after its end.
        await user.settle()

    assert snap_compare(RelconApp(kernels(tmp_path)), terminal_size=size, run_before=play)
