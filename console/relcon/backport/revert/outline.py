"""Finds the blocks of a text file in any language, from indentation, brackets and headings."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch

_CLOSER = re.compile(r"[)\]}]|;;|(?:fi|done|esac|end(?:if|foreach|function|macro|while)?)\b|</")
_BRANCH = re.compile(r"(?:\} *)?(?:else|elif|elseif|except|finally|catch)\b")
_CONTINUATION = re.compile(r"\{$|(?:then|do)$")
_CONDITIONAL = re.compile(r"# *(if|endif)")
_HEADINGS = {
    "*.md": re.compile(r"(#+) "),
    **dict.fromkeys(("*.toml", "*.ini", "*.cfg"), re.compile(r"(\[)")),
    "*dockerfile*": re.compile(r"(FROM) "),
    **dict.fromkeys(("*.bat", "*.cmd"), re.compile(r"(:)\w")),
}
_CALL_OPENER = re.compile(r"[\w.]*\(")
_C_FAMILY = re.compile(r".*\.(?:[ch](?:c|h|pp|xx)?|cuh?|in[cl]?)")


def indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


@dataclass(frozen=True)
class Outline:
    """The lines of a file. They are counted from 0."""

    path: str
    lines: list[str]

    def line(self, at: int) -> str:
        """Return a line, or an empty string beyond either end of the file."""
        return self.lines[at] if 0 <= at < len(self.lines) else ""

    def block(self, head: int) -> range:
        """Return the block that starts at line `head`, including the line that closes it."""
        if _C_FAMILY.fullmatch(self.path) and self.lines[head].lstrip().startswith("#if"):
            return range(head, self._end_of_conditional(head))
        end = head + 1
        for at in range(head + 1, len(self.lines)):
            if not self.lines[at].strip():
                continue
            if not self.is_under(self.lines[head], self.lines[at]):
                if not self._closes(head, at):
                    break
                text = self.lines[at].strip()
                if _CLOSER.match(text) and not text.endswith(("{", "(", "[", ":")):
                    return range(head, at + 1)
            end = at + 1
        return range(head, end)

    def with_introduction(self, block: range) -> range:
        """Extend a block to its decorators, and to a comment above that is about it alone."""
        depth = indent(self.lines[block.start])

        def start_of_run(start: int, marks: str | tuple[str, ...]) -> int:
            while self.line(start - 1)[depth:].startswith(marks):
                start -= 1
            return start

        start = start_of_run(block.start, "@") if self.path.endswith(".py") else block.start
        commented = start_of_run(start, "//" if _C_FAMILY.fullmatch(self.path) else "# ")
        around = (self.line(commented - 1), self.line(block.stop))
        stands_alone = all(not line.strip() or indent(line) < depth for line in around)
        has_comment = stands_alone and len(block) > 1 and not self.path.endswith(".md")
        return range(commented if has_comment else start, block.stop)

    def is_row(self, head: int) -> bool:
        """Tell whether the line opens one entry of a list, with its fields below."""
        if _CALL_OPENER.fullmatch(self.lines[head].strip()):
            return self.lines[self.block(head)[-1]].strip() == "),"
        return is_list_item(self.lines[head])

    def is_under(self, head: str, line: str) -> bool:
        """Tell whether `line` is inside the block that starts with `head`."""
        if head.startswith(".PHONY:"):
            return line.startswith(("\t", *(f"{target}:" for target in head.split()[1:])))
        if rank := self._heading_rank(head):
            return not 0 < self._heading_rank(line) <= rank
        # YAML lets the items of a list stand level with its key.
        is_item = head.rstrip().endswith(":") and not is_list_item(head) and is_list_item(line)
        return indent(line) > indent(head) or (is_item and indent(line) == indent(head))

    def is_inside_a_sibling(self, head: str, line: str) -> bool:
        """Tell whether a block that starts with `head` would split another if put before `line`."""
        closes = indent(line) == indent(head) and bool(_CLOSER.match(line.strip()))
        return not line.strip() or self.is_under(head, line) or closes

    def parent(self, child: int) -> int | None:
        depth = indent(self.lines[child])
        above = (at for at in reversed(range(child)) if self.lines[at].strip())
        return next((at for at in above if indent(self.lines[at]) < depth), None)

    def _closes(self, head: int, at: int) -> bool:
        """Tell whether a line that is level with the head, such as `else` or `}`, is part of it."""
        first, line = self.lines[head], self.lines[at]
        if indent(line) != indent(first) or _BRANCH.match(first.strip()):
            return False
        text = line.strip()
        if at == head + 1:
            return bool(_CONTINUATION.match(text))
        return bool(_CLOSER.match(text) or _BRANCH.match(text))

    def _end_of_conditional(self, head: int) -> int:
        depth = 0
        for at in range(head, len(self.lines)):
            if found := _CONDITIONAL.match(self.lines[at].lstrip()):
                depth += 1 if found[1] == "if" else -1
                if not depth:
                    return at + 1
        return head + 1

    def _heading_rank(self, line: str) -> int:
        for pattern, heading in _HEADINGS.items():
            if fnmatch(self.path.lower(), pattern) and (found := heading.match(line)):
                return len(found[1])
        return 0


def is_list_item(line: str) -> bool:
    return line.lstrip().startswith("- ") or line.strip() == "{"
