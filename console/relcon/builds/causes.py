"""Explaining a project's failed builds, and finding the lines to change."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from relcon.buildfiles.worktree import Worktree
from relcon.errors import RelconError
from relcon.findings import Skipped
from relcon.github.location import pull_number
from relcon.gpu.arch import parse_codes
from relcon.logs.causes import distinct, explain, explain_output
from relcon.logs.inputs import NotALog
from relcon.logs.model import Cause
from relcon.logs.signatures import Signatures
from relcon.project import Project
from relcon.pulls.ci import failed_job_logs
from relcon.release import history
from relcon.release.history import Build

MOST_PLACES = 5

_COMPILE_OR_LINK_FAILURES = {
    *("compile-error", "compiler-crash", "unsupported-arch", "arch-feature", "undefined-symbol"),
    *("device-undefined-symbol", "duplicate-symbol", "relocation-overflow"),
}
_BUILD_FILES = (
    *("*CMakeLists.txt", "*.cmake", "*Makefile*", "*.mk", "*meson.build", "*BUILD", "*.bazel"),
    *("*.bzl", "*setup.py", "*.sh", "*.bat", "*Dockerfile*", "*.yml", "*.yaml", "*.toml"),
)


def causes_of(project: Project, build: Build) -> tuple[Cause, ...]:
    """Explain the build's log. A build that failed has at least one cause."""
    # A script can hide a failure, so exit status 0 is not trusted if no artifact was written.
    if not build.status and (not build.artifacts or any(map(build.made, build.artifacts))):
        return ()
    log = history.log_of(project, build)
    causes = explain_output(log, project.config, failed=bool(build.status))
    if not build.status:  # Scripts often go on after a missing tool or file, on purpose.
        causes = [cause for cause in causes if cause.id in _COMPILE_OR_LINK_FAILURES]
    return tuple(located(project, causes))


def latest_causes(project: Project, name: str | None, log: Path | None) -> Sequence[Cause]:
    """Explain the log if one is given, or else the target's last build."""
    if log:
        return located(project, explain(log, project.config))
    builds = history.builds_of(project, name) if name else []
    return causes_of(project, builds[0]) if builds else ()


def explain_pull(project: Project, reference: str) -> tuple[list[Cause], list[Skipped]]:
    """Return the causes of a pull request's failed jobs, and the jobs with unreadable logs."""
    causes, skipped = [], []
    for job in failed_job_logs(project, pull_number(project, reference)):
        try:
            if job.content is None:
                raise NotALog(job.missing)
            found = explain(job.content, project.config, name="its log", failed=True)
            causes += [replace(cause, log=job.name) for cause in found]
        except NotALog as error:
            skipped.append(Skipped(str(error), job.name))
    return distinct(causes), skipped


def located(project: Project, causes: Iterable[Cause]) -> list[Cause]:
    """Add to each cause the lines to change, if the project is a checkout or is configured."""
    if not project.has_sources:
        return list(causes)
    tree, signatures = Worktree.of(project), Signatures(project.config)

    def places(cause: Cause) -> Iterator[str]:
        if cause.source_line:
            yield from _in_source(tree, cause.details["source"][0], cause.source_line)
        for group in signatures.to_locate(cause.id):
            if group != "arch":
                yield from _in_build_files(tree, cause.details.get(group, ()))
            elif not cause.source_line:
                yield from _in_lists(tree, cause.details.get(group, ()))

    return [replace(cause, places=tuple(islice(places(cause), MOST_PLACES))) for cause in causes]


def _in_source(tree: Worktree, path: str, line: int) -> Iterator[str]:
    """Find a source file by the end of its path, since the log may come from another checkout."""
    parts = [part for part in PureWindowsPath(path).parts if part != ".." and "\\" not in part]
    # Every folder has one of these, so the name alone would find the wrong one.
    fewest = 2 if len(parts) > 1 and parts[-1] in ("CMakeLists.txt", "__init__.py") else 1
    endings = ("/".join(parts[start:]) for start in range(len(parts) - fewest + 1))
    if found := next((ending for ending in endings if (tree.root / ending).is_file()), None):
        yield f"{found}:{line}"


def _in_lists(tree: Worktree, codes: Iterable[str]) -> Iterator[str]:
    """Find the arch lists that hold one of the archs, the project's own first."""
    from relcon.archlists.scan import scan  # Slow to import, and few causes name an arch.

    try:
        names = {arch.name for arch in parse_codes(",".join(codes))}
    except RelconError:
        return
    sites = (site for site in scan(tree).sites if site.role != "subset" and not site.removes)
    for site in sorted(sites, key=lambda site: site.vendored or site.generated):
        if names & {arch.name for arch in site.archs}:
            yield site.place


def _in_build_files(tree: Worktree, files: Iterable[str]) -> Iterator[str]:
    """Find the lines of build files that name one of the libraries or objects."""
    # A build names `libcufft.so.12` as `cufft`, and `scan.cu.o` by its source.
    stems = {
        re.sub(r"^(?:lib|.*::)|\.(?:a|lib|o|so[.\d]*)$", "", PureWindowsPath(file).name)
        for file in files
    } - {""}
    if stems:
        names = "|".join(map(re.escape, stems))
        mention = re.compile(rf"^[^#\n]*?(?:-l|lib|(?<![\w-]))(?:{names})(?![\w-])", re.MULTILINE)
        for source in tree.search(sorted(stems), _BUILD_FILES):
            for match in mention.finditer(source.text):
                yield f"{source.path}:{source.line_of(match.end())}"
