"""Evaluating expressions. A test is true, false or undecided."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from msgspec import structs

from relcon.buildfiles import operations
from relcon.buildfiles.environment import Environment, Question
from relcon.buildfiles.formulas import comparison, formula
from relcon.buildfiles.operations import NotFollowed
from relcon.buildfiles.syntax import (
    MATCH,
    Call,
    Choice,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    Keyword,
    Logic,
    Name,
    Operation,
    Order,
    Relation,
)
from relcon.buildfiles.values import (
    Text,
    Unknown,
    Value,
    texts_in,
    to_items,
    to_text,
    unknown,
    unknowns_in,
)
from relcon.errors import RelconError

MAX_LENGTH = 100_000
"""Of one value, in characters."""

_MIRRORED: dict[Relation, Relation] = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Undecided:
    """A test that the environment does not settle."""

    text: str
    """As the file spells it."""
    question: Question


class Fork(Exception):
    """Evaluation cannot go on until this test is assumed to be true or false."""

    def __init__(self, test: Undecided) -> None:
        self.test = test


class TooLarge(RelconError):
    def __init__(self, at: Text, problem: str) -> None:
        super().__init__(f"{at.place} {problem}", "Name the lists to read in a target's `sites`.")


class Expressions(ABC):
    """Evaluates expressions. A subclass supplies the variables and the functions."""

    def __init__(self, environment: Environment, assumed: Mapping[Undecided, bool]) -> None:
        self.environment, self.assumed = environment, assumed
        self.answers: dict[Question, bool | None] = {}
        self.toolkit_reads = 0
        """How often the toolkit has mattered so far. A test that raises it depends on that."""
        self.doubts = 0
        """How many undecided tests it has met."""
        self.used: list[Expression] = []
        """The expressions that have gone into the value in hand."""

    @abstractmethod
    def read(self, node: Name | Default) -> Value: ...

    @abstractmethod
    def write(self, name: str, value: Value) -> None: ...

    @abstractmethod
    def call(self, node: Call) -> Value: ...

    @abstractmethod
    def arm(self, node: Expression, toolkit_reads: int) -> Value:
        """Evaluate the arm that a test chose. `toolkit_reads` is the count from before the test."""

    def value(self, node: Expression) -> Value:
        """Evaluate an expression. Raises `Fork` if it hangs on an undecided test."""
        reads = self.toolkit_reads
        match node:
            case Constant():
                return node.value
            case Name() | Default():
                return self.read(node)
            case Operation():
                return self._operation(node)
            case Call():
                return self.call(node)
            case Keyword():
                return self.value(node.value)
            case Each():
                return self._each(node)
            case Choice():
                return self.arm(node.then if self.holds(node.test) else node.otherwise, reads)
            case Logic(operator="and" | "or"):
                decisive = (
                    o for o in node.operands[:-1] if self.holds(o) == (node.operator == "or")
                )
                return self.arm(next(decisive, node.operands[-1]), reads)
        return self.holds(node)

    def holds(self, node: Expression) -> bool:
        """Return whether a test holds. Raises `Fork` if it is undecided."""
        return self.settled(self.test(node))

    def settled(self, verdict: bool | Undecided) -> bool:
        if isinstance(verdict, Undecided):
            raise Fork(verdict)
        return verdict

    def test(self, node: Expression) -> bool | Undecided:
        """Evaluate a condition, or return the part of it that is undecided."""
        used, self.used = self.used, []
        try:
            match node:
                case Logic():
                    return self._logic(node)
                case Compare():
                    return self._compare(node)
            value = self.value(node)
            if isinstance(value, Unknown):
                return self.ask(node.at, [Question(self.about(node, value))])
            return operations.is_true(value)
        finally:
            self.used = used

    def ask(
        self, at: Text, questions: Sequence[Question], negated: bool = False
    ) -> bool | Undecided:
        """Return whether the answer to any of the questions is yes."""
        for question in questions:
            self.answers[question] = self.environment.answer(question)
            self.toolkit_reads += question.asks_toolkit
        answers = [self.answers[question] for question in questions]
        if True in answers or None not in answers:
            return (True in answers) != negated
        self.doubts += 1
        test = Undecided(" ".join(at.text.split()), questions[answers.index(None)])
        return self.assumed.get(test, test)

    def lookup(self, table: dict[str, Value], key: Unknown) -> Value:
        """Return the item for a key that is unknown, but may be the toolkit or the platform."""
        for name, item in table.items():
            question = Question(key.about, "==", name)
            if self.settled(self.ask(key.reading(f"{key.about[0]} == {name}"), [question])):
                return item
        return None

    def about(self, node: Expression, *values: Value) -> tuple[str, ...]:
        inherited = (name for part in unknowns_in(values) for name in part.about)
        return (node.at.text[:200], *inherited)[:8]

    def _logic(self, node: Logic) -> bool | Undecided:
        if node.operator == "not":
            verdict = self.test(node.operands[0])
            return verdict if isinstance(verdict, Undecided) else not verdict
        decisive, undecided = node.operator == "or", None
        for operand in node.operands:
            if (verdict := self.test(operand)) is decisive:
                return decisive
            if isinstance(verdict, Undecided):
                undecided = undecided or verdict
        return undecided or not decisive

    def _compare(self, node: Compare) -> bool | Undecided:
        left, right = self.value(node.left), self.value(node.right) if node.right else None
        is_whole = node.relation in ("filled", "defined") and not isinstance(left, Unknown)
        # Python's sets are lists here, and `<=` asks something else of them.
        may_be_sets = node.relation[0] in "<>" and node.order == "text" and isinstance(left, tuple)
        is_answerable = node.relation != "exists" and not may_be_sets
        if is_answerable and (is_whole or not unknowns_in((left, right))):
            with suppress(NotFollowed):
                if node.relation == "matches":
                    self.write(MATCH, operations.search(to_text(left), right))
                return operations.compare(node.relation, left, right, node.order) != node.negated
        if node.relation == "matches":
            groups = unknown(node.at, *self.about(node.left, left))
            self.write(MATCH, structs.replace(groups, formula=formula("search", left, right)))
        questions = self._questions(node, left, right)
        if questions and (exact := comparison(node.relation, left, right, node.order)):
            questions = [replace(questions[0], comparison=exact)]
        return self.ask(node.at, questions, node.negated)

    def _questions(self, node: Compare, left: Value, right: Value) -> list[Question]:
        """Put a comparison with its unknown side on the left."""
        relation, order, about = node.relation, node.order, self.about(node.left, left)
        if not node.right:
            return [Question(about, relation)]
        if unknowns_in(left) and not unknowns_in(right):
            if relation == "in" and not isinstance(right, Text):
                return [_question(about, "==", left, item, order) for item in to_items(right)]
            return [_question(about, relation, left, right, order)]
        if not unknowns_in(left) and unknowns_in(right):
            about = self.about(node.right, right)
            if relation == "in":
                return [Question(about, "like", f"*{to_text(left).text}*")]
            if relation in _MIRRORED:
                return [_question(about, _MIRRORED[relation], right, left, order)]
        spelling = f"{node.right.at.text} {to_text(left).text}"
        return [Question(self.about(node.left, left), relation, spelling, open=True)]

    def _operation(self, node: Operation) -> Value:
        if node.name == "table":
            keywords = (item for item in node.arguments if isinstance(item, Keyword))
            return {item.name: self.value(item) for item in keywords}
        arguments = [self.value(argument) for argument in node.arguments]
        match node.name, arguments:
            case "index", [dict() as table, Unknown() as key]:
                return self.lookup(
                    table, structs.replace(key, about=self.about(node.arguments[1], key))
                )
        try:
            result = operations.apply(node.name, arguments)
        except NotFollowed:
            result = unknown(node.at, *self.about(node, *arguments))
            steps = formula(node.name, *arguments) if unknowns_in(tuple(arguments)) else None
            return structs.replace(result, formula=steps)
        if sum(len(text.text) + 1 for text in texts_in(result)) > MAX_LENGTH:
            raise TooLarge(node.at, f"makes a value of more than {MAX_LENGTH:,} characters")
        return result

    def _each(self, node: Each) -> Value:
        results = []
        for item in to_items(self.value(node.items)):
            self.write(node.name, item)
            results.append(self.value(node.body))
        return tuple(result for result in results if result is not None)


def _question(
    about: tuple[str, ...], relation: Relation, left: Value, right: Value, order: Order
) -> Question:
    """Leave out what both sides start with, as in `"x$CUDA" = "x12.8"`. (12, 8) is 12.8."""
    shared = to_text(left).text.partition("…")[0] if relation == "==" else ""
    return Question(about, relation, to_text(right, ".").text.removeprefix(shared), order)
