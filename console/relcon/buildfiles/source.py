"""One text file: its content, its positions, and whether the project maintains it."""

import codecs
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from relcon.changes import FileEdit, Splice, spliced
from relcon.errors import RelconError
from relcon.units import MIB

MAX_FILE_BYTES = 4 * MIB
HEAD_BYTES = 8000
"""As in git, a file is binary if there is a NUL among these first bytes."""

_BOM = "\ufeff"
_ASIDE = re.compile(
    r"(?i)(^|/)(tests?|testing|examples?|samples?|bench(marks?)?|demos?|tutorials?|docs?"
    r"|\.devcontainer|jit)(/|[._-][^/]*$)|[._-](tests?|bench(marks?)?|jit|lint|tidy)\.\w+$|\block\.\w+$"
)
_NOT_BUILT = re.compile(
    r"(^|/)(docs?|documentation|(test_?)?data|fixtures?|charts?|helm)/"
    r"|^(?!.*(pipeline|\bci)).*\btemplates?/"  # A pipeline's templates do build.
    r"|\{\{|\.(in|j2|jinja2?|tpl|template|example)$",
    re.IGNORECASE,
)
_BUILD_PATH = re.compile(
    r"setup|build|make|docker|container|workflows/|pipeline|recipe|conda|variants|matrix|wheel"
    r"|pyproject|bazelrc|(^|[/._-])ci[/._-]|\.(sh|bat|cmd|ps1|mk)$",
    re.IGNORECASE,
)
_PYTHON_TEST = re.compile(r"(^|/)test_[^/]*\.py$|_test\.py$")
_VENDORED = re.compile(
    r"(?:^|/)(?:third[_-]?party|3rd[_-]?party|vendor(?:ed)?|extern(?:als?)?|_?deps|submodules)"
    r"/([^/]+/.+)",
    re.IGNORECASE,
)
_GENERATED_PATH = re.compile(
    r"(^|/)(\.ci_support/|generated[-_/]|CMakeFiles/)|\.disabled$|workflows[-_./]disabled/"
)
_GENERATED_HEAD = re.compile(
    r"^\W*(?:#|::|//|rem\b).*(@generated|do not (edit|modify)|(?<!not )auto-?generated"
    r"|(generated automatically|automatically generated|(is|was) generated (by|from)))",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Source:
    """One file. Offsets count characters of `text`, which keeps its line ends but not its BOM."""

    path: str
    content: bytes
    adopted: bool = False
    """One of the project's own files includes it, so it is the project's wherever it lies."""
    inaccessible: str = ""
    """Why it could not be read from disk. `content` is then git's copy, or else empty."""

    @cached_property
    def text(self) -> str:
        if self._is_utf16:  # Only to tell whether the file matters: `problem` refuses it.
            return self.content.decode("utf-16", "replace")
        return self.content.decode("utf-8-sig", "surrogateescape")

    @cached_property
    def problem(self) -> str:
        """Why relcon will neither parse nor edit the file. Empty if it will."""
        if self.inaccessible:
            return self.inaccessible
        if self._is_utf16:
            return "it is encoded as UTF-16; save it as UTF-8"
        if is_binary(self.content):
            return "it contains NUL bytes; save it as UTF-8 text"
        if len(self.content) > MAX_FILE_BYTES:
            return f"it is larger than the limit of {MAX_FILE_BYTES // MIB} MiB"
        if self.content.count(b"\r") > max(1, 2 * self.content.count(b"\n")):
            return "its lines end in CR alone; save it with LF or CRLF"
        return ""

    @property
    def _is_utf16(self) -> bool:
        return self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    @property
    def vendored(self) -> bool:
        return bool(self.vendored_as) and not self.adopted

    @property
    def vendored_as(self) -> str:
        """The path below a vendoring folder: `fmt/build.sh` for `vendor/fmt/build.sh`."""
        return found[1] if (found := _VENDORED.search(self.path)) else ""

    @cached_property
    def generated(self) -> bool:
        head = "\n".join(self.text.split("\n", 8)[:8])
        return bool(_GENERATED_PATH.search(self.path) or _GENERATED_HEAD.search(head))

    @property
    def is_python_test(self) -> bool:
        return bool(_PYTHON_TEST.search(self.path))

    @property
    def may_drive_builds(self) -> bool:
        """False for vendored and generated files, tests, docs, data and templates."""
        is_foreign = self.vendored or self.generated or self.is_python_test
        return not is_foreign and not _NOT_BUILT.search(self.path)

    @property
    def has_build_path(self) -> bool:
        """Whether the path alone suggests a build file."""
        return bool(_BUILD_PATH.search(self.path))

    def may_contain(self, evidence: Callable[[str], object]) -> bool:
        """Test the text of a file that could not be parsed. With no text, judge by the path."""
        if self.inaccessible and not self.content:
            return self.has_build_path
        return bool(evidence(self.text.replace("\0", "").replace("\r", "\n")))

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_of(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    @cached_property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def check_json(self) -> None:
        """Raise `Unparsable` if the file is not JSON."""
        try:
            json.loads(self.text)
        except json.JSONDecodeError as error:
            raise Unparsable(self, error.pos, error.msg) from None

    def check_readable(self) -> None:
        """Raise `Unparsable` if the file has a `problem`. Call it before parsing."""
        if self.problem:
            raise Unparsable(self, 0, self.problem)

    def edited(self, splices: Iterable[Splice]) -> FileEdit:
        self.check_readable()
        bom = _BOM if self.content.startswith(_BOM.encode()) else ""
        after = (bom + spliced(self.text, splices)).encode("utf-8", "surrogateescape")
        return FileEdit(self.path, self.content, after)


class Unparsable(RelconError):
    """A file that a reader gives up on. It is reported, and the other files are still read."""

    verb = "parsed"

    def __init__(self, source: Source, offset: int, problem: str) -> None:
        self.source, self.problem = source, problem
        self.path, self.line = source.path, source.line_of(offset)
        self.verb = "read" if source.problem else self.verb
        super().__init__(f"{self.path}:{self.line} cannot be {self.verb}: {problem}")


class NoReader(Unparsable):
    """A build file in a language that relcon does not read. Nothing is wrong with the file."""

    verb = "read"

    def __init__(self, source: Source, offset: int) -> None:
        super().__init__(source, offset, "it names archs, but relcon does not know its language")


def is_binary(content: bytes) -> bool:
    return content.find(b"\0", 0, HEAD_BYTES) >= 0


def is_aside(path: str) -> bool:
    """Tell whether a path is that of a test, an example, or code that compiles at run time."""
    return bool(_ASIDE.search(path))
