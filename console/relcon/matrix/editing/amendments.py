"""Singling out combinations of an Actions matrix, with new `exclude` and `include` entries."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, excerpt, items_of, removal
from relcon.changes import Splice
from relcon.matrix.editing.settings import RowChange
from relcon.matrix.grid import Combination, Grid

_Entry = Mapping[str, str]
"""Keys with their values as YAML text."""


@dataclass
class Amendments:
    """The entries that one matrix is to gain."""

    grid: Grid
    excluded: list[Combination] = field(default_factory=list)
    _included: list[_Entry] = field(default_factory=list)

    def include(self, combination: Combination, change: RowChange) -> None:
        """Add a changed combination. If its axes are unchanged, it overrides the original."""
        self._included.append(self._entry(combination.fields, change.splices) | change.new_keys)

    def splices(self) -> Iterator[Splice]:
        """Add the entries, and take out the `include` entries that are left with no combination."""
        orphans, edits = self.grid.orphans(self.excluded), list(self.exclusions())
        if self._included and orphans and orphans[0].is_last_beside(orphans):
            first, last = orphans[0], orphans[-1]
            edits.insert(0, Splice(first.start, last.end, _listed_like(first, self._included)))
        else:
            included = list(self._appended("include", self._included))
            edits = included + edits if "include" in self.grid.fields else edits + included
            edits += removal(orphans)
        # A list's new item and the matrix's new key may go in at one place, in that order.
        for span, together in groupby(edits, lambda edit: (edit.start, edit.end)):
            yield Splice(*span, "".join(edit.text for edit in together))

    def exclusions(self) -> Iterator[Splice]:
        """Add short `exclude` entries that match the excluded combinations and no other."""
        pending, entries = [combination.chosen for combination in self.excluded], []
        kept = [one.chosen for one in self.grid.combinations if one not in self.excluded]
        while pending:
            pattern = pending[0]
            for key in list(pattern):
                wider = {other: node for other, node in pattern.items() if other != key}
                widens = any(wider.items() <= c.items() and c[key] != pattern[key] for c in pending)
                if widens and not any(wider.items() <= chosen.items() for chosen in kept):
                    pattern = wider
            entries.append(self._entry(pattern, ()))
            pending = [chosen for chosen in pending if not pattern.items() <= chosen.items()]
        return self._appended("exclude", entries)

    def _appended(self, key: str, entries: Sequence[_Entry]) -> Iterator[Splice]:
        if not entries:
            return
        source, present = self.grid.source, self.grid.fields.get(key)
        if items := items_of(source, present):
            yield items[-1].followed_by(_listed_like(items[-1], entries))
        elif present:
            yield Splice(present.start, present.end, f"[{_in_flow(entries)}]")
        elif (last := items_of(source, self.grid.node)[-1]).separator:
            yield last.followed_by(f"{key}: [{_in_flow(entries)}]")
        else:
            line_break = last.line_break + "  "
            yield last.followed_by(f"{key}:{line_break}{_in_block(entries, line_break)}")

    def _entry(self, fields: Mapping[str, yaml.Node], splices: Sequence[Splice]) -> dict[str, str]:
        return {key: self._one_line(node, splices) for key, node in fields.items()}

    def _one_line(self, node: yaml.Node, splices: Sequence[Splice]) -> str:
        if isinstance(node, yaml.Sequence):
            return f"[{', '.join(self._one_line(item, splices) for item in node.items)}]"
        if not isinstance(node, yaml.Scalar):
            return _in_flow([self._entry(node.fields, splices)])
        text = excerpt(self.grid.source, node.start, node.end, splices)
        if "\n" in text or node.style in ("|", ">"):
            return json.dumps(node.value)
        return json.dumps(text) if not node.style and re.search(r"[,\[\]{}]", text) else text


def _listed_like(item: Item, entries: Iterable[_Entry]) -> str:
    return _in_flow(entries) if item.separator else _in_block(entries, item.line_break)


def _in_flow(entries: Iterable[_Entry]) -> str:
    return ", ".join(f"{{{_joined(entry, ', ')}}}" for entry in entries)


def _in_block(entries: Iterable[_Entry], line_break: str) -> str:
    return line_break.join("- " + _joined(entry, f"{line_break}  ") for entry in entries)


def _joined(entry: _Entry, separator: str) -> str:
    return separator.join(f"{key}: {value}" for key, value in entry.items())
