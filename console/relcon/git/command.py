"""Running git so that it never prompts, can be cancelled, and prints the same for every user."""

import fcntl
import functools
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from relcon import activity, process
from relcon.errors import RelconError
from relcon.git.errors import GitError, without_credentials
from relcon.units import MIB

# No prompt, messages in English, no flush after each commit of a log, and no `git replace`, which
# can make any commit look like a root.
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "LANGUAGE": "en",
    "GIT_FLUSH": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# Git sets these for hooks and aliases. They would aim every command at the user's own index.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# Settings that change what a command prints or visits are put back to git's defaults. Those that
# decide what is committed, such as line ends, merge drivers and signing, stay the user's.
# Patches come from `diff-tree` and `diff-index`, which ignore the other `diff.*` settings.
_DEFAULTS = (
    *("color.ui=false", "color.diff=false", "color.grep=false"),
    *("core.quotePath=false", "core.safecrlf=false", "submodule.recurse=false"),
    *("diff.suppressBlankEmpty=false", "log.showSignature=false", "log.follow=false"),
    *("grep.fullName=false", "grep.lineNumber=false", "grep.column=false"),
    *("i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"),
)


def run_git(
    folder: Path,
    *arguments: str,
    ok: Container[int] = (0,),
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
) -> bytes:
    """Run git in `folder` and return its output. An exit status outside `ok` is a `GitError`.

    `env` is added to the environment and never logged. `config` holds `key=value` settings.
    """
    program = _find_git(os.environ.get("PATH"))
    import git  # Slow to import, and fails without git on PATH.

    if not folder.is_dir():  # GitPython would run in the current folder instead.
        raise RelconError(f"{folder} is not a folder")
    activity.stop_if_cancelled()
    activity.log_command(["git", *map(without_credentials, arguments)])
    env = {**_ENVIRONMENT, **(env or {})}
    unset = [f"-u{name}" for name in _LOCATORS if name in os.environ and name not in env]
    settings = [word for setting in (*_DEFAULTS, *config) for word in ("-c", setting)]
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        running = git.Git(folder).execute(
            [*(["env", *unset] if unset else []), program, *settings, *arguments],
            istream=source,
            env=env,
            as_process=True,
            start_new_session=True,  # With no terminal, ssh and gpg cannot prompt either.
        )
    assert running.proc
    output, stderr = _wait(running.proc)
    if running.proc.returncode not in ok:
        raise GitError(arguments[0], stderr.decode(errors="replace"))
    return output


@functools.cache
def _find_git(path: str | None) -> str:
    """Find git once for each PATH, since a queue runs it hundreds of times."""
    if program := shutil.which("git", path=path):
        return str(Path(program).absolute())
    raise RelconError("git is not installed", "Install it, or put it on PATH.")


def git_text(folder: Path, *arguments: str, **options: Any) -> str:
    """Call `run_git`, and return the output as text without the white space around it."""
    return os.fsdecode(run_git(folder, *arguments, **options)).strip()


def names(output: bytes) -> list[str]:
    """Split the output of a command that was run with `-z`."""
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _wait(child: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    """Return stdout and stderr. `communicate` with a timeout would sleep after every command."""
    assert child.stdout
    assert child.stderr
    # A larger pipe lets git go on while another thread keeps Python busy. Only Linux has it.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, MIB)
    printed = {child.stdout.fileno(): bytearray(), child.stderr.fileno(): bytearray()}
    pipes = list(printed)
    try:
        while pipes:
            activity.stop_if_cancelled()
            for pipe in select.select(pipes, [], [], process.POLL_SECONDS)[0]:
                printed[pipe] += (chunk := os.read(pipe, MIB))
                if not chunk:
                    pipes.remove(pipe)
        child.wait()
    except BaseException:
        process.end_group(child)
        raise
    output, stderr = map(bytes, printed.values())
    return output, stderr
