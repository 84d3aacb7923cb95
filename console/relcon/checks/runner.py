"""Running the rules over a release, and deciding whether it passes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self, get_args

from msgspec import structs

from relcon import activity
from relcon.checks.merging import merged
from relcon.checks.rule import ON_ARTIFACTS, ON_TARGETS, PROMISES, Reads, Rule, Scope, all_rules
from relcon.config.model import Waiver
from relcon.errors import RelconError, unknown_name
from relcon.findings import Finding, Severity, Skipped, Unjudged
from relcon.linkage.analysis import why_unjudged
from relcon.project import Project
from relcon.release.history import Build
from relcon.release.lists.choice import unclaimed_sites
from relcon.release.model import Release, TargetState
from relcon.release.packages import installs
from relcon.release.targets import NotBuilt, artifact_paths, by_project, by_target, packages_in
from relcon.text import counted, listing

ARTIFACT_KEYS = ("limit", "baseline")
"""The keys of a target that only an artifact can be held to."""

_WHY_NOT_RUN = {
    ON_ARTIFACTS: "it reads artifacts: leave out --sources-only",
    ON_TARGETS | {"worktree"}: "it reads the worktree: check without naming artifacts",
    frozenset({"edit", "build"}): "it runs only when relcon edits or builds",
}

Results = Iterator[Finding | Skipped]


@dataclass(frozen=True)
class CheckRequest:
    """What to check."""

    artifacts: Sequence[Path] = ()
    """With none, the worktree and its targets are checked."""
    target: str | None = None
    overrides: Mapping[str, object] = field(default_factory=dict)
    """Fields of `Target` that win over the configuration."""
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sources_only: bool = False
    unbuilt_ok: bool = False
    """Skip a target's artifacts when they are not built, instead of refusing to check."""
    build: Build | None = None
    """The build that has just made the artifacts."""
    is_change: bool = False
    """A change is judged: all sources are read, and a target's artifacts only if it is built."""

    def __post_init__(self) -> None:
        if self.sources_only and (self.artifacts or self.artifact_flags):
            what = self.artifact_flags or "artifacts"
            raise RelconError(f"--sources-only would not check {what}")

    @property
    def artifact_flags(self) -> str:
        return listing(f"--{key}" for key in ARTIFACT_KEYS if key in self.overrides)

    @classmethod
    def on_sources(cls, overrides: Mapping[str, object], **fields: Any) -> Self:
        """Return a request for the sources alone, without the overrides that need an artifact."""
        kept = {key: value for key, value in overrides.items() if key not in ARTIFACT_KEYS}
        return cls(overrides=kept, sources_only=True, **fields)

    @property
    def is_specific(self) -> bool:
        """Whether a flag says what to hold the project or the artifacts to."""
        return bool(self.target or self.select or self.overrides.keys() - {"libraries"})

    @property
    def reads(self) -> frozenset[Reads]:
        """Named artifacts are checked alone, unless a target or a toolkit brings its lists in."""
        if self.build:
            return ON_ARTIFACTS | ON_TARGETS | {"build"}
        if self.artifacts and not self.is_change:
            with_lists = self.target or "cuda" in self.overrides
            return ON_ARTIFACTS | ON_TARGETS if with_lists else ON_ARTIFACTS
        on_sources = frozenset[Reads]({*ON_TARGETS, "worktree", "edit"})
        return on_sources if self.sources_only else on_sources | ON_ARTIFACTS

    def states(self, release: Release, named: Sequence[Path]) -> list[TargetState]:
        """Return the targets to check, each with those of the `named` artifacts that are its."""
        groups: dict[str | None, Sequence[Path]] = {}
        if self.target:
            groups[self.target] = [one for path in named for one in packages_in(path)]
        else:
            every = release.targets or [None] if "worktree" in self.reads else []
            groups = {**dict.fromkeys(every, ()), **by_target(release.project, named)}
        return [release.target(name, paths, **self.overrides) for name, paths in groups.items()]


@dataclass(frozen=True)
class Checked:
    """What a check found, and what it had to skip."""

    findings: tuple[Finding, ...] = ()
    """Worst first."""
    skipped: tuple[Skipped, ...] = ()
    judged: bool = True
    """False where there was no artifact, arch list or matrix to judge."""

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def failed(self, *, strict: bool = False) -> bool:
        doubtful = self.count("warning") or not (self.judged or self.unjudged)
        return bool(self.count("error") or (strict and doubtful))

    @property
    def unjudged(self) -> list[Skipped]:
        """What was asked for and could not be judged. With any, the check has not passed."""
        return [skipped for skipped in self.skipped if isinstance(skipped, Unjudged)]

    @property
    def why_incomplete(self) -> str:
        """Name the rules that could not judge what was asked for, or return ""."""
        if not self.unjudged:
            return ""
        rules = listing(dict.fromkeys(skipped.rule for skipped in self.unjudged), most=4)
        return f"could not check {rules}: {self.unjudged[0].why}"

    @property
    def summary(self) -> str:
        counts = [counted(self.count(severity), severity) for severity in get_args(Severity)]
        return ", ".join([*counts, f"{len(self.skipped)} skipped"])


