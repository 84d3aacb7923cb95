"""What a change to a built artifact does to each GPU."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from relcon.artifacts.inspection import with_stubs_found
from relcon.artifacts.model import File, Inspection, grouped
from relcon.artifacts.ownership import arch_folders, own_files
from relcon.artifacts.symbols import demangle, template_name
from relcon.gpu.arch import Arch
from relcon.gpu.coverage import candidates
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import Archs, CodeChange, Cut, DeviceCode, GpuImpact, needs_kernels
from relcon.text import counted, listing, shortened


@dataclass(frozen=True)
class _CodeInFolders(DeviceCode):
    """Device code in which a GPU sees only the per-arch folder that is meant for it, if one is."""

    folders: Mapping[Arch, DeviceCode] = field(default_factory=dict)

    def after(self, cut: Cut, instead: Archs = frozenset()) -> DeviceCode:
        # Host code picks the folder, so a cut sends no GPU to another one.
        whole = super().after(cut, instead)
        folders = {arch: code.after(cut, instead) for arch, code in self.folders.items()}
        return _CodeInFolders(whole.containers, whole.stock, whole.kernels, folders)

    def seen_by(self, gpu: Gpu) -> DeviceCode:
        usable = candidates(frozenset(self.folders), gpu)
        return self.folders[usable[0]].seen_by(gpu) if usable else super().seen_by(gpu)


def code_in(inspection: Inspection, files: Sequence[File] | None = None) -> DeviceCode:
    """Return the device code of `files`, or of the whole artifact, as each GPU would load it."""
    whole, folders = inspection.device_code(files), dict[Arch, DeviceCode]()
    for arch, folder in arch_folders(inspection).items():
        paths = {file.path for file in folder.files}
        folders[arch] = folder.device_code(files and [file for file in files if file.path in paths])
    return _CodeInFolders(whole.containers, whole.stock, whole.kernels, folders)


def cut_impact(
    inspection: Inspection, files: Sequence[File], cut: Cut, gpus: Sequence[Gpu]
) -> GpuImpact:
    """Return what a cut to some of the artifact's files does to the GPUs."""
    code = code_in(read_for_cuts(inspection, files, [cut], gpus), files)
    return GpuImpact.of([(code, code.after(cut))], gpus)


def rebuild_impact(
    facts: Facts, artifacts: Iterable[Inspection], old: Archs, new: Archs, gpus: Sequence[Gpu]
) -> GpuImpact:
    """Return what changing an arch list does to the GPUs, given what the old list built."""
    changes: list[CodeChange] = [(DeviceCode({old: 1}), DeviceCode({new: 1}))]
    cut = (old - new).intersection
    for artifact in artifacts:
        files = own_files(facts, artifact, old)
        code = code_in(read_for_cuts(artifact, files, [cut], gpus), files)
        changes.append((code, code.after(cut, instead=new - old)))
    return GpuImpact.of(changes, gpus)


def read_for_cuts(
    inspection: Inspection, files: Sequence[File], cuts: Iterable[Cut], gpus: Sequence[Gpu]
) -> Inspection:
    """Return the inspection, with its stubs found if a cut makes some GPU load other code."""
    code = inspection.device_code(files)
    changes = [(code, code.after(cut)) for cut in cuts]
    return with_stubs_found(inspection) if needs_kernels(changes, gpus) else inspection


def explain_kernels(impact: GpuImpact, gpus: Iterable[Gpu]) -> list[str]:
    """Return a line for each set of GPUs that fall back on the same stubs or missing kernels."""
    by_kernels = grouped(gpus, impact.broken_kernels.get)
    return [
        f"In the code left for {listing(affected)}, "
        f"{counted(len(names), 'kernel is', 'kernels are')} missing or empty, "
        f"such as {shortened(template_name(demangle(min(names))), 80)}."
        for names, affected in by_kernels.items()
        if names
    ]
