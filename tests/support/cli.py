import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from relcon.cli.main import run


@dataclass
class Result:
    status: int
    out: str
    err: str


class Relcon:
    def __call__(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with chdir(Path.cwd()), redirect_stdout(out), redirect_stderr(err):
            status = run([str(argument) for argument in arguments])
        return Result(status, out.getvalue(), err.getvalue())

    def json(self, *arguments, status=0):
        result = self(*arguments, "--format", "json")
        assert result.status == status, result.out + result.err
        return json.loads(result.out)

    def refuses(self, *arguments):
        """The one message of a command that cannot do its job."""
        result = self(*arguments)
        assert (result.status, result.out) == (2, ""), result.out + result.err
        return result.err


run_relcon = Relcon()
