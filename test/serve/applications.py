"""Usage: applications.py MODEL.so

What applications do with a real model: a loop in which the second call needs the first one's
result, and an answer in the shape of a Pydantic model.
"""

import json
import sys

import openai
import pydantic
from harness import Server
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI

QUESTION = "How warm is it in the city where Ann lives?"
# Otherwise this model makes both calls at once, and guesses the city.
IN_TURN = {"parallel_tool_calls": False}
PERSON = "Ann is 31 years old. Give her name and age as JSON."


class Person(pydantic.BaseModel):
    name: str
    age: int


def find_city(person: str) -> str:
    """Gives the city where a person lives."""
    return f"{person} lives in Oslo."


def get_temperature(city: str) -> str:
    """Gives the temperature in a city."""
    return f"It is 17 degrees in {city}."


FUNCTIONS = {function.__name__: function for function in (find_city, get_temperature)}
TOOLS = [convert_to_openai_tool(function) for function in FUNCTIONS.values()]


def chat_turns(streams):
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        options = common | IN_TURN | {"messages": messages, "tools": TOOLS}
        if streams:
            with client.chat.completions.stream(**options) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**options).choices[0].message
        calls = message.tool_calls or []
        results = yield (
            message.content,
            [(c.function.name, json.loads(c.function.arguments)) for c in calls],
        )
        messages.append(message)
        for call, result in zip(calls, results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses_turns(streams):
    items = [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function"} | tool["function"] for tool in TOOLS]
    while True:
        if streams:
            with client.responses.stream(input=items, tools=tools, **common, **IN_TURN) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(input=items, tools=tools, **common, **IN_TURN)
        calls = [item for item in response.output if item.type == "function_call"]
        results = yield response.output_text, [(c.name, json.loads(c.arguments)) for c in calls]
        items += response.output
        for call, result in zip(calls, results, strict=True):
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )


def langchain_turns(streams):
    messages, model = (
        [HumanMessage(QUESTION)],
        langchain.bind_tools(list(FUNCTIONS.values()), **IN_TURN),
    )
    while True:
        first, *rest = model.stream(messages) if streams else [model.invoke(messages)]
        message = sum(rest, first)
        results = yield message.content, [(c["name"], c["args"]) for c in message.tool_calls]
        messages.append(message)
        for call, result in zip(message.tool_calls, results, strict=True):
            messages.append(ToolMessage(result, tool_call_id=call["id"]))


def run_loop(turns, streams):
    conversation, made, results = turns(streams), [], None
    for _ in range(3):
        text, calls = conversation.send(results)
        made += calls
        if not (results := [FUNCTIONS[name](**arguments) for name, arguments in calls]):
            break
    print(f"{turns.__name__}, {streams=}: {made} -> {text!r}", flush=True)
    assert made == [("find_city", {"person": "Ann"}), ("get_temperature", {"city": "Oslo"})]
    assert "17" in text


def check_person(name, person):
    print(f"{name}: {person!r}", flush=True)
    assert person == Person(name="Ann", age=31)


with Server(sys.argv[1], "--kv-memory", "1GiB", *sys.argv[2:]) as server:
    address = {"base_url": server.url + "/v1", "api_key": "-", "max_retries": 0, "timeout": 3600}
    address["http_client"] = openai.DefaultHttpxClient(trust_env=False)
    brief = {"chat_template_kwargs": {"enable_thinking": False}}
    common = {"model": "m", "temperature": 0, "extra_body": brief}
    client, langchain = openai.OpenAI(**address), ChatOpenAI(**address, **common)
    for turns in chat_turns, responses_turns, langchain_turns:
        for streams in False, True:
            run_loop(turns, streams)

    asked = [{"role": "user", "content": PERSON}]
    answer = client.chat.completions.parse(messages=asked, response_format=Person, **common)
    check_person("chat", answer.choices[0].message.parsed)
    check_person(
        "responses",
        client.responses.parse(input=PERSON, text_format=Person, **common).output_parsed,
    )
    for method in "json_schema", "function_calling":
        check_person(
            f"LangChain, {method}",
            langchain.with_structured_output(Person, method=method).invoke(PERSON),
        )
