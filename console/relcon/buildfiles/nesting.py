"""Building nested statements from a language that is read line by line."""

from collections.abc import Iterable

from relcon.buildfiles.syntax import Compound, Expression, If, Statement
from relcon.buildfiles.values import Text


class Nesting:
    """The statements so far, and the compound ones among them that are still open."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._open: list[tuple[Compound, list[Statement]]] = []
        self._closed: Compound | None = None

    def add(self, statements: Iterable[Statement]) -> None:
        (self._open[-1][1] if self._open else self.statements).extend(statements)

    def open(self, statement: Compound) -> None:
        self.add([statement])
        statement.body = []
        self._open.append((statement, statement.body))

    def otherwise(self, test: Expression | None = None, *, reopen: bool = False) -> None:
        """Start an `else`, or an `else if`. `reopen` is for one that follows its closed `if`."""
        last = self._closed if reopen else self._open.pop()[0] if self._open else None
        if not isinstance(last, If):
            self._open += [(last, [])] if last else []
            return
        body: list[Statement] = []
        following = If(test.at, test, body) if test else None
        last.otherwise = [following] if following else body
        self._open.append((following or last, body))

    def close(self, end: Text | None = None) -> None:
        """End the innermost statement. Given its last line, an `if` spans its whole text."""
        last = self._closed = self._open.pop()[0] if self._open else None
        if end and isinstance(last, If):
            last.at = Text.at(end.source, last.at.start, end.end)

    @property
    def around(self) -> list[Compound]:
        return [statement for statement, _ in self._open]
