"""Planning a target's build: its command, its toolkit and its environment."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from relcon.builds.environment import BuildSetup
from relcon.builds.trial import list_variables
from relcon.errors import RelconError
from relcon.gpu.arch import Arch, spell
from relcon.gpu.installed import choose_toolkit
from relcon.project import Project
from relcon.release import history
from relcon.release.model import Release


@dataclass(frozen=True)
class BuildPlan:
    """Everything that a build will do. Planning writes nothing."""

    name: str
    command: str
    setup: BuildSetup
    variables: dict[str, str]
    """What is added to the user's environment."""
    archs: frozenset[Arch] | None
    """None where the list is not known."""
    ptx_known: bool
    trial: bool
    overrides: dict[str, object]
    """The keys of the target that differ for this build."""
    log: Path

    @property
    def script(self) -> str:
        """The plan as a shell script."""
        exports = (f"export {name}={shlex.quote(value)}" for name, value in self.variables.items())
        return "\n".join([*exports, self.command])


def plan_build(project: Project, name: str, trial: frozenset[Arch] | None = None) -> BuildPlan:
    """Plan the target's build. `trial` is an arch list to build instead of its own."""
    target = project.target(name)
    if not target.build:
        raise RelconError(f"{name} has no build command", "Set `build` in its target.")
    base = {**os.environ, **target.env}
    toolkit = choose_toolkit(target.cuda, base)
    setup = BuildSetup(toolkit, base, project.state_dir, target.sccache)
    # Without `sites`, a list may be meant for another toolkit, so this one must not judge it.
    overrides: dict[str, object] = {"cuda": target.cuda or toolkit.release} if target.sites else {}
    listed = Release.of(project).target(name, **overrides).archs
    variables = target.env | setup.variables
    # A list that is only in the configuration can reach the build only through variables.
    if exported := trial or (None if listed.sites else listed.archs):
        variables |= list_variables(exported, listed.sites, base)
    return BuildPlan(
        name=name,
        command=target.build,
        setup=setup,
        variables=variables,
        archs=trial or listed.archs,
        ptx_known=bool(trial) or listed.ptx_known,
        trial=bool(trial),
        overrides=overrides | ({"archs": spell(trial)} if trial else {}),
        log=history.new_log(project, name),
    )
