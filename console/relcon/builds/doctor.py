"""Checks that this machine has what building and publishing need."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from relcon import process
from relcon.errors import RelconError
from relcon.git.environment import git_version
from relcon.git.merging import OLDEST_GIT
from relcon.github.client import connect
from relcon.github.location import locate
from relcon.github.tokens import how_to_log_in
from relcon.gpu.installed import INSTALL_ADVICE, Toolkit, choose_toolkit
from relcon.logs.causes import explain
from relcon.project import Project


@dataclass(frozen=True)
class Probe:
    """The result of one of `relcon doctor`'s checks."""

    name: str
    state: Literal["good", "warning", "error"]
    """`warning`: missing, but only some commands need it. `error`: broken."""
    detail: str
    fix: str = ""


def examine(project: Project, toolkits: Sequence[Toolkit]) -> list[Probe]:
    probes = [_host_compiler(toolkit) for toolkit in toolkits]
    if not toolkits:
        probes.append(Probe("nvcc", "warning", "not found; only builds need it", INSTALL_ADVICE))
    return [*probes, *_targets(project), _git(), _github(project)]


def _host_compiler(toolkit: Toolkit) -> Probe:
    """Let the toolkit's own headers judge the host compiler, so that no table goes out of date."""
    name = f"host compiler for CUDA {toolkit.release} ({toolkit.source})"
    chosen = os.environ.get("CUDAHOSTCXX") or os.environ.get("NVCC_CCBIN")
    try:
        version = process.capture([chosen or "gcc", "--version"])[1].partition("\n")[0]
    except RelconError as error:
        return Probe(name, "error", str(error), "Install g++, or name a compiler in CUDAHOSTCXX.")
    preprocess = ["-E", "-x", "cu", os.devnull, "-o", os.devnull]
    choice = ["-ccbin", chosen] if chosen else []
    status, output = process.capture([str(toolkit.nvcc), *choice, *preprocess])
    if status == 0:
        return Probe(name, "good", f"{version} is supported")
    cause = explain(f"{output}\nnvcc exited with {status}".encode(), failed=True)[0]
    return Probe(name, "error", f"{version}: {cause.summary}", cause.fix)


def _targets(project: Project) -> Iterator[Probe]:
    for name, target in project.config.targets.items():
        if target.build:
            try:
                toolkit = choose_toolkit(target.cuda, {**os.environ, **target.env})
            except RelconError as error:
                yield Probe(f"target {name}", "warning", str(error))
            else:
                yield Probe(f"target {name}", "good", f"builds with {toolkit.root}")


def _git() -> Probe:
    try:
        version = git_version()
    except RelconError as error:
        return Probe("git", "warning", str(error))
    detail = f"version {'.'.join(map(str, version))}"
    if version < OLDEST_GIT:
        return Probe("git", "warning", f"{detail} is too old for picks", "Upgrade git.")
    return Probe("git", "good", detail)


def _github(project: Project) -> Probe:
    location = None
    try:
        if not (location := locate(project)):
            fix = "Add a remote, or set `repository` under [github]."
            return Probe("GitHub", "warning", "the project names no repository on GitHub", fix)
        if not (client := connect(project)):
            detail = f"no token for {location.web_url}; relcon will print links instead"
            return Probe("GitHub", "warning", detail, how_to_log_in(location.site))
        user = client.login() or "an App installation"
    except RelconError as error:
        return Probe("GitHub", "error" if location else "warning", str(error))
    detail = f"logged in to {location.web_url} as {user}, with the token from {client.token.source}"
    return Probe("GitHub", "good", detail)
