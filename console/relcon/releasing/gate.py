"""Running the rules on a branch that is not checked out: a pick, or the next release."""

from dataclasses import dataclass, replace

from relcon.backport.model import PickOutcome
from relcon.checks.comparison import new_findings
from relcon.checks.runner import Checked, CheckRequest, check
from relcon.config.loading import find_config
from relcon.git.edits import head_commit
from relcon.git.repository import Repository
from relcon.project import Project
from relcon.release.history import maker_of
from relcon.release.model import Release, TargetState
from relcon.releasing.tags import Tag

_SOURCES = CheckRequest(sources_only=True)


@dataclass(frozen=True)
class Gate:
    """What the rules find for one target at the tip of a release branch."""

    target: str | None
    """None for what belongs to no target."""
    checked: Checked
    unseen: str = ""
    """Why the target's artifacts were not judged."""


def releases_at(project: Project, *commits: str) -> list[Release]:
    """Return the release of each commit. One that has no targets borrows the checkout's."""
    here, config = Release.of(project), find_config(project.root)

    def at(commit: str) -> Release:
        release = here.at(commit)
        if release.targets or not (config and here.targets):
            return release
        overlay = {path: text for path, text in release.tree.overlay.items() if path != config.name}
        return Release(project, replace(release.tree, overlay=overlay, exclude=here.tree.exclude))

    return list(map(at, commits))


def judge_pick(project: Project, outcome: PickOutcome) -> Checked:
    """Return the findings that a pick or a revert brings to its branch, also in a preview."""
    if not (end := outcome.commit or outcome.tree):
        return Checked()
    start = outcome.start or Repository.of(project).fork_point(outcome.onto, end)
    old, new = releases_at(project, start, end)
    return new_findings(old, new, _SOURCES)


def gates(project: Project, tip: str, released: Tag | None) -> list[Gate]:
    """Judge each target at `tip`, for what is new since the last release, if there is one."""
    new, *old = releases_at(project, tip, *([released.commit] if released else []))
    checked = new_findings(old[0], new, _SOURCES) if old else check(new, _SOURCES)
    found = []
    for name, state in new.targets.items():
        own = Checked(tuple(each for each in checked.findings if each.target == name))
        unseen = ""
        if is_built_from(state, tip):
            built = check(new, CheckRequest(state.paths, name))
            on_sources = check(new, replace(_SOURCES, target=name)).findings
            on_artifacts = (each for each in built.findings if each not in on_sources)
            own = replace(built, findings=(*own.findings, *on_artifacts))
        elif state.config.artifacts:
            unseen = f"the artifacts of {name}, since none here is known to come from the tip"
        found.append(Gate(name, own, unseen))
    rest = tuple(each for each in checked.findings if each.target not in new.targets)
    return [*found, Gate(None, replace(checked, findings=rest))]


def is_built_from(state: TargetState, commit: str) -> bool:
    """Tell whether a target's artifacts were built from the commit.

    An artifact that no recorded build made is taken to come from HEAD.
    """
    makers = [maker_of(stamp, state.builds) for stamp in state.stamps]
    head = head_commit(state.release.project.root) if makers else None
    sources = {(not maker.trial and maker.commit) if maker else head for maker in makers}
    return sources == {commit}
