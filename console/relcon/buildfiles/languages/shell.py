"""Shell scripts, in a file of their own or inside another."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, takewhile

from tree_sitter import Node

from relcon.buildfiles import indirection, shellfilters, templates, versions
from relcon.buildfiles.languages import plain, powershell
from relcon.buildfiles.shellcommands import ASKS, Commands
from relcon.buildfiles.shellwords import Outer, is_glob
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
    Keyword,
    Logic,
    Name,
    Operation,
    Reach,
    Run,
    Statement,
    StatementLayout,
    While,
    constant,
    idle,
    made_unknown,
    negation,
    pinned,
)
from relcon.buildfiles.values import Text, join
from relcon.gpu.words import MAJOR

FILES = r"\.(sh|bash|zsh|sbatch|slurm|env|envrc|ebuild)|(^|/)PKGBUILD"
SHEBANG = r"(ba|z|da)?sh\b"
_SHELL = r"(?<![\w.])(ba|z|da)?sh\b( -+\w+| pipefail)*"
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
_TO_LATER_STEPS = re.compile(r"GITHUB_ENV|BASH_ENV|\.env|\.bashrc")
_TO_A_READER = re.compile(r"&[12]|/dev/|SUMMARY|\.(log|md)\b")
_POWERSHELL = re.compile(r"^\s*\$[\w:]+\s*\+?=", re.MULTILINE)
_SETTING = re.compile(r"""(["']?)(?:export )?([\w${}]+)=(.*)\1""", re.DOTALL)
_USUAL_TOOLKIT = re.compile(rf"(?im)^(?:export )?\w*cuda\w*=(?:\W*\w+:-)?\W?({MAJOR}\.\d)")
_WRITES_A_NAMEREF = re.compile(r"(?s)(?:local|declare) -n (\w+)=.*?(?<![\w$])\1(\[.*?\])?\+?=")
_SETS_A_NAMED = re.compile(r"""(eval|export) "?\$\{?\w+\}?"?\+?=|printf -v "?\$""")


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
    return bool(_WRITES_A_NAMEREF.search(function) or _SETS_A_NAMED.search(function))


class _Script(Commands):
    """Reads a script's syntax tree into statements."""

    def __init__(self, text: Text, outer: Outer = None) -> None:
        super().__init__(text, outer)
        self._function, self._locals = "", set[str]()
        self._by_name = set[str]()
        """The functions that set a variable which they are told the name of."""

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
        body = self._body([node])
        # The grammar puts what comes before a command, such as `A=1 &&`, into its stage.
        is_command = node.type in ("command", "list", "redirected_statement")
        is_handed_on = _TO_LATER_STEPS.search(self._destination(node))
        return body if is_command or is_handed_on else [Block(self._at(node), body)]

    def _assignment(self, node: Node) -> Assign:
        target, sign, *rest = node.children
        at = self._span(rest) if rest else self._text.slice(sign.end_byte, sign.end_byte)
        name, _, key = self._at(target).text.removesuffix("]").partition("[")
        is_array, grows = bool(rest) and rest[0].type == "array", sign.type == "+="
        value = self._array(rest[0]) if is_array else self._value(at)
        if key:
            item = Operation(at, "table", [Keyword(at, key.strip("\"'"), value)])
            value = Operation(at, "add", [Name(at.slice(0, 0), name), item])
        elif grows:
            value = Operation(
                at, "chain" if is_array else "concat", [Name(at.slice(0, 0), name), value]
            )
        if name == "IFS":
            self._words.split_at(at.text)
        whole = (
            node.parent
            if node.parent and len(node.parent.children) == 2 and "decl" in node.parent.type
            else node
        )
        replaces = self._at(sign).reading("=") if grows else None
        layout = StatementLayout(" " if is_array else "", replaces, self._at(whole).reading(""))
        return Assign(at, name, value, layout, self._reach(name))

    def _value(self, at: Text) -> Expression:
        """Read the word of an assignment. What is pasted into it may end it early."""
        word = self._words.word(at)
        for part in word.arguments if isinstance(word, Operation) else ():
            if isinstance(part, Operation) and part.name == "pasted":
                part.name = "first_word"
        return word

    def _array(self, node: Node) -> Expression:
        at = self._at(node)
        inside = at.slice(1, len(at.text) - 1).without(r"(?<!\S)#.*")
        words = [inside.slice(*span) for span in self._words.spans(inside)]
        keyed = [(word, re.match(r"\[\W?([^]\"']*)\W?\]=", word.text)) for word in words]
        values = [(word.slice(key.end()), key[1]) for word, key in keyed if key]
        items = [Keyword(value, key, self._words.word(value)) for value, key in values]
        return Operation(at, "table", items) if items else self._words.fields(at, words)

    def _reach(self, name: str) -> Reach:
        return "global" if self._function and name not in self._locals else "local"

    def _declaration(self, node: Node) -> Iterator[Statement]:
        keyword, *children = node.children
        options = self._at(node).text.split()
        is_an_alias = "-n" in options and _WRITES_A_NAMEREF.match(self._text.text, node.start_byte)
        for child in children:
            at = self._at(child)
            if keyword.type in ("local", "declare") and "-g" not in options:
                self._locals.add(at.text.partition("=")[0])
            if child.type == "variable_assignment":
                yield (setting := self._assignment(child))
                yield from self._named_in(at, [setting.at] if is_an_alias else [])
            elif keyword.type == "unset" and (item := re.match(r"\W?(\w+)\[", at.text)):
                yield from self._named_in(at, [at.group(item, 1)])
            elif child.type == "variable_name" and keyword.type in ("unset", "local"):
                yield Assign(
                    at.slice(0, 0), at.text, constant(at, None), reach=self._reach(at.text)
                )
            else:
                yield from self._setting(at, "global")

    def _setting(self, at: Text, reach: Reach) -> Iterator[Statement]:
        """Read a `NAME=VALUE` that is a command's argument, perhaps all in quotes."""
        if setting := _SETTING.fullmatch(at.text):
            value, quote = at.group(setting, 3), at.slice(0, len(setting[1]))
            word = self._words.word(join([quote, value, quote]))
            yield Assign(value, setting[2], word, reach=reach)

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

    def _named_in(self, at: Text, words: Sequence[Text]) -> Iterator[Assign]:
        """Make unknown the variables that these words name."""
        for name in filter(str.isidentifier, (word.text.strip("\"'") for word in words)):
            yield made_unknown(at, name, self._reach(name))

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
                is_script = program == "eval" and not _SETS_A_NAMED.match(at.text)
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

    def _read(self, node: Node, words: list[Text]) -> Iterator[Statement]:
        """Read a command that sets the variables that it names."""
        at = self._at(node)
        value: Expression = Operation(at, "")
        split = re.fullmatch(
            r"""(?:IFS=\W?([;, ])\W? )?read (?:-r ?-?|-)a \w+ <<< ?(.+)""", at.text
        )
        if split:
            pattern = constant(at, f"[{split[1] or ' '}]")
            value = Operation(at, "words", [self._words.word(at.group(split, 2)), pattern])
        fields = re.fullmatch(r"""IFS=\W?([.,;])\W? read (?:-r )?\w+ [\w ]+ <<< ?(.+)""", at.text)
        names = filter(
            None, (re.match(r"[\"']?([A-Za-z_$][\w{}]*)(=|$)", word.text) for word in words)
        )
        for number, name in enumerate(names, 1):
            if fields:
                whole = self._words.word(at.group(fields, 2))
                value = shellfilters.field(at, whole, fields[1], number)
            yield Assign(at, name[1], value, reach=self._reach(name[1]))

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

    def _written(self, line: Text, destination: str) -> Iterator[Statement]:
        """Read a `NAME=VALUE` that goes into a file. Later steps of a job read some such files."""
        if _TO_LATER_STEPS.search(destination):
            yield from self._setting(line, "caller")
        elif not _TO_A_READER.search(destination):
            inner = line.slice(1, len(line.text) - 1) if line.text.startswith("'") else line
            yield from (Block(line, [each]) for each in self._setting(inner, "local"))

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
