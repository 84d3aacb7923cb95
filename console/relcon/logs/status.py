"""Tells whether a log shows a failure at all, from what build tools and CI systems print."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from typing import Literal

from relcon.logs.lines import LogLine, is_quoted, is_warning

TRIGGERS = (" error", "error:", "[error", "fatal", "failed", ": ***", "exit", "finished: ")

# Each alternative starts with a plain character, which lets `re` skip ahead.
_ERROR = re.compile(
    r"error(?<![\w=/.-]error) *(?::|[A-Z]+\d+)|Error:|ERROR[]: ]|Exception:|CMake Error"
    r"|fatal *:|Fatal:|FATAL:|FAIL: |FAIL(?<= : FAIL) : |FAILED \S+::|E(?<!\SE): [A-Z]"
    r"|npm ERR!|curl: \(\d+\)|command not found|Segmentation fault|Aborted +\(core dumped\)"
    r"|/ld: (?![Ww]arning|skipping|.*: [Ii]n function)|panicked at |Error in \w+: "
    r"|Check failed: |terminate called |Error response from daemon"
    # GCC's translations of "error:" and "fatal error:".
    r"|: (?:\w+ )?(?:Fehler|erreur|errore|erro|fout|fel|błąd|ошибка|помилка)(?: \w+)? ?:"
    r"|(?:错误|錯誤|エラー|오류)[:\uff1a]"
)
# What a tool says when the one that it ran has failed. The reason is on other lines.
_WRAPPER = re.compile(
    r"CalledProcessError|BuildScriptException|Error compiling objects|Error building extension"
    r"|[Cc]ommand .*(?:failed|returned non-zero|errored out|exited)|did not (?:run|complete) succ"
    r"|-with-error|-generation-failed|-install-failure|-build-for-install|Could not build wh"
    r"|Failed (?:building|to build)|failed with error|Backend subprocess|backend returned an"
    r"|Call to `.*` failed|CMake (?:build|configuration) failed"
    r"|failed: \((?:Exit|Killed)|failed: error executing command"
    r"|error occurred (?:during the fetch|in)|no such package|Traceback \(most|Analysis of target"
    r"|failed to run custom build|could not compile|linking with .* failed|aborting due to"
    r"|didn't exit successfully|CMake(?:Test\w+Compiler|DetermineCompilerId)\.cmake"
    r"|recipe for target .* failed|=> ERROR \[|RUST_BACKTRACE"
    r"|Error during upload|HTTPError: \d+ [\w ]+(?: from \S*)? *$"
    r"|This error originates|end of output|lines of output|See above|\*\*\* \[|^\s*hint: "
    r"|ERROR: Exception:$|_ ERROR (?:collecting|at \w+ of) |^\s*Call Stack \("
)
_HARMLESS = re.compile(
    r"fatal: (?:[Nn]ot a git repository|No names found|No tags can|no tag exactly)"
    r"|dependency resolver does not|Unable to register cu\w+ factory|cannot be preloaded"
    r"|Error: 0$|LNK1181: .*\b(?:aio|cufile)\.lib"
)
# These two say that something failed, but not why. A script or a test may expect a failed command.
_COMMAND_FAILED = re.compile(
    r"collect2(?:\.exe)?: |link failed|linker command failed|error (?:LNK1120|LNK1169)"
    r"|errors? (?:detected in the compilation|generated)"
    r"|xit(?:ed with)? (?:code|status):? '?-?[1-9]|xited with [1-9]"
)
_BUILD_FAILED = re.compile(
    r"FAILED(?:: | \((?:errors|failures)=)|make(?:\.exe)?(?:\[\d+\])?: \*\*\* |\.  Stop\.$"
    r"|ninja: (?:build stopped|error)|Generate step failed|Job failed|error MSB\d+"
    r"|Compilation failed|Build (?:failed|FAILED|did NOT)|BUILD FAILED"
    r"|Finished: (?:FAILURE|ABORTED)|non-zero code: [1-9]"
    r"|errors occurred|failed to solve|Failed (?:building|to build)|exited-with-error"
    r"|failed(?<=\d failed)|tests failed|tests FAILED"
    r"|error(?<=\d error)(?<!\b0 error)s? in \d"
)
_NONE_FAILED = re.compile(r"(?i)(?<![\w.])(?:0|no|none|nothing)(?: of them| \w+s)? failed")
# These reports of a failed build hold the reason themselves, unless they are a wrapper's.
_OWN_REASON = re.compile(r"\.  Stop\.$|ninja: error|error MSB\d+|failed to solve")
# The shell, small tools and scripts complain without a word such as "error". A script may go on
# after that, so these count only on the last line.
_SAYS_FAILED = re.compile(r"failed(?<= failed)[.!]?\s*$")
_COMPLAINT = re.compile(
    r"(?!(?i:note|info)|.*(?i:warning|ignored))\S+: (?:.*: )?"
    r"(?:(?:[Cc]annot|can't|[Ff]ailed to) |not found$|No such file|Permission denied"
    r"|(?:Not|Is) a directory|[Ff]ile format not recognized)"
)
_STEP_PASSED = re.compile(
    r"Successfully (?:built|installed)|100% tests passed|\b\d+ passed\b|^OK(?: \(|$)|^DONE \d"
    r"|\[100%\] Built target|^Built target|\[(\d+)/\1\] |Build files have been written|TEST END: "
    r"|configure: exit 0|Cleaning up orphan processes|Finishing: |no work to do"
    r"|^g?make: (?:Nothing to be done|.* is up to date)"
)
_JOB_PASSED = re.compile(
    r"Job succeeded|Finished: SUCCESS|Your build exited with 0|Build completed successfully"
    r"|Build succeeded\.|BUILD SUCCESS"
)
_TAIL_LINES = 20
_CLEANUP_LINES = 200  # A CI system may print this many after the last step.

ErrorKind = Literal["error", "wrapper", "command", "build"]
"""An error message, a tool's report of another's error, a failed command, or a failed build."""

_FAILURES: set[ErrorKind] = {"command", "build"}
_PATTERNS: dict[ErrorKind, re.Pattern[str]] = {
    "build": _BUILD_FAILED,
    "command": _COMMAND_FAILED,
    "error": _ERROR,
}


class LogStatus:
    """Tracks the first line of each kind of error in a log, and the number of the last."""

    def __init__(self) -> None:
        self.first: dict[ErrorKind, LogLine] = {}
        self.last = Counter[ErrorKind]()

    def note(self, line: LogLine) -> bool:
        """Record the line if it reports an error or a failure, and tell whether it does."""
        if not (kind := _error_kind(line)):
            return False
        # A long line comes in many excerpts. Once one shows an error, this slow search is needless.
        if kind == "error" and self.last["error"] != line.number and _WRAPPER.search(line.text):
            kind = "wrapper"
        # If the job went on long after the earlier errors, this one takes their place.
        starts_over = kind == "error" and self.went_on_after(self.last["error"], line)
        if kind not in self.first or line.number < self.first[kind].number or starts_over:
            self.first[kind] = line
        self.last[kind] = max(self.last[kind], line.number)
        return True

    def first_error(self) -> list[LogLine]:
        """Return the lines of the first error message that is not a wrapper's, if there is one."""
        if not (line := self.first.get("error")):
            line = self.first.get("build")
            is_wrapper = line and (_WRAPPER.search(line.text) or _COMMAND_FAILED.search(line.text))
            return [line] if line and _OWN_REASON.search(line.text) and not is_wrapper else []
        below = line.below(_TAIL_LINES)
        # cargo lists its reasons from the outermost in.
        if reasons := [reason for cause, reason in pairwise(below) if cause.text == "Caused by:"]:
            return reasons[-1:]
        if not line.text.rstrip().endswith(":") and "terminate called " not in line.text:
            return [line]
        # CMake, Rust and the C++ runtime print a heading, with the message below it.
        message = list(takewhile(_may_be_reason, below))
        indented = list(takewhile(lambda each: each.indent > line.indent, message))
        return [line, *(indented or message[:3])]

    def last_output(self, end: LogLine) -> list[LogLine]:
        """Return what was printed last before the tools began to report the failure."""
        report = min(self.first.values(), key=lambda line: line.number, default=end)
        below = report.below(_CLEANUP_LINES)
        if "failed: (Exit" in report.text and below and _may_be_reason(below[0]):
            return below[:1]  # Bazel reports the failure first.
        # pip reports the failure first, and then quotes the output.
        quoted = max((n for n, line in enumerate(below) if "end of output" in line.text), default=0)
        output = list(filter(_may_be_reason, report.above(_TAIL_LINES) + below[:quoted]))
        return output or [report if report.text else LogLine(1, "no output")]

    def forget(self, since: int) -> None:
        """Drop the errors that began at or after a line, since the job has ignored them."""
        for kind in [kind for kind, line in self.first.items() if line.number >= since]:
            del self.first[kind], self.last[kind]

    def recovered(self, end: LogLine, after: int) -> bool:
        """Tell whether the log reports success after line `after` and after all its errors."""
        last = max([after, *self.last.values()])

        def ends_with(pattern: re.Pattern[str], count: int) -> bool:
            return any(pattern.search(one.text) for one in end.above(count) if one.number > last)

        return ends_with(_JOB_PASSED, _TAIL_LINES) or (
            "build" not in self.first and ends_with(_STEP_PASSED, _CLEANUP_LINES)
        )

    def went_on_after(self, line: int, end: LogLine) -> bool:
        """Tell whether the job went on long after a line before anything failed."""
        failures = (self.first[kind].number for kind in _FAILURES & self.first.keys())
        return min(failures, default=end.number) - line > _CLEANUP_LINES

    def failed(self, end: LogLine) -> bool:
        """Tell whether a command or build failed, or the log ends with an error."""
        ends_in_error = self.first and end.number - max(self.last.values()) <= _TAIL_LINES
        return bool(_FAILURES & self.first.keys() or ends_in_error)


def _error_kind(line: LogLine) -> ErrorKind | None:
    # `text` has lost these two, which look like prefixes.
    if "##[error]" in (raw := line.raw) or "[  FAILED  ]" in raw:
        return "build"
    text = _NONE_FAILED.sub("", line.text) if " failed" in line.text else line.text
    for kind, pattern in _PATTERNS.items():
        if match := pattern.search(text):
            return None if _is_harmless(match) else kind
    failed = _SAYS_FAILED.search(text)
    complains = _COMPLAINT.match(text) or (failed and not _is_harmless(failed))
    return "error" if complains and not line.below(_TAIL_LINES) else None


def _is_harmless(message: re.Match[str]) -> bool:
    return is_quoted(message) or is_warning(message) or bool(_HARMLESS.search(message.string))


def _may_be_reason(line: LogLine) -> bool:
    """Tell whether a line is anything but a report that something else failed."""
    return not any(one.search(line.text) for one in (_WRAPPER, _COMMAND_FAILED, _BUILD_FAILED))
