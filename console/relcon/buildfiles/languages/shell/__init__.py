"""Shell scripts, in a file of their own or inside another."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, takewhile

from tree_sitter import Node

from relcon.buildfiles import indirection, templates, versions
from relcon.buildfiles.languages import plain, powershell
from relcon.buildfiles.languages.shell.commands import ASKS
from relcon.buildfiles.languages.shell.variables import (
    SETS_A_NAMED,
    TO_LATER_STEPS,
    WRITES_A_NAMEREF,
    Variables,
)
from relcon.buildfiles.languages.shell.words import Outer, is_glob
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Compare,
    Expression,
    For,
    ForToolkit,
    Function,
    If,
    Include,
    Jump,
    Logic,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    While,
    constant,
    idle,
    negation,
    pinned,
)
from relcon.buildfiles.values import Text
from relcon.gpu.words import MAJOR

FILES = r"\.(sh|bash|zsh|sbatch|slurm|env|envrc|ebuild)|(^|/)PKGBUILD"
SHEBANG = r"(ba|z|da)?sh\b"
_SHELL = r"(?<![\w.])(ba|z|da)?sh\b( -+\w*| pipefail)*"
_TO_A_SHELL = re.compile(rf"\|\s*(sudo )?{_SHELL}")
_FEEDS_A_SHELL = re.compile(rf".*{_SHELL} *<<|\s*cat *<<.*{_TO_A_SHELL.pattern}")
SHELL_WITH_SCRIPT = re.compile(rf"{_SHELL} -\w*c$")
"""The words before a script that is given as an argument."""
HOLDS_A_SCRIPT = re.compile(rf"""({_SHELL} -\w*c|eval) ["']|{_TO_A_SHELL.pattern}""")
"""Finds, in a command, that it hands a script to another shell."""
_PRINTS = re.compile(r"echo|printf|cat|grep|sed|awk|(log|print|warn|info|err|usage)\w*")
_PROSE = re.compile(r"(?i)=|[a-z] [a-z]{2}")
_FAILS = re.compile(r"exit\s+-?[1-9]\d*|(die|fail|fatal|abort)(\s.*)?", re.DOTALL)
_REDIRECTION = re.compile(rf"[ \t]*(\\\r?\n\s*)?([12&]?>|\|\s*(sudo )?(tee\b|{_SHELL})).*")
_POWERSHELL = re.compile(r"^\s*\$[\w:]+\s*\+?=", re.MULTILINE)
_USUAL_TOOLKIT = re.compile(rf"(?im)^(?:export )?\w*cuda\w*=(?:\W*\w+:-)?\W?({MAJOR}\.\d)")


def parse(text: Text) -> Sequence[Statement]:
    script = _Script(text)
    if (fault := script.fault) is not None:
        raise Unparsable(text.source, fault, "this is not shell syntax that relcon knows")
    body, usual = indirection.link(script.statements()), _USUAL_TOOLKIT.search(text.text)
    return [ForToolkit(text, usual[1], body, usual=True)] if usual else body


def embedded(text: Text, outer: Outer = None) -> Block:
    """Read a script that stands in another file. It may be for another kind of shell."""
    script = _Script(text, outer)
    if _POWERSHELL.search(text.text) or (script.fault is not None and "$env:" in text.text):
        return Block(text, powershell.parse(text))
    return Block(text, script.statements() if script.fault is None else plain.parse(text))


def takes_a_script(words: Sequence[Text]) -> bool:
    """Tell whether a command ends in `bash -c SCRIPT`."""
    return bool(SHELL_WITH_SCRIPT.search(" ".join(word.text for word in words[-7:-1])))


def _sets_by_name(function: str) -> bool:
    return bool(WRITES_A_NAMEREF.search(function) or SETS_A_NAMED.search(function))


