"""Ingot compiles a language model into one shared object, and runs it.

ingot.export("HuggingFaceTB/SmolLM2-135M-Instruct", "model.so", quantize="int4-quick")
for piece in ingot.load("model.so").chat("What is a compiler?"):
    print(piece, end="")
"""

from ingot._compiler import diff, export
from ingot._library import IngotError, version
from ingot._model import Model, load
from ingot._reply import Reply

__all__ = ["IngotError", "Model", "Reply", "diff", "export", "load"]
__version__ = version()
