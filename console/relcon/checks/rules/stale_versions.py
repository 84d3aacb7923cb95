"""What a change of toolkit leaves behind: old versions, old pins and missing branches."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from packaging.version import Version

from relcon.buildfiles.versions import before
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, Splice
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Skipped
from relcon.gpu.toolkits import known_releases
from relcon.matrix.editing.omissions import NewToolkit, still_listed
from relcon.matrix.leftovers.history import built_toolkits, removed_toolkits
from relcon.matrix.leftovers.mentions import (
    Mention,
    mentions,
    mentions_in,
    mentions_in_unread_pipelines,
)
from relcon.matrix.row import Matrix, Row, Unread
from relcon.matrix.values import quoted_if_needed
from relcon.release import journal
from relcon.release.lists.code import code_of_row
from relcon.release.model import Release
from relcon.text import listing

_FRONT_PAGES = ("README*", "INSTALL*", "RELEASE.*", "docs/install*", "docs/*/install*")


@rule("stale-version", reads="worktree")
def stale_version(scope: Scope) -> Iterator[Finding | Skipped]:
    """A script, configuration or page still names a CUDA version whose last matrix row was removed,
    in a pending edit, in the worktree or in a recent commit. Changelogs, tests and bounds such as
    `>= 12.9` do not count, and a comment is only a note. So is a README or an install page that
    offers a toolkit which no row builds, where no removal is on record. Where a matrix or a
    pipeline that relcon cannot read may still build the version, it says that instead.
    """
    project, tree = scope.project, scope.tree
    matrix = scope.release.matrix
    built = built_toolkits(matrix.rows)
    removed = removed_toolkits(project, tree, journal.read(project).changes)
    by_major = {row.cuda: row for row in matrix.rows if not row.toolkit}
    for version, former in removed.items():
        piped = (one.whole_line for one in mentions_in_unread_pipelines(matrix.skipped, version))
        other = _may_hide(matrix, former) or by_major.get(str(version.major)) or next(piped, None)
        if place := next(still_listed(matrix.skipped, version), None):
            yield Finding(
                "note",
                f"CUDA {version} has no row left, but a computed matrix may take it from here.",
                place.path,
                place.line,
                fix="If it is meant to go, take it out here too; its leftovers are then listed.",
            )
        elif other:
            yield Skipped(f"CUDA {version} has no row left, but {other.place} may still build it")
        else:
            yield from _leftovers(mentions(tree, version), version, built)
    if built and not matrix.skipped:
        targeted = {target.cuda for target in project.config.targets.values()}
        unbuilt = set(known_releases(project.facts)) - built - set(removed) - targeted
        yield from _unbuilt_offers(tree, unbuilt, built)


@rule("copied-pin", reads="edit")
def copied_pin(scope: Scope) -> Iterator[Finding]:
    """A change made by hand gives a row a new toolkit, and the row keeps pins of NVIDIA's wheels
    that cannot be right for it: those of the old toolkit's own libraries, and releases older than
    any for the new CUDA major. In relcon's own edits, this is `edit-incomplete`.
    """
    for new in () if scope.tree.pending.omissions else _new_toolkits(scope.release):
        for omission in new.old_pins():
            yield Finding("warning", omission.message, omission.path, omission.line, omission.fix)


@rule("branch-missing", reads="edit")
def branch_missing(scope: Scope) -> Iterator[Finding]:
    """A change made by hand gives rows a new toolkit. A file that they run chooses an image or a
    step by toolkit, and knows the one before but not the new one. In relcon's own edits, this is
    `edit-incomplete`.
    """
    for new in () if scope.tree.pending.omissions else _new_toolkits(scope.release):
        for omission in (one for one in new.files_lacking_it() if not one.is_doubtful):
            yield Finding("warning", omission.message, omission.path, omission.line, omission.fix)


@rule("gpu-lost", reads="edit")
def gpu_lost_by_new_toolkit(scope: Scope) -> Iterator[Finding]:
    """Rows get a new toolkit, and with it an arch list that serves fewer cards than their model's,
    as when they fall to an `else`.
    """
    target, seen = scope.release.target(None), set()
    for new in _new_toolkits(scope.release):
        models = {(row.platform, row.cpu): row for row in new.models if row.toolkit == new.old}
        for row in {(row.platform, row.cpu): row for row in new.rows}.values():
            if not (model := models.get((row.platform, row.cpu))):
                continue
            had = code_of_row(scope.project, scope.release.saved.tree, model).certain
            ways = code_of_row(scope.project, scope.tree, row).ways
            lost = ways and listing(target.impact(had, frozenset().union(*ways)).lost)
            if lost and (new.new, lost) not in seen:
                seen.add((new.new, lost))
                message = f"Unlike {new.old}, CUDA {new.new} is built without code for: {lost}"
                fix = f"See `relcon arch list --cuda {new.new}`, and add the archs that it needs."
                yield Finding("warning", message, row.path, row.line, fix)


@rule("unquoted-version", reads="worktree")
def unquoted_version(scope: Scope) -> Iterator[Finding]:
    """A workflow has a toolkit such as 13.0 or 12.10 without quotes. GitHub Actions reads it as a
    number, so the job gets `13` or `12.1`.
    """
    versions = (row.columns.cuda.pieces[0] for row in scope.release.rows if row.columns.cuda)
    for version in dict.fromkeys(one for one in versions if not one.source.generated):
        bare = Splice(version.start, version.end, version.text)
        if (quoted := quoted_if_needed(version.source, bare)) != bare:
            change = Change(f"Quote CUDA {version.text}", (version.source.edited([quoted]),))
            yield Finding(
                "warning",
                f"Actions reads {version.text} as a number: the job gets {float(version.text):g}.",
                version.path,
                version.line,
                fix=f"Write {quoted.text}.",
                remedy=partial(replace, change),
            )


def _new_toolkits(release: Release) -> Iterator[NewToolkit]:
    """Yield each toolkit that a file's rows gain in the pending change."""
    for path in sorted(release.tree.pending.paths):
        earlier, now = (
            [row for row in r.rows if row.path == path] for r in (release.saved, release)
        )
        had = {row.toolkit for row in earlier if row.toolkit}
        for new in sorted({row.toolkit for row in now if row.toolkit} - had) if had else ():
            old = max((toolkit for toolkit in had if toolkit < new), default=min(had))
            rows = [row for row in now if row.toolkit == new]
            yield NewToolkit(
                release.project.facts, release.tree, release.matrix, old, new, earlier, rows
            )