def check(release: Release, request: CheckRequest) -> Checked:
    """Run the requested rules, and return their findings less those that are waived."""
    rules = _chosen_rules(request)
    results = list(_in_each_project(release, request, rules))
    findings: dict[Finding, Finding] = {}
    for result in results:
        if isinstance(result, Finding):  # What several targets share is said once.
            findings.setdefault(replace(result, target=None), result)
    judged = bool(findings or request.artifacts) or _has_subject(release)
    skipped = [result for result in results if isinstance(result, Skipped)]
    if not judged and request.is_specific and not request.build:
        why = "there is no artifact, arch list or matrix"
        # The other rules say for themselves what they lack.
        selected = [rule.name for rule in rules if rule.reads == "worktree"]
        names = selected if request.select else ["arch-unsupported"]
        skipped += [Unjudged(why, name) for name in names]
    return Checked(tuple(merged(findings.values())), tuple(dict.fromkeys(skipped)), judged)


def _chosen_rules(request: CheckRequest) -> list[Rule]:
    _require_known([*request.select, *request.ignore])
    chosen = [
        rule
        for rule in all_rules()
        if (rule.name in request.select or not request.select) and rule.name not in request.ignore
    ]
    if all(request.sources_only and rule.reads in ON_ARTIFACTS for rule in chosen):
        raise RelconError("no rule is left to run")
    return chosen


def _require_known(names: Iterable[str]) -> None:
    known = [rule.name for rule in all_rules()]
    for name in names:
        if name not in known:
            raise unknown_name("rule", name, known)


def _has_subject(release: Release) -> bool:
    targets = release.targets.values()
    is_configured = any(state.config.archs or state.paths for state in targets)
    return is_configured or bool(release.lists.lists or release.rows)


def _in_each_project(release: Release, request: CheckRequest, rules: list[Rule]) -> Results:
    """Check each named artifact under its own configuration: a monorepo has several."""
    here = release.project
    homes = by_project(here, request.artifacts, request.target, keep_strays=request.is_specific)
    if request.is_change or not homes:
        homes.setdefault(here, [])
    for project, own in homes.items():
        if project is here:
            yield from _Run(release, request, rules, own).results()
            continue
        elsewhere = _Run(Release.of(project), replace(request, is_change=False), rules, own)
        for result in elsewhere.results():
            yield _seen_from(here, project, result) if isinstance(result, Finding) else result


def _seen_from(here: Project, project: Project, finding: Finding) -> Finding:
    """Restate another project's finding. Its remedy is an edit that must be made from there."""
    if finding.path and (file := project.root / finding.path).exists():
        finding = replace(finding, path=os.path.relpath(file, here.root))
    return replace(finding, remedy=None)


