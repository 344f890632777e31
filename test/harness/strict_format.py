"""lit's format of shell tests, except that no failure is lost and that CI skips next to nothing."""

import os
import re
import shlex
from pathlib import Path

import lit.formats
from lit.Test import FAIL, UNSUPPORTED, Result, toMetricValue

# What no script can install: a kind of processor, rights in the kernel, and large downloads.
# Nor does CI have the time for slow tests.
MAY_BE_MISSING = re.compile(
    r"x86_64|aarch64|fma|avx\w*|several-cores|gpu|private-mounts|cuda-toolkit|download-[\w-]+|slow"
)


def cpu_seconds():
    """Of the commands that this process has run. Each of lit's workers runs one test at a time."""
    times = os.times()
    return times.children_user + times.children_system


class StrictFormat(lit.formats.ShTest):
    def __init__(self, is_ci):
        script = shlex.quote(str(Path(__file__).with_name("strict.sh")))
        preamble = [
            # Nothing reaches a test from an earlier run, from another test or from the terminal.
            "rm -rf %t %t.*",
            "export INGOT_CACHE=%t.cache",
            "exec < /dev/null",
            f"source {script} %t.failure",
        ]
        super().__init__(execute_external=True, preamble_commands=preamble)
        self.is_ci = is_ci

    def execute(self, test, lit_config):
        before = cpu_seconds()
        result = super().execute(test, lit_config)
        result.addMetric("cpu_seconds", toMetricValue(round(cpu_seconds() - before, 1)))
        if not self.is_ci or result.code != UNSUPPORTED:
            return result
        missing = test.getMissingRequiredFeatures()
        if test.config.unsupported or not all(map(MAY_BE_MISSING.fullmatch, missing)):
            return Result(FAIL, f"CI may skip only for hardware or a download. {result.output}")
        return result
