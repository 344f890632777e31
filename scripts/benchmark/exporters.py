"""Runs OpenVINO and ONNX Runtime, which export a model ahead of time as Ingot does."""

import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from benchmark.engines import Load, Speeds

# Neither then reports its use to its makers.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}


def random_tokens(count: int) -> list[int]:
    return random.choices(range(1000, 20000), k=count)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Exporter:
    name: str
    model: Path
    threads: int
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} `{' '.join(self.settings)}`" if self.settings else self.name

    def candidates(self) -> list[Self]:
        return [self]

    def measure(self, load: Load) -> Speeds:
        """In a process of its own, so that no thread of it spins while another engine is timed."""
        with ProcessPoolExecutor(1) as process:
            return process.submit(self.time, load).result()

    def logits(self, windows: list[list[int]]) -> list[Any]:
        with ProcessPoolExecutor(1) as process:
            return process.submit(self.all_logits, windows).result()

    def all_logits(self, windows: list[list[int]]) -> list[Any]:
        return list(self.each_logits(windows))

    def time(self, load: Load) -> Speeds:
        raise NotImplementedError

    def each_logits(self, windows: list[list[int]]) -> Iterator[Any]:
        raise NotImplementedError

    def version(self) -> str:
        raise NotImplementedError


class OpenVino(Exporter):
    """Its settings are the type that it computes in, and its kind of attention."""

    def candidates(self) -> list[Self]:
        types = ["f32", "bf16"] if "bf16" in Path("/proc/cpuinfo").read_text() else ["f32"]
        return [replace(self, settings=(t, kind)) for t in types for kind in ("PA", "SDPA")]

    def properties(self) -> dict[str, object]:
        return {"INFERENCE_NUM_THREADS": self.threads, "INFERENCE_PRECISION_HINT": self.settings[0]}

    def time(self, load: Load) -> Speeds:
        import numpy
        import openvino
        import openvino_genai

        pipeline = openvino_genai.LLMPipeline(
            self.model, "CPU", ATTENTION_BACKEND=self.settings[1], **self.properties()
        )

        def generate(tokens: list[int], count: int) -> Any:
            prompt = openvino.Tensor(numpy.array([tokens]))
            options = {"max_new_tokens": count, "ignore_eos": True, "do_sample": False}
            return pipeline.generate(prompt, **options).perf_metrics

        # It compiles kernels for each length that it meets.
        generate(random_tokens(load.prompt_tokens), 2)
        prefill = seconds_of(lambda: generate(random_tokens(load.prompt_tokens), 1))
        decode = generate(random_tokens(1), load.new_tokens + 1).get_tpot().mean / 1000
        return {"prefill": load.prompt_tokens / prefill, "decode": 1 / decode}

    def each_logits(self, windows: list[list[int]]) -> Iterator[Any]:
        import numpy
        import openvino

        path = self.model / "openvino_model.xml"
        model = openvino.Core().compile_model(path, "CPU", self.properties())
        for window in windows:
            inputs = {
                "input_ids": numpy.array([window]),
                "attention_mask": numpy.ones((1, len(window)), int),
                "position_ids": numpy.arange(len(window))[None],
                "beam_idx": numpy.zeros(1, numpy.int32),
            }
            yield model.create_infer_request().infer(inputs)["logits"][0].copy()

    def version(self) -> str:
        return version("openvino-genai")


class OnnxRuntime(Exporter):
    def load(self) -> Callable[[int], Any]:
        """Returns what makes a generator for so many positions."""
        import onnxruntime_genai as genai

        config = genai.Config(str(self.model))
        options = f'{{"intra_op_num_threads": {self.threads}}}'
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {options}}}}}}}')
        model = genai.Model(config)

        def generator(positions: int) -> Any:
            parameters = genai.GeneratorParams(model)
            # With a least length, it does not stop at an end token.
            parameters.set_search_options(
                max_length=positions + 1, min_length=positions + 1, do_sample=False
            )
            return genai.Generator(model, parameters)

        return generator

    def time(self, load: Load) -> Speeds:
        generator = self.load()
        generator(8).append_tokens(random_tokens(8))
        reader, writer = generator(load.prompt_tokens), generator(load.new_tokens + 2)
        prefill = seconds_of(lambda: reader.append_tokens(random_tokens(load.prompt_tokens)))
        writer.append_tokens(random_tokens(1))
        writer.generate_next_token()
        decode = seconds_of(lambda: [writer.generate_next_token() for _ in range(load.new_tokens)])
        return {"prefill": load.prompt_tokens / prefill, "decode": load.new_tokens / decode}

    def each_logits(self, windows: list[list[int]]) -> Iterator[Any]:
        """A token at a time, since its fastest export has logits only for the last."""
        import numpy

        generator = self.load()
        for window in windows:
            reader, rows = generator(len(window)), []
            for token in window:
                reader.append_tokens([token])
                rows.append(reader.get_output("logits")[0, -1])
            yield numpy.array(rows)

    def version(self) -> str:
        return f"{version('onnxruntime')}, with its GenAI {version('onnxruntime-genai')}"
