from textual.app import ComposeResult

from relcon_screens.pane import Pane
from relcon_screens.widgets.reader import Reader


class SizesPane(Pane):
    HELP = ""

    def compose(self) -> ComposeResult:
        yield Reader("Sizes")
