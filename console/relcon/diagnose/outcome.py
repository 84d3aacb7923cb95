"""Whether a log is of a failure at all, as build tools and CI systems say it."""

import re
from dataclasses import dataclass

from relcon.diagnose.lines import Line
from relcon.diagnose.signatures import is_quoted, is_warning

TRIGGERS = (" error", "error:", "[error", "fatal", "failed", ": ***", "exit", "finished: ")

# Each alternative starts with a plain character, which lets `re` skip ahead.
_ERROR = re.compile(
    r"error(?<![\w=/.-]error) *(?::|[A-Z]+\d+)|Error:|ERROR[: ]|Exception:|CMake Error"
    r"|fatal *:|Fatal:|FATAL:"
)
# These say that something failed, never why.
_FAILURE = re.compile(
    r"FAILED: |make(?:\.exe)?(?:\[\d+\])?: \*\*\* |ninja: (?:build stopped|error)"
    r"|collect2(?:\.exe)?: |link failed|linker command failed|Generate step failed|Job failed"
    r"|Compilation failed|Build (?:failed|FAILED)|BUILD FAILED|Finished: (?:FAILURE|ABORTED)"
    r"|errors occurred|failed to solve|Failed (?:building|to build)|exited-with-error"
    r"|failed(?<=\d failed)(?<!\b0 failed)|tests failed(?<!\b0 tests failed)|tests FAILED"
    r"|errors? (?:detected in the compilation|generated)|error (?:MSB\d+|LNK1120|LNK1169)"
    r"|xit(?:ed with)? (?:code|status):? '?-?[1-9]|xited with [1-9]|non-zero code: [1-9]"
)
_CI_ERROR = "##[error]"
_STEP_PASSED = re.compile(
    r"Successfully (?:built|installed)|100% tests passed|\b\d+ passed\b|Built target|^DONE \d"
    r"|Build files have been written|Cleaning up orphan processes|Finishing: "
)
_JOB_PASSED = re.compile(
    r"Job succeeded|Finished: SUCCESS|Your build exited with 0|Build completed successfully"
    r"|Build succeeded\.|BUILD SUCCESS"
)
_TAIL_LINES = 20


@dataclass
class Outcome:
    first_error: Line | None = None
    first_failure: Line | None = None
    last_error: int = 0
    last_failure: int = 0

    def note(self, line: Line) -> bool:
        """Whether the line tells of trouble."""
        match = _FAILURE.search(line.text) or _ERROR.search(line.text)
        before = line.text[: match.start()] if match else ""
        flagged = _CI_ERROR in line.raw
        if not flagged and (not match or is_quoted(before) or is_warning(before)):
            return False
        if flagged or (match and match.re is _FAILURE):
            self.first_failure, self.last_failure = self.first_failure or line, line.number
        else:
            self.first_error, self.last_error = self.first_error or line, line.number
        return True

    def forgive(self, since: int) -> None:
        """The tool has said that it ignores what happened from that line on."""
        if self.first_error and self.first_error.number >= since:
            self.first_error, self.last_error = None, 0
        if self.first_failure and self.first_failure.number >= since:
            self.first_failure, self.last_failure = None, 0

    def recovered(self, end: Line, trouble: int) -> bool:
        """Whether the log ends well, after the line of the last trouble."""
        last = max(trouble, self.last_error, self.last_failure)
        tail = [line.text for line in end.above(_TAIL_LINES) if line.number > last]
        passed = (_JOB_PASSED,) if self.first_failure else (_JOB_PASSED, _STEP_PASSED)
        return any(pattern.search(text) for pattern in passed for text in tail)

    def failed(self, end: Line) -> bool:
        """An error far from the end, after which no tool gave up, was survived."""
        ends_in_error = self.first_error and end.number - self.last_error <= _TAIL_LINES
        return bool(self.first_failure or ends_in_error)
