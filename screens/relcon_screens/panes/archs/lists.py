"""The panels that show an arch list: its targets, its archs, its size and its sites."""

from collections.abc import Collection, Iterator, Sequence

from textual.content import Content

from relcon.archlists.model import Site
from relcon.edits.outlook import Option, Outlook
from relcon.gpu.arch import PTX, SASS
from relcon.gpu.drivers import strictest
from relcon.release.lists.choice import environment_of
from relcon.release.model import TargetState
from relcon.text import listing, tail
from relcon.units import format_size
from relcon_screens.content import (
    Paragraph,
    against_limit,
    bar,
    excerpt,
    fields,
    gauge,
    joined,
    marked,
    plain,
    section,
)
from relcon_screens.diffs import diff
from relcon_screens.keys import Keymap, bind
from relcon_screens.panes.base import SessionRows
from relcon_screens.terminal import open_in_editor
from relcon_screens.widgets.rows import Column, Rows

_SHARE_WIDTH = 8
_GAUGE_WIDTH = 18
_TARGET_TONES = {
    "fits": "good",
    "over": "error",
    "failed": "error",
    "stale": "warning",
    "unbuilt": "muted",
}


class TargetRows(Rows[TargetState]):
    BORDER_TITLE = "Targets"
    columns = (Column(width=30, fit=True), Column(width=12, fit=True), Column())

    def fill(self, targets: Sequence[TargetState], selected: str | None) -> None:
        names = [target.name for target in targets]
        cursor = names.index(selected) if selected in names else 0
        self.show(targets, cursor=None if self.has_focus else cursor)

    def cells(self, item: TargetState) -> list[str | Content]:
        tone = _TARGET_TONES[item.status]
        state = format_size(item.size or 0) if item.status in ("fits", "over") else item.status
        return [item.name or "", marked(tone, state), plain(environment_of(item.config), "muted")]

    def details(self, item: TargetState) -> list[Paragraph]:
        config = item.config
        about = {
            "archs": listing(sorted(item.archs.archs or ())),
            "lists": listing(site.place for site in item.archs.sites),
            "build": config.build,
            "artifacts": listing(config.artifacts),
            "limit": config.limit and format_size(config.limit),
            "promised": listing(config.gpus),
        }
        stale = (marked("warning", f"{stamp.path} {why}") for stamp, why in item.stale.items())
        return [plain(item.name, "bold"), *fields(about), *stale]


class OptionRows(SessionRows[Option]):
    BORDER_TITLE = "Archs"
    DEFAULT_CLASSES = "main"
    columns = (
        Column(width=3),
        Column("arch", 7),
        Column("code", 8),
        Column("size", 11, right=True, fit=True),
        Column("share", _SHARE_WIDTH, fit=True),
        Column("driver", 7, fit=True),
        Column("GPUs"),
    )
    _largest = 1
    _sites: Sequence[Site] = ()

    def fill(self, outlook: Outlook, name: str | None, empty: str) -> None:
        parts = [name, str(environment_of(outlook.target)), listing(outlook.target.sites, 1)]
        self.border_title = plain(joined(parts) or "Archs")
        self._largest = max((option.size or 1 for option in outlook.options), default=1)
        self._sites = outlook.now.sites
        self.show(outlook.options, empty)

    def cells(self, item: Option) -> list[str | Content]:
        kinds = {arch.kind for arch in item.now or item.before}
        code = "+".join(name for kind, name in ((SASS, "SASS"), (PTX, "PTX")) if kind in kinds)
        size, share = "", Content()
        if item.size:
            size = format_size(item.size, estimate=True)
            share = bar(item.size / self._largest, _SHARE_WIDTH, "accent" if item.now else "muted")
        box, gpus = "[x]" if item.now else "[ ]", listing(item.gpus) if SASS in kinds else "by JIT"
        style = "muted" if not item.now else "" if item.now == item.before else "bold"
        cells = (box, item.sass, code, size, share, _driver(item), gpus)
        return [plain(cell, style) for cell in cells]

    def words(self, item: Option) -> str:
        return f"{item.sass}  {listing(item.gpus)}"

    def details(self, item: Option) -> Iterator[Paragraph]:
        about = {
            "built as": listing(sorted(item.now)) or "dropped",
            "was": item.now != item.before and listing(sorted(item.before)),
            "size": item.size and format_size(item.size, estimate=True),
        }
        yield from (plain(item.sass, "bold"), *fields(about))
        needs = {str(gpu): f"{n}: {n.why}" if n else " " for gpu, n in item.gpus.items()}
        yield from section("GPUs, and the oldest driver of each", fields(needs))
        if pending := self.session.edits.pending:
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


