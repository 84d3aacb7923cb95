"""Choosing the steps that make a built artifact smaller, and taking them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from relcon.artifacts.model import File, Inspection
from relcon.artifacts.ownership import is_bundled, unusable_archs
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.arch import AMD_IS_READ_ONLY, GFX
from relcon.gpu.drivers import DriverNeed, strictest
from relcon.gpu.impact import Archs
from relcon.project import Project
from relcon.release.drivers import drivers_for, oldest_driver
from relcon.release.targets import possible_gpus
from relcon.shrink import deflating, entries, members
from relcon.shrink.consequences import Consequences, consequences
from relcon.shrink.elf_tables import DEBUG_SECTIONS
from relcon.shrink.members import LeftAlone
from relcon.shrink.planner import CutPlanner
from relcon.shrink.rewriting import Recipe, Rewrite, to_recompress
from relcon.shrink.source import InputArtifact
from relcon.shrink.steps import STEPS, ZSTD_STEPS, ShrinkOptions, Step, StepSaving
from relcon.shrink.writing import Writer, WriteResult
from relcon.text import listing

_LOADED_AS_THEY_ARE = ("library", "program", "dll", "fatbin")
"""Any other kind of file goes to a linker first, which may be too old to read zstd."""
_EFFORTS = (
    (entries.USUAL_LEVEL, deflating.THOROUGH),
    (entries.HIGH_LEVEL, deflating.THOROUGH),
    (entries.HIGHEST_LEVEL, deflating.HIGHEST),
)
_FORECAST_ERROR = 0.03
_BEST_RATIO = 0.75
"""The highest levels leave at least this share of the usual size. They are slow to forecast."""


@dataclass(frozen=True)
class ShrinkPlan:
    choice: ShrinkOptions
    steps: tuple[StepSaving, ...]
    """The steps that change something. Their savings add up to the change in size."""
    outcome: WriteResult
    consequences: Consequences
    need: DriverNeed | None
    is_written: bool = False
    """Its sizes are predictions until it is written."""


class Shrinker:
    """Plans and writes smaller copies of one artifact. Keep `source` open meanwhile."""

    def __init__(
        self,
        project: Project,
        target: Target,
        source: InputArtifact,
        inspection: Inspection,
        only: Sequence[str] = (),
    ) -> None:
        """Vendors' libraries are left alone, unless they match one of the globs in `only`."""
        members.require_writable(inspection)
        self.inspection = inspection
        self._project, self._target, self._source, self._only = project, target, source, only
        self._writer = Writer(project.facts, source, inspection)
        self._gpus = tuple(possible_gpus(project, target, inspection))
        self._unusable = unusable_archs(project.facts, inspection)
        self._zstd_need = drivers_for(project.facts, inspection).for_zstd()
        self.recipe, self._consequences = cache(self._recipe), cache(self._consequences_of)
        chosen = [f for f in members.matching(inspection, only) if f.archs or _has_debug(f)]
        bundled = [f for f in chosen if not only and is_bundled(project.facts, inspection, f)]
        own = (file for file in chosen if file not in bundled)
        self._files, refused = members.changeable(inspection, own)
        self._planner = CutPlanner(project, target, inspection, files=self._files)
        amd = [file for file in self._files if {arch.kind for arch in file.archs} == {GFX}]
        why = "a vendor's library is shrunk only when --only names it"
        self.left_alone = (
            *refused,
            *(LeftAlone(file.path, why) for file in bundled if file.archs),
            *(LeftAlone(file.path, AMD_IS_READ_ONLY.rstrip(".")) for file in amd),
        )
        if refused and inspection.format == "file":
            raise RelconError(f"cannot shrink {refused[0].path}: {refused[0].why}")

    # Choosing the steps

    @cached_property
    def offered(self) -> list[Step]:
        """The steps, other than `drop`, that would change something."""
        return [one for one in STEPS if self.recipe(ShrinkOptions(frozenset([one]))) != Recipe()]

    @cached_property
    def allows_newer_driver(self) -> bool | None:
        """Whether the promised driver reads zstd; None if none is promised."""
        return self._zstd_need.is_met_by(self._target.driver) if self._target.driver else None

    def usual(self, asked: ShrinkOptions, *, newer_driver: bool | None = None) -> ShrinkOptions:
        """Return `asked` plus every step that loses no GPU or driver and adds no size."""
        newer_driver = self.allows_newer_driver if newer_driver is None else newer_driver
        choice = replace(asked, steps=asked.steps | (set(self.offered) - ZSTD_STEPS - {"strip"}))
        for step in sorted(ZSTD_STEPS)[: 2 if newer_driver else 1]:
            more = replace(choice, steps=choice.steps | {step})
            if step in self.offered and self.size(more) <= self.size(choice):
                choice = more
        return choice

    def _by_effort(self, asked: ShrinkOptions) -> Iterator[ShrinkOptions]:
        """Yield the distinct choices that lose no GPU: least harmful first, then quickest."""

        def choices() -> Iterator[ShrinkOptions]:
            yield asked
            for newer_driver in (False, None):
                full = self.usual(asked, newer_driver=newer_driver)
                yield replace(full, steps=full.steps - ZSTD_STEPS - {"deflate"})
                yield replace(full, steps=full.steps - {"deflate"})
                for zstd_level, deflate_level in _EFFORTS[-1:] if asked.is_best else _EFFORTS:
                    yield replace(full, zstd_level=zstd_level, deflate_level=deflate_level)

        seen: list[Recipe] = []
        for choice in choices():
            if (recipe := self.recipe(choice)) not in seen:
                seen.append(recipe)
                yield choice

    def size(self, choice: ShrinkOptions, *, rough: bool = False) -> int:
        return self._writer.forecast.sizes(self.recipe(choice), rough=rough).size

    def quickest(self, choice: ShrinkOptions, limit: int) -> ShrinkOptions | None:
        """Return the choice at the lowest levels of compression at which it should fit."""
        if self.size(choice) * _BEST_RATIO > limit:
            return None
        harder = (replace(choice, zstd_level=z, deflate_level=d) for z, d in _EFFORTS)
        return next((one for one in harder if self.size(one) <= limit), None)

    def gentlest_drop(self, choice: ShrinkOptions, limit: int) -> Archs:
        """Return the least harmful archs without which the choice fits. It keeps every promise."""
        return self._planner.gentlest_drop(
            limit, lambda drop: self.size(choice.with_drop(drop), rough=True)
        )

    def plan(
        self, choice: ShrinkOptions, output: Path | None = None, limit: int | None = None
    ) -> ShrinkPlan:
        """Predict what the choice gives."""
        found, results = self.inspection, self._consequences(choice.drop)
        steps, taken, size = [], replace(choice, steps=frozenset()), found.size
        for step in (step for step in STEPS if step in choice.steps):
            before, taken = taken, replace(taken, steps=taken.steps | {step})
            is_offered = step in self.offered or step == "drop"
            if is_offered and self.recipe(taken) != self.recipe(before):
                steps.append(StepSaving(step, size - (size := self.size(taken)), self._need(taken)))
        outcome = self._writer.predict(self.recipe(choice), output or found.path, limit)
        outcome = replace(outcome, refusal=results.refusal or outcome.refusal)
        return ShrinkPlan(choice, tuple(steps), outcome, results, self._need(choice))

    def with_newer_driver(self, choice: ShrinkOptions) -> ShrinkPlan | None:
        """Plan the choice with zstd throughout, if it lacks that and would gain by it."""
        more = self.usual(choice, newer_driver=True)
        is_new = "zstd-newer-driver" in more.steps - choice.steps
        return self.plan(more) if is_new and self.size(more) < self.size(choice) else None

    # Writing

    def shrink(
        self,
        asked: ShrinkOptions,
        output: Path,
        limit: int | None = None,
        *,
        ceiling: int | None = None,
        dry_run: bool = False,
    ) -> ShrinkPlan:
        """Write the smallest output or, with a limit, the least harmful that fits.

        A `ceiling` is a limit too, but the search for it starts from the usual steps.
        If none fits, nothing is written, and the result is the smallest plan that loses no GPU.
        """
        if asked.drop and not self._consequences(asked.drop).drop:
            held = listing(sorted({arch for file in self._files for arch in file.archs}))
            problem = f"{self.inspection.path} holds none of {listing(sorted(asked.drop))}"
            raise RelconError(problem, f"What relcon may change holds {held or 'no device code'}.")
        take = self.plan if dry_run else self.write
        if limit is None:
            asked, limit = self.usual(asked), ceiling
        if limit is None or self._consequences(asked.drop).refusal:
            return take(asked, output, limit)
        tried = {}
        for choice in self._ways_to_fit(asked, limit):
            # Only writing tells whether a near miss fits.
            if self.size(choice) <= limit * (1 if dry_run else 1 + _FORECAST_ERROR):
                plan = tried[choice] = take(choice, output, limit)
                if plan.outcome.size <= limit:
                    return plan
        smallest = min(self._by_effort(asked), key=self.size)
        return tried.get(smallest) or self.plan(smallest, output, limit)

    def write(self, choice: ShrinkOptions, output: Path, limit: int | None = None) -> ShrinkPlan:
        """Write the output, unless it is refused."""
        plan, found = self.plan(choice, output), self.inspection
        if plan.consequences.refusal:
            return plan
        outcome = self._writer.write(self.recipe(choice), output, limit)
        # Spread the forecast's error over the steps, so that they add up to the real saving.
        error = plan.outcome.size - outcome.size
        weight = sum(abs(step.saving) for step in plan.steps) or 1
        steps = [replace(s, saving=s.saving + error * abs(s.saving) // weight) for s in plan.steps]
        if steps:
            rest = found.size - outcome.size - sum(step.saving for step in steps[:-1])
            steps[-1] = replace(steps[-1], saving=rest)
        return replace(plan, steps=tuple(steps), outcome=outcome, is_written=not outcome.refusal)

    def _ways_to_fit(self, asked: ShrinkOptions, limit: int) -> Iterator[ShrinkOptions]:
        """Yield the lossless choices, then those that move GPUs to other code on which they run."""
        yield from self._by_effort(asked)
        if asked.drop:
            return
        smallest = min(self._by_effort(asked), key=self.size)
        drops = []
        for margin in range(3):
            drop = self.gentlest_drop(smallest, round(limit * (1 - margin * _FORECAST_ERROR)))
            if drop and drop not in drops and self._consequences(drop).loses_nobody:
                drops.append(drop)
                yield from self._by_effort(asked.with_drop(drop))

    # Turning a choice into a recipe

    def _recipe(self, choice: ShrinkOptions) -> Recipe:
        rewrites = {file.path: self._rewrite(file, choice) for file in self._files}
        files = [file for file in self._files if _may_change(file, rewrites[file.path])]
        changed = {}
        for file, binary in zip(files, self._source.binaries(files), strict=True):
            how = rewrites[file.path]
            kept = how.kept(binary)
            if not to_recompress(binary, kept, how.zstd_level):
                how = replace(how, zstd_level=0)
            if how.strip or how.zstd_level or any(len(kept[c]) < len(c.entries) for c in kept):
                changed[file.path] = how
        if "deflate" in choice.steps and self.inspection.format == "zip":
            return Recipe(changed, choice.deflate_level, deflates_everything=True)
        return Recipe(changed)

    def _rewrite(self, file: File, choice: ShrinkOptions) -> Rewrite:
        steps = choice.steps
        zstd: Step = "zstd" if file.path in self._read_zstd_anyway else "zstd-newer-driver"
        compresses = zstd in steps and file.kind in _LOADED_AS_THEY_ARE
        return Rewrite(
            cut=choice.drop.intersection if "drop" in steps else None,
            gpus=self._gpus,
            idle_ptx="idle-ptx" in steps,
            unusable=self._unusable if "unusable-sass" in steps else frozenset(),
            relocatable_sass="relocatable-sass" in steps,
            zstd_level=choice.zstd_level if compresses else 0,
            strip="strip" in steps and _has_debug(file),
        )

    def _consequences_of(self, drop: Archs) -> Consequences:
        chosen = self._files if self._only else ()
        return consequences(
            self._project, self._target, self.inspection, self._files, drop.intersection, chosen
        )

    def _need(self, choice: ShrinkOptions) -> DriverNeed | None:
        need = self._consequences(choice.drop if "drop" in choice.steps else frozenset()).need
        rewrites = self.recipe(choice).rewrites.items()
        if any(how.zstd_level and path not in self._read_zstd_anyway for path, how in rewrites):
            return strictest(filter(None, [need, self._zstd_need]))
        return need

    @cached_property
    def _read_zstd_anyway(self) -> frozenset[str]:
        """The files that already need a driver that is new enough for zstd."""

        def is_new_enough(*files: File) -> bool:
            need = oldest_driver(self._project.facts, replace(self.inspection, files=files))
            return bool(need and need.driver.meets(self._zstd_need.driver))

        as_a_whole = is_new_enough(*self.inspection.files)
        return frozenset(
            f.path for f in self._files if as_a_whole or (f.archs and is_new_enough(f))
        )


def _has_debug(file: File) -> bool:
    is_linked = file.kind in ("library", "program")
    return is_linked and any(section.name.startswith(DEBUG_SECTIONS) for section in file.sections)


def _may_change(file: File, how: Rewrite) -> bool:
    """Say whether the file must be unpacked, to see what the rewrite does to it."""
    return how.strip or (bool(file.container_groups) and how != Rewrite(gpus=how.gpus))
