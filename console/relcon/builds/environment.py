"""The variables that make any build system use one toolkit, and sccache."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relcon.errors import RelconError
from relcon.files import replacing
from relcon.gpu.installed import Toolkit


@dataclass(frozen=True)
class BuildSetup:
    """A build's environment. `variables` can be shown at any time, and work after `prepare`."""

    toolkit: Toolkit
    base: Mapping[str, str]
    """The variables that the build would otherwise have."""
    state_dir: Path
    sccache: bool = False

    @property
    def variables(self) -> dict[str, str]:
        folders = [self._folder / "sccache"] if self.sccache else []
        # A toolkit in a shared folder such as /usr/bin must not shadow the user's other tools.
        on_path = shutil.which("nvcc", path=self._path)
        if not on_path or Path(on_path) != self._nvcc:
            folders.append(self._home / "bin")
        variables = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), str(self._home))
        variables["CUDACXX"] = str(self._nvcc)
        if folders:
            variables["PATH"] = os.pathsep.join([*map(str, folders), self._path])
        if self._is_from_wheels:
            libraries = [str(self._home / "lib64"), self.base.get("LIBRARY_PATH")]
            variables["LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        if self.sccache:
            launchers = (f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA"))
            variables |= dict.fromkeys(launchers, self._sccache)
            variables["PYTORCH_NVCC"] = str(self._folder / "sccache/nvcc")
        return variables

    def prepare(self) -> None:
        """Create the links and scripts that the variables point to."""
        if self._is_from_wheels:
            self._mirror_toolkit()
        if self.sccache:
            # For Make and plain nvcc, which have no notion of a launcher.
            script = f'#!/bin/sh\nexec {shlex.join([self._sccache, str(self._nvcc)])} "$@"\n'
            with replacing(self._folder / "sccache/nvcc") as file:
                file.write(script.encode())
                os.fchmod(file.fileno(), 0o755)

    def _mirror_toolkit(self) -> None:
        """Mirror a toolkit from NVIDIA's wheels, adding the `lib64` and `.so` links they lack."""
        root = self.toolkit.root
        links = {Path(entry.name): entry for entry in root.iterdir()}
        del links[Path("bin")], links[Path("lib")]
        links |= {Path("bin", program.name): program for program in (root / "bin").iterdir()}
        links[Path("lib64")] = self._home / "lib"
        for library in (root / "lib").iterdir():
            links[Path("lib", library.name)] = library
            stem, so, _ = library.name.partition(".so.")
            links.setdefault(Path("lib", stem + so.rstrip(".")), library)
        for name, real in links.items():
            (self._home / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (self._home / name).symlink_to(real)

    @property
    def _is_from_wheels(self) -> bool:
        root = self.toolkit.root
        return root.parent.name == "nvidia" and (root / "lib").is_dir()

    @property
    def _home(self) -> Path:
        return self._folder / "cuda" if self._is_from_wheels else self.toolkit.root

    @property
    def _nvcc(self) -> Path:
        return self._home / "bin/nvcc" if self._is_from_wheels else self.toolkit.nvcc

    @property
    def _folder(self) -> Path:
        """Where this toolkit's links and scripts go. CMake caches the path, so it never changes."""
        digest = hashlib.sha256(bytes(self.toolkit.root)).hexdigest()[:8]
        return self.state_dir / "toolkits" / f"{self.toolkit.version}-{digest}"

    @property
    def _path(self) -> str:
        return self.base.get("PATH", os.defpath)

    @property
    def _sccache(self) -> str:
        if not (found := shutil.which("sccache", path=self._path)):
            raise RelconError("sccache was not found", "Install it, or set `sccache = false`.")
        return found
