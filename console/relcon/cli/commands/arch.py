from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from msgspec import structs

from relcon.archlists.model import ArchList, Role, Site
from relcon.archlists.resolution import Resolution
from relcon.archlists.scan import scan
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.worktree import Worktree
from relcon.cli import options
from relcon.cli.blocks import Line, ReportPart, Table
from relcon.cli.edits import EditsOutput, edit_options, open_session, review_and_write
from relcon.cli.report import Output, Report, reporting
from relcon.config.model import Cpu, Target
from relcon.edits import writing
from relcon.gpu.arch import PTX, SASS, Arch, CodeKind, parse_codes
from relcon.project import Project
from relcon.release.lists.choice import chosen_sites, environment_of
from relcon.release.lists.editing import plan_edit
from relcon.release.lists.effective import resolved_lists, target_list
from relcon.text import shortened, tail

_WIDEST_CELL = 48
_WIDEST_CONDITION = 72


class SiteOutput(msgspec.Struct):
    path: str
    line: int
    role: Role
    sass: list[str]
    ptx: list[str] | None
    condition: str | None
    name: str
    dialect: str
    value: str
    removes: list[str]
    vendored: bool
    generated: bool


class OriginOutput(msgspec.Struct):
    arch: str
    path: str
    line: int


class EffectiveOutput(msgspec.Struct):
    """One list as the chosen build sees it. `sass` and `ptx` are null where unresolved."""

    path: str
    line: int
    name: str
    sass: list[str] | None
    ptx: list[str] | None
    unresolved: str | None
    entries: list[OriginOutput]


class UnreadOutput(msgspec.Struct):
    path: str
    line: int
    why: str


class ArchListOutput(Output):
    sites: list[SiteOutput]
    effective: list[EffectiveOutput]
    skipped: list[UnreadOutput]


_whole_branch = click.option(
    "--whole-branch", is_flag=True, help="Also change the toolkits that share this one's branch."
)


_choosing = options.together(
    click.option("--site", "sites", metavar="PATH[:LINE]", multiple=True, help="Only this list."),
    options.target,
    options.cuda,
    click.option("--cpu", type=click.Choice(get_args(Cpu)), help="For this CPU alone."),
    click.option("--os", type=click.Choice(["linux", "windows"]), help="For this OS alone."),
)


@click.group("arch")
def command() -> None:
    """List and edit arch lists."""


@command.command("list")
@_choosing
@reporting
def list_sites(sites: tuple[str, ...], **build: Any) -> Report[ArchListOutput]:
    """Show where archs are spelled; for a toolkit or a target, also the effective lists."""
    writing.recover(project := Project.open())
    tree, target = Worktree.of(project), _target(project, **build)
    target = structs.replace(target, sites=_from_root(project, sites) or target.sites)
    found = scan(tree)
    shown = chosen_sites(found, target.sites)
    effective = resolved_lists(project, tree, target) if any(build.values()) else {}
    output = ArchListOutput(
        list(map(_site_output, shown)),
        [_effective_output(arch_list, resolution) for arch_list, resolution in effective.items()],
        [UnreadOutput(fault.path, fault.line, fault.problem) for fault in found.skipped],
    )
    header = ["Site", "Role", "Name", "Value", "When"]
    blocks: list[ReportPart] = [Table(header, _rows(shown)) if shown else Line("No arch list")]
    for arch_list, resolution in effective.items():
        blocks += _effective_blocks(arch_list, resolution, target)
    if any(build.values()) and not effective:
        blocks.append(Line(target_list(project, tree, target).why or "Set by `archs`", "note"))
    return Report(output, [*blocks, *_unread(found.skipped)])


@command.command("add")
@click.argument("codes", nargs=-1, required=True)
@_choosing
@_whole_branch
@edit_options
@reporting
def add(codes: tuple[str, ...], **choices: Any) -> Report[EditsOutput]:
    """Add CODES, such as sm_90a,compute_90. A bare 86 or 8.6 is SASS."""
    return _edit(parse_codes(",".join(codes)), frozenset(), **choices)


@command.command("remove")
@click.argument("codes", nargs=-1, required=True)
@_choosing
@_whole_branch
@edit_options
@reporting
def remove(codes: tuple[str, ...], **choices: Any) -> Report[EditsOutput]:
    """Remove CODES, such as sm_50,compute_80. A bare 86 or 8.6 is both SASS and PTX."""
    return _edit(frozenset(), parse_codes(",".join(codes), bare=(SASS, PTX)), **choices)


@command.command("replace")
@click.argument("old")
@click.argument("new")
@_choosing
@_whole_branch
@edit_options
@reporting
def replace_codes(old: str, new: str, **choices: Any) -> Report[EditsOutput]:
    """Put NEW in place of OLD, in the lists that have it. A bare 86 keeps OLD's SASS and PTX."""
    both = (SASS, PTX)
    return _edit(parse_codes(new), parse_codes(old, bare=both), in_place=True, **choices)


