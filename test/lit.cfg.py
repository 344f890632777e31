"""Tests are *.mlir and *.test files. Their RUN lines are bash, and each may use:

%root, %build     the source tree and the build tree
%fixtures         test/fixtures
%cuda-double      the folder of the stand-in for NVIDIA's driver
%python           this interpreter
%compare-logits   tools/compare_logits.py
%aarch64-run      ingot-run for AArch64, under QEMU
refused COMMAND   passes if COMMAND exits with status 2, and prints its stderr on stdout
shared COMMAND    makes an export of a fixture once for all tests that want the same

Any command that fails, wherever it stands, fails the test; docs/testing.md has the rules.
"""

import atexit
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

source = Path(__file__).parent
sys.dont_write_bytecode = True
sys.path.append(str(source / "harness"))
from strict_format import StrictFormat  # noqa: E402

build = Path(config.ingot_build)

config.name = "Ingot"
config.test_format = StrictFormat(is_ci="CI" in os.environ)
config.suffixes = [".mlir", ".test"]
config.excludes = ["fixtures", "full"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test")
config.cuda_double = build / "test/cuda/driver"

python = shlex.quote(sys.executable)
config.substitutions += [
    ("%build", shlex.quote(str(build))),
    ("%root", shlex.quote(str(source.parent))),
    ("%fixtures", shlex.quote(str(source / "fixtures"))),
    ("%cuda-double", shlex.quote(str(config.cuda_double))),
    ("%python", python),
    ("%compare-logits", f"{python} {shlex.quote(str(source / 'tools/compare_logits.py'))}"),
]
folders = [
    build / "bin",
    build / "test/bin",
    source / "tools",
    config.llvm_tools,
    os.environ["PATH"],
]
config.environment["PATH"] = os.pathsep.join(map(str, folders))
for name, value in os.environ.items():
    prefixes = ("HF_", "XDG_", "SSL_", "CURL_", "OPENBLAS_", "ASAN_", "LSAN_", "TSAN_", "UBSAN_")
    if name == "HOME" or name.startswith(prefixes):
        config.environment[name] = value

# The default's other variants take longer than a tiny model's whole export, and few tests run them.
config.environment["INGOT_TARGET"] = "native"
shared_exports = tempfile.mkdtemp(prefix="exports-", dir=build / "test")
atexit.register(shutil.rmtree, shared_exports)
config.environment["SHARED_EXPORTS"] = shared_exports

config.available_features.add(platform.machine())
if "INGOT_SLOW_TESTS" in os.environ:
    config.available_features.add("slow")
if config.is_sanitized:
    config.available_features.add("sanitizers")
for line in Path("/proc/cpuinfo").read_text().splitlines():
    if line.startswith(("flags", "Features")):
        config.available_features.update(line.partition(":")[2].split())
config.available_features.update(
    filter(shutil.which, ["chromium", "qemu-x86_64", "qemu-aarch64", "zsh"])
)
if not subprocess.getstatusoutput("unshare --map-root-user --mount mount -t tmpfs none /tmp")[0]:
    config.available_features.add("private-mounts")

# scripts/build-aarch64 makes this.
arm = build / "aarch64"
if (arm / "bin/ingot-run").exists():
    config.available_features.add("aarch64-runner")
libraries = [arm / "libraries" / folder / "aarch64-linux-gnu" for folder in ("lib", "usr/lib")]
qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
qemu += ["-E", f"LD_LIBRARY_PATH={os.pathsep.join(map(str, libraries))}"]
config.substitutions.append(("%aarch64-run", shlex.join([*qemu, str(arm / "bin/ingot-run")])))
