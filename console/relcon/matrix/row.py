"""One combination that a project builds or tests, and where each of its values is written."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

from packaging.version import Version

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, Span
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.filling import Variables
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.values import Text, join
from relcon.buildfiles.versions import before, dotted
from relcon.config.model import Cpu
from relcon.findings import Skipped
from relcon.gpu.runners import seems_to_have_gpu
from relcon.gpu.toolkits import cuda_version
from relcon.gpu.words import names_other_backend
from relcon.matrix.columns import Columns
from relcon.matrix.grid import Combination
from relcon.matrix.pins import Pin, PinnedLibrary
from relcon.matrix.values import Values, flattened

MAX_ROWS = 2_000
"""In one file, before exclusions. GitHub runs at most 256 for a job."""

_HOSTED = re.compile(r"(ubuntu|windows)-(latest|[\d.]+)(?P<arm>-arm)?")

RowKind = Literal["job", "docker", "table", "variant", "step", "script"]
"""A job of Actions or a template call of Azure; a Dockerfile; a table in a script or a data file;
a conda variant; a Buildkite step or a GitLab job; a script that installs a toolkit."""


@dataclass(frozen=True)
class Job:
    """A job, with the names to keep in step when it is copied, renamed or removed."""

    entry: Item
    node: yaml.Node = field(compare=False, repr=False)
    id: Text | None = None
    references: tuple[tuple[Text, Item | None], ...] = ()
    """Where other jobs name it, with the list item if that place is in a list of `needs`."""
    computed: bool = False
    """It also runs combinations that are computed at run time."""

    def sets_toolkit(self, cuda: Text | None) -> bool:
        """Tell whether the job itself gives the toolkit, rather than taking a default."""
        if cuda is None or self.entry.holds(cuda):
            return not (cuda and re.search(r"inputs\.[\w-]+\s*\|\|\s*'\w*$", before(cuda)))
        values = flattened(self.entry.source, self.node).values()
        return any(cuda.within(value.source, value.start, value.end) for value in values)


@dataclass(frozen=True)
class RowLayout:
    """How a row is written, for editing it."""

    entries: tuple[Item, ...] = ()
    """The item that makes the row, then those that refer to it. Empty if it takes a default."""
    job: Job | None = None
    combination: Combination | None = None
    slot: Item | None = None
    """The key after which a new one can be added."""
    keys: tuple[str, ...] = ()
    """The new keys that the build would read."""
    spans: tuple[Span, ...] = ()
    """Other text in which to respell the toolkit when the row gets another."""


@dataclass(frozen=True)
class Upload:
    """An artifact of a workflow's run."""

    name: Text
    condition: str
    """The `if` of its job."""


@dataclass(frozen=True, eq=False)
class Row:
    source: Source = field(repr=False)
    start: int
    name: str
    kind: RowKind
    values: Values = field(repr=False)
    columns: Columns
    layout: RowLayout = field(default=RowLayout(), repr=False)
    uploads: tuple[Upload, ...] = field(default=(), repr=False)
    variables: Variables = field(default_factory=dict, repr=False)
    """What its job's expressions and scripts can name."""
    jobs: tuple[Text, ...] = field(default=(), repr=False)
    """The text of each job that runs it, which may lie in another file than the row."""
    ships: bool | None = None
    """Whether what it builds is published. None if the files do not show it."""

    @property
    def group(self) -> str:
        """The name of its job or table."""
        return re.split(r" \(|\[", self.name)[0]

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def line(self) -> int:
        return self.source.line_of(self.start)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @cached_property
    def cuda(self) -> str | None:
        """The toolkit's version, as precisely as it is written: `12`, `12.8` or `12.8.1`."""
        return dotted(self.columns.cuda.text) if self.columns.cuda else None

    @cached_property
    def toolkit(self) -> Version | None:
        """Major and minor."""
        return cuda_version(self.cuda) if self.cuda and "." in self.cuda else None

    @property
    def cudnn(self) -> str | None:
        return next((pin.cell.text for pin in self.pins("cudnn")), None)

    @property
    def nccl(self) -> str | None:
        return next((pin.cell.text for pin in self.pins("nccl")), None)

    @property
    def os(self) -> str | None:
        return self.columns.os

    @property
    def platform(self) -> Literal["linux", "windows"] | None:
        if self.os is None or "mac" in self.os.lower():
            return None
        return "windows" if "win" in self.os.lower() else "linux"

    @property
    def cpu(self) -> Cpu | None:
        return self.columns.cpu

    @cached_property
    def environment(self) -> Environment:
        """What is known of this build, to evaluate files with."""
        arch = Text("ARM64" if self.runner_cpu == "aarch64" else "X64")
        by_actions = dict.fromkeys(("RUNNER_ARCH", "runner.arch"), arch) if self.runner_cpu else {}
        variables = {**self.variables, **by_actions}
        return Environment(self.toolkit, self.cpu, self.platform, variables=variables)

    @property
    def runner_cpu(self) -> Cpu | None:
        """That of a runner which GitHub hosts. A row may emulate another, or compile for it."""
        if not (hosted := _HOSTED.fullmatch(self.runner or "")):
            return None
        return "aarch64" if hosted["arm"] else "x86_64"

    @property
    def runner(self) -> str | None:
        return self.columns.runner.text if self.columns.runner else None

    @property
    def gpu(self) -> str | None:
        return self.columns.gpu.name if self.columns.gpu else None

    @property
    def asks_for_gpu(self) -> bool:
        """Whether it names a GPU or a GPU runner itself, and not only through what it calls."""
        runner, label = self.columns.runner, self.runner or ""
        is_own = not runner or runner.path == self.path
        has_gpu = bool(self.gpu or seems_to_have_gpu(label))
        return has_gpu and is_own and not names_other_backend(label)

    @property
    def generated(self) -> bool:
        return self.source.generated

    @property
    def is_entry(self) -> bool:
        """Whether it can be copied and removed. One that only takes a default cannot."""
        if self.layout.combination and self.layout.job:
            return self.layout.job.sets_toolkit(self.columns.cuda)
        return bool(self.layout.entries)

    @property
    def is_build(self) -> bool:
        """Whether it gives its toolkit itself. A Dockerfile or a called workflow has a default."""
        return self.is_entry or self.kind in ("variant", "step", "script")

    def pins(self, library: PinnedLibrary) -> list[Pin]:
        """Return the library's pins. The one that counts comes first."""
        return [pin for pin in self.columns.pins if pin.library == library]

    def fed_to(self, feeds: Sequence["Feed"]) -> "Row":
        """Return the row as one that the jobs of these feeds run."""
        jobs = tuple(dict.fromkeys(job for feed in feeds for job in feed.jobs))
        return replace(self, jobs=jobs, ships=any_ships(feed.ships for feed in feeds))

    def holds(self, path: str, offset: int) -> bool:
        """Tell whether one of the row's values is written at a place."""
        cells = self.values.values()  # A cell's span leaves out its opening quote.
        return any(cell.path == path and cell.start - 1 <= offset <= cell.end for cell in cells)