class _Script(Variables):
    """Reads a script's syntax tree into statements."""

    def __init__(self, text: Text, outer: Outer = None) -> None:
        super().__init__(text, outer)
        self._defined = set[str]()
        """The script's functions so far."""
        self._by_name = set[str]()
        """Those that set a variable which they are told the name of."""

    def statements(self) -> list[Statement]:
        return self._body(self.root.named_children)

    def _body(self, nodes: Sequence[Node]) -> list[Statement]:
        return [statement for node in nodes for statement in self._statement(node)]

    def _statement(self, node: Node) -> Iterator[Statement]:
        match node.type:
            case "variable_assignment":
                yield self._assignment(node)
            case "command":
                # The grammar takes a line of several assignments for the next command's own.
                settings = [c for c in node.children if c.type == "variable_assignment"]
                own = [each for each in settings if self._is_prefix(each, node)]
                yield from (self._assignment(each) for each in settings if each not in own)
                yield from self._command(node, own)
            case "declaration_command" | "unset_command":
                yield from self._declaration(node)
            case "if_statement":
                yield self._ladder(node)
            case "case_statement":
                yield from self._case(node)
            case "list":
                yield from self._chain(node)
            case "function_definition":
                yield self._definition(node)
            case "subshell":
                yield Block(self._at(node), self._body(node.named_children))
            case "for_statement" | "while_statement":
                yield self._loop(node)
            case "pipeline":
                yield from chain.from_iterable(map(self._stage, node.named_children))
            case kind if kind.endswith("redirect"):
                yield from self._heredoc(node)
            case _:
                yield from self._body(node.named_children)

    def _stage(self, node: Node) -> Sequence[Statement]:
        """Read one stage of a pipeline. It runs in a subshell, so what it sets is lost."""
        body, inner = self._body([node]), node.child_by_field_name("body")
        inner = inner if inner and node.type == "redirected_statement" else node
        # The grammar puts what comes before a command, such as `A=1 &&`, into its stage.
        is_own = not self._defined.isdisjoint(word.text for word in self._arguments(inner)[:1])
        may_set = is_own or inner.type not in ("command", "list")
        is_handed_on = TO_LATER_STEPS.search(self._destination(node))
        return [Block(self._at(node), body)] if may_set and not is_handed_on else body

    def _is_prefix(self, setting: Node, command: Node) -> bool:
        """Tell whether no line ends between an assignment and the program."""
        later = [child for child in command.children if child.start_byte >= setting.start_byte]
        words = takewhile(lambda pair: pair[0].type != "command_name", pairwise(later))
        gaps = (self._text.text[one.end_byte : other.start_byte] for one, other in words)
        return not any(re.search(r"(?<![\\\r])\r?\n", gap) for gap in gaps)

    def _command(self, node: Node, settings: Sequence[Node]) -> Sequence[Statement]:
        at, words = self._at(node), self._arguments(node)
        if not words or at.text.startswith(("[", "((")):
            return [idle(at)]
        if done := self._builtin(node, words[0].text, words[1:]):
            return done
        prefixes = list(map(self._assignment, settings))
        for prefix in prefixes:
            prefix.reach, prefix.layout = "local", StatementLayout()
        body: list[Statement] = [*prefixes]
        if inner := takes_a_script(words) and self._inner(words[-1:]):
            words, body = words[:-1], [*body, Block(words[-1], inner)]
        # A program that is a reference, as `$(CMAKE)` is, may bring arguments of its own.
        arguments = list(map(self._words.word, words if words[0].text[:1] == "$" else words[1:]))
        body.append(Run(at, Call(at, words[0].text, arguments)))
        body += self._named_in(at, words[1:]) if words[0].text in self._by_name else ()
        toolkit = versions.toolkit_in(templates.written_in(at)) if prefixes or inner else None
        return pinned(at, toolkit, [Block(at, body)]) if prefixes or inner else body

    def _inner(self, words: Sequence[Text]) -> list[Statement] | None:
        """Read the words that `eval` or `bash -c` runs. None if they are no sound script."""
        script = _Script(*self._words.script(words))
        script._function, script._locals = self._function, self._locals
        return script.statements() if script.fault is None else None

    def _builtin(self, node: Node, program: str, words: list[Text]) -> list[Statement]:
        at = self._at(node)
        if _FAILS.fullmatch(at.text):
            return [Jump(at, "fail")]
        match program, words:
            case "return", _ if self._function:
                status = self._status(at, constant(at, at.text in ("return", "return 0")))
                return [status, Jump(at, "return")]
            case "exit" | "return" | "break" | "continue" as kind, _:
                return [Jump(at, kind)]
            case "source" | ".", [path, *_]:
                return [Include(path)]
            case "shift", _:
                rest = templates.substring(
                    at, Name(at, "@"), "".join(w.text for w in words) or "1", ""
                )
                return [Assign(at, "@", rest)]
            case ":", [word] if default := re.match(r"\W+(\w+):?=", word.text):
                return [
                    Assign(word, default[1], self._words.word(word), reach=self._reach(default[1]))
                ]
            case "read" | "mapfile" | "readarray" | "eval", _:
                is_script = program == "eval" and not SETS_A_NAMED.match(at.text)
                return (is_script and self._inner(words)) or list(self._read(node, words))
            case "printf", [Text(text="-v"), name, *given]:
                printed = Operation(at, "", list(map(self._words.word, given)))
                return [Assign(at, name.text, printed, reach=self._reach(name.text))]
            case "set", [Text(text="--"), *given]:
                return [Assign(at, "@", self._words.fields(at, given))]
            case "set", [_, *_]:  # A batch file's, in a step that runs on Windows.
                return [*self._setting(self._span(node.named_children[1:]), "global"), idle(at)]
            case "echo", [_, *_]:
                return list(self._echo(node, words)) or [idle(at)]
        return [idle(at)] if _PRINTS.fullmatch(program) else []

    def _echo(self, node: Node, words: list[Text]) -> Iterator[Statement]:
        at = self._span(node.children_by_field_name("argument"))
        if _TO_A_SHELL.search(destination := self._destination(node)):
            yield Block(at, self._inner(words) or [])
        elif destination:
            yield from self._written(at, destination)
        elif self._function and not _PROSE.search(templates.written_in(at)):
            yield Assign(at, self._function, self._printed(at, node))

    def _destination(self, node: Node | None) -> str:
        """Return the redirection that a command's output takes, also that of a group around it."""
        while node and node.type not in ("program", "function_definition"):
            after = self._text.text[node.end_byte : node.end_byte + 200]
            if found := _REDIRECTION.match(after):
                return found[0]
            node = node.parent
        return ""

    def _heredoc(self, node: Node) -> Iterator[Statement]:
        """Read the script that a shell is fed, or the settings that `cat` writes to a file."""
        for body in (self._at(each) for each in node.children if each.type == "heredoc_body"):
            start = self._text.text.rfind("\n", 0, node.start_byte) + 1
            head = self._text.text[start : node.end_byte]
            if _FEEDS_A_SHELL.match(head):
                is_quoted = re.match(r""".*<<-? *["'\\]""", head)
                pasted = body.without(r"\\(?=\$)", "$")
                yield embedded(body) if is_quoted else embedded(pasted, self._words.word)
            elif destination := re.match(r"\s*(?:sudo )?(?:cat\b.*?(>.*)|(tee\b.*))", head):
                for line in re.finditer(r"(?m)^[ \t]*(\S.*?)\r?$", body.text):
                    yield from self._written(body.group(line, 1), destination[0])

    def _status(self, at: Text, test: Expression) -> Assign:
        return Assign(at, f"{self._function}?", test)

    def _definition(self, node: Node) -> Function:
        at, nodes = self._at(node), node.named_children[-1].named_children
        outer = self._function, self._locals
        name = self._function = self._at(node.named_children[0]).text
        self._locals = set()
        self._defined.add(name)
        self._by_name |= {name} if _sets_by_name(at.text) else set()
        body = self._body(nodes)
        if nodes and ASKS.match(self._at(nodes[-1]).text):
            body.append(self._status(at, self._test(nodes[-1])))
        self._function, self._locals = outer
        return Function(
            at, name, pinned(at, versions.toolkit_of_function(name, at.text), body), rest="@"
        )

    def _ladder(self, node: Node) -> If:
        def arm(clause: Node) -> tuple[Expression, list[Statement]]:
            then = next(n for n, child in enumerate(clause.children) if child.type == "then")
            tests = [c for c in clause.children[:then] if c.is_named and c.type != "comment"]
            body = [c for c in clause.children[then:] if c.is_named and "clause" not in c.type]
            if all(child.type == "comment" for child in body):
                raise Unparsable(self._text.source, self._at(clause).start, "`then` has no command")
            before = [] if ASKS.match(self._at(tests[-1]).text) else self._body(tests)
            return self._test(tests[-1]), [*before, *self._body(body)]

        last = first = If(self._at(node), *arm(node))
        for clause in node.children:
            if clause.type == "elif_clause":
                following = If(self._at(clause), *arm(clause))
                last.otherwise, last = [following], following
            elif clause.type == "else_clause":
                last.otherwise = self._body(clause.named_children)
        return first

    def _case(self, node: Node) -> Sequence[Statement]:
        subject = self._at(node.named_children[0])
        rest: list[Statement] = []
        following: list[Statement] = []
        for item in reversed([child for child in node.named_children if child.type == "case_item"]):
            bracket = next((child for child in item.children if child.type == ")"), item)
            label = self._text.slice(item.start_byte, bracket.start_byte)
            patterns = [
                label.group(each) for each in re.finditer(r"""(?:"[^"]*"|[^\s(|\\])+""", label.text)
            ]
            body = self._body([c for c in item.named_children if c.start_byte >= bracket.end_byte])
            ending = item.children[-1].type
            following = body = body + following if ending == ";&" else body
            if "*" in (pattern.text for pattern in patterns):
                rest = body
                continue
            tests = [self._pattern(subject, pattern) for pattern in patterns]
            at = label.reading(" || ".join(test.at.text for test in tests))
            test = tests[0] if len(tests) == 1 else Logic(at, "or", tests)
            arm = If(label.slice(0, 0), test, body, () if ending == ";;&" else rest)
            rest = [arm, *rest] if ending == ";;&" else [arm]
        return rest

    def _pattern(self, subject: Text, pattern: Text) -> Compare:
        at = pattern.reading(f"{subject.text} == {pattern.text}")
        left, right = map(self._words.word, (subject, pattern))
        return Compare(at, "like" if is_glob(pattern.text) else "==", left, right)

    def _chain(self, node: Node) -> Iterator[Statement]:
        """Read `a && b || c`. Only tests are taken to fail, unless `||` awaits a failure."""
        links, whole = [], self._at(node)
        while node.type == "list":
            node, operator, command = (child for child in node.children if child.type != "comment")
            links.append((operator.type == "&&", command))
        test = self._test(node) if ASKS.match(self._at(node).text) else None
        yield from () if test else self._statement(node)
        for both, command in reversed(links):
            if ASKS.match(self._at(command).text):
                at, own = self._span([node, command]), self._test(command)
                test = Logic(at, "and" if both else "or", [test, own]) if test else own
            elif both and not test:
                yield from self._statement(command)
            else:
                guard = test or self._test(node)
                at = whole if len(links) == 1 and test else whole.slice(0, 0)
                yield If(at, guard if both else negation(guard), self._body([command]))
                test = test if both else None

    def _loop(self, node: Node) -> Statement:
        at, body = self._at(node), self._body(node.named_children[-1:])
        if node.type != "for_statement":
            keyword, test = at.text[:5], self._test(node.named_children[0])
            tests = {"while": test, "until": negation(test)}
            return While(at, tests.get(keyword, Operation(at, "")), body)
        name, words = self._at(node.named_children[0]).text, node.children_by_field_name("value")
        at = self._span(words) if words else at.slice(0, 0)
        items = self._words.fields(at, list(map(self._at, words))) if words else Name(at, "@")
        return For(at, name, items, body, StatementLayout(" "))
