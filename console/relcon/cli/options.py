"""Options that mean the same in every command that takes them."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, TypeVar

import click

from relcon.cli import completion
from relcon.config.records import Driver
from relcon.gpu.toolkits import cuda_version
from relcon.units import parse_size

F = TypeVar("F", bound=Callable[..., Any])


def _gpu_names(context: click.Context, parameter: click.Parameter, values: list[str]) -> object:
    return tuple(name.strip() for value in values for name in value.split(","))


gpu = partial(
    click.option,
    "--gpu",
    "gpus",
    metavar="NAME",
    multiple=True,
    callback=_gpu_names,
    shell_complete=completion.gpus,
)

gpus = gpu(help="A GPU that must keep working.")
target = click.option(
    "--target",
    "target_name",
    metavar="T",
    shell_complete=completion.targets,
    help="A target of relcon.toml.",
)
dry_run = click.option("--dry-run", is_flag=True, help="Show what would be done, and stop.")
regenerate = click.option(
    "--regenerate", is_flag=True, help="Then run the targets' `regenerate` commands."
)
rules = partial(click.option, metavar="RULE", multiple=True, shell_complete=completion.rules)
ignore = rules("--ignore", help="Leave these rules out.")
onto = click.option("--onto", metavar="BRANCH", required=True, help="The release branch.")
fetch = click.option("--fetch", is_flag=True, help="Fetch from the remote first.")
cuda = click.option("--cuda", metavar="VERSION", type=cuda_version, help="A toolkit, such as 12.8.")
driver = click.option(
    "--driver",
    metavar="VERSION",
    type=Driver.parse,
    help="The oldest driver that must keep working, such as 535.",
)
limit = click.option(
    "--limit", metavar="SIZE", type=parse_size, help="The size limit: 300MiB, 1.5GB."
)
top = click.option(
    "--top",
    metavar="N",
    type=click.IntRange(min=0),
    default=20,
    help="Show the N largest rows and sum up the rest; 0 shows all.",
)


def given(**flags: object) -> dict[str, object]:
    """Return the flags that the user gave."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


def names(values: Iterable[str]) -> list[str]:
    """Return the names given to a repeated flag. One value may hold several, with commas."""
    return [name for value in values for name in value.lower().replace(",", " ").split()]


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    """Combine several options into one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


target_keys = together(limit, gpus, driver, cuda)
"""The flags that replace a key of the target. Each is passed under that key's name."""
