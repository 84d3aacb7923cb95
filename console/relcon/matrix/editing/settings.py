"""New values for a row, and the text that gives it them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from packaging.version import Version

from relcon.buildfiles.sequences import Span
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import after, before, respelled, respellings
from relcon.changes import Splice
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.gpu.runners import relabelled
from relcon.gpu.toolkits import cuda_version
from relcon.matrix.branches import in_branch
from relcon.matrix.columns import names_library, names_runner
from relcon.matrix.editing.omissions import is_tied
from relcon.matrix.pins import TITLES, PinnedLibrary
from relcon.matrix.row import Row
from relcon.matrix.values import quoted_if_needed
from relcon.matrix.wheels import renamed_wheels, retagged

_LABEL_WORDS = 6
_PIN = re.compile(r"\d{1,2}(\.\d{1,3}){0,3}(\.?\*)?(-[\d*])?(\+cuda[\d.*?]+)?")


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
        versions: dict[PinnedLibrary, str | None] = {"cudnn": self.cudnn, "nccl": self.nccl}
        return {library: version for library, version in versions.items() if version is not None}

    def __bool__(self) -> bool:
        return self != Settings()

    def __str__(self) -> str:
        named = {"CUDA": self.cuda, "cuDNN": self.cudnn, "NCCL": self.nccl, "runner": self.runner}
        return ", ".join(f"{title} {value}" for title, value in named.items() if value)

    @property
    def suffix(self) -> str:
        """What tells a copy's name from its model's, if that does not spell its toolkit."""
        if self.cuda:
            return f"cu{self.cuda.major}{self.cuda.minor}"
        return re.sub(r"\W+", "_", str(self).lower()).strip("_")

    def hold_for(self, row: Row) -> bool:
        """Tell whether a row has these values."""
        pinned = {library: row.pins(library)[:1] for library in self.libraries}
        labels = [row.runner or "", *(label.text for label, _ in row.columns.gpu_runners)]
        return (
            (self.cuda is None or _agree(str(self.cuda), row.cuda or ""))
            and (self.runner is None or any(self.runner in label for label in labels))
            and all(
                pins and pins[0].cell.text.startswith(self.libraries[library])
                for library, pins in pinned.items()
            )
        )


def _agree(one: str, other: str) -> bool:
    return all(a == b for a, b in zip(one.split("."), other.split("."), strict=False))


def toolkit_release(text: str) -> Version:
    """Parse a toolkit as a user types it, keeping its patch level."""
    exact = re.fullmatch(r"\d\d?\.\d\d?\.\d", text.strip())
    return Version(exact[0]) if exact else cuda_version(text)


@dataclass
class RowChanges:
    splices: list[Splice] = field(default_factory=list)
    added: dict[str, str] = field(default_factory=dict)
    """Keys that the row lacks, with their values in quotes."""

    def add(self, splices: Iterable[Splice]) -> None:
        """Add the splices that overlap none so far."""
        for new in splices:
            if not any(o == new or (o.start < new.end and new.start < o.end) for o in self.splices):
                self.splices.append(new)


def rewrite(facts: Facts, row: Row, settings: Settings, spans: list[Span]) -> RowChanges:
    """Return the edits of the row's own file. The toolkit is respelled throughout the `spans`."""
    result = RowChanges()
    major = (settings.cuda or row.toolkit or Version("0")).major
    for library, version in settings.libraries.items():
        _repin(result, row, library, version, major)
    if settings.runner:
        _relabel(facts, result, row, settings.runner)
    if settings.cuda:
        splices = _toolkit_splices(facts, row, settings.cuda, spans)
        result.add(quoted_if_needed(row.source, splice) for splice in splices)
    return result


def _toolkit_splices(facts: Facts, row: Row, new: Version, spans: list[Span]) -> list[Splice]:
    cuda = row.values["cuda"] if row.kind == "table" else row.columns.cuda
    pieces = [piece for piece in cuda.pieces if piece.text.strip(".")] if cuda else []
    first = _own(row, next(iter(pieces), None), "CUDA version")
    _refuse_branch(first, "CUDA version")
    splices = [respelled(first, new)]
    # The rest of `${MAJOR}.${MINOR}`, or of `${{ matrix.cuda }}.1`.
    for piece, number in zip(
        pieces[1:], (*new.release, 0)[first.text.count(".") + 1 :], strict=False
    ):
        if piece.text.strip(".") != str(number) and (piece.text.isdigit() or new.release[2:]):
            at = _own(row, piece, "CUDA version")
            splices.append(Splice(at.start, at.end, re.sub(r"\d+", str(number), at.text)))
    splices = [one for one in splices if not is_tied(Text.at(row.source, one.start, one.end))]
    for span in spans:
        splices += moved(facts, Text.at(row.source, *span), row.toolkit, new) if row.toolkit else ()
    return splices


