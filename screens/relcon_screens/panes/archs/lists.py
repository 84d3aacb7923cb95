"""The panels that show an arch list: its targets, its archs, its size and its sites."""

from collections.abc import Callable, Collection, Iterator, Sequence

from textual import getters
from textual.content import Content
from textual.widgets import Static

from relcon.archlists.model import Site
from relcon.edits.outlook import Option, Outlook
from relcon.gpu.arch import PTX, SASS
from relcon.gpu.drivers import strictest
from relcon.release.lists.choice import environment_of
from relcon.release.model import TargetState
from relcon.text import listing, tail
from relcon.units import format_size
from relcon_screens.base_app import BaseApp
from relcon_screens.content import (
    Paragraph,
    against_limit,
    bar,
    excerpt,
    fields,
    gauge,
    lines,
    marked,
    plain,
    section,
)
from relcon_screens.diffs import diff
from relcon_screens.keys import bind
from relcon_screens.session import Session
from relcon_screens.widgets.rows import Column, EditorRequested, Rows

_SHARE_WIDTH = 8
_GAUGE_WIDTH = 18


class TargetRows(Rows[TargetState]):
    def __init__(self, select: Callable[[TargetState], object]) -> None:
        columns = [Column(width=30, fit=True), Column(width=12, fit=True), Column()]
        super().__init__(
            "Targets", columns, _target, details=_target_details, on_open=select, id="targets"
        )

    def fill(self, targets: Sequence[TargetState], selected: str | None) -> None:
        names = [target.name for target in targets]
        cursor = names.index(selected) if selected in names else 0
        self.show(targets, cursor=None if self.has_focus else cursor)


def _target(target: TargetState) -> Sequence[str | Content]:
    marks = {
        "fits": marked("good", format_size(target.size or 0)),
        "over": marked("error", format_size(target.size or 0)),
        "failed": marked("error", "failed"),
        "stale": marked("warning", "stale"),
        "unbuilt": marked("muted", "unbuilt"),
    }
    return [target.name or "", marks[target.status], plain(environment_of(target.config), "muted")]


def _target_details(target: TargetState) -> Iterator[Paragraph]:
    config = target.config
    yield plain(target.name, "bold")
    yield from fields(
        {
            "archs": listing(sorted(target.archs.archs or ())),
            "lists": listing(site.place for site in target.archs.sites),
            "build": config.build,
            "artifacts": listing(config.artifacts),
            "limit": config.limit and format_size(config.limit),
            "promised": listing(config.gpus),
        }
    )
    yield from (marked("warning", f"{stamp.path} {why}") for stamp, why in target.stale.items())


class OptionRows(Rows[Option]):
    def __init__(self, session: Session) -> None:
        columns = [
            Column(width=3),
            Column("arch", 7),
            Column("code", 8),
            Column("size", 11, right=True, fit=True),
            Column("share", _SHARE_WIDTH, fit=True),
            Column("driver", 7, fit=True),
            Column("GPUs"),
        ]
        super().__init__(
            "Archs",
            columns,
            self._cells,
            words=_arch,
            details=self._details,
            id="list",
            classes="main",
        )
        self._session, self._largest = session, 1
        self._sites: Sequence[Site] = ()

    def fill(self, outlook: Outlook, name: str | None, empty: str) -> None:
        parts = [name, str(environment_of(outlook.target)), listing(outlook.target.sites, 1)]
        self.border_title = plain(" · ".join(filter(None, parts)) or "Archs")
        self._largest = max((option.size or 1 for option in outlook.options), default=1)
        self._sites = outlook.now.sites
        self.show(outlook.options, empty)

    def _cells(self, option: Option) -> Sequence[Content]:
        kinds = {arch.kind for arch in option.now or option.before}
        code = "+".join(name for kind, name in ((SASS, "SASS"), (PTX, "PTX")) if kind in kinds)
        size = format_size(option.size, estimate=True) if option.size else ""
        style = "" if option.now else "muted"
        if option.now and option.now != option.before:
            style = "bold"
        share = bar(
            (option.size or 0) / self._largest, _SHARE_WIDTH, "accent" if option.now else "muted"
        )
        return [
            plain("[x]" if option.now else "[ ]", style),
            *(plain(text, style) for text in (option.sass, code, size)),
            share if option.size else Content(),
            plain(_driver(option), style),
            plain(listing(option.gpus) if SASS in kinds else "by JIT", style),
        ]

    def _details(self, option: Option) -> Iterator[Paragraph]:
        yield plain(option.sass, "bold")
        yield from fields(
            {
                "built as": listing(sorted(option.now)) or "dropped",
                "was": option.now != option.before and listing(sorted(option.before)),
                "size": option.size and format_size(option.size, estimate=True),
            }
        )
        needs = {
            str(gpu): f"{need}: {need.why}" if need else " " for gpu, need in option.gpus.items()
        }
        yield from section("GPUs, and the oldest driver of each", fields(needs))
        if pending := self._session.edits.pending:
            yield from section("Unsaved edits", diff(pending.diff))
        else:
            for site in self._sites:
                yield from section(site.place, excerpt(site.source.text, site.line, 3))


