"""Cutting the archs that the user names out of a built artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from relcon.artifacts.model import File, Inspection
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.arch import AMD_IS_READ_ONLY, GFX, LTO, PTX, SASS, Arch
from relcon.gpu.coverage import UNKNOWN_CODE, candidates, linkable
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import Cut
from relcon.project import Project
from relcon.shrink import members
from relcon.shrink.consequences import Consequences, consequences
from relcon.shrink.members import LeftAlone
from relcon.shrink.prediction import codes_cut
from relcon.shrink.rewriting import Recipe, Rewrite
from relcon.shrink.source import InputArtifact
from relcon.shrink.writing import Writer, WriteResult
from relcon.text import listing


@dataclass(frozen=True)
class Pruning:
    """What a prune would do, shared by `--dry-run` and the write."""

    facts: Facts
    inspection: Inspection
    cut: Cut
    files: tuple[File, ...]
    """The files that change."""
    left_alone: tuple[LeftAlone, ...]
    consequences: Consequences
    also_kept: frozenset[Arch]
    """Archs that `--keep` did not name, and that some container keeps for its GPUs."""

    def bytes_cut(self, file: File) -> int:
        return sum(code.size for code in codes_cut([file], self.cut))

    def emptied(self, file: File) -> int:
        """Count the file's containers that are left with no code."""
        # `loadable` rightly leaves out hollow containers, but it counts a whole stock as one.
        stored = [(group.archs, group.count) for group in file.container_groups]
        held = stored if any(group.is_stock for group in file.container_groups) else file.loadable
        return sum(count for archs, count in held if archs and archs == self.cut(archs))

    def write(
        self, source: InputArtifact, output: Path, *, force: bool = False, dry_run: bool = False
    ) -> WriteResult:
        """Write the copy. For a dry run or a refusal, only predict it. `force` lifts a refusal."""
        writer = Writer(self.facts, source, self.inspection)
        recipe = Recipe({file.path: Rewrite(self.cut, cuts_stock=True) for file in self.files})
        if not dry_run and (force or not self.consequences.refusal):
            return writer.write(recipe, output, force=force)
        result = writer.predict(recipe, output)
        return replace(result, refusal="" if force else self.consequences.refusal or result.refusal)


def plan_pruning(
    project: Project,
    target: Target,
    inspection: Inspection,
    codes: frozenset[Arch],
    *,
    keep: bool = False,
    only: Sequence[str] = (),
) -> Pruning:
    """Plan to drop the codes, or with `keep` the others, from the members that match `only`."""
    members.require_writable(inspection)
    chosen, subject = members.matching(inspection, only), listing(only) or inspection.path
    held = frozenset(arch for file in chosen for arch in file.archs)
    if any(arch.kind == GFX for arch in codes) or {arch.kind for arch in held} == {GFX}:
        raise RelconError(f"cannot prune {subject}", AMD_IS_READ_ONLY)
    if not (held := frozenset(arch for arch in held if arch.kind != GFX)):
        raise RelconError(f"{subject} holds no fatbin container")
    cut = _keeping(codes) if keep else codes.intersection
    if cut(held) == (held if keep else frozenset()):
        raise RelconError(
            f"{subject} holds none of {listing(sorted(codes))}",
            f"It holds {listing(sorted(held))}.",
        )
    files, left_alone = members.changeable(inspection, (f for f in chosen if codes_cut([f], cut)))
    if left_alone and not files:
        raise RelconError(f"cannot prune {left_alone[0].path}: {left_alone[0].why}")
    kept = (g.archs - cut(g.archs) for file in files for g in file.container_groups if keep)
    also_kept = held.intersection(arch for archs in kept for arch in archs) - codes
    results = consequences(project, target, inspection, files, cut, chosen)
    return Pruning(project.facts, inspection, cut, files, left_alone, results, also_kept)


def _keeping(codes: frozenset[Arch]) -> Cut:
    """Return the cut that keeps the codes, and whatever their GPUs load from each container."""
    gpus = {Gpu(arch.number, "") for arch in codes if arch.kind != LTO}

    @cache
    def cut(archs: frozenset[Arch]) -> frozenset[Arch]:
        given = [
            arch for gpu in gpus for arch in (*candidates(archs, gpu)[:1], linkable(archs, gpu))
        ]
        # Naming only the PTX of an arch asks for that in place of its SASS.
        needed = {
            (arch.kind, arch.number)
            for arch in filter(None, given)
            if arch.kind != SASS or arch in codes or arch.as_kind(PTX) not in codes & archs
        }
        others = archs - codes - {UNKNOWN_CODE}
        return frozenset(a for a in others if a.kind != GFX and (a.kind, a.number) not in needed)

    return cut
