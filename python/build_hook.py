"""Builds the programs and libingot in build/, and adds them to the wheel."""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROGRAMS = ["ingot", "ingot-run", "ingot-serve"]


class NativeBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("Ingot cannot be installed as editable; leave out -e")
        if not Path(self.root, "build/build.ninja").exists():
            self.run("scripts/fetch-xgrammar")
            self.run("cmake", "--preset", "default")
        self.run("cmake", "--build", "build", "--target", "libingot", *PROGRAMS)

        self.scratch = tempfile.TemporaryDirectory()
        prefix = Path(self.scratch.name)
        for part in ("runtime", "compiler"):
            self.run(
                "cmake", "--install", "build", "--strip", "--component", part, "--prefix", prefix
            )
        library = next(prefix.rglob("libingot.so.0")).resolve()
        build_data["force_include"][str(library)] = "ingot/libingot.so.0"
        build_data["force_include"][str(prefix / "share/doc/Ingot/notices")] = "ingot/notices"
        build_data["shared_scripts"] = {str(prefix / "bin" / name): name for name in PROGRAMS}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def run(self, *command: str | Path) -> None:
        # pip's isolation of this hook would hide the packages of any other Python.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        try:
            subprocess.run(command, cwd=self.root, env=environment, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"{error}\nscripts/build installs what building Ingot needs") from None
