"""lit's format of shell tests, except that no failure is lost and that CI skips next to nothing."""

import re
import shlex
from pathlib import Path

import lit.formats
from lit.Test import FAIL, UNSUPPORTED, Result

# What no script can install: a kind of processor, rights in the kernel, and large downloads.
# Nor does CI have the time for slow tests.
MAY_BE_MISSING = re.compile(
    r"x86_64|aarch64|fma|avx\w*|several-cores|gpu|private-mounts|cuda-toolkit|download-[\w-]+|slow"
)


class StrictFormat(lit.formats.ShTest):
    def __init__(self, is_ci):
        script = shlex.quote(str(Path(__file__).with_name("strict.sh")))
        super().__init__(execute_external=True, preamble_commands=[f"source {script} %t.failure"])
        self.is_ci = is_ci

    def execute(self, test, lit_config):
        result = super().execute(test, lit_config)
        if not self.is_ci or result.code != UNSUPPORTED:
            return result
        missing = test.getMissingRequiredFeatures()
        if test.config.unsupported or not all(map(MAY_BE_MISSING.fullmatch, missing)):
            return Result(FAIL, f"CI may skip only for hardware or a download. {result.output}")
        return result
