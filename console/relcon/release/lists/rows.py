"""Which rows of the matrix build with which list."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from functools import cache, lru_cache
from posixpath import dirname, join

from packaging.version import Version

from relcon.archlists.model import ArchList, Site
from relcon.archlists.resolution import resolve, toolkits_with_branch
from relcon.archlists.scan import scan
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.source import is_aside
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import holds_toolkit
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.calls import files_reached
from relcon.matrix.columns import SCRIPT, cuda_cell
from relcon.matrix.row import Matrix, PipelineJob, Row
from relcon.matrix.scan import scan as scan_matrix
from relcon.project import Project
from relcon.release.lists.choice import chosen_lists
from relcon.release.lists.images import image_row, lists_of_image
from relcon.release.lists.reach import builds_with, rewrites

_SKIPS_A_TOOLKIT = re.compile(r"skip:(.*\n *- )*.*cuda.*\b1\d")
_OF_A_RECIPE = re.compile(r"(?:(.*)/)?(?:(?:build|bld)[\w.-]*\.(?:sh|bat)|(?:meta|recipe)\.yaml)")


@lru_cache(maxsize=4)
def rows_by_list(project: Project, tree: Worktree) -> dict[ArchList, list[Row]]:
    """Return the rows that build with each of the project's own lists, as the files show."""
    if not (lists := chosen_lists(scan(tree), ())):
        return {}
    reached: dict[ArchList, list[Row]] = {arch_list: [] for arch_list in lists}
    matrix = scan_matrix(project, tree)
    builds = [row for row in matrix.rows if row.toolkit and not row.generated]
    images, held = [row for row in builds if row.kind == "docker"], _lists_in_rows(tree, builds)
    in_rows = {each for its_own in held.values() for each in its_own}
    by_job = defaultdict[tuple[str, PipelineJob | None], list[ArchList]](list)
    by_path = defaultdict[str, list[ArchList]](list)
    for each in (each for each in lists if each not in in_rows):
        by_job[each.path, matrix.job_at(each.path, each.sites[0].at.start)].append(each)
        by_path[each.path].append(each)
    toolkits = defaultdict[str, set[Version | None]](set)
    for row in builds:
        toolkits[row.path].add(row.toolkit)
    of_image = cache(lambda commands: lists_of_image(tree, commands, lists, images))
    for row in builds:
        job, commands = matrix.job_at(row.path, row.start), _commands(matrix, row)
        near = [*by_job[row.path, job], *by_job[row.path, None]] if job else by_job[row.path, None]
        near = [each for each in near if row.kind != "table" or not _is_in_an_entry(each)]
        # A job may have a list of its own for Windows, and leave Linux to a script.
        own = [
            each for each in held[row] or near if each in reached and _concerns(project, each, row)
        ]
        in_an_image = [] if row.kind == "docker" else of_image(commands)
        by_script = [
            each
            for path in ([] if own else by_path)
            for each in (by_path[path] if path != row.path else ())
            if _dispatches(project, each, row, toolkits[row.path])
            or any(builds_with(tree, text, each, row.environment) for text in commands)
        ]
        steps = [cell for key, cell in row.values.items() if key.endswith(f".{SCRIPT}")]
        for arch_list in {*own, *in_an_image, *by_script}:
            if not any(rewrites(tree, text, arch_list) for text in steps or commands):
                reached[arch_list].append(row)
    variants = [row for row in matrix.rows if row.kind == "variant" and row.toolkit]
    for arch_list in (each for each in lists if variants and not reached[each]):
        reached[arch_list] += _of_the_recipe(tree, arch_list, variants)
    for arch_list in (each for each in lists if images and not reached[each]):
        site = arch_list.sites[0]
        if image := image_row(tree, arch_list, matrix.around(site.source, site.at.start), images):
            reached[arch_list].append(image)
    return reached


@lru_cache(maxsize=4096)
def _is_in_an_entry(arch_list: ArchList) -> bool:
    """Tell whether a list stands beside a toolkit of its own, in an inner mapping of a table."""
    *outer, scope = arch_list.sites[0].where.scopes
    beside = (name for owner, name in arch_list.flow.assignments if owner is scope.scope)
    return len(outer) > 1 and any(map(holds_toolkit, beside))


def _of_the_recipe(tree: Worktree, arch_list: ArchList, variants: Iterable[Row]) -> list[Row]:
    """Return the variants of a recipe, or of its script: those beside it, or a feedstock's."""
    if not (script := _OF_A_RECIPE.fullmatch(arch_list.path)):
        return []
    recipes = (tree.read(join(script[1] or "", name)) for name in ("meta.yaml", "recipe.yaml"))
    if any(recipe and _SKIPS_A_TOOLKIT.search(recipe.text) for recipe in recipes):
        return []
    folders = (script[1] or "", ".ci_support" if script[1] == "recipe" else None)
    own = (row for row in variants if dirname(row.path) in folders)
    return [row for row in own if not row.environment.rules_out(arch_list.path)]


