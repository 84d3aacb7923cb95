import click
import msgspec

from relcon.builds.doctor import Probe, examine
from relcon.cli.blocks import Line, ReportPart, Table
from relcon.cli.report import Output, Report, reporting
from relcon.gpu.installed import find_toolkits
from relcon.project import Project


class ToolkitOutput(msgspec.Struct):
    version: str
    nvcc: str
    root: str
    source: str
    archs: list[str]


class DoctorOutput(Output):
    toolkits: list[ToolkitOutput]
    checks: list[Probe]


@click.command("doctor")
@reporting
def command() -> Report[DoctorOutput]:
    """Report the CUDA toolkits and their archs, the host compiler, git and the GitHub login."""
    found = find_toolkits()
    probes = examine(Project.open(), found)
    toolkits = [
        ToolkitOutput(str(t.version), str(t.nvcc), str(t.root), t.source, list(map(str, t.archs)))
        for t in found
    ]
    rows = [
        [str(t.version), t.source, str(t.root), " ".join(arch.name for arch in t.archs)]
        for t in found
    ]
    table = Table(["nvcc", "found by", "folder", "archs"], rows)
    blocks: list[ReportPart] = [table] if rows else []
    for probe in probes:
        fix = f"\n  fix: {probe.fix}" if probe.fix else ""
        blocks.append(Line(f"{probe.name}: {probe.detail}{fix}", probe.state))
    return Report(DoctorOutput(toolkits, probes), blocks, any(p.state == "error" for p in probes))
