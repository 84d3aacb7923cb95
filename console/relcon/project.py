"""The folder that relcon works in, with its configuration and facts."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from relcon.config.loading import find_config, load_config
from relcon.config.model import Config, Target
from relcon.errors import RelconError, unknown_name
from relcon.gpu.facts import Facts
from relcon.text import listing


@dataclass(frozen=True, eq=False)
class Project:
    """A project's root folder, its configuration and the fact tables."""

    root: Path
    config: Config
    facts: Facts

    @classmethod
    def open(cls, start: Path = Path()) -> "Project":
        """Open the nearest folder, from `start` up, that has a configuration or a `.git`."""
        start = start.resolve()
        for folder in (start, *start.parents):
            if path := find_config(folder):
                config = load_config(path.name, path.read_bytes())
                return cls(folder, config, Facts(config.facts))
            if (folder / ".git").exists():
                return cls(folder, Config(), Facts())
        return cls(start, Config(), Facts())

    @property
    def checkout(self) -> Path:
        """The repository's root, which in a monorepo is above the project's."""
        folders = (self.root, *self.root.parents)
        return next((folder for folder in folders if (folder / ".git").exists()), self.root)

    @property
    def state_dir(self) -> Path:
        """The folder for build records and edits. It is inside `.git`, so `git status` omits it."""
        if (git := self.checkout / ".git").is_file():
            git = self.checkout / git.read_text().removeprefix("gitdir:").strip()
        if git.is_dir():
            return git / "relcon" / self.root.relative_to(self.checkout)
        return self.root / ".relcon"

    @property
    def has_sources(self) -> bool:
        """Whether the root is a checkout or is configured, and not just any folder."""
        return bool(self.config.targets) or (self.root / ".git").exists()

    def target(self, name: str | None, /, **overrides: object) -> Target:
        """Return a configured target, or an empty one for None, with some fields replaced."""
        if name and name not in self.config.targets:
            raise unknown_name("target", name, self.config.targets)
        return structs.replace(self.config.targets[name] if name else Target(), **overrides)

    def only_target(self) -> str:
        """Return the name of the only target, for a command that was given none."""
        match list(self.config.targets):
            case [name]:
                return name
            case []:
                raise RelconError("no target is configured", "Run `relcon init` to propose one.")
            case names:
                raise RelconError("there are several targets", f"Name one of {listing(names)}.")

    def relative(self, path: Path) -> str:
        """Name a file for a finding: from the root, or by its name alone if it lies outside."""
        path = path.parent.resolve() / path.name
        return path.relative_to(self.root).as_posix() if self.root in path.parents else path.name

    def spelled(self, path: Path) -> str:
        """Return a path that opens the file from the root: absolute if it lies outside."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def matching(self, pattern: str) -> list[Path]:
        """Return the files that a configured path or glob names."""
        if (exact := self.root / pattern).exists():
            return [exact]
        anchor = Path(pattern).anchor
        return sorted((self.root / anchor).glob(pattern.removeprefix(anchor)))
