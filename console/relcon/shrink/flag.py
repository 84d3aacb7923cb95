"""Adding `--compress-mode=size` to a project's nvcc flags, so that a rebuild uses zstd."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from packaging.version import Version

from relcon.archlists.model import names_in
from relcon.buildfiles.environment import Environment, Question
from relcon.buildfiles.flow import Place
from relcon.buildfiles.languages import flow_of
from relcon.buildfiles.source import Source, Unparsable, is_aside
from relcon.buildfiles.syntax import Compound
from relcon.buildfiles.versions import has_word
from relcon.changes import Change, Splice
from relcon.errors import RelconError
from relcon.gpu.drivers import Drivers
from relcon.release.drivers import toolkit_of
from relcon.release.model import TargetState

FLAG = "--compress-mode=size"

_FIRST_TOOLKIT = Version("12.8")
_MODE = re.compile(r"(?m)^[^#\n]*?-compress-mode[= ](?P<mode>none|speed|balance|default|size)\b")
_CONTINUED = re.compile(r"\\\r?\n\s*")

_CMAKE_FILE = r"CMakeLists\.txt$|\.cmake$"
_CMAKE_LINES = (
    f"if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL {_FIRST_TOOLKIT})",
    f'  string(APPEND CMAKE_CUDA_FLAGS " {FLAG}")',
    "endif()",
)
_COMMAND = r"(?m)^(?P<indent>[ \t]*)(?i:{})\s*\({}[^)]*\)[^\r\n]*(?P<end>\r?\n)"
_ENABLES_CUDA = re.compile(_COMMAND.format("project|enable_language", r"[^)]*(?<![^\s(])CUDA\b"))
_RESETS_FLAGS = re.compile(_COMMAND.format("set", r"CMAKE_CUDA_FLAGS\s(?![^)]*CMAKE_CUDA_FLAGS)"))

_VARIABLE = r"(NVCC|NVCU|TORCH_NVCC|NVCC_APPEND|NVCC_PREPEND|CUDA)_?FLAGS"
_OPENINGS = {
    r"[Mm]akefile$|\.mk$": (rf"^((export|override) +)?{_VARIABLE} *[:+?]?= *", f"{FLAG} "),
    r"\.py$": (r"""^[^#\n]*?(["']nvcc["']:|\b(?i:nvcc_(flags|args)) *=) *\[""", f'"{FLAG}", '),
    r"\.sh$|Dockerfile|\.ya?ml$": (rf"""^[^#\n]*?\b{_VARIABLE}(=|: )["']""", f"{FLAG} "),
}
"""For each kind of file, a pattern for the start of nvcc's flags, and the text to insert."""
_BUILD_FILE = re.compile("|".join([_CMAKE_FILE, *_OPENINGS]))


class _CudaBuild(Environment):
    """Any release build that has CUDA turned on."""

    def answer(self, question: Question) -> bool | None:
        answer = question.in_cuda_release
        return super().answer(question) if answer is None else answer


# A flag in a branch for new toolkits is enough: the project has already decided about old ones.
_ANY_CUDA_BUILD = _CudaBuild(Version("19.0"))


def plan_flag(state: TargetState) -> Change:
    """Return the edit after which every CUDA build passes the flag to nvcc.

    It is empty if the flag is there. It raises if the flag would break a build or a promise.
    """
    facts, promise = state.release.project.facts, state.config.driver
    if promise and not (need := Drivers(facts, False).for_zstd()).is_met_by(promise):
        raise RelconError(f"{FLAG} needs {need}, and {promise} was promised")
    files = state.release.tree.search(["nvc", "cuda", "compress-mode"], _BUILD_FILE.search)
    sources = sorted(filter(_builds_the_release, files), key=lambda source: source.path.count("/"))
    splices = {source: list(_other_modes(source)) for source in sources}
    roots = ((source, found) for source in sources if (found := _enabling_cuda(source)))
    root, enabling = next(roots, (None, None))
    # A CMakeLists.txt other than the root's sets the flags only for its own folder.
    above = (s for s in sources if not root or s is root or not s.path.endswith("CMakeLists.txt"))
    if not any(_serves_every_build(s, one.start) for s in above for one in splices[s]):
        if root and enabling:
            splices[root] += _after_enabling_cuda(root, enabling)
        else:
            source, added = _among_flags(state, sources)
            splices[source] += added
    edits = (source.edited(splices[source]) for source in sources)
    changed = tuple(edit for edit in edits if edit.before != edit.after)
    return Change(f"Compress device code with {FLAG}", changed)


