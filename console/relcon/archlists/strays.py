"""Lines that give archs to a CUDA build, but belong to no list that was found.

This is the safety net under the readers, so it uses none of them: it looks at the bare text.
"""

import re
from collections.abc import Container

from relcon.buildfiles.source import Source, Unparsable, is_aside

PROSE_AND_CODE = (".md", ".rst", ".html", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh")
"""The commonest endings of files that build nothing. They make up most of a large repository."""
_NEVER_BUILDS = re.compile(
    r"(?i)\.(mdx?|txt|adoc|tex|htm|svg|ipynb|log|out|patch|diff|csv|tsv|jsonl?|lock|utf8"
    r"|cxx|hh|inl|ptx|ll|mlir|pyi?|pyx)$|readme|change(s|log)|news$"
    r"|issue_template|\.clangd$|\.vscode/"
)
"""Other prose, data, compiled code and editors' settings. Python's reader sees every string."""
_GIVES_ARCHS = re.compile(
    r"""arch=compute_|-(arch|code)[= ]["']?(sm|compute)_|-gpu-arch=sm_"""
    r"""|\bcompute_[^\s,]+,(sm|compute)_|gencodes?\(["']"""
    r"""|(?i:(?<!min_)(?<!max_)cuda_?arch(s|itectures|_list|_bin)?|cuda_compute_capabilities)"""
    r"""["'\\=:{> ]+(default\W+)?(sm_|compute_)?\d\.?\d"""
)
_ONLY_BUILDS = re.compile(r"(?i)\.(m4|ac|gradle|pro|gypi?)$|(^|/)build\.(rs|jl|zig)$")
"""In these files, any arch is for the build."""
_ANY_ARCH = re.compile(r"\b(compute|sm)_(\d\d+[af]?\b|[$%{])")
_ONLY_MENTIONS = re.compile(
    r"""(?ix) (^|\s)(\#|//|<!--) | ^\s*(::|--\s|[%*;]|(@?rem|dnl)\s)  # A comment.
    | ^\W*(echo|print\w*|message|option|log\w*|info|warn\w*|err\w*|write-\w+|die)\b(?!.*>(?![&/]))
    | ^[\s-]*name:\s | \b(e\.g|example|usage|description|please|default\s+is|such\s+as)\b
    | [=!]=\s | \b(strequal|match|matches|grep)\b | [(.:]find\b"""
)
"""Before an arch, these show a comment, a message that goes into no file, help, or a test."""
_PRINTED_HEREDOC = re.compile(r"""(?ms)\bcat (>&2 )?<<-? *\W?(\w+)\W?( *1?>&2)?\r?$.*?^\s*\2\b""")
_MAX_LINE = 2_000


class StrayArchs(Unparsable):
    """A line that names archs in a way that relcon does not read. The file may well be sound."""

    verb = "read"

    def __init__(self, source: Source, offset: int) -> None:
        super().__init__(source, offset, "it names archs in a way that relcon does not follow")


def may_have_strays(path: str) -> bool:
    if path.lower().endswith(PROSE_AND_CODE):
        return False
    is_cmake = path.endswith("CMakeLists.txt")
    return (is_cmake or not _NEVER_BUILDS.search(path)) and not is_aside(path)


def first_stray(source: Source, listed: Container[tuple[str, int]]) -> StrayArchs | None:
    """Return a file's first stray line. `listed` has the path and line of all that is in a list."""
    pattern = _ANY_ARCH if _ONLY_BUILDS.search(source.path) else _GIVES_ARCHS
    for found in pattern.finditer(source.text):
        is_listed = (source.path, source.line_of(at := found.start())) in listed
        if not is_listed and not _is_only_mentioned(source, at):
            return StrayArchs(source, at)
    return None


def _is_only_mentioned(source: Source, offset: int) -> bool:
    start = max(source.line_start(offset), offset - _MAX_LINE)
    line = source.text[start : offset + _MAX_LINE].partition("\n")[0]
    if (sign := _ONLY_MENTIONS.search(line)) and start + sign.start() <= offset:
        return True
    return any(
        text.start() < offset < text.end() for text in _PRINTED_HEREDOC.finditer(source.text)
    )
