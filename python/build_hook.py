"""Adds the programs and libingot to the wheel.

They come from the installed tree that INGOT_WHEEL_FROM names, as in scripts/wheel. Without it they
are built in build/, against this system's libraries.
"""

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
        self.scratch = tempfile.TemporaryDirectory()
        prefix = Path(os.environ.get("INGOT_WHEEL_FROM") or self.install_from_source())
        library = next(prefix.rglob("libingot.so.0")).resolve()
        build_data["force_include"][str(library)] = "ingot/libingot.so.0"
        build_data["force_include"][str(prefix / "share/doc/Ingot/notices")] = "ingot/notices"
        build_data["shared_scripts"] = {str(prefix / "bin" / name): name for name in PROGRAMS}
        # Installers put these beside the programs' folder, where `ingot` looks for them.
        if (prefix / "lib/ingot").exists():
            build_data["shared_data"] = {str(prefix / "lib/ingot"): "lib/ingot"}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def install_from_source(self) -> str:
        if not Path(self.root, "build/build.ninja").exists():
            self.run("scripts/fetch-xgrammar")
            self.run("cmake", "--preset", "default", "-DINGOT_BUILD_TESTS=OFF")
        targets = ["libingot", "libingot-static", *PROGRAMS]
        self.run("cmake", "--build", "build", "--target", *targets)
        prefix = self.scratch.name
        for part in ("runtime", "compiler"):
            self.run(
                "cmake", "--install", "build", "--strip", "--component", part, "--prefix", prefix
            )
        return prefix

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def run(self, *command: str | Path) -> None:
        # pip's isolation of this hook would hide the packages of any other Python.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        try:
            subprocess.run(command, cwd=self.root, env=environment, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"{error}\nscripts/build installs what building Ingot needs") from None
