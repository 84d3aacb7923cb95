"""Creates a repository to try relcon in, with history, an origin and a wheel built by nvcc."""

import shutil
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import relcon_assets
from relcon import activity
from relcon.artifacts.inspection import inspect
from relcon.builds.causes import causes_of
from relcon.builds.plan import plan_build
from relcon.builds.running import run_build
from relcon.config.records import Record, convert
from relcon.errors import RelconError
from relcon.git.command import run_git
from relcon.gpu.installed import choose_toolkit
from relcon.project import Project
from relcon.release.history import log_of
from relcon.release.targets import built_paths
from relcon.units import KIB

INCIDENTS = ("size", "cudnn", "link-limit", "upgrade", "release")

_ASSETS = Path(relcon_assets.__file__).with_name("demo")
_TARGET = "wheel"
_LIMIT_SHARE = 0.98
"""The size limit, as a share of the built wheel. Dropping any one arch is then enough to fit."""

# The user's own hooks, signing and line-end settings are for their own repositories.
_SETTINGS = {"core.hooksPath": ".git/hooks", "commit.gpgSign": "false", "core.autocrlf": "false"}
_DEFAULT_USER = {"user.name": "Release Engineer", "user.email": "releng@example.invalid"}


class Replacement(Record):
    path: str
    old: str
    new: str


class Step(Record):
    """One of three things: a git command, a build, or a commit of `files` and `edits`."""

    git: tuple[str, ...] = ()
    build: Literal["works", "fails"] | None = None
    commit: str | None = None
    author: str = "Kernel Team <kernels@example.invalid>"
    files: dict[str, str] = {}
    edits: tuple[Replacement, ...] = ()


class Story(Record):
    """How an incident comes about, as written in `demo/stories/`."""

    steps: tuple[Step, ...]
    story: str = ""
    after_push: str = ""
    """A script that the origin runs after each push."""


@dataclass(frozen=True)
class Demo:
    root: Path
    story: str
    """What went wrong, and which keys fix it."""


def make_demo(folder: Path | None, incident: str) -> Demo:
    """Create the demo in an empty folder, or in a temporary one. A failure leaves no files."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RelconError(f"{folder} is not an empty folder", "Name a new one.")
    story = _load_story(incident)
    steps = [*_load_story("start").steps, *story.steps]
    builds = any(step.build for step in steps)
    values = {"@CUDA@": str(choose_toolkit(None).release)} if builds else {}
    root = (folder or Path(tempfile.mkdtemp(prefix="relcon-demo-"), "warpkit")).resolve()
    existed = root.exists()
    try:
        _DemoBuilder(root, values).run(steps, story.after_push)
    except BaseException:
        shutil.rmtree(root if folder else root.parent, ignore_errors=True)
        if existed:
            root.mkdir()
        raise
    return Demo(root, " ".join(story.story.split()))


def _load_story(name: str) -> Story:
    text = (_ASSETS / "stories" / f"{name}.toml").read_text(encoding="utf-8")
    return convert(tomllib.loads(text), Story, name)


@dataclass
class _DemoBuilder:
    root: Path
    values: dict[str, str]
    """What replaces each placeholder in the files."""

    def run(self, steps: list[Step], after_push: str) -> None:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(_ASSETS / "project", self.root, ignore=ignored, dirs_exist_ok=True)
        self._git("init", "--initial-branch=main", "--template=")
        has_user = run_git(self.root, "config", "user.email", ok=(0, 1))
        for key, value in (_SETTINGS | ({} if has_user else _DEFAULT_USER)).items():
            self._git("config", key, value)
        for step in steps:
            activity.progress("Making the demo")
            if step.git:
                self._git(*step.git)
            elif step.build:
                self._build(should_fail=step.build == "fails")
            else:
                self._commit(step)
        # Inside .git, so that the demo is one folder to delete.
        origin = self.root / ".git" / "origin.git"
        self._git("init", "--bare", "--initial-branch=main", "--template=", str(origin))
        self._git("remote", "add", "origin", str(origin))
        self._git("push", "--all", "--set-upstream", "origin")
        self._git("push", "--tags", "origin")
        self._git("fetch", "origin")
        if after_push:
            run_git(origin, "config", "core.hooksPath", "hooks")
            (hook := origin / "hooks" / "post-receive").parent.mkdir()
            hook.write_text(after_push)
            hook.chmod(0o755)

    def _commit(self, step: Step) -> None:
        for name, content in step.files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(self._expand(content))
        for edit in step.edits:
            path = self.root / edit.path
            path.write_text(path.read_text().replace(edit.old, self._expand(edit.new)))
        self._git("add", "--all")
        self._git("commit", "--author", step.author, "--message", str(step.commit))

    def _build(self, *, should_fail: bool) -> None:
        project = Project.open(self.root)
        build = run_build(project, plan_build(project, _TARGET))
        if build.status and not should_fail:
            cause, *_ = causes_of(project, build)
            raise RelconError(f"the demo does not build: {cause.summary}", cause.fix)
        if build.status:
            shutil.copyfile(log_of(project, build), self.root / "build.log")
        wheel = max(
            map(inspect, built_paths(project, project.target(_TARGET))), key=lambda one: one.size
        )
        self.values["@LIMIT@"] = f"{int(wheel.size * _LIMIT_SHARE) // KIB} KiB"
        self.values["@LIBRARY@"] = str(max(file.size for file in wheel.files))

    def _expand(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(name, value)
        return text

    def _git(self, *arguments: str) -> None:
        run_git(self.root, *arguments)
