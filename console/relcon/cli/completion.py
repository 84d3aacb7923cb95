"""Shell completion for the values of options and arguments."""

from collections.abc import Callable, Iterable

import click

from relcon.errors import RelconError
from relcon.gpu.gpus import known_gpus
from relcon.project import Project

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

files = click.Path().shell_complete


def _completing(known: Callable[[Project], Iterable[str]]) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        try:
            return [name for name in known(Project.open()) if name.startswith(typed)]
        except RelconError:
            return []

    return complete


@_completing
def rules(project: Project) -> Iterable[str]:
    from relcon.checks.rule import all_rules  # Most commands need no rule.

    return dict.fromkeys(rule.name for rule in all_rules())


@_completing
def targets(project: Project) -> Iterable[str]:
    return project.config.targets


@_completing
def gpus(project: Project) -> Iterable[str]:
    return map(str, known_gpus(project.facts))
