"""The main screen: the header, the panes, and the keys that work in all of them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult, SystemCommand
from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Static

from relcon.backport.overview import has_picks
from relcon.errors import RelconError
from relcon.release.model import Release
from relcon.releasing.status import release_in_progress
from relcon.text import counted
from relcon_screens import editing
from relcon_screens.base_app import flow, require
from relcon_screens.content import plain
from relcon_screens.dialogs.basic import BaseScreen, Choose, Confirm
from relcon_screens.dialogs.help import HelpDialog
from relcon_screens.keys import Keymap, bind, bindings_of
from relcon_screens.panes.archs.pane import ArchsPane
from relcon_screens.panes.base import Pane, PicksWanted
from relcon_screens.panes.build import BUILD, BuildPane
from relcon_screens.panes.checks import ChecksPane
from relcon_screens.panes.link import LinkPane
from relcon_screens.panes.picks.pane import PicksPane
from relcon_screens.panes.release import ReleasePane
from relcon_screens.panes.sizes import SizesPane
from relcon_screens.session import Changed, Session
from relcon_screens.watching import POLL_SECONDS, ProjectWatcher
from relcon_screens.widgets.footer import CommandLog, Footer
from relcon_screens.widgets.header import Header

PANES: dict[str, type[Pane]] = {
    "archs": ArchsPane,
    "build": BuildPane,
    "sizes": SizesPane,
    "link": LinkPane,
    "picks": PicksPane,
    "checks": ChecksPane,
    "release": ReleasePane,
}


def first_pane(session: Session) -> str:
    """Choose the pane to open on, and the release branch if one is in progress. It runs git."""
    if session.log or session.artifact:
        return "build" if session.log else "sizes"
    session.onto = release_in_progress(session.project) or ""
    return "release" if session.onto else "archs"


class MainScreen(BaseScreen[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "Footer"
    BINDINGS = [
        *(
            bind(f"go.{name}", str(key), f"Go to {name.title()}", action=f"show('{name}')")
            for key, name in enumerate(PANES, 1)
        ),
        bind("app.write", "w", "Review the unsaved edits and write them", "Write"),
        bind("app.undo", "u", "Undo the last edit, written or not", "Undo"),
        bind("app.build", "b", "Build the selected target", "Build"),
        bind("app.propose", "P", "Open a pull request for the written edits", "PR"),
        bind("app.target", "T", "Select another target"),
        bind("app.zoom", "z", "Maximize or restore the focused panel"),
        bind("app.commands", "at", "Show or hide the commands that relcon ran"),
        bind("app.palette", "colon", "Search all actions", "Palette", action="app.command_palette"),
        bind("app.help", "question_mark", "Explain this pane and its keys", "Help"),
    ]

    def __init__(self, session: Session, first: str, welcome: str) -> None:
        super().__init__()
        self.session, self._welcome = session, welcome
        self.panes = {name: kind(session, name) for name, kind in PANES.items()}
        self.pane = self.panes[first]
        self.header = Header(session, list(PANES))
        self.watcher = ProjectWatcher(session, self.header)
        session.on_change = self._session_changed

    def compose(self) -> ComposeResult:
        yield self.header
        if self._welcome:
            yield Static(plain(self._welcome), id="welcome")
        yield from (Container(id="panes"), CommandLog(), Footer())

    async def on_mount(self) -> None:
        self.app.use_keys(Keymap(self.session.project.config.keys))
        self.set_interval(POLL_SECONDS, self.watcher.poll)
        self.watcher.reset()
        await self.action_show(str(self.pane.id))
        self.header.load()
        self._offer_cleanup()
        if self.pane.id == "archs":
            self._leave_empty_archs()

    @flow
    async def _leave_empty_archs(self) -> None:
        """Go to a pane that has something to show, unless the user has already moved."""

        def choose(release: Release) -> str | None:
            if release.targets or release.lists.sites or release.rows:
                return None
            if self.session.check(release).findings:
                return "checks"
            return "picks" if has_picks(release.project) else None

        with suppress(RelconError):  # Archs shows it.
            name = await self.session.read("Look around", choose)
            if name and self.is_active and not self.has_class("begun"):
                await self.action_show(name)

    @flow
    async def _offer_cleanup(self) -> None:
        with suppress(RelconError):
            plan_cleanup = self.session.edits.plan_cleanup
            if await self.app.jobs.run_quietly("Find merged edits", plan_cleanup):
                undo = self.app.keys["app.undo"]
                self.app.tell(f"Your edits are merged. {undo} clears them, so that git can pull.")

    def _session_changed(self, changed: Changed) -> None:
        """Reload the pane in view now, and the others when they are next shown."""
        if changed == "selection":
            self.add_class("begun")
        else:
            self.watcher.reset()
            self._offer_cleanup()
        for pane in self.panes.values():
            if pane.SHOWS_FILES or changed == "everything":
                pane.stale = True
                if changed == "selection" and pane.is_mounted:
                    pane.clear()
        self.pane.load_if_stale()
        self.header.load()

    async def action_show(self, name: str) -> None:
        self.minimize()
        if name != self.pane.id:
            self.add_class("begun")
        self.pane.display = False
        self.pane = self.panes[name]
        self.pane.display = True
        if not self.pane.is_mounted:
            await self.query_one("#panes").mount(self.pane)
        self.pane.take_focus()
        self.pane.load_if_stale()
        self.header.tab = name

    def on_rows_moved(self) -> None:
        self.refresh_bindings()  # The hints depend on the row.

    @flow
    async def action_write(self) -> None:
        require(await editing.write(self.session), "There is nothing to write.")

    @flow
    async def action_undo(self) -> None:
        await editing.undo(self.session)

    @flow
    async def action_build(self) -> None:
        await editing.write(self.session)
        await self._run_in_pane("build", "start")

    @flow
    async def action_propose(self) -> None:
        await editing.propose(self.session)

    @flow
    async def action_target(self) -> None:
        names = require(list(self.session.project.config.targets), self.pane.no_target)
        self.session.select(await self.app.ask(Choose("Target", names)))

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def action_commands(self) -> None:
        self.minimize()
        self.query_one(CommandLog).toggle_class("open")

    @flow
    async def action_help(self) -> None:
        """Explain the pane, list the keys that work where the focus is, and run the chosen one."""
        about = [self._welcome, self.pane.help]
        chosen = await self.app.ask(HelpDialog(str(self.pane.id).title(), about, self))
        await self.app.run_action(chosen.binding.action, chosen.node)

    def hints(self) -> Iterator[str]:
        session = self.session
        if self.pane.SHOWS_FILES:
            if session.edits.staged:
                yield "app.write"
            if session.has_edits:
                yield "app.undo"
            if session.target.config.build:
                yield "app.build"
            if session.has_edits:
                yield "app.propose"
        yield from ("app.palette", "app.help")

    async def on_picks_wanted(self, event: PicksWanted) -> None:
        await self.action_show("picks")
        self.query_one(PicksPane).lead_to(event.items, event.picks)

    @flow
    async def confirm_quit(self) -> None:
        losses = []
        if unsaved := len(self.session.edits.pending.edits):
            losses.append(f"Edits to {counted(unsaved, 'file')} are not written.")
        if aside := len(self.session.edits.set_aside):
            losses.append(f"{counted(aside, 'edit is', 'edits are')} set aside, and not written.")
        if self.app.jobs.is_running(BUILD):
            losses.append("The running build will be stopped.")
        if self.app.screen.title == "Quit?":
            return
        if losses:
            await self.app.ask(Confirm("Quit?", "\n".join(losses), "Quit"))
        self.app.exit()

    def palette_commands(self) -> Iterator[SystemCommand]:
        """Yield a command for every key of every pane, and for the keys that work everywhere."""
        for name, pane in PANES.items():
            for part in (None, *pane.PARTS):
                for binding in bindings_of(part or pane):
                    run = partial(self._run_in_pane, name, binding.action, part)
                    yield SystemCommand(f"{name.title()}: {binding.tooltip}", "", run)
        for owner in (self, self.app):
            for binding in bindings_of(type(owner)):
                act = partial(self.app.run_action, binding.action, owner)
                yield SystemCommand(binding.tooltip, "", act)

    async def _run_in_pane(self, name: str, action: str, part: type[Widget] | None = None) -> None:
        """Show a pane, and run one of its actions or an action of one of its parts."""
        await self.action_show(name)
        await self.app.run_action(action, self.pane.query_one(part).focus() if part else self.pane)
