"""The values that an edit gives to rows, and the splices that write them into one row."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from relcon.buildfiles.editing.sequences import Span
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import respelled
from relcon.changes import Splice
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.gpu.runners import relabelled
from relcon.gpu.toolkits import cuda_version
from relcon.matrix.branches import in_branch
from relcon.matrix.columns import names_library, names_runner
from relcon.matrix.editing.respelling import disjoint, has_other_version, respell_toolkit
from relcon.matrix.pins import TITLES, PinnedLibrary
from relcon.matrix.row import Row
from relcon.matrix.values import quoted_if_needed

_PIN = re.compile(r"\d{1,2}(\.\d{1,3}){0,3}(\.?\*)?(-[\d*])?(\+cuda[\d.*?]+)?")
_HOLDS_A_PATH = re.compile(r"(?i)home|dir|path|folder|url|root|\.")

NewKey = tuple[str, str]
"""A key that a row lacks, and its value in quotes."""


@dataclass(frozen=True)
class Settings:
    """The values that rows are to get. None leaves a column as it is."""

    cuda: Version | None = None
    cudnn: str | None = None
    nccl: str | None = None
    runner: str | None = None

    def __post_init__(self) -> None:
        for library, version in self.libraries.items():
            if not _PIN.fullmatch(version):
                example = "9.10.2" if library == "cudnn" else "2.27.5"
                raise RelconError(
                    f"'{version}' is not a version of {TITLES[library]}", f"Write it as {example}."
                )
        if self.runner is not None and not re.fullmatch(r"\w([\w ./=-]*\w)?", self.runner):
            raise RelconError(f"'{self.runner}' is not a runner's label")

    @property
    def libraries(self) -> dict[PinnedLibrary, str]:
        return {name: version for name in TITLES if (version := getattr(self, name)) is not None}

    def __bool__(self) -> bool:
        return self != Settings()

    def __str__(self) -> str:
        named = {"CUDA": self.cuda, "cuDNN": self.cudnn, "NCCL": self.nccl, "runner": self.runner}
        return ", ".join(f"{title} {value}" for title, value in named.items() if value)

    @property
    def suffix(self) -> str:
        """What to append to the name of a copy, if it would otherwise equal the original's."""
        if self.cuda:
            return f"cu{self.cuda.major}{self.cuda.minor}"
        return re.sub(r"\W+", "_", str(self).lower()).strip("_")

    def hold_for(self, row: Row) -> bool:
        """Tell whether a row has these values. A row with CUDA 12.8 has 12.8.1."""
        numbers = zip(str(self.cuda).split("."), (row.cuda or "").split("."), strict=False)
        labels = [row.runner or "", *(label.text for label, _ in row.columns.gpu_runners)]
        return (
            (self.cuda is None or all(wanted == found for wanted, found in numbers))
            and (self.runner is None or any(self.runner in label for label in labels))
            and all((getattr(row, name) or "").startswith(v) for name, v in self.libraries.items())
        )


def toolkit_release(text: str) -> Version:
    """Parse a toolkit as a user types it, keeping its patch level."""
    exact = re.fullmatch(r"\d\d?\.\d\d?\.\d", text.strip())
    return Version(exact[0]) if exact else cuda_version(text)


class RowChange(NamedTuple):
    splices: list[Splice]
    new_keys: dict[str, str]


def rewrite(facts: Facts, row: Row, settings: Settings, spans: Iterable[Span] = ()) -> RowChange:
    """Return what gives a row the settings. The toolkit is also respelled throughout `spans`."""
    edits: list[Splice | NewKey] = []
    major = (settings.cuda or row.toolkit or Version("0")).major
    for library, version in settings.libraries.items():
        edits += _set_pin(row, library, version, major)
    if settings.runner:
        edits += _set_runner(facts, row, settings.runner)
    if new := settings.cuda:
        edits += _set_toolkit(row, new)
        for text in (Text.at(row.source, *span) for span in spans):
            edits += respell_toolkit(facts, text, row.toolkit, new) if row.toolkit else ()
    splices = disjoint(edit for edit in edits if isinstance(edit, Splice))
    return RowChange(splices, dict(edit for edit in edits if isinstance(edit, tuple)))


