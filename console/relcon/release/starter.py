"""Targets that are guessed from what a worktree shows: for `relcon init`, and until it has run."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import tomlkit
from packaging.version import Version

from relcon.archlists.model import ArchList
from relcon.archlists.names import Hint, hint
from relcon.archlists.resolution import Resolution
from relcon.artifacts.inspection import holds_device_code
from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, FileEdit
from relcon.config.loading import FILE_NAME, find_config
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.coverage import runs
from relcon.gpu.gpus import known_gpus
from relcon.gpu.installed import find_toolkits
from relcon.gpu.toolkits import find_release, known_releases
from relcon.matrix.leftovers.history import built_toolkits
from relcon.matrix.row import Row
from relcon.project import Project
from relcon.release.lists.code import code_of_target
from relcon.release.lists.effective import resolved_lists
from relcon.release.lists.images import is_argument
from relcon.release.lists.rows import rows_by_list
from relcon.release.lists.shipping import shipping
from relcon.release.model import Release
from relcon.text import listing, printable

_HEAD = """\
# Proposed by `relcon init`. A target is one thing that ships.
# Check each key that is marked as a guess.
# Correct those that are commented out, then uncomment them.
version = 1
"""
_PIP = "python -m pip wheel --no-deps --wheel-dir dist ."
_CMAKE = "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build --parallel"
_BUILT = ("dist/*.whl", "wheelhouse/*.whl", "build/*.so", "build/lib/*.so", "*.so")
_RELEASES = re.compile("release|publish|wheel|pypi|packag")
_GENERATORS = ("*regenerate*.sh", "*generate*workflows*.py", "*generate*matrix*.py")


@dataclass(frozen=True)
class ProposedKey:
    name: str
    value: str | list[str]
    comment: str
    active: bool = True
    """False if it is written as a comment."""
    guessed: bool = False
    """True if it may well be wrong, but is active because `check` or `build` needs it."""

    def __str__(self) -> str:
        assignment = tomlkit.dumps({self.name: self.value})
        return f"# {_one_line(self.comment)}\n{'' if self.active else '# '}{assignment}"


@dataclass(frozen=True)
class ProposedConfig:
    targets: dict[str, list[ProposedKey]]

    @property
    def text(self) -> str:
        tables = (
            f"[targets.{name}]\n{''.join(map(str, keys))}" for name, keys in self.targets.items()
        )
        return "\n".join([_HEAD, *tables])

    @property
    def change(self) -> Change:
        content = self.text.encode(errors="replace")
        return Change("Configure relcon", (FileEdit(FILE_NAME, None, content),))


def propose_config(release: Release) -> ProposedConfig:
    """Propose a target for each toolkit that rows build; with no rows, one for the project."""
    project = release.project
    if existing := find_config(project.root):
        raise RelconError(f"{existing.name} already configures relcon", "Edit it, or move it away.")
    toolkits = sorted(built_toolkits(release.rows))
    if not toolkits:
        installed = next((toolkit.release for toolkit in find_toolkits()), None)
        return ProposedConfig({"default": list(_keys(release, installed, ""))})
    tags = {f"cu{toolkit.major}{toolkit.minor}": toolkit for toolkit in toolkits}
    several = len(tags) > 1
    return ProposedConfig(
        {tag: list(_keys(release, cuda, tag if several else "")) for tag, cuda in tags.items()}
    )


def likeliest_build(release: Release) -> dict[str, object]:
    """Return the target keys that pick the list most likely to ship, for the newest toolkit."""
    built = built_toolkits(release.rows)
    newest_first = sorted(built or known_releases(release.project.facts), reverse=True)
    platforms: list[dict[str, Any]] = [{}, {"cpu": "x86_64", "os": "linux"}]
    for cuda, platform in product(newest_first if built else (None, *newest_first), platforms):
        lists = _shipping_lists(release, Target(cuda, **platform))
        if sure := {each: found for each, found in lists.items() if found.archs}:
            its_rows = [row for row in release.rows if row.toolkit == cuda]
            best = _likeliest(release, cuda, its_rows, sure)[0]
            site = next(site for site in best.sites if site in sure[best].sites)
            return {"cuda": cuda, "sites": (site.place,), **platform}
    return {}


def build_of_row(release: Release, row: Row) -> dict[str, object]:
    """Return the target keys for a row's toolkit and platform, and for its lists if known."""
    reached = rows_by_list(release.project, release.tree)
    sites = tuple(each.place for each, rows in reached.items() if row in rows)
    keys: dict[str, object] = {
        "cuda": row.toolkit,
        "cpu": row.cpu or row.runner_cpu,
        "os": row.platform,
    }
    return keys | {"sites": sites} if sites else keys


