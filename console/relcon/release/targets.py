"""Which artifacts and which GPUs belong to a target."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath

from msgspec import structs

from relcon.artifacts.archives.artifact import has_archive_name
from relcon.artifacts.inspection import inspect
from relcon.artifacts.model import Inspection
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.arch import SASS
from relcon.gpu.coverage import RENAMED
from relcon.gpu.gpus import Gpu, find_gpu, gpus_for, known_gpus
from relcon.project import Project
from relcon.release.packages import is_package
from relcon.text import listing

_LIBRARY = re.compile(r"\.(so(\.\d+)*|a|o|dll|pyd)$")


class NotBuilt(RelconError):
    """A configured artifact is not there."""


def artifact_paths(project: Project, target: Target) -> list[Path]:
    """Return the target's artifacts, or raise `NotBuilt` if one of its patterns has no match."""
    for pattern in target.artifacts:
        if not project.matching(pattern):
            raise NotBuilt(
                f"{pattern} matches nothing",
                "Run `relcon build` first; `relcon check --sources-only` needs no artifacts.",
            )
    return built_paths(project, target)


def built_paths(project: Project, target: Target) -> list[Path]:
    """Return those of the target's artifacts that exist."""
    return list(dict.fromkeys(p for pattern in target.artifacts for p in project.matching(pattern)))


def by_target(project: Project, artifacts: Sequence[Path]) -> dict[str | None, list[Path]]:
    """Group artifacts under the targets that they belong to, and the rest under None.

    A folder that no target names stands for the packages in it.
    """
    groups: dict[str | None, list[Path]] = {}
    for given in artifacts:
        for path in [given] if _makers(project, given) else packages_in(given):
            for name in _makers(project, path) or _namesakes(project, path) or (None,):
                groups.setdefault(name, []).append(path)
    return groups


def by_project(
    project: Project, artifacts: Sequence[Path], target: str | None, *, keep_strays: bool = True
) -> dict[Project, list[Path]]:
    """Group artifacts under the projects whose configuration holds for them.

    In a monorepo that is the project that an artifact lies in, or else the one that has its target.
    One that fits no target stays in `project`; without `keep_strays` it goes to a configured one.
    """
    opened = {project.root: project}
    groups: dict[Project, list[Path]] = {}

    def open_at(path: Path) -> Project:
        found = Project.open(path if path.is_dir() else path.parent)
        return opened.setdefault(found.root, found)

    @cache
    def below() -> list[Project]:
        globs = ["*/relcon.toml", "*/pyproject.toml"]
        configs = Worktree(project.root).search(["targets"], globs) if project.has_sources else []
        own = (config for config in configs if config.may_drive_builds)
        found = dict.fromkeys(open_at(project.root / config.path) for config in own)
        return [one for one in found if one.config.targets]

    for given in artifacts:
        home = project
        is_ours = target in project.config.targets or _makers(project, given)
        if not is_ours and given.resolve().is_relative_to(project.checkout):
            home = nearest if (nearest := open_at(given)).config.targets else project
        if home.config.targets or not below():
            groups.setdefault(home, []).append(given)
            continue
        for path in packages_in(given):
            home = _with_target(below(), path, target) or (project if keep_strays else below()[0])
            groups.setdefault(home, []).append(path)
    return groups


def _with_target(projects: list[Project], artifact: Path, target: str | None) -> Project | None:
    """Return the one project that has the named target, or else a target for the artifact."""
    fitting = [
        one
        for one in projects
        if (target in one.config.targets if target else any(by_target(one, [artifact])))
    ]
    if len(fitting) > 1:
        folders = listing(one.root.name for one in fitting)
        raise RelconError(f"{artifact.name} fits targets in {folders}", "Choose one with -C DIR.")
    return fitting[0] if fitting else None


def _makers(project: Project, artifact: Path) -> list[str]:
    """Return the targets whose patterns match the artifact where it lies, or a package's folder."""
    places = {artifact.resolve()}
    if has_archive_name(artifact.name):
        places.add(artifact.parent.resolve())
    return [
        name
        for name, target in project.config.targets.items()
        if any(path.resolve() in places for path in built_paths(project, target))
    ]


def _namesakes(project: Project, artifact: Path) -> list[str]:
    """Return the targets whose patterns fit the artifact's name, as they do for a copy.

    The pattern that fits most of its path wins. If patterns of different folders tie, none does.
    """

    def fit(pattern: PurePath) -> int:
        parts = reversed(artifact.absolute().parts), reversed(pattern.parts)
        return len(list(takewhile(bool, map(fnmatchcase, *parts))))

    targets = project.config.targets.items()
    patterns = [(name, PurePath(one)) for name, target in targets for one in target.artifacts]
    best = max([1, *(fit(pattern) for _, pattern in patterns)])
    winners = [(name, pattern.parent) for name, pattern in patterns if fit(pattern) == best]
    names = list(dict.fromkeys(name for name, _ in winners))
    return names if len(names) == 1 or len({folder for _, folder in winners}) == 1 else []


def packages_in(path: Path) -> list[Path]:
    """Return the packages in a folder of them, such as `dist`. Anything else is one artifact."""
    entries = sorted(path.rglob("*"))
    if any(_LIBRARY.search(entry.name) for entry in entries):
        return [path]
    if any(entry.is_dir() for entry in entries):
        return [entry for entry in entries if is_package(entry.name) and entry.is_file()] or [path]
    return [entry for entry in entries if has_archive_name(entry.name)] or [path]


def promised_gpus(project: Project, target: Target) -> list[Gpu]:
    return list(dict.fromkeys(find_gpu(project.facts, name) for name in target.gpus))


def target_for(project: Project, artifact: Path, name: str | None, gpus: Sequence[str]) -> Target:
    """Return the named target or else the artifact's own, with `gpus` among its promises.

    An artifact of several targets gets none of their settings, but the promises of them all.
    """
    [home, *_] = by_project(project, [artifact], name)
    owners = [home.target(one) for one in ([name] if name else by_target(home, [artifact]))]
    promised = (*(gpu for owner in owners for gpu in owner.gpus), *gpus)
    return structs.replace(owners[0] if len(owners) == 1 else Target(), gpus=promised)


def possible_gpus(project: Project, target: Target, *artifacts: Inspection) -> list[Gpu]:
    """Return the GPUs that a change can affect, oldest first.

    They are the promised ones and those that fit the CPU: of `artifacts`, else of the target, else
    of all the targets. An arch in `artifacts` that is newer than the tables stands for its GPU.
    """
    if not (cpus := {one.cpu for one in artifacts if one.cpu} or _cpus(project, target)):
        for other in project.config.targets.values() if not artifacts else ():
            cpus |= _cpus(project, other) or {None}
    archs = [arch for one in artifacts for arch in (*one.archs, *one.bare_cubins)]
    known = gpus_for(project.facts, cpus.pop() if len(cpus) == 1 else None, archs)
    built = {arch.number for one in artifacts for arch in one.archs if arch.kind == SASS}
    unnamed = built - {gpu.number for gpu in known_gpus(project.facts)} - RENAMED.keys()
    newer = [Gpu(number, f"sm_{number}") for number in unnamed if number > 100]
    gpus = dict.fromkeys([*known, *promised_gpus(project, target), *newer])
    return sorted(gpus, key=lambda gpu: gpu.number)


def _cpus(project: Project, target: Target) -> set[str | None]:
    """Return the target's CPU, from its configuration or else from its artifacts."""
    if target.cpu:
        return {target.cpu}
    try:
        return {inspect(path).cpu for path in built_paths(project, target)}
    except RelconError:
        return {None}
