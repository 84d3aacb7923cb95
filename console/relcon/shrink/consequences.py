"""What a cut to a built artifact does to its GPUs and drivers, and whether it breaks a promise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relcon.artifacts.impact import cut_impact
from relcon.artifacts.model import File, Inspection
from relcon.artifacts.ownership import own_files
from relcon.config.model import Target
from relcon.gpu.arch import Arch
from relcon.gpu.drivers import DriverNeed
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import Cut, GpuImpact
from relcon.project import Project
from relcon.release.drivers import need_of, oldest_driver
from relcon.release.targets import possible_gpus, promised_gpus
from relcon.shrink.prediction import codes_cut
from relcon.text import listing


@dataclass(frozen=True)
class Consequences:
    drop: tuple[Arch, ...]
    """The archs that some container loses."""
    impact: GpuImpact
    need: DriverNeed | None
    """The oldest driver that serves the promised GPUs afterwards, or with none promised, any."""
    raised: Mapping[Gpu, DriverNeed]
    """The GPUs that need a newer driver than before, and than the promised one."""
    refusal: str
    """Why the cut must not be made unless it is forced; empty if it may be."""

    @property
    def gpus_lost(self) -> tuple[Gpu, ...]:
        """The GPUs that are lost, or may be."""
        return (*self.impact.lost, *self.impact.unknown)

    @property
    def loses_nobody(self) -> bool:
        return not (self.gpus_lost or self.impact.loses_forward_ptx or self.raised or self.refusal)


def consequences(
    project: Project,
    target: Target,
    inspection: Inspection,
    files: Sequence[File],
    cut: Cut,
    chosen: Sequence[File] = (),
) -> Consequences:
    """Judge a cut to `files`. It must leave some code in the project's files, and in `chosen`."""
    facts, promised = project.facts, promised_gpus(project, target)
    impact = cut_impact(inspection, files, cut, possible_gpus(project, target, inspection))
    raised = {}
    for gpu in (*impact.to_jit, *impact.to_older_code):
        was, now = need_of(facts, inspection, gpu), need_of(facts, inspection, gpu, cut=cut)
        is_covered = now and target.driver and now.is_met_by(target.driver)
        if was and now and now.driver > was.driver and not is_covered:
            raised[gpu] = now
    refusal = ""
    if target.driver and (stranded := [gpu for gpu in raised if gpu in promised or not promised]):
        need = raised[stranded[0]]
        refusal = f"{listing(stranded)} would need {need}, and {target.driver} was promised"
    if broken := [gpu for gpu in promised if gpu in (*impact.lost, *impact.unknown)]:
        refusal = f"it loses {listing(broken)}, which was promised"
    changed = {file.path for file in files}
    for scope in (chosen, own_files(facts, inspection)):
        code = [file for file in scope if file.loadable]
        is_changed = code and all(file.path in changed for file in code)
        if is_changed and all(archs == cut(archs) for file in code for archs in file.containers):
            refusal = f"it leaves no device code in {listing((file.path for file in code), 3)}"
    drop = tuple(sorted({code.arch for code in codes_cut(files, cut)}))
    oldest = oldest_driver(facts, inspection, promised, cut)
    return Consequences(drop, impact, oldest, raised, refusal)
