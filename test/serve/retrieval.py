"""Usage: retrieval.py CHAT.so EMBEDDER.so RERANKER.so

Through one server and real models: an application embeds, reranks and answers with citations by
OpenAI's client, and Anthropic's client runs a loop in which the second call needs the first's
result.
"""

import re
import sys
from pathlib import Path

import anthropic
import openai
from harness import Server

CHAT, EMBEDDER, RERANKER = (Path(path).stem for path in sys.argv[1:])
NOTES = [
    "The canteen opens at eight and closes at three.",
    "Visitors park behind the east building, in the spaces marked green.",
    "The guest network is called Harbour, and its password changes every Monday.",
    "Travel costs are repaid within 14 days if the receipts are attached.",
    "The fire drill takes place on the first Tuesday of each quarter.",
    "Laptops are replaced after four years.",
    "Travel is booked through the front desk.",
]
RESULTS = {"find_city": "{person} lives in Oslo.", "get_temperature": "It is 17 degrees in {city}."}


def tool(name, description, argument):
    schema = {
        "type": "object",
        "properties": {argument: {"type": "string"}},
        "required": [argument],
    }
    return {"name": name, "description": description, "input_schema": schema}


def answer_with_citations(client, question):
    def embed(texts):
        return [
            item.embedding for item in client.embeddings.create(model=EMBEDDER, input=texts).data
        ]

    (wanted,) = embed([question])
    scores = [sum(a * b for a, b in zip(wanted, each, strict=True)) for each in embed(NOTES)]
    near = sorted(range(len(NOTES)), key=lambda index: -scores[index])[:4]
    body = {
        "model": RERANKER,
        "query": question,
        "documents": [NOTES[at] for at in near],
        "top_n": 2,
    }
    best = [
        near[each["index"]] for each in client.post("/rerank", body=body, cast_to=object)["results"]
    ]
    sources = "\n".join(f"[{at}] {NOTES[at]}" for at in best)
    prompt = (
        f"{sources}\n\n{question} Answer in one sentence, and end it with the number of your "
        "source in square brackets."
    )
    reply = client.chat.completions.create(
        model=CHAT,
        messages=[{"role": "user", "content": prompt}],
        temperature=0,
        reasoning_effort="none",
        max_tokens=60,
    )
    return best, reply.choices[0].message.content


def run_loop(client, streams):
    options = {"model": CHAT, "max_tokens": 200, "extra_body": {"temperature": 0}}
    options["metadata"] = {"user_id": f"streams: {streams}"}
    options["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    options["tools"] = [
        tool("find_city", "Gives the city where a person lives.", "person"),
        tool("get_temperature", "Gives the temperature in a city.", "city"),
    ]
    messages = [{"role": "user", "content": "How warm is it in the city where Ann lives?"}]
    calls, earlier = [], 0
    for turn in range(3):
        options["system"] = f"x-anthropic-billing-header: cc_version=2.1.9; cch={turn:05};"
        if streams:
            with client.messages.stream(messages=messages, **options) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(messages=messages, **options)
        cached, fresh = reply.usage.cache_read_input_tokens, reply.usage.input_tokens
        print(f"{streams=}: {cached} tokens cached, {fresh} not: {reply.content}", flush=True)
        # A template may spell the start of a past reply otherwise than that of the next.
        assert earlier - 8 <= cached and (turn != 0 or cached == 0)
        earlier = cached + fresh
        if reply.stop_reason != "tool_use":
            break
        call = reply.content[-1]
        calls.append((call.name, call.input))
        result = {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": RESULTS[call.name].format(**call.input),
        }
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]
    assert calls == [("find_city", {"person": "Ann"}), ("get_temperature", {"city": "Oslo"})]
    assert "17" in reply.content[-1].text


with Server(*sys.argv[1:]) as server:
    address = {"api_key": "-", "max_retries": 0, "timeout": 3600}
    direct = openai.DefaultHttpxClient(trust_env=False)
    client = openai.OpenAI(base_url=server.url + "/v1", http_client=direct, **address)
    best, text = answer_with_citations(client, "How soon do I get my money back after a trip?")
    print(best, text, flush=True)
    assert best[0] == 3 and "14" in text and re.findall(r"\[(\d)\]", text) == ["3"]
    direct = anthropic.DefaultHttpxClient(trust_env=False)
    for streams in False, True:
        run_loop(anthropic.Anthropic(base_url=server.url, http_client=direct, **address), streams)