def _keys(release: Release, cuda: Version | None, tag: str) -> Iterator[ProposedKey]:
    """Propose one target's keys. `tag` tells its artifacts from those of other targets."""
    its_rows = [row for row in release.rows if row.toolkit == cuda]
    if cuda and not its_rows:
        yield _guess("cuda", str(cuda), "since no row names a toolkit. It is installed here.")
    elif cuda:
        built_by = listing(dict.fromkeys(row.place for row in its_rows), most=2)
        yield ProposedKey("cuda", str(cuda), f"Built at {built_by}.")
    else:
        yield _example("cuda", "12.8", "No matrix row names a toolkit.")
    yield (sites := _sites(release, cuda, its_rows))
    command, output = _build(release.tree)
    if command:
        yield _guess("build", command, "from the build files.")
    else:
        yield _example("build", "make", "No build file was recognised.")
    yield from _artifacts(release.project, tag, output)
    yield _gpus(release, Target(cuda, sites=tuple(sites.value) if sites.active else ()))
    if runners := list(dict.fromkeys(row.runner for row in its_rows if row.runner and row.gpu)):
        yield _example("runners", runners, "The rows' runners are checked anyway; list any others.")
    generated = any(row.generated for row in its_rows)
    generated |= any(site.generated for site in release.lists.sites)
    if generated and (generator := _generator(release.tree)):
        yield _example("regenerate", generator, "Rebuilds the generated files after an edit.")


def _example(name: str, value: str | list[str], comment: str) -> ProposedKey:
    return ProposedKey(name, value, comment, active=False)


def _guess(name: str, value: str | list[str], comment: str) -> ProposedKey:
    return ProposedKey(name, value, f"A guess, {comment}", guessed=True)


def _generator(tree: Worktree) -> str | None:
    for glob in _GENERATORS:
        for script in tree.search([" "], [glob]):
            return shlex.join(["python" if glob.endswith(".py") else "bash", script.path])
    return None


def _sites(release: Release, cuda: Version | None, its_rows: list[Row]) -> ProposedKey:
    """Propose all the lists if they agree, and otherwise those most likely to ship."""
    if not (lists := _shipping_lists(release, Target(cuda))):
        return _example("archs", "sm_80,sm_90,compute_90", "No arch list was found.")
    paths = list(dict.fromkeys(each.path for each in lists))
    named = release.target(None, cuda=cuda, sites=tuple(paths)).archs
    if named.archs is not None:
        return ProposedKey("sites", paths, f"The arch list: {listing(sorted(named.archs))}.")
    if len(lists) == 1:
        return ProposedKey("sites", paths, f"Not yet settled: {named.why}.")
    if not cuda or not its_rows:
        return _example("sites", paths, "These hold several lists: keep those that ship.")
    chosen = _likeliest(release, cuda, its_rows, lists)
    others = [each for each in lists if each not in chosen]
    ambiguous = {each.path for each in others}
    sites = dict.fromkeys(each.place if each.path in ambiguous else each.path for each in chosen)
    places = listing(sorted({each.place for each in others}), most=3)
    return _guess("sites", list(sites), f"since the lists differ. It may instead be {places}.")


def _shipping_lists(release: Release, target: Target) -> dict[ArchList, Resolution]:
    resolved = resolved_lists(release.project, release.tree, target)
    lists = {each: found for each, found in resolved.items() if each.is_literal} or resolved
    return {each: lists[each] for each in shipping(release.project, release.tree, list(lists))}


