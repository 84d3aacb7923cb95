"""What a rule is, and what it is given."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from relcon.binary.model import Inspection
from relcon.checks import rules
from relcon.config.model import Target
from relcon.findings import Finding, Skipped
from relcon.project import Project
from relcon.sources.worktree import Worktree


@dataclass(frozen=True, eq=False)
class Scope:
    """Compared by identity, so that rules can share what they work out from one."""

    project: Project
    tree: Worktree
    """With any pending edits."""
    target: Target
    """The configured target under the command's flags. With no configuration, the flags alone."""
    name: str | None = None
    """None unless the target is a configured one."""
    artifacts: tuple[Inspection, ...] = ()


Reads = Literal["artifacts", "target", "worktree"]
"""A rule runs for each target that has artifacts, for each target, or once for the worktree."""

Judge = Callable[[Scope], Iterable[Finding | Skipped]]


@dataclass(frozen=True)
class Rule:
    name: str
    reads: Reads
    judge: Judge


_RULES: list[Rule] = []


def rule(name: str, *, reads: Reads) -> Callable[[Judge], Judge]:
    """Make a function a rule. The runner puts the rule's name on what it yields.

    Its docstring is its entry in the manual. Functions that read different things may share a name.
    """

    def register(judge: Judge) -> Judge:
        _RULES.append(Rule(name, reads, judge))
        return judge

    return register


def all_rules() -> list[Rule]:
    for module in pkgutil.iter_modules(rules.__path__):
        import_module(f"{rules.__name__}.{module.name}")
    return sorted(_RULES, key=lambda rule: rule.name)