def budget(outlook: Outlook, keys: Keymap) -> Iterator[Content]:
    """Yield the artifact against its limit, as built and as planned, and the GPUs affected."""
    limit, planned, impact = outlook.target.limit, outlook.planned, outlook.impact
    if outlook.artifact:
        built = outlook.artifact.size
        yield _size_bar("built", built, built, limit)
        if planned and planned.drop and planned.size:
            yield _size_bar("planned", planned.size, built, limit)
            if not outlook.has_list:
                key, drop = keys["archs.write"], listing(planned.drop)
                yield plain(f"Press {key} to write a copy without {drop}.", "muted")
        if outlook.unbuilt:
            yield plain("plus    ") + marked("muted", f"{listing(outlook.unbuilt)} (not built yet)")
    elif outlook.target.build:
        yield plain(f"Not built yet. Press {keys['app.build']} to get each arch's size.", "muted")
    for word, tone, gpus in (
        ("loses", "error", impact.lost),
        ("JIT", "warning", impact.to_jit),
        ("gains", "good", impact.gained),
    ):
        if gpus:
            yield plain(f"{word:<8}") + marked(tone, listing(gpus))


def _size_bar(label: str, size: int, built: int, limit: int | None) -> Content:
    shown = plain(f"{label:<8}{format_size(size, estimate=label == 'planned'):>10}  ")
    if limit is None:
        return shown + bar(size / built, _GAUGE_WIDTH)
    scale = max(built, limit * 1.1)
    return shown + gauge(size, limit, scale, _GAUGE_WIDTH) + " " + against_limit(size, limit)


class SiteRows(SessionRows[Site]):
    BORDER_TITLE = "Defined in"
    DEFAULT_CLASSES = "half"
    BINDINGS = [
        bind("sites.open", "enter", "Look at this list alone", "Narrow", action="select"),
        bind("sites.edit", "e", "Open $EDITOR at this list", "Edit"),
    ]
    columns = (Column(width=1), Column())
    _in_effect: Collection[str] = ()

    def fill(self, sites: Sequence[Site]) -> None:
        def unlikely(site: Site) -> bool:
            return site.vendored or site.generated or site.role in ("subset", "unresolved")

        self.show(sorted(sites, key=unlikely))

    def mark(self, in_effect: Sequence[Site]) -> None:
        self._in_effect = {site.place for site in in_effect}
        self.refresh()

    def action_edit(self) -> None:
        open_in_editor(self.session, self.selected.path, self.selected.line)

    def cells(self, item: Site) -> list[str | Content]:
        is_used, room = item.place in self._in_effect, max(self.size.width - 6, 8)
        # A path's end and line tell two lists apart, so it is the start that is cut.
        place = plain(tail(item.place, room), "" if is_used else "muted")
        about = f"  {_about(item)}" if len(place) + 6 < room else ""
        return ["●" if is_used else "", place + plain(about, "muted")]

    def words(self, item: Site) -> str:
        return f"{item.place}  {_about(item)}"

    def details(self, item: Site) -> Iterator[Paragraph]:
        yield plain(item.label, "bold")
        yield from fields({"value": item.text, "if": item.condition, "is": listing(item.marks)})
        yield from section(item.place, excerpt(item.source.text, item.line))


def _about(site: Site) -> str:
    return joined([*site.marks, site.condition and f"if {site.condition}"], " ")