def _set_toolkit(row: Row, new: Version) -> list[Splice]:
    cuda = row.values["cuda"] if row.kind == "table" else row.columns.cuda
    pieces = [piece for piece in cuda.pieces if piece.text.strip(".")] if cuda else []
    first = _editable(row, next(iter(pieces), None), "CUDA version")
    _refuse_branch(first, "CUDA version")
    splices = {first: respelled(first, new)}
    # The rest of `${MAJOR}.${MINOR}`, or of `${{ matrix.cuda }}.1`.
    numbers = (*new.release, 0)[first.text.count(".") + 1 :]
    for piece, number in zip(pieces[1:], map(str, numbers), strict=False):
        if piece.text.strip(".") != number and (piece.text.isdigit() or new.release[2:]):
            at = _editable(row, piece, "CUDA version")
            splices[at] = Splice(at.start, at.end, re.sub(r"\d+", number, at.text))
    known = (splice for at, splice in splices.items() if not has_other_version(at))
    return [quoted_if_needed(row.source, splice) for splice in known]


def _set_runner(facts: Facts, row: Row, wanted: str) -> Iterator[Splice | NewKey]:
    """Change the row's runner, and its other runners with the same GPU."""
    runner = row.columns.runner
    if runner and runner.path != row.path:
        # It is an input's default. That input is the last one declared before it.
        declared = {runner.source.text.rfind(key, 0, runner.start): key for key in row.layout.keys}
        if declared and names_runner(key := declared[max(declared)]) and key not in row.values:
            yield key, json.dumps(relabelled(facts, runner.text, wanted))
            return
    alike = [label for label, gpu in row.columns.gpu_runners if gpu == row.columns.gpu]
    for label in (_editable(row, one, "runner") for one in (runner, *alike)):
        yield Splice(label.start, label.end, relabelled(facts, label.text, wanted))


def _set_pin(
    row: Row, library: PinnedLibrary, version: str, cuda_major: int
) -> Iterator[Splice | NewKey]:
    """Change the row's pins of a library, and add one if none can take the whole version."""
    pins = [pin for pin in row.pins(library) if pin.cell.path == row.path and pin.cell.literal]
    for pin in pins:
        _refuse_branch(pin.cell, f"version of {TITLES[library]}")
    if not any(version.isdigit() or not pin.only_major for pin in pins):
        yield _new_pin(row, library, version, cuda_major)
    # One value may be seen twice: where it is set, and where an installer needs it exact.
    for pin in sorted(pins, key=lambda pin: not pin.exact):
        yield Splice(pin.cell.start, pin.cell.end, pin.moved_to(version, cuda_major))


def _new_pin(row: Row, library: PinnedLibrary, version: str, cuda_major: int) -> Splice | NewKey:
    """Write a version into a key that is empty or has only a major, or else into a new key."""
    if library == "cudnn" and row.columns.apt_wants_cudnn and re.fullmatch(r"[\d.]+", version):
        whole = version if version.count(".") == 3 else f"{version}.*"
        version = f"{whole}-1+cuda{cuda_major}.*"
    for key, cell in row.values.items():
        if names_library(key, library) and cell.path == row.path and re.match(r"\d?$", cell.text):
            follows_colon = row.source.text[cell.start - 1] == ":"
            return Splice(cell.start, cell.end, f" {version}" if follows_colon else version)
    for key in row.layout.keys:
        if names_library(key, library) and not _HOLDS_A_PATH.search(key):
            return key, json.dumps(version)
    raise RelconError(
        f"{row.name} has no key that takes a version of {TITLES[library]}",
        f"Declare one for {row.place} and use it in the build; relcon can then set it.",
    )


def _refuse_branch(cell: Text, what: str) -> None:
    if in_branch(cell.source, cell.start):
        raise RelconError(
            f"the {what} at {cell.place} is in a branch on the toolkit",
            "Change the right branch by hand.",
        )


def _editable(row: Row, cell: Text | None, what: str) -> Text:
    """Return where the row's own file spells a value, which for a YAML alias is at its anchor."""
    if cell is None:
        raise RelconError(f"{row.name} names no {what}", f"Add one by hand, at {row.place}.")
    if cell.as_written.startswith("*"):
        anchor = rf"""&{re.escape(cell.as_written[1:])} +["']?({re.escape(cell.text)})(?![\w.])"""
        if found := list(re.finditer(anchor, cell.source.text[: cell.start])):
            cell = Text.at(cell.source, *found[-1].span(1))
    if cell.path != row.path or not cell.literal:
        raise RelconError(f"{row.name} takes its {what} from {cell.place}", "Change it there.")
    return cell