def _driver(option: Option) -> str:
    """Return the oldest series of drivers on which all of the option's GPUs run."""
    if not (needs := list(filter(None, option.gpus.values()))):
        return ""
    need = strictest(needs)
    return f"{'' if need.is_exact else '>'}{need.driver.major}"


def _arch(option: Option) -> str:
    return f"{option.sass}  {listing(option.gpus)}"


class Budget(Static):
    """The artifact against its limit, as built and as planned, and who loses."""

    app = getters.app(BaseApp)

    def fill(self, outlook: Outlook) -> None:
        shift = outlook.impact
        moves = [
            ("error", "loses", shift.lost),
            ("warning", "JIT", shift.to_jit),
            ("good", "gains", shift.gained),
        ]
        gpus = [
            plain(f"{word:<8}") + marked(tone, listing(who)) for tone, word, who in moves if who
        ]
        self.update(lines([*self._sizes(outlook), *gpus]))

    def _sizes(self, outlook: Outlook) -> Iterator[Content]:
        if not outlook.artifact:
            if outlook.target.build:
                key = self.app.keys["app.build"]
                yield plain(f"Not built yet. Press {key} to get each arch's size.", "muted")
            return
        built, planned = outlook.artifact.size, outlook.planned
        yield _size_bar("built", built, built, outlook.target.limit)
        if planned and planned.drop and planned.size:
            yield _size_bar("planned", planned.size, built, outlook.target.limit)
            if not outlook.has_list:
                key = self.app.keys["app.write"]
                yield plain(
                    f"Press {key} to write a copy without {listing(planned.drop)}.", "muted"
                )
        if outlook.unbuilt:
            yield plain("plus    ") + marked("muted", f"{listing(outlook.unbuilt)} (not built yet)")


def _size_bar(label: str, size: int, built: int, limit: int | None) -> Content:
    shown = plain(f"{label:<8}{format_size(size, estimate=label == 'planned'):>10}  ")
    if limit is None:
        return shown + bar(size / built, _GAUGE_WIDTH)
    scale = max(built, limit * 1.1)
    return shown + gauge(size, limit, scale, _GAUGE_WIDTH) + " " + against_limit(size, limit)


class SiteRows(Rows[Site]):
    BINDINGS = [
        bind("sites.open", "enter", "Look at this list alone", "Narrow", action="select"),
        bind("sites.edit", "e", "Open $EDITOR at this list", "Edit"),
    ]

    def __init__(self, narrow: Callable[[Site], object]) -> None:
        columns = [Column(width=1), Column()]
        super().__init__(
            "Defined in",
            columns,
            self._cells,
            words=lambda site: f"{site.place}  {_about(site)}",
            details=_site_details,
            on_open=narrow,
            id="sites",
            classes="half",
        )
        self._in_effect: Collection[str] = ()

    def fill(self, sites: Sequence[Site]) -> None:
        def unlikely(site: Site) -> bool:
            return site.vendored or site.generated or site.role in ("subset", "unresolved")

        self.show(sorted(sites, key=unlikely))

    def mark(self, in_effect: Sequence[Site]) -> None:
        self._in_effect = {site.place for site in in_effect}
        self.refresh()

    def action_edit(self) -> None:
        if self.current:
            self.post_message(EditorRequested(self.current.path, self.current.line))

    def _cells(self, site: Site) -> Sequence[Content]:
        used = site.place in self._in_effect
        # A path's end and line tell two lists apart, so it is the start that is cut.
        place = plain(tail(site.place, max(self.size.width - 8, 8)), "" if used else "muted")
        return [plain("●" if used else ""), place + plain(f"  {_about(site)}", "muted")]


def _about(site: Site) -> str:
    return " ".join(filter(None, [*site.marks, site.condition and f"if {site.condition}"]))


def _site_details(site: Site) -> Iterator[Paragraph]:
    yield plain(site.label, "bold")
    yield from fields({"value": site.text, "if": site.condition, "is": listing(site.marks)})
    yield from section(site.place, excerpt(site.source.text, site.line))
