"""Each pin of cuDNN or NCCL, with the toolkit and the GPUs that it has to suit."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from relcon.buildfiles.values import Text
from relcon.changes import Change, Splice
from relcon.config.model import Target
from relcon.gpu.arch import Arch
from relcon.gpu.gpus import Gpu
from relcon.gpu.runners import find_runner
from relcon.matrix.editing.plans import plan_set
from relcon.matrix.editing.settings import Settings
from relcon.matrix.leftovers.history import built_toolkits
from relcon.matrix.pins import Pin, PinnedLibrary, named_pins
from relcon.matrix.row import Row
from relcon.release.lists.code import code_of_row, code_of_target, targets_of_row
from relcon.release.model import Release
from relcon.release.targets import promised_gpus

_REQUIREMENTS = ("*requirements*.txt", "*pyproject.toml", "*setup.py", "*setup.cfg")


@dataclass(frozen=True)
class Pairing:
    release: Release
    pins: Sequence[Pin]
    """All pins of one installation, such as those of a library and of its headers."""
    major: int | None
    """The toolkit's major, which may be known where its minor is not."""
    toolkit: Version | None
    row: Row | None = None
    """None for a pin among a package's requirements."""

    @property
    def pin(self) -> Pin:
        return self.pins[0]

    @property
    def gpus(self) -> list[Gpu]:
        """The row's GPU, and those that its targets promise or test on."""
        gpus = [self.row.columns.gpu] if self.row else []
        for target in self._targets:
            runners = (find_runner(self.release.project.facts, label) for label in target.runners)
            gpus += [*promised_gpus(self.release.project, target), *(r.gpu for r in runners if r)]
        return sorted({gpu for gpu in gpus if gpu and not gpu.is_amd})

    def archs(self) -> frozenset[Arch]:
        """Return the archs that are certainly built beside the library."""
        project, tree = self.release.project, self.release.tree
        if self.row:
            return code_of_row(project, tree, self.row).certain
        targets = self._targets or ([Target(cuda=self.toolkit)] if self.toolkit else [])
        return frozenset().union(*(code_of_target(project, tree, one).certain for one in targets))

    def moved_to(self, version: Version) -> Change:
        """Plan another version for this pin, in each row of this toolkit that shares it."""
        library, cell = self.pin.library, self.pin.cell
        if not self.row:
            text = self.pin.moved_to(str(version), self.major)
            edit = cell.source.edited([Splice(cell.start, cell.end, text)])
            return Change(f"Pin {library} {version}", (edit,))
        alike = [
            row
            for row in self.release.rows
            if row.toolkit == self.toolkit and row.path == self.row.path
            if any(pin.cell == cell for pin in row.pins(library))
        ]
        settings = Settings(None, **{library: str(version)})
        return plan_set(self.release.project, self.release.tree, alike, settings)

    def repackaging(self) -> Callable[[], Change] | None:
        """Return a fix that pins the same release, packaged for the toolkit's major.

        There is none if a pin is outside the row's file, where other rows may share it.
        """
        source = self.row.source if self.row else self.pin.cell.source
        if self.major is None or any(pin.cell.path != source.path for pin in self.pins):
            return None
        splices = [splice for pin in self.pins for splice in pin.packaged_for(self.major)]
        summary = f"Install {self.pin} for CUDA {self.major}"
        return (lambda: Change(summary, (source.edited(splices),))) if splices else None

    @property
    def _targets(self) -> list[Target]:
        if self.row:
            return targets_of_row(self.release.project, self.row)
        targets = self.release.project.config.targets.values()
        return [target for target in targets if not target.cuda or target.cuda.major == self.major]


def pairings(release: Release, library: PinnedLibrary) -> Iterator[Pairing]:
    """Yield every pairing of the library. Generated rows count only if there are no others."""
    pinned = [row for row in release.rows if row.pins(library)]
    for row in [row for row in pinned if not row.generated] or pinned:
        major = int(row.cuda.split(".")[0]) if row.cuda else None
        yield Pairing(release, _in_use(row.pins(library), major), major, row.toolkit, row)
    yield from _required(release, library, {row.path for row in pinned})


def _required(
    release: Release, library: PinnedLibrary, read_as_rows: set[str]
) -> Iterator[Pairing]:
    """Yield the pins among the package's requirements, each with the toolkit that it is for."""
    targeted = (target.cuda for target in release.project.config.targets.values())
    toolkits = built_toolkits(release.rows) | set(filter(None, targeted))
    majors = {toolkit.major for toolkit in toolkits}
    for source in release.tree.search([f"nvidia-{library}", f"nvidia_{library}"], _REQUIREMENTS):
        if source.vendored or source.path in read_as_rows:
            continue
        lines = map(Text.at(source).group, re.finditer(r"(?m)^[^#\n]+", source.text))
        named = (pin for line in lines for pin in named_pins(line))
        pins = [pin for pin in named if pin.library == library and pin.built_for]
        none_suits = majors and not majors & {pin.built_for[0] for pin in pins}
        for pin in pins:
            major = max(majors) if none_suits else pin.built_for[0]
            of_major = [toolkit for toolkit in toolkits if toolkit.major == major]
            yield Pairing(release, [pin], major, of_major[0] if len(of_major) == 1 else None)


def _in_use(pins: list[Pin], major: int | None) -> list[Pin]:
    """Drop the pins for other CUDA majors if this major has one, since a script then chooses."""
    if major and any(pin.built_for[:1] == (major,) for pin in pins):
        return [pin for pin in pins if not pin.is_for_another(major)]
    return pins
