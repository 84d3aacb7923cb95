"""`explain` against one pass of a regular expression, and its growth with the log."""

import sys
from itertools import cycle

from harness import Case, compare, relcon

from relcon.config.model import Config
from relcon.logs import status
from relcon.logs.index import LogIndex
from relcon.logs.signatures import Signatures
from support.logs import LOGS

MOST_MIB = 150

FLOOR = """
import re, sys
words = re.compile("|".join(map(re.escape, sys.argv[2:])).encode())
with open(sys.argv[1], "rb") as log:
    while chunk := log.read(1 << 20):
        words.findall(chunk)
"""

FLAGS = "-O3 -fPIC -Wall -Werror=return-type -Wno-error=deprecated -DUSE_CUDNN -I/src/include " * 4
ORDINARY = [
    "[{n}/9000] Building CUDA object CMakeFiles/ops.dir/src/kernel_{n}.cu.o",
    "/usr/local/cuda/bin/nvcc " + FLAGS + "-c /src/kernel_{n}.cu -o kernel_{n}.cu.o",
    "\x1b[01m/src/op_{n}.cpp:41:7:\x1b[m \x1b[01;35mwarning:\x1b[m unused variable 'n' [-Wunused]",
    "   41 |   int n = status.error_code();",
    "      |       ^",
    "[{n}/9000] Building CXX object CMakeFiles/ops.dir/src/error_{n}.cpp.o",
    "copying build/lib/ops/include/header_{n}.h -> build/wheel/ops/include",
    "ptxas info    : Used 40 registers, used 1 barriers, 4096 bytes smem, 384 bytes cmem[0]",
] * 4 + ["-- Performing Test HAS_FLAG_{n} - Failed"]


def run(scratch):
    log = ci_log(scratch / "200MB.log", 200)
    # Unlike `explain`, the floor does not fold letter case, which would slow it severalfold.
    words = sorted({*Signatures(Config()).triggers, *status.TRIGGERS})
    floor = Case("its trigger words as a pattern", [sys.executable, "-c", FLOOR, log, *words])
    yield compare("A CI log of 200 MB", floor, explained("explain", log, most=1))
    larger = ci_log(scratch / "1GB.log", 1000)
    cases = explained("200 MB", log), explained("1 GB", larger, most=5.5)
    yield compare("Five times the log", *cases, rounds=1)
    larger.unlink()
    cases = [explained(f"{mb} MB", one_line(scratch / f"line{mb}.log", mb)) for mb in (1, 10)]
    yield compare("Ten times the line", cases[0], explained("10 MB", cases[1].work[-1], most=11))
    yield compare(
        "The Build pane over the 200 MB log",
        Case("index all of it", lambda: indexed(log)),
        Case("its longest pause", lambda: LogIndex(log)),
    )


def explained(name, log, most=None):
    return Case(name, relcon("explain", log), most=most, most_mib=MOST_MIB)


def ci_log(path, megabytes):
    with path.open("wb") as log:
        for n, line in enumerate(cycle(ORDINARY)):
            log.write(f"2026-03-01T10:00:00.{n % 10**7:07}Z {line.format(n=n)}\n".encode())
            if n % 1000 == 0 and log.tell() > megabytes * 10**6:
                break
        log.write((LOGS / "overflow-ld-no-relax.log").read_bytes())
    return path


def one_line(path, megabytes):
    """Write a line of trigger words in which no excerpt repeats, so that no cache helps."""
    words = b"x%07d.o: undefined reference error: relocation `"
    path.write_bytes(b"".join(words % n for n in range(megabytes * 10**6 // len(words % 0))))
    return path


def indexed(log):
    index = LogIndex(log)
    while index.grow():
        pass
