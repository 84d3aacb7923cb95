"""The log of what relcon ran."""

from relcon_screens.content import plain
from relcon_screens.jobs import Jobs
from relcon_screens.widgets.rows import Column, Rows


class CommandLog(Rows[tuple[str, str]]):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__(
            "Commands",
            [Column(width=16), Column()],
            lambda entry: [plain(entry[0], "muted"), entry[1]],
            words=lambda entry: entry[1],
        )
        self._jobs = jobs
        self._seen: list[tuple[str, str]] | None = None

    def on_mount(self) -> None:
        self.set_interval(0.25, self._follow)

    def _follow(self) -> None:
        if self.display and not self.has_focus and self._seen != (ran := list(self._jobs.commands)):
            self._seen = ran
            self.show(ran, "Nothing has been run yet.", cursor=len(ran))