def moved(facts: Facts, text: Text, old: Version, new: Version) -> list[Splice]:
    """Respell a toolkit, except in branches, variables' names and prose, and where it is tied."""
    result = RowChanges()
    found = chain(
        renamed_wheels(facts, text, old, new),
        retagged(facts, text, old, new),
        respellings(text, old, new),
    )
    result.add(one for one in found if _moves(Text.at(text.source, one.start, one.end)))
    return result.splices


def _moves(text: Text) -> bool:
    lead, tail = re.split(r"\W", before(text))[-1], re.split(r"\W", text.text + after(text))[0]
    use = rf"(?:\$[{{(]?|\$env:|\b(?:env|vars|secrets|inputs)\.){lead}{tail}\b"
    names_variable = lead and re.search(use, text.source.text)
    is_fixed = in_branch(text.source, text.start) or is_tied(text) or _is_in_prose(text)
    return not (names_variable or is_fixed)


def _is_in_prose(text: Text) -> bool:
    """Tell whether it is in a comment that is more than a label, and may not hold for another."""
    comment = re.search(r"(?:^|\s)# (.*)", before(text))
    return bool(comment and len(f"{comment[1]}{text.text}{after(text)}".split()) > _LABEL_WORDS)


def _relabel(facts: Facts, result: RowChanges, row: Row, wanted: str) -> None:
    """Change the row's runner, and its other runners with the same GPU."""
    cell = row.columns.runner
    if cell and cell.path != row.path:
        # The default of an input: the key is the last one that the callee declares before it.
        declared = {cell.source.text.rfind(key, 0, cell.start): key for key in row.layout.keys}
        if declared and names_runner(key := declared[max(declared)]) and key not in row.values:
            result.added[key] = json.dumps(relabelled(facts, cell.text, wanted))
            return
    alike = [label for label, gpu in row.columns.gpu_runners if gpu == row.columns.gpu]
    for label in (_own(row, one, "runner") for one in (cell, *alike)):
        result.add([Splice(label.start, label.end, relabelled(facts, label.text, wanted))])


def _repin(
    result: RowChanges, row: Row, library: PinnedLibrary, version: str, cuda_major: int
) -> None:
    own = [pin for pin in row.pins(library) if pin.cell.path == row.path and pin.cell.literal]
    # A value is seen once where it is set and again where it is used, which may demand more of it.
    for pin in sorted(own, key=lambda pin: not pin.exact):
        _refuse_branch(pin.cell, f"version of {TITLES[library]}")
        result.add([Splice(pin.cell.start, pin.cell.end, pin.moved_to(version, cuda_major))])
    if any(not pin.only_major for pin in own) or (own and version.isdigit()):
        return
    if library == "cudnn" and row.columns.apt_wants_cudnn and re.fullmatch(r"[\d.]+", version):
        whole = version if version.count(".") == 3 else f"{version}.*"
        version = f"{whole}-1+cuda{cuda_major}.*"
    keyed = [cell for key, cell in row.values.items() if names_library(key, library)]
    unset = (cell for cell in keyed if cell.path == row.path and re.fullmatch(r"\d?", cell.text))
    if cell := next(unset, None):
        follows_colon = row.source.text[cell.start - 1] == ":"
        text = f" {version}" if follows_colon else version
        result.splices = [old for old in result.splices if old.start != cell.start]
        result.splices.append(Splice(cell.start, cell.end, text))
    elif key := next((key for key in row.layout.keys if _takes_version(key, library)), None):
        result.added[key] = json.dumps(version)
    else:
        raise RelconError(
            f"{row.name} has no key that takes a version of {TITLES[library]}",
            f"Declare one for {row.place} and use it in the build; relcon can then set it.",
        )


def _takes_version(key: str, library: PinnedLibrary) -> bool:
    return names_library(key, library) and not re.search(
        r"(?i)home|dir|path|folder|url|root|\.", key
    )


def _refuse_branch(cell: Text, what: str) -> None:
    if in_branch(cell.source, cell.start):
        raise RelconError(
            f"the {what} at {cell.path}:{cell.line} is in a branch on the toolkit",
            "Change the right branch by hand.",
        )


def _own(row: Row, cell: Text | None, what: str) -> Text:
    if cell is None:
        raise RelconError(f"{row.name} names no {what}", f"Add one by hand, at {row.place}.")
    if cell.path != row.path or not cell.literal:
        raise RelconError(
            f"{row.name} takes its {what} from {cell.path}:{cell.line}", "Change it there."
        )
    return cell