def _likeliest(
    release: Release,
    cuda: Version | None,
    its_rows: list[Row],
    lists: Mapping[ArchList, Resolution],
) -> list[ArchList]:
    """Return the list most likely to ship, with those as likely that agree with it."""
    toolkit = find_release(release.project.facts, cuda) if cuda else None
    reached = rows_by_list(release.project, release.tree)
    gpus = {row.columns.gpu for row in its_rows if row.columns.gpu}
    passed = {each.name for each in lists if _RELEASES.search(each.path)}

    def signs(each: ArchList) -> tuple[bool, ...]:
        """Return the signs that the list ships, strongest first."""
        archs = lists[each].possible
        builders = set(reached.get(each, ())).intersection(its_rows)
        is_built = bool(builders)
        in_an_image = is_dockerfile(each.path)  # It also builds dependencies, with their own lists.
        return (
            not (archs and _is_only_a_default(lists[each], passed)),
            is_built and not in_an_image,
            any(row.platform != "windows" for row in builders) and not in_an_image,
            lists[each].by_toolkit and not in_an_image,
            all(runs(archs, gpu) != "none" for gpu in gpus),
            is_built,
            not in_an_image or _is_the_images_own(each),
            not toolkit or all(map(toolkit.accepts, archs)),
            bool(_RELEASES.search(each.path)),
        )

    ranks = {each: signs(each) for each in lists}
    best = max(lists, key=ranks.__getitem__)
    if (archs := lists[best].archs) is None:
        return [best]
    return [each for each in lists if ranks[each] == ranks[best] and lists[each].archs == archs]


def _is_only_a_default(found: Resolution, passed: set[str]) -> bool:
    """Say whether CMake sets the list only when the caller passes none of these variables."""
    return all(
        site.name in passed and f"NOT DEFINED {site.name}" in (site.condition or "")
        for site in found.origins.values()
    )


def _is_the_images_own(arch_list: ArchList) -> bool:
    """Say whether it is an `ARG` for the whole build, and not for one dependency."""
    reaches_the_tool = any(hint(site.name) == Hint.CERTAIN for site in arch_list.statements)
    return reaches_the_tool and is_argument(arch_list.sites[0])


def _build(tree: Worktree) -> tuple[str | None, str]:
    """Guess the build command, and a pattern for what it makes."""
    pyproject = tree.read("pyproject.toml")
    if tree.read("setup.py") or (pyproject and "[build-system]" in pyproject.text):
        return _PIP, "dist/*.whl"
    if tree.read("CMakeLists.txt"):
        return _CMAKE, "build/**/*.so"
    if any(map(tree.read, ("Makefile", "makefile", "GNUmakefile"))):
        return "make", "**/*.so"
    return None, "dist/*.whl"


def _artifacts(project: Project, tag: str, guess: str) -> Iterator[ProposedKey]:
    """Propose `artifacts`, commented out unless it matches now: it would stop `check`."""
    patterns = (pattern.replace("*.", f"*{tag}*.") if tag else pattern for pattern in _BUILT)
    built = next((one for one in patterns if _is_built(project.matching(one))), None)
    comment = "What is checked." if built else "Not built yet: `relcon check` needs it to match."
    yield ProposedKey("artifacts", [built or guess], comment, active=bool(built))
    if (built or guess).endswith(".whl"):
        yield _example("limit", "100MiB", "PyPI's default; use your project's own.")


def _is_built(paths: list[Path]) -> bool:
    return bool(paths) and all(map(holds_device_code, paths))


def _gpus(release: Release, target: Target) -> ProposedKey:
    code = code_of_target(release.project, release.tree, target)
    served = [
        gpu
        for gpu in known_gpus(release.project.facts, "x86_64")
        if code.ways and code.serves_natively(gpu)
    ]
    one_each = {gpu.number: gpu.name for gpu in reversed(served)}
    names = list(reversed(one_each.values())) or ["A100", "H100"]
    return _example("gpus", names, "The GPUs that you promise your users.")


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", printable(text))
