"""What keeps a release from being ready, each with a command that helps to remove it."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from relcon.backport.declining import Candidate
from relcon.backport.model import QueueItem, Unlanded
from relcon.findings import Finding
from relcon.pulls.ci import Checks, PullChecks
from relcon.releasing.gate import Gate
from relcon.text import listing

BlockerKind = Literal[
    "stale",
    "unknown",
    "unpushed",
    "missing",
    "conflict",
    "revert",
    "in-flight",
    "open",
    "gate",
    "ci",
]
"""In the order in which they are best dealt with."""

TO_PICK: tuple[BlockerKind, ...] = ("missing", "conflict", "revert")
DOUBTS: tuple[BlockerKind, ...] = ("stale", "unknown")
"""These alone make the verdict `unknown`, and not `not ready`."""


@dataclass(frozen=True)
class Blocker:
    kind: BlockerKind
    message: str
    remedy: str
    """A command line."""
    pr: int | None = None
    """The change's own pull request."""
    item: Candidate | None = None
    finding: Finding | None = None
    standing: str = ""
    """Where a change in flight is: `in #150, CI failed`."""


def pick_command(onto: str, items: Sequence[Candidate]) -> str:
    return shlex.join(["relcon", "pick", *(i.name for i in items), "--onto", onto, "--open-pr"])


def chained(*commands: Sequence[str]) -> str:
    """Return a shell line that runs the commands one after another."""
    return " && ".join(map(shlex.join, commands))


def of_item(onto: str, item: QueueItem, pulls: Sequence[PullChecks]) -> Blocker:
    """Explain a change that the branch lacks."""
    kind: BlockerKind = "in-flight"
    name, remedy = f"{item.name} ({item.bare_title})", pick_command(onto, [item])
    if pull := next((each for each in pulls if each.number == item.open_pr), None):
        message, remedy = f"{name} is in #{pull.number}: {pull.standing}", _next_step(pull)
    elif item.open_pr:
        message, remedy = f"{name} is in #{item.open_pr}", f"relcon ci {item.open_pr}"
    elif item.pushed_as:
        message = f"{name} is pushed as {item.pushed_as}, which is not merged"
        remedy = chained(["git", "switch", onto], ["git", "merge", item.pushed_as], ["git", "push"])
    elif item.warning:
        kind, message = "revert", item.warning
    elif item.state == "conflict":
        kind, message = "conflict", f"{name} is missing, and {item.why}"
    else:
        kind, message = "missing", f"{name} is missing"
    standing = (
        "" if item.needs_pick else listing([item.standing, *([pull.standing] if pull else [])])
    )
    return Blocker(kind, message, remedy, item.pr, item, standing=standing)


def of_unlanded(onto: str, pull: Unlanded) -> Blocker:
    """Explain an approved pull request that trunk does not have."""
    remedy = shlex.join(["relcon", "decline", pull.name, "--onto", onto, "--why", "REASON"])
    if not pull.is_open:
        return Blocker("unknown", pull.why, remedy, pull.pr, pull)
    message = f"{pull.name} ({pull.title}) is still open on {pull.base}: merge it, or decline it"
    return Blocker("open", message, remedy, pull.pr, pull)


def of_ci(onto: str, ci: Checks) -> Iterator[Blocker]:
    command = shlex.join(["relcon", "ci", "--tip", onto])
    if ci.failed:
        names = listing((check.name for check in ci.failed), most=3)
        yield Blocker("ci", f"CI failed at the tip of {onto}: {names}", f"{command} --rerun")
    elif ci.state != "passed":
        message = f"CI has not passed at the tip of {onto}: {ci.summary}"
        yield Blocker("ci", message, f"{command} --watch")


def of_gate(onto: str, gate: Gate, last_tag: str | None) -> Iterator[Blocker]:
    flags = ["--base", last_tag] if last_tag else []
    flags += ["--target", gate.target] if gate.target else []
    remedy = chained(["git", "switch", onto], ["relcon", "check", *flags])
    where = f"{gate.target}: " if gate.target else ""
    for error in (each for each in gate.checked.findings if each.severity == "error"):
        yield Blocker("gate", f"{where}{error.rule}: {error.message}", remedy, finding=error)
    if gate.checked.unjudged:
        yield Blocker("unknown", where + gate.checked.why_incomplete, remedy)


def _next_step(pull: PullChecks) -> str:
    if pull.failed:
        return f"relcon explain --pr {pull.number}"
    if pull.state == "pending":
        return f"relcon ci {pull.number} --watch"
    if pull.draft or not pull.is_settled:
        return f"gh pr view {pull.number} --web"
    return f"gh pr merge {pull.number}"
