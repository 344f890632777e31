"""Exports models of transformers and PEFT that were never saved. It needs PyTorch."""

from pathlib import Path

import ingot
import numpy as np
import peft
import torch
import transformers

FIXTURE = Path(__file__).parents[1] / "fixtures/models/llama"
IDS = list(range(3, 40))


def logits_of(model):
    with torch.no_grad():
        return model(torch.tensor([IDS])).logits[0].numpy()


def check(model):
    expected = logits_of(model)
    path = ingot.export(model, "model.so", dtype=torch.float32)
    np.testing.assert_allclose(ingot.load(path).logits(IDS), expected, atol=1e-3)
    np.testing.assert_array_equal(logits_of(model), expected)
    assert ingot.diff(model, path, tokens=IDS)["passed"]
    return expected


def check_refused(model, reason):
    with np.testing.assert_raises_regex(ingot.IngotError, reason):
        ingot.export(model, "model.so")


torch.manual_seed(0)
sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 100}
config = transformers.LlamaConfig(num_attention_heads=4, initializer_range=0.2, **sizes)
base = transformers.LlamaForCausalLM(config).eval()
plain = check(base)

lora = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
tuned = peft.get_peft_model(base, lora).eval()
assert np.abs(check(tuned) - plain).max() > 0.1
with tuned.disable_adapter():
    check(tuned)
tuned.merge_adapter()
check(tuned)

config.tie_word_embeddings = True
tagger = transformers.LlamaForTokenClassification(config)
check_refused(tagger, "ForSequenceClassification")
lora = peft.LoraConfig(target_modules=["q_proj"], task_type="TOKEN_CLS")
check_refused(peft.get_peft_model(tagger, lora), "SEQ_CLS|ForSequenceClassification")

loaded = transformers.AutoModelForCausalLM.from_pretrained(FIXTURE)
tokenizer = transformers.AutoTokenizer.from_pretrained(FIXTURE)
assert ingot.load(ingot.export(loaded, "model.so")).tokenize("time") == tokenizer.encode("time")
tokenizer.add_tokens(["<new>"])
loaded.resize_token_embeddings(len(tokenizer))
check_refused(loaded, "tokenizer=")
path = ingot.export(loaded, "model.so", tokenizer=tokenizer)
assert ingot.load(path).tokenize("<new>") == [len(tokenizer) - 1]

# transformers itself is the reference, past a window and over more than one step.
for name in "gemma3", "granite4", "deepseek-v3", "muse-glimmer":
    path = ingot.export(FIXTURE.with_name(name), "model.so", quantize="int8")
    report = ingot.diff(FIXTURE.with_name(name), path, against="transformers")
    assert report["passed"] and report["reference"]["relative_error"] < 1e-3, report["reference"]

# With one head, half of the indexer's scores tie at 0.
config = transformers.AutoConfig.from_pretrained(FIXTURE.with_name("qwen4-exp"))
config.update({"indexer_n_heads": 1, "indexer_budget": 640, "max_position_embeddings": 1024})
config.initializer_range = 0.2
indexed = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
report = ingot.diff(indexed, ingot.export(indexed, "model.so"), against="transformers")
assert report["reference"]["relative_error"] < 1e-3 and report["cost"]["positions"] > 640, report

config = transformers.MistralConfig(num_attention_heads=8, sliding_window=700, **sizes)
config.initializer_range = 0.2
windowed = transformers.MistralForCausalLM(config)
path = ingot.export(windowed, "model.so")
report = ingot.diff(windowed, path, against="transformers")
assert report["passed"] and report["cost"]["positions"] > 700 and windowed.training
# What no config tells of, and so what Ingot and its eager model would both miss.
windowed.model.layers[0].self_attn.scaling *= 2
assert ingot.diff(windowed, path)["passed"]
assert not ingot.diff(windowed, path, against="transformers")["passed"]