def _builds_the_release(source: Source) -> bool:
    is_build_file = source.may_drive_builds and source.has_build_path
    with suppress(Unparsable):
        return is_build_file and not is_aside(source.path) and bool(flow_of(source))
    return False


def _other_modes(source: Source) -> Iterator[Splice]:
    """Yield splices that set each existing mode to `size`, except a `none` for some builds."""
    for found in _MODE.finditer(source.text):
        is_deliberate = found["mode"] == "none" and not _serves_every_build(source, found.end())
        if _statement_at(source, found.end()) and not is_deliberate:
            yield Splice(*found.span("mode"), "size")


def _enabling_cuda(source: Source) -> re.Match[str] | None:
    return _ENABLES_CUDA.search(source.text) if re.search(_CMAKE_FILE, source.path) else None


def _after_enabling_cuda(source: Source, enabling: re.Match[str]) -> Iterator[Splice]:
    """Add the flag once CMake knows the compiler, and again after what overwrites it."""
    resets = list(_RESETS_FLAGS.finditer(source.text, enabling.end()))
    for found, later in zip([enabling, *resets], [*resets, None], strict=True):
        between = source.text[found.end() : later.start() if later else None]
        is_needed = not later or re.search(r"(?im)^\s*(add_|(end|else)?if\b|else\b)", between)
        if is_needed and not between.lstrip().startswith(_CMAKE_LINES[0]):
            lines = "".join(found["indent"] + line + found["end"] for line in _CMAKE_LINES)
            yield Splice(found.end(), found.end(), lines)


def _among_flags(state: TargetState, sources: Sequence[Source]) -> tuple[Source, Iterable[Splice]]:
    """Add the flag to each set of nvcc's flags, in the nearest file to the root that has one."""
    for source in sources:
        if added := dict(reversed(list(_before_other_flags(source)))):
            _require_new_toolkits(state)
            return source, added.values()
    raise RelconError(
        "relcon finds no place that sets nvcc's flags for every build", f"Add {FLAG} by hand."
    )


def _before_other_flags(source: Source) -> Iterator[tuple[str | int, Splice]]:
    """Yield each splice that would add the flag, with its variable's name or else its offset."""
    for kind, (opening, flag) in _OPENINGS.items():
        text = source.text if re.search(kind, source.path) else ""
        for found in re.finditer(f"(?m){opening}", text):
            if _serves_every_build(source, at := found.end()):
                line_break = re.match(r"\r?\n[ ]*", text[at:])
                lead = line_break[0] if line_break and found[0].endswith("[") else ""
                name = re.search(r"(?i)\w*(flags|args)\W*$", found[0])
                splice = Splice(at, at, lead + flag.rstrip() if line_break else flag)
                yield (re.sub(r"\W", "", name[0]) if name else at), splice


def _statement_at(source: Source, offset: int) -> Place | None:
    simple = (p for p in flow_of(source).places if not isinstance(p.statement, Compound))
    if continued := _CONTINUED.match(source.text, offset):
        offset = continued.end()
    return next((p for p in simple if p.statement.at.start <= offset <= p.statement.at.end), None)


def _serves_every_build(source: Source, offset: int) -> bool:
    """Say whether every CUDA build runs the statement here, and keeps the flags that it sets."""
    if not (place := _statement_at(source, offset)):
        return False
    name, others = place.variable[1], flow_of(source).assignments[place.variable]
    later = (other for other in others if other.order > place.order)
    resets = (other for other in later if name not in names_in(other.nodes))
    return (
        place.runs(_ANY_CUDA_BUILD) is True
        and not re.match(r"(?i)target_|set_\w*propert", place.statement.at.text)
        and not has_word("debug|dbg|relwithdebinfo|profile|tests?", name)
        and all(reset.runs(_ANY_CUDA_BUILD) is False for reset in resets)
    )


def _require_new_toolkits(state: TargetState) -> None:
    """Raise if a toolkit that builds the project would reject the flag."""
    built_with = (toolkit_of(state.release.project.facts, one) for one in state.readable)
    toolkits = [state.config.cuda, *built_with, *(row.toolkit for row in state.release.rows)]
    if old := [one for one in toolkits if one and Version(str(one)) < _FIRST_TOOLKIT]:
        raise RelconError(
            f"the project is built with CUDA {old[0]}, and {FLAG} needs {_FIRST_TOOLKIT}",
            "Add it by hand for the newer toolkits, or run `relcon shrink` after the build.",
        )
