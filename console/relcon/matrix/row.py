"""One combination that a project builds or tests, and where each of its values is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from relcon.config.model import Cpu
from relcon.cuda.toolkits import cuda_version
from relcon.findings import Skipped

Kind = Literal["matrix", "job", "call", "docker", "table"]
"""An Actions matrix or plain job; a workflow or template call; a Dockerfile; a Python table."""

Column = Literal["cuda", "cudnn", "nccl", "os", "runner"]


@dataclass(frozen=True)
class Cell:
    """A value, and the span of a file that spells it."""

    text: str
    path: str
    start: int
    end: int
    line: int
    literal: bool = True
    """False when the span holds something else that yields the text, such as an expression."""


@dataclass(frozen=True)
class Row:
    path: str
    line: int
    name: str
    kind: Kind
    cuda: str | None = None
    """With its patch level, where the project gives one."""
    cudnn: str | None = None
    nccl: str | None = None
    os: str | None = None
    runner: str | None = None
    gpu: str | None = None
    cpu: Cpu | None = None
    generated: bool = False
    values: Mapping[str, Cell] = field(default_factory=dict, compare=False, repr=False)
    """All that the row sets, by the project's own keys; nested keys are joined by dots."""

    @property
    def toolkit(self) -> Version | None:
        """Major and minor."""
        return cuda_version(self.cuda) if self.cuda else None

    @property
    def platform(self) -> Literal["linux", "windows"] | None:
        if self.os is None or "mac" in self.os.lower():
            return None
        return "windows" if "win" in self.os.lower() else "linux"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def holds(self, path: str, offset: int) -> bool:
        """Whether one of the row's values is written there, as its own arch list may be."""
        return any(c.path == path and c.start <= offset <= c.end for c in self.values.values())


@dataclass(frozen=True)
class Matrix:
    rows: tuple[Row, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    """Files and matrices that could not be read, each with its line."""