@dataclass(frozen=True, kw_only=True)
class Unread(Skipped):
    """A file or a matrix whose rows relcon cannot list."""

    path: str
    line: int
    whole_file: bool = False
    from_elsewhere: bool = False
    """Another repository makes its rows."""
    inputs: tuple[Text, ...] = field(default=(), repr=False, compare=False)
    """The scripts and files that go into a computed matrix."""
    pipeline: Source | None = field(default=None, repr=False)
    """The file, if it belongs to a CI service that has no reader."""

    @classmethod
    def at(cls, source: Source, offset: int, problem: str, **details: Any) -> "Unread":
        line = source.line_of(offset)
        return cls(f"{source.path}:{line}: {problem}", path=source.path, line=line, **details)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, eq=False)
class Feed:
    """A file, or a script in a workflow, from which a job may get its toolkits."""

    text: Text
    jobs: tuple[Text, ...] = ()
    ships: bool | None = None
    installs: bool = False
    """The job runs it, and it may install a toolkit. Otherwise it goes into the job's matrix."""
    axis: str = ""
    """The axis of the matrix that it fills. Empty if it gives whole combinations."""
    read_by: str = ""
    """The script that reads the file."""
    unread: Unread | None = None
    """What to report if no feed of that matrix has rows."""


@dataclass(frozen=True, eq=False)
class PipelineJob:
    """A job of a workflow or a step of a Buildkite pipeline, whether it has rows or not."""

    text: Text
    ships: Callable[[], bool | None]
    """Finds out whether what it builds is published, which means reading its scripts."""


def any_ships(answers: Iterable[bool | None]) -> bool | None:
    """Return True if any answer is, False if all are, and otherwise None."""
    found = set(answers)
    return True if True in found else False if found == {False} else None


@dataclass(frozen=True)
class Matrix:
    rows: tuple[Row, ...] = ()
    skipped: tuple[Unread, ...] = ()
    unreadable: tuple[Unparsable, ...] = ()
    """The project's own build files that name a toolkit, and could not be read at all."""
    feeds: tuple[Feed, ...] = field(default=(), repr=False)
    jobs: Mapping[str, Sequence[PipelineJob]] = field(default_factory=dict, repr=False)
    """By path, in the order of the file."""

    def job_at(self, path: str, offset: int) -> PipelineJob | None:
        jobs = self.jobs.get(path, ())
        later = bisect_right(jobs, offset, key=lambda job: job.text.start)
        return jobs[later - 1] if later and offset < jobs[later - 1].text.end else None

    def around(self, source: Source, offset: int) -> tuple[Text, ...]:
        """Return the text that applies at a place: what lies outside every job, then its job."""
        job = self.job_at(source.path, offset)
        return self._outside_jobs.get(source.path, Text.at(source)), *([job.text] if job else [])

    @cached_property
    def _outside_jobs(self) -> dict[str, Text]:
        found = {}
        for path, jobs in self.jobs.items():
            starts, ends = [0, *(job.text.end for job in jobs)], [job.text.start for job in jobs]
            gaps = zip_longest(starts, ends)
            found[path] = join(Text.at(jobs[0].text.source, *gap) for gap in gaps)
        return found