def _edit(
    add: frozenset[Arch],
    remove: frozenset[Arch],
    sites: tuple[str, ...],
    whole_branch: bool,
    ignore: tuple[str, ...],
    dry_run: bool,
    regenerate: bool,
    in_place: bool = False,
    **build: Any,
) -> Report[EditsOutput]:
    session = open_session()
    project, tree, target = session.project, session.release.tree, _target(session.project, **build)
    sites = _from_root(project, sites)
    plan = partial(plan_edit, sites=sites, whole_branch=whole_branch, in_place=in_place)
    session.stage(plan(project, tree, target, add=add, remove=remove))
    flags = options.given(cuda=target.cuda, cpu=target.cpu, os=target.os)
    overrides = {} if project.config.targets else flags
    unread = _unread(scan(tree).faults)
    done = review_and_write(
        session, overrides, ignore=ignore, dry_run=dry_run, regenerate=regenerate
    )
    return replace(done, blocks=[*done.blocks, *unread])


def _target(project: Project, target_name: str | None, **flags: object) -> Target:
    return project.target(target_name, **options.given(**flags))


def _unread(faults: Iterable[Unparsable]) -> list[Line]:
    return [Line(f"Skipped: {fault}", "warning") for fault in faults]


def _from_root(project: Project, sites: Iterable[str]) -> tuple[str, ...]:
    """Return sites relative to the root. They may be given from the current folder."""
    here = {site: Path(site).resolve() for site in sites}
    return tuple(
        path.relative_to(project.root).as_posix()
        if path.is_relative_to(project.root) and Path(site.partition(":")[0]).exists()
        else site
        for site, path in here.items()
    )


def _codes(archs: Iterable[Arch], kind: CodeKind) -> list[str]:
    return [str(arch) for arch in sorted(archs) if arch.kind == kind]


def _site_output(site: Site) -> SiteOutput:
    embedded = frozenset() if site.removes else site.archs
    return SiteOutput(
        path=site.path,
        line=site.line,
        role=site.role or "unresolved",
        sass=_codes(embedded, SASS),
        ptx=_codes(embedded, PTX) if site.ptx_known else None,
        condition=site.condition,
        name=site.label,
        dialect=site.dialect,
        value=site.text,
        removes=list(map(str, sorted(site.archs - embedded))),
        vendored=site.vendored,
        generated=site.generated,
    )


def _effective_output(arch_list: ArchList, resolution: Resolution) -> EffectiveOutput:
    archs, origins = resolution.archs, resolution.origins
    return EffectiveOutput(
        path=arch_list.sites[0].path,
        line=arch_list.sites[0].line,
        name=arch_list.name,
        sass=None if archs is None else _codes(archs, SASS),
        ptx=_codes(archs, PTX) if archs is not None and resolution.ptx_known else None,
        unresolved=resolution.why or None,
        entries=[OriginOutput(str(a), origins[a].path, origins[a].line) for a in sorted(origins)],
    )


def _rows(sites: Sequence[Site]) -> list[list[str]]:
    """Return the table's rows. A long condition is cut, unless two would then look the same."""
    conditions = {site.condition or "" for site in sites}
    look_alikes = Counter(tail(condition, _WIDEST_CONDITION) for condition in conditions)
    rows = []
    for site in sites:
        condition = site.condition or ""
        cut = tail(condition, _WIDEST_CONDITION)
        rows.append([*_cells(site), cut if look_alikes[cut] == 1 else condition])
    return rows


def _cells(site: Site) -> list[str]:
    value = _spelled(site.archs) if site.among_flags and site.archs else site.text
    cells = (site.label, f"minus {value}" if site.removes else value)
    return [site.place, ", ".join(site.marks), *(shortened(cell, _WIDEST_CELL) for cell in cells)]


def _effective_blocks(
    arch_list: ArchList, found: Resolution, target: Target
) -> Iterator[ReportPart]:
    title, build = f"{arch_list.name or 'Flags'} in {arch_list.path}", str(environment_of(target))
    yield Line(f"{title}, for {build}" if build else title, "heading")
    if found.why:
        yield Line(f"Unresolved: {found.why}", "warning")
    for outcome in {outcome.archs: outcome for outcome in reversed(found.outcomes)}.values():
        by_site: dict[str, set[Arch]] = {}
        for item in outcome.items:
            by_site.setdefault(item.site.place, set()).update(item.archs)
        rows = [[place, _spelled(archs)] for place, archs in by_site.items() if archs]
        if found.why and (assumption := found.assumption(outcome)):
            yield Line(f"If {assumption}:" if rows else f"If {assumption}, {outcome.gap}.")
        if rows:
            yield Table(["From", "Archs" if outcome.ptx_known else "Archs (PTX unknown)"], rows)


def _spelled(archs: Iterable[Arch]) -> str:
    return " ".join(map(str, sorted(archs, key=lambda arch: (arch.kind != SASS, arch))))