def own_lists(project: Project, tree: Worktree, row: Row) -> list[ArchList]:
    """Return the lists that are written in a row, or else in the build that it takes CUDA from."""
    if own := _lists_in_rows(tree, [row])[row]:
        return own
    follows_a_build = row.columns.cuda and not cuda_cell(row.values)
    builders = _by_cuda_cell(project, tree)[row.columns.cuda] if follows_a_build else []
    return [each for held in _lists_in_rows(tree, builders).values() for each in held]


def is_for_other_rows(project: Project, tree: Worktree, row: Row, arch_list: ArchList) -> bool:
    """Tell whether a row does not build with a list, as far as that is sure.

    Any build may come to read a CMake file or a setup.py. A pipeline's or an image's list is for
    the rows that reach it, and so is a script's once the row is seen to take a list from elsewhere.
    """
    reached = _lists_by_row(project, tree)[row]
    if arch_list in reached:
        return False
    if arch_list.path in _files_with_rows(project, tree):
        return True
    if not reached or not arch_list.path.endswith((".sh", ".bash", ".bat", ".cmd", ".ps1")):
        return False
    named = files_reached(tree, _commands(scan_matrix(project, tree), row))
    return arch_list.path not in (file.path for file in named)


@lru_cache(maxsize=4)
def _lists_by_row(project: Project, tree: Worktree) -> dict[Row, set[ArchList]]:
    found = defaultdict[Row, set[ArchList]](set)
    for arch_list, reaching in rows_by_list(project, tree).items():
        for row in reaching:
            found[row].add(arch_list)
    return found


@lru_cache(maxsize=4)
def _files_with_rows(project: Project, tree: Worktree) -> set[str]:
    return {row.path for row in scan_matrix(project, tree).rows if row.kind != "table"}


@lru_cache(maxsize=4)
def _by_cuda_cell(project: Project, tree: Worktree) -> dict[Text | None, list[Row]]:
    found = defaultdict[Text | None, list[Row]](list)
    for row in scan_matrix(project, tree).rows:
        found[row.columns.cuda].append(row)
    return found


def _lists_in_rows(tree: Worktree, matrix: Iterable[Row]) -> dict[Row, list[ArchList]]:
    """Return the lists among each row's values. Its toolkit, such as 12.1, may look like one."""
    found = {}
    for row in matrix:
        cells = (cell for cell in row.values.values() if cell.path)
        lines = {(c.path, n) for c in cells for n in range(c.line, c.source.line_of(c.end) + 1)}
        found[row] = [
            arch_list
            for line in sorted(lines)
            for arch_list, site in _by_line(tree).get(line, ())
            if row.holds(site.path, site.at.start) and site.text.strip("\"'") != row.cuda
        ]
    return found


@lru_cache(maxsize=4)
def _by_line(tree: Worktree) -> dict[tuple[str, int], list[tuple[ArchList, Site]]]:
    found: dict[tuple[str, int], list[tuple[ArchList, Site]]] = {}
    for arch_list in (each for each in scan(tree).lists if each.is_literal and not each.is_subset):
        for site in arch_list.sites:
            found.setdefault((site.path, site.at.line), []).append((arch_list, site))
    return found


def expects_a_branch(project: Project, tree: Worktree, row: Row, arch_list: ArchList) -> bool:
    """Tell whether a row would fail if the list had no branch for it.

    Its job must run the file, or the list must serve an older toolkit of the same matrix.
    """
    if row.path == arch_list.path:
        return True
    if row.environment.rules_out(arch_list.path):
        return False
    matrix = scan_matrix(project, tree)
    if any(builds_with(tree, c, arch_list, row.environment) for c in _commands(matrix, row)):
        return True
    branches = toolkits_with_branch(arch_list, Environment(), project.facts)
    served = {e.toolkit for e in matrix.rows if (e.path, e.group) == (row.path, row.group)}
    return any(row.toolkit and cuda < row.toolkit for cuda in branches if cuda in served)


def _dispatches(
    project: Project, arch_list: ArchList, row: Row, toolkits: Set[Version | None]
) -> bool:
    """Tell whether a list has a branch for one of a matrix's toolkits, and so is built by it."""
    if row.kind == "docker":  # One image's default says nothing of the project's other builds.
        return False
    is_side_project = is_aside(arch_list.path) or re.search(
        r"/setup\.py$|^contrib/", arch_list.path
    )
    if is_side_project or row.environment.rules_out(arch_list.path):
        return False
    return not toolkits.isdisjoint(toolkits_with_branch(arch_list, Environment(), project.facts))


def _concerns(project: Project, arch_list: ArchList, row: Row) -> bool:
    """Tell whether a list is set for the row's CPU and OS."""
    found = resolve(arch_list, Environment(cpu=row.cpu, os=row.platform), project.facts)
    return bool(found.outcomes or found.cut_short)


def _commands(matrix: Matrix, row: Row) -> tuple[Text, ...]:
    return *matrix.around(row.source, row.start), *(j for j in row.jobs if j.path != row.path)
