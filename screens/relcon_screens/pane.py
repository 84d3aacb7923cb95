"""What every one of the six panes is."""

from typing import TYPE_CHECKING, ClassVar

from textual.containers import Vertical
from textual.widget import Widget

if TYPE_CHECKING:
    from relcon_screens.desk import Desk


class Pane(Vertical):
    """Composes widgets, and calls one engine function for each action, through `work`.

    Give each binding an id (`pane.action`) and a tooltip: the help, the palette, `[keys]` in the
    configuration and docs/keys.md are all made from them.
    """

    HELP: ClassVar[str]
    """A few sentences on what the pane shows."""

    PARTS: ClassVar[tuple[type[Widget], ...]] = ()
    """Its widgets with keys of their own, for the palette."""

    def __init__(self, desk: "Desk", name: str) -> None:
        super().__init__(id=name)
        self.desk, self.session, self.console = desk, desk.session, desk.console
        self.work, self.tell = desk.console.work, desk.console.tell
        self.ask = desk.ask
        self.stale = True

    def load(self) -> None:
        """Fill the pane. Called when it is in view and the session or the files have changed."""

    def load_if_stale(self) -> None:
        if self.stale:
            self.stale = False
            self.load()

    def take_focus(self) -> None:
        """Focus the widget with the class `main`, or else the first that can be."""
        widgets = [*self.query(".main"), *self.query("*")]
        self.desk.set_focus(next((one for one in widgets if one.focusable and one.display), None))
