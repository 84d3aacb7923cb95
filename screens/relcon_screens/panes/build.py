"""A build as it runs, why it failed or what it changed, and the builds before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.content import Content

from relcon.builds.causes import latest_causes
from relcon.builds.plan import plan_build
from relcon.builds.result import BuildResult, build_and_check, result_of
from relcon.edits.fixing import finding_of
from relcon.findings import Finding
from relcon.gpu.arch import Arch, parse_codes
from relcon.logs.index import LogIndex
from relcon.logs.model import Cause
from relcon.project import Project
from relcon.release import history
from relcon.release.history import Build
from relcon.text import counted
from relcon.units import format_size
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import marked, plain
from relcon_screens.dialogs.basic import prompt_until
from relcon_screens.keys import bind
from relcon_screens.panes.base import FindingRows, Pane
from relcon_screens.widgets.log import LogView
from relcon_screens.widgets.reader import Reader
from relcon_screens.widgets.rows import Column, Rows

BUILD, _READING = "Build", "Read the log"


@dataclass(frozen=True)
class _Log:
    """A log, and all that the pane shows with it."""

    title: str | Content = "Log"
    index: LogIndex | None = None
    causes: Sequence[Cause] = ()
    findings: Sequence[Finding] = ()
    remarks: Sequence[str] = ()
    empty: str | Content = "The command printed nothing."


class HistoryRows(Rows[Build]):
    BORDER_TITLE = "History"
    columns = (
        Column("result", 8),
        Column("started", 11),
        Column("commit", 7, fit=True),
        Column("size", 10, right=True, fit=True),
        Column("predicted", 10, right=True, fit=True),
        Column("nvcc", 7, fit=True),
        Column("archs"),
    )

    def cells(self, item: Build) -> list[str | Content]:
        return [
            marked("error" if item.status else "good", item.result),
            _started(item),
            (item.commit or "")[:7],
            format_size(item.size) if item.size else "",
            format_size(item.predicted_size, estimate=True) if item.predicted_size else "",
            item.toolkit,
            (item.archs or "?").replace("sm_", "").replace(",", " "),
        ]


class BuildPane(Pane):
    HELP = (
        "Runs the selected target's build command and follows its log. After a failure it names "
        "each root cause; after a success it checks the artifacts and says what changed. "
        "On an earlier build, {keys[rows.open]} opens its log."
    )
    DETAIL_ROWS = 10
    BINDINGS = [
        bind("build.cancel", "x", "Stop the running build", "Cancel"),
        bind("build.follow", "f", "Keep the log's end in view", "Follow"),
        bind("build.next", "n", "Go to the next cause", "Next", action="cause(1)"),
        bind("build.previous", "N", "Previous cause", action="cause(-1)"),
        bind("build.trial", "t", "Build a list without writing it", "Trial"),
    ]

    def compose(self) -> ComposeResult:
        self.findings, self.history = FindingRows(self.session), HistoryRows(self._open)
        self.remarks, self.log_view = Reader(classes="remarks unused"), LogView()
        self._causes: dict[Finding, Cause] = {}
        self._loaded: Path | str | None = None
        """The opened log, or the name of the target, that the log view was filled for."""
        self._known_logs, self._has_listed = set[str](), False
        yield from (self.findings, self.remarks, self.history, self.log_view)

    def hints(self) -> Iterator[str]:
        if self.jobs.is_running(BUILD):
            yield from ("build.cancel", "build.follow")
        elif self.session.target.config.build:
            yield "build.trial"
        if self._causes:
            yield "build.next"

    @flow
    async def load(self) -> None:
        session, log = self.session, self.session.log
        if not log:
            with on_failure(self.history.show_failure):
                target = session.target
                self._show_history(await self.jobs.run("List builds", lambda: target.builds))
        elif self._loaded != log:
            self._loaded = log
            self._read(partial(_opened_log, session.project, log))

    @flow
    async def action_start(self, trial: frozenset[Arch] | None = None) -> None:
        project, name = self.session.project, require(self.session.target_name, self.no_target)
        self._require_idle()
        self.jobs.cancel(_READING)
        self.session.log, self._loaded = None, name
        with on_failure(lambda why: self._show(_Log("Cannot build", empty=marked("error", why)))):
            plan = await self.jobs.run(BUILD, plan_build, project, name, trial or None)
            index = LogIndex(plan.log)
            self._known_logs.add(plan.log.name)
            self.history.move_to(0)
            self._show(_Log(f"Building {name}: {plan.command}", index, empty="Waiting for output…"))
            with on_failure(self._show_crash):
                result = await self.jobs.run(BUILD, build_and_check, project, plan)
                self._show(_finished(result, result.summary, index))
                if not self.display:
                    self.app.tell(result.summary, result.verdict)
            self.session.reload()

    @flow
    async def action_trial(self) -> None:
        async def start(codes: str) -> None:
            self.action_start(parse_codes(codes))

        require(self.session.target_name, self.no_target)
        title = "Build these archs, and edit nothing"
        await prompt_until(self.app, title, start, example="80,90,compute_90")

    def action_cancel(self) -> None:
        require(self.jobs.cancel(BUILD), "No build is running.")
        title = f"Cancelled; {self.app.keys['app.build']} builds again"
        self.log_view.border_title = marked("warning", title)

    def action_follow(self) -> None:
        self.log_view.action_follow()

    def action_cause(self, by: int) -> None:
        require(self._causes and self.findings.items, "This log shows no cause.")
        self.findings.move_to((self.findings.cursor + by) % len(self.findings.items))

    def _require_idle(self) -> None:
        stop = self.app.keys["build.cancel"]
        require(not self.jobs.is_running(BUILD), f"A build is running. Press {stop} to stop it.")

    def _show_crash(self, why: str) -> None:
        self.log_view.border_title = marked("error", why)
        self.app.tell(why, "error")

    def _show_history(self, builds: Sequence[Build]) -> None:
        """List the builds. Show the newest one's log if the target or that build is new."""
        name, at_top = self.session.target_name or "", self.history.cursor == 0
        # It may come from another terminal. A user who looks at an earlier one is left alone.
        has_new = self._has_listed and at_top and builds and builds[0].log not in self._known_logs
        self._has_listed = True
        self._known_logs |= {build.log for build in builds}
        self.history.show(builds, cursor=0 if at_top else None)
        if self.jobs.is_running(BUILD) or (self._loaded == name and not has_new):
            return
        self._loaded = name
        self.history.move_to(0)
        if builds:
            self._open(builds[0])
        else:
            build, trial = self.app.keys["app.build"], self.app.keys["build.trial"]
            advice = f"Press {build} to build {name}, or {trial} to try another list."
            self._show(_Log(empty=advice if name else self.no_target))

    def _open(self, build: Build) -> None:
        self._require_idle()
        self._read(partial(_past_build, self.session.project, build))

    @on(Rows.Moved, "FindingRows")
    def _go_to_cause(self) -> None:
        cause = self.findings.current and self._causes.get(self.findings.current)
        if cause and self.log_view.log_index is not None:
            self.log_view.seek(self.log_view.log_index.row_of(cause))
            self._remark([cause.summary, f"Fix: {cause.fix}"])

    @flow
    async def _read(self, job: Callable[[], _Log]) -> None:
        self._show(_Log(empty="Reading…"))
        with on_failure(lambda why: self._show(_Log(empty=marked("error", why)))):
            self._show(await self.jobs.run(_READING, job))

    def _show(self, log: _Log) -> None:
        self.log_view.border_title = plain(log.title)
        self.log_view.show(log.index, log.empty, log.causes)
        self._causes = {finding_of(self.session.project, cause): cause for cause in log.causes}
        self._remark(log.remarks)
        rows = [*self._causes, *log.findings]
        self.findings.border_title = counted(len(rows), "cause" if log.causes else "finding")
        self.findings.show(rows, cursor=0)

    def _remark(self, parts: Sequence[str]) -> None:
        self.remarks.show(filter(None, parts))
        self.remarks.set_class(not any(parts), "unused")


def _opened_log(project: Project, log: Path) -> _Log:
    causes = latest_causes(project, None, log)
    # No check mark: a script can fail without a word.
    title = marked("error", f"{log.name} failed") if causes else f"No failure found in {log.name}"
    return _Log(title, LogIndex.unpacked(log), causes)


def _past_build(project: Project, build: Build) -> _Log:
    result = result_of(project, build)
    title = f"{build.target} {'was built' if result.ok else 'failed'} on {_started(build)}"
    return _finished(result, title, LogIndex(history.log_of(project, build)))


def _finished(result: BuildResult, title: str, index: LogIndex) -> _Log:
    remarks = [result.checked.why_incomplete, *result.changes]
    return _Log(
        marked(result.verdict, title), index, result.causes, result.checked.findings, remarks
    )


def _started(build: Build) -> str:
    return f"{build.started.astimezone():%m-%d %H:%M}"
