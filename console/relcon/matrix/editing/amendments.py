"""Singling out combinations of an Actions matrix, with new `exclude` and `include` entries."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from relcon.buildfiles import yaml
from relcon.buildfiles.sequences import Item, excerpt, items_of, removal
from relcon.changes import Splice
from relcon.matrix.editing.settings import RowChanges
from relcon.matrix.grid import Combination, Grid

Spelled = Mapping[str, str]
"""Keys with their values as YAML text."""


@dataclass
class Amendments:
    grid: Grid
    _excluded: list[Combination] = field(default_factory=list)
    _included: list[Spelled] = field(default_factory=list)

    def exclude(self, combination: Combination) -> None:
        self._excluded.append(combination)

    def include(self, combination: Combination, change: RowChanges) -> None:
        """With the same axes, the entry overrides the combination; with others, it makes one."""
        self._included.append({**self._spelled(combination.fields, change.splices), **change.added})

    def splices(self) -> Iterator[Splice]:
        excluded, orphans = self._exclusions(), self.grid.orphans(self._excluded)
        if self._included and orphans and orphans[0].is_last_beside(orphans):
            first, last = orphans[0], orphans[-1]
            edits = [Splice(first.start, last.end, _listed_like(first, self._included))]
            edits += self._appended("exclude", excluded)
        else:
            additions = {"exclude": excluded, "include": self._included}
            keys = sorted(additions, key=lambda key: key not in self.grid.fields)
            edits = list(removal(orphans))
            for key in keys:
                edits += self._appended(key, additions[key])
        # A list's new item and the matrix's new key may go in at one place, in that order.
        for span, together in groupby(edits, lambda edit: (edit.start, edit.end)):
            yield Splice(*span, "".join(edit.text for edit in together))

    def exclusions(self) -> Iterator[Splice]:
        """Yield the new `exclude` entries alone, for a caller that takes the orphans out itself."""
        return self._appended("exclude", self._exclusions())

    def _exclusions(self) -> list[Spelled]:
        return [self._spelled(pattern, ()) for pattern in self._patterns()]

    def _patterns(self) -> Iterator[dict[str, yaml.Node]]:
        """Yield short `exclude` entries that match the excluded combinations and no other."""
        pending = [combination.chosen for combination in self._excluded]
        kept = [one.chosen for one in self.grid.combinations if one not in self._excluded]
        while pending:
            pattern = pending[0]
            for key in list(pattern):
                wider = {other: node for other, node in pattern.items() if other != key}
                widens = any(wider.items() <= c.items() and c[key] != pattern[key] for c in pending)
                if widens and not any(wider.items() <= chosen.items() for chosen in kept):
                    pattern = wider
            yield pattern
            pending = [chosen for chosen in pending if not pattern.items() <= chosen.items()]

    def _appended(self, key: str, additions: Sequence[Spelled]) -> Iterator[Splice]:
        if not additions:
            return
        source, present = self.grid.source, self.grid.fields.get(key)
        if items := items_of(source, present):
            yield items[-1].followed_by(_listed_like(items[-1], additions))
        elif present:
            yield Splice(present.start, present.end, f"[{_in_flow(additions)}]")
        elif (last := items_of(source, self.grid.node)[-1]).separator:
            yield last.followed_by(f"{key}: [{_in_flow(additions)}]")
        else:
            line_break = last.line_break + "  "
            yield last.followed_by(f"{key}:{line_break}{_in_block(additions, line_break)}")

    def _spelled(self, fields: Mapping[str, yaml.Node], splices: Sequence[Splice]) -> Spelled:
        return {key: self._one_line(node, splices) for key, node in fields.items()}

    def _one_line(self, node: yaml.Node, splices: Sequence[Splice]) -> str:
        if isinstance(node, yaml.Sequence):
            return f"[{', '.join(self._one_line(item, splices) for item in node.items)}]"
        if not isinstance(node, yaml.Scalar):
            return _in_flow([self._spelled(node.fields, splices)])
        text = excerpt(self.grid.source, node.start, node.end, splices)
        if "\n" in text or node.style in ("|", ">"):
            return json.dumps(node.value)
        return json.dumps(text) if not node.style and re.search(r"[,\[\]{}]", text) else text


def _listed_like(item: Item, entries: Iterable[Spelled]) -> str:
    return _in_flow(entries) if item.separator else _in_block(entries, item.line_break)


def _in_flow(entries: Iterable[Spelled]) -> str:
    return ", ".join(f"{{{', '.join(_pairs(entry))}}}" for entry in entries)


def _in_block(entries: Iterable[Spelled], line_break: str) -> str:
    return line_break.join("- " + f"{line_break}  ".join(_pairs(entry)) for entry in entries)


def _pairs(entry: Spelled) -> list[str]:
    return [f"{key}: {value}" for key, value in entry.items()]