def _may_hide(matrix: Matrix, former: list[Row]) -> Unread | None:
    """Return an unread matrix that may hold the former rows: in their file, or fed from outside."""
    groups = {(row.path, row.group) for row in matrix.rows}
    vanished = {row.path for row in former if (row.path, row.group) not in groups}
    return next((one for one in matrix.skipped if one.path in vanished or one.from_elsewhere), None)


def _leftovers(found: list[Mention], version: Version, built: set[Version]) -> Iterator[Finding]:
    reported = set()
    can_be_chosen = any(mention.is_option for mention in found)
    for mention in found:
        if can_be_chosen and mention.in_branch:
            continue
        if not (mention.source.generated and mention.path in reported):
            yield _leftover(mention, version, built)
        reported.add(mention.path)


def _leftover(mention: Mention, version: Version, built: set[Version]) -> Finding:
    finding = Finding(
        "note" if mention.in_comment else "warning",
        f"CUDA {version} is no longer built, but is still named here.",
        mention.path,
        mention.line,
        fix="Delete it.",
        evidence=(mention.text,),
    )
    newer = min((toolkit for toolkit in built if toolkit > version), default=None)
    successor = newer or max(built, default=None)
    if mention.source.generated:
        return replace(finding, fix="Regenerate this file.")
    if mention.is_option:
        message = f"CUDA {version} has no row left, but can still be chosen here."
        fix = "If it is meant to go, take it out here too; its branches are then listed."
        return replace(finding, message=message, fix=fix)
    if mention.in_branch:
        if any(map(mention.also_names, built)):
            fix = "Take it out of the test, unless builds from source need it."
            return replace(finding, severity="note", fix=fix)
        return replace(finding, fix="Delete the branch, unless a toolkit that is built needs it.")
    # In a list that names the successor too, the old version is to be deleted, not replaced.
    if not successor or mention.also_names(successor):
        return finding
    remedy = partial(mention.moved_to, successor) if mention.in_docs else None
    return replace(finding, fix=f"Name {successor} instead, or delete it.", remedy=remedy)


def _unbuilt_offers(
    tree: Worktree, unbuilt: set[Version], built: set[Version]
) -> Iterator[Finding]:
    for page, version in product(tree.search(["cu"], _FRONT_PAGES), sorted(unbuilt)):
        offers = (one for one in mentions_in(page, version) if _offers(one, version, built))
        if offer := next(offers, None):
            yield Finding(
                "note",
                f"This offers CUDA {version}, but the rows build {listing(sorted(built))}.",
                offer.path,
                offer.line,
                fix="Name a version that is built, or add a row for this one.",
                evidence=(offer.text,),
            )


def _offers(mention: Mention, version: Version, built: set[Version]) -> bool:
    """Tell whether the mention is a wheel or image tag, or falls within the range that is built."""
    tagged = any(re.search(r"[/+:-]cu(da)?$", before(one)) for one in mention.spellings)
    return tagged or min(built) < version < max(built)
