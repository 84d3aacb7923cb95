"""The general dialogs: a notice, a confirmation, a prompt and a choice."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from textual import getters
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen, Screen
from textual.widgets import Button, Input, OptionList, Static, TextArea

from relcon.errors import RelconError
from relcon.text import printable
from relcon_screens.base_app import BaseApp, flow, problem_in
from relcon_screens.content import Displayable, marked, plain
from relcon_screens.keys import bind
from relcon_screens.widgets.footer import Footer
from relcon_screens.widgets.reader import Reader
from relcon_screens.widgets.rows import Rows

T = TypeVar("T")


class BaseScreen(Screen[T]):
    """A screen whose tables can ask the user for a filter."""

    app = getters.app(BaseApp)

    @flow
    async def action_filter(self) -> None:
        if isinstance(rows := self.focused, Rows):
            rows.filter(await self.app.ask(Prompt("Show only rows that contain", rows.filter_text)))


class Dialog(ModalScreen[T | None], BaseScreen[T | None]):
    BINDINGS = [bind("dialog.close", "escape,ctrl+c", "Close", "Close", action="dismiss")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as frame:
            frame.border_title = plain(self.title)
            yield from self.body()
        yield Footer()

    def body(self) -> ComposeResult:
        yield from ()


class Notice(Dialog[bool]):
    def __init__(self, title: str, text: Displayable) -> None:
        super().__init__(title)
        self._text = text

    def body(self) -> ComposeResult:
        yield Reader(self._text)


class Confirm(Notice):
    """Shows exactly what will be written or pushed. Cancel has the focus, so enter is safe."""

    AUTO_FOCUS = "#cancel"
    BINDINGS = [
        bind("dialog.yes", "y", "Yes", "Yes", action="dismiss(True)", priority=True),
        bind("dialog.no", "n", "No", "No", action="dismiss"),
        bind("dialog.down", "j,down", "Scroll down", action="scroll(1)"),
        bind("dialog.up", "k,up", "Scroll up", action="scroll(-1)"),
        bind("dialog.page-down", "pagedown", "Page down", action="scroll(15)"),
        bind("dialog.page-up", "pageup", "Page up", action="scroll(-15)"),
    ]

    def __init__(self, title: str, text: Displayable, verb: str) -> None:
        super().__init__(title, text)
        self._verb = verb

    def body(self) -> ComposeResult:
        yield from super().body()
        with Horizontal(id="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            yield Button(plain(self._verb), id="yes", variant="primary", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes" or None)

    def action_scroll(self, lines: int) -> None:
        self.query_one(Reader).scroll_relative(y=lines, animate=False)


class Prompt(Dialog[str]):
    def __init__(
        self, title: str, value: str = "", placeholder: str = "", problem: str = ""
    ) -> None:
        super().__init__(title)
        self._input = Input(value, placeholder, select_on_focus=not problem, compact=True)
        self._problem = problem

    def body(self) -> ComposeResult:
        yield self._input
        if self._problem:
            yield Static(marked("error", self._problem))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


async def prompt_until(
    app: BaseApp, title: str, use: Callable[[str], Awaitable[T]], value: str = "", example: str = ""
) -> T:
    """Ask for a text and `use` it. After a mistake, ask again with the text and the reason."""
    problem = ""
    while True:
        value = await app.ask(Prompt(title, value, example, problem))
        try:
            return await use(value)
        except RelconError as error:
            problem = problem_in(error)


class Compose(Dialog[str]):
    """Edits a text of several lines."""

    BINDINGS = [bind("compose.save", "ctrl+s", "Keep the edited text", "Keep", priority=True)]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title)
        self._area = TextArea(printable(text), compact=True)

    def body(self) -> ComposeResult:
        yield self._area

    def action_save(self) -> None:
        self.dismiss(self._area.text)


class Choose(Dialog[str]):
    BINDINGS = [
        bind("choose.down", "j", "Down", action="focused.cursor_down"),
        bind("choose.up", "k", "Up", action="focused.cursor_up"),
    ]

    def __init__(self, title: str, choices: Sequence[str]) -> None:
        super().__init__(title)
        self._choices = choices

    def body(self) -> ComposeResult:
        yield OptionList(*map(plain, self._choices), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._choices[event.option_index])


async def choose(app: BaseApp, title: str, choices: Sequence[str]) -> str:
    """Return the only choice, or if there are several, the one that the user takes."""
    return await app.ask(Choose(title, choices)) if choices[1:] else choices[0]