@dataclass(frozen=True)
class _Run:
    """The rules, run over one project."""

    release: Release
    request: CheckRequest
    rules: list[Rule]
    named: list[Path]
    """Those of the request's artifacts that belong to this project."""

    def results(self) -> Results:
        project = self.release.project
        levels = project.config.severity
        _require_known([*levels, *(waiver.rule for waiver in project.config.waive)])
        for each in project.config.waive:
            project.target(each.target)
        for result in self._unwaived():
            if isinstance(result, Skipped):
                is_selected = result.rule in self.request.select
                yield Unjudged(result.why, result.rule) if is_selected else result
            elif waiver := next((w for w in project.config.waive if _waives(w, result)), None):
                place = f" at {result.place}" if result.place else ""
                yield Skipped(f"waived{place}: {waiver.reason}", result.rule)
            else:
                yield replace(result, severity=levels.get(result.rule, result.severity))

    def _unwaived(self) -> Results:
        project, request = self.release.project, self.request
        left_out = set(request.select) - {rule.name for rule in self._reading(*get_args(Reads))}
        for kind, why in _WHY_NOT_RUN.items():
            names = {rule.name for rule in self.rules if rule.reads in kind} & left_out
            yield from (Skipped(why, name) for name in sorted(names))
            left_out -= names
        for state in request.states(self.release, self.named):
            yield from self._run(self._reading("build", *ON_TARGETS), self._scope(state))
            if (rules := self._reading(*ON_ARTIFACTS)) and (state.named or not request.artifacts):
                yield from self._run_on_artifacts(rules, state)
        if "worktree" in request.reads and not request.target:
            yield from self._run_on_unclaimed_lists()
        whole = self.release.target(None, **request.overrides)
        yield from self._run(self._reading("worktree", "edit"), self._scope(whole))
        if project.root != project.checkout and (project.checkout / ".github/workflows").is_dir():
            why = "the repository's workflows lie above the configuration, and were not read"
            yield from (Skipped(why, rule.name) for rule in self._reading("worktree"))

    def _reading(self, *kinds: Reads) -> list[Rule]:
        reads = self.request.reads if self.release.earlier else self.request.reads - {"edit"}
        return [rule for rule in self.rules if rule.reads in reads.intersection(kinds)]

    def _scope(self, state: TargetState) -> Scope:
        request = self.request
        with_artifacts = bool(state.paths) and not request.sources_only
        return Scope(state, (), request.build, frozenset(request.overrides), with_artifacts)

    def _run_on_unclaimed_lists(self) -> Results:
        """Judge the lists that no target names, since some toolkit still builds them."""
        rules, cuda = self._reading("lists"), self.request.overrides.get("cuda")
        if rules and (sites := unclaimed_sites(self.release.project, self.release.tree)):
            yield from self._run(rules, Scope(self.release.target(None, cuda=cuda, sites=sites)))

    def _run_on_artifacts(self, rules: list[Rule], state: TargetState) -> Results:
        if why := self._why_no_artifacts(state):
            if flags := self.request.artifact_flags:
                raise RelconError(f"{why}, so {flags} would go unchecked")
            # Where no build is awaited, this is a check of the sources alone.
            is_due = not self.request.is_change
            awaited = set(self.request.select) - {rule.name for rule in self._reading("edit")}
            for rule in rules:
                if is_due and rule.needs in ARTIFACT_KEYS and rule.applies_to(state.config):
                    yield Unjudged(why, rule.name)
                elif (is_due and state.config.artifacts) or rule.name in awaited:
                    yield Skipped(why, rule.name)
            return
        yield from (self._lacks_promise(r, state) for r in rules if not r.applies_to(state.config))
        rules = [rule for rule in rules if rule.applies_to(state.config)]
        by_install = {scope: list(self._run(rules, scope)) for scope in self._installs(state)}
        on_members = {rule.name for rule in rules if rule.reads == "linkage"}
        for scope, results in by_install.items():
            where = f"When installing {listing(one.path.name for one in scope.artifacts)}."
            for result in results:
                is_common = all(result in others for others in by_install.values())
                if isinstance(result, Finding) and result.rule in on_members and not is_common:
                    yield replace(result, evidence=(*result.evidence, where))
                else:
                    yield result

    def _why_no_artifacts(self, state: TargetState) -> str:
        try:
            if state.named or artifact_paths(self.release.project, state.config):
                return ""
        except NotBuilt as error:
            if not (self.request.unbuilt_ok or self.request.is_change):
                raise
            return str(error)
        return f"{state.name} names no artifacts" if state.name else "no artifact was given"

    def _lacks_promise(self, rule: Rule, state: TargetState) -> Skipped:
        """Say why a rule has nothing to hold the artifacts to."""
        assert rule.needs
        lack, flag = PROMISES[rule.needs]
        if state.name or not self.release.targets:
            return Skipped(f"{lack}: give {flag}, or `{rule.needs}` in the target", rule.name)
        names = listing((path.name for path in state.paths), most=3)
        why = f"no single target's `artifacts` match {names}: give --target, or a flag like --gpu"
        return (Skipped if self.request.is_specific else Unjudged)(why, rule.name)

    def _installs(self, state: TargetState) -> Iterator[Scope]:
        """Yield a scope for each way to install the target's artifacts.

        The artifacts that were named for other targets supply libraries.
        """
        inspections = dict(zip(state.paths, state.artifacts, strict=True))
        named = [one for path in self.request.artifacts for one in packages_in(path)]
        others = [one for one in named if not any(map(one.is_relative_to, state.paths))]
        for install in installs(state.paths, others):
            beside = [str(path.resolve()) for path in install if path not in inspections]
            config = structs.replace(state.config, libraries=(*state.config.libraries, *beside))
            yield replace(
                self._scope(replace(state, config=config) if beside else state),
                artifacts=tuple(inspections[path] for path in install if path in inspections),
            )

    def _run(self, rules: Iterable[Rule], scope: Scope) -> Results:
        for rule in rules:
            activity.progress(f"Checking {rule.name}")
            for result in rule.judge(scope):
                if isinstance(result, Finding):
                    yield replace(result, rule=rule.name, target=result.target or scope.name)
                else:
                    yield replace(result, rule=rule.name)
            if rule.reads == "linkage":
                yield from (Skipped(why, rule.name) for why in why_unjudged(scope.artifacts))


def _waives(waiver: Waiver, finding: Finding) -> bool:
    return (
        waiver.rule == finding.rule
        and waiver.target in (None, finding.target)
        and waiver.containing in finding.message
        and fnmatchcase(finding.path or "", waiver.path.removeprefix("./"))
    )
