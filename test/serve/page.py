"""Usage: page.py

Drives the chat page in Chromium. The model recites the script whose letter ends the message.
"""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import scripted
from harness import TIMEOUT, Server, wait_until
from playwright.sync_api import expect, sync_playwright

KEY = "Authorization: Bearer k\r\n"
CODE = '#include <a.h>\n\n\\(y\\) **z** "&amp;"'
MARKUP = (
    '<b>x</b> <img src="/x" onerror="document.title=1"> [a](javascript:alert(1)) snake_case_word'
)
MARKDOWN = [
    "# Title\n**bold *both*** `<i>` 2 * 3 * 4\n\n",
    "3. one\n   - inner\n4. ![pic](https://far.example/p.png)\n\n> quoted\n\n",
    "| a | b |\n|---|--:|\n| 1 | 2 |\n",
]
scripted.SCRIPTS = {
    "A": ["<think>", "Let me <i>see</i>.", "</think>", MARKUP, "\n``", "`cpp\n", CODE, "\n```"],
    "M": MARKDOWN,
    "W": ["x" * 300, "\n```\n" + "y" * 300],
    "Q": ["Short", " reply."],
}


def export():
    folder = Path("reciter")
    folder.mkdir()
    scripted.write_reciter(folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 262144}))
    subprocess.check_call(["ingot", "export", folder, "--target", "native", "-o", "reciter.so"])
    shutil.copy("reciter.so", "twin.so")
    for fixture, name in ("encoders/bert", "bert.so"), ("vision/idefics3", "sees.so"):
        model = scripted.FIXTURES / fixture
        subprocess.check_call(["ingot", "export", model, "--target", "native", "-o", name])


def say(text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")
    return page.locator(".assistant").last


def finished(text):
    count = page.locator(".assistant").count()
    reply = say(text)
    expect(page.locator(".assistant:not(.busy)")).to_have_count(count + 1)
    return reply


def button(name, within=None):
    return (within or page).get_by_role("button", name=name, exact=True)


def last_request():
    return [request for request in requests if request.method == "POST"][-1].post_data_json


def check_key():
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_label("API key").fill("k")
    page.get_by_label("Temperature").focus()
    expect(page.get_by_label("Model").locator("option")).to_have_text(["reciter", "twin", "sees"])
    expect(page.get_by_role("alert")).to_be_hidden()


def check_that_text_stays_text():
    reply = finished("<u>Hi</u> A")
    assert page.locator(".user").text_content() == "<u>Hi</u> A"
    assert reply.locator(".answer p").text_content() == MARKUP
    assert reply.locator("pre").text_content() == CODE
    assert page.locator("#messages :is(b, i, u, img, a, em, strong)").count() == 0
    button("Copy", reply.locator(".code")).click()
    expect(button("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == CODE

    expect(reply.locator(".reasoning")).to_be_hidden()
    reply.get_by_text("Reasoning").click()
    expect(reply.get_by_text("Let me <i>see</i>.")).to_be_visible()
    expect(reply.locator(".speed")).to_have_text(re.compile(r"^8 tokens( · [\d.]+ tokens/s)?$"))


def check_markdown():
    answer = finished("M").locator(".answer")
    for selector, text in {
        "h2": ["Title"],
        "strong > em": ["both"],
        "p > code": ["<i>"],
        "em": ["both"],
        "ol[start='3'] > li > ul > li": ["inner"],
        "ol > li + li a[href='https://far.example/p.png']": ["pic"],
        "blockquote": ["quoted"],
        "th, td": ["a", "b", "1", "2"],
        "img": [],
    }.items():
        assert answer.locator(selector).all_text_contents() == text, selector


def check_settings_and_regenerate():
    button("New chat").click()
    page.get_by_label("System prompt").fill("Be brief.")
    page.get_by_label("Temperature").fill("0")
    page.get_by_label("Most tokens").fill("1")
    page.locator("[name=reasoning]").select_option("Off")
    reply = finished("Q")
    expect(reply).to_contain_text("out of tokens")
    sent = last_request()
    assert [message["content"] for message in sent["messages"]] == ["Be brief.", "Q"]
    assert (sent["temperature"], sent["chat_template_kwargs"]) == (0, {"enable_thinking": False})
    assert "top_p" not in sent

    page.get_by_label("Most tokens").fill("")
    button("Regenerate").click()
    expect(page.locator(".assistant:not(.busy) .answer")).to_have_text(["Short reply."])
    assert last_request()["messages"] == sent["messages"]
    finished("Again Q")
    assert last_request()["messages"][2] == {"role": "assistant", "content": "Short reply."}
    page.reload()
    expect(page.locator(".answer")).to_have_text(["Short reply."] * 2)
    button("Settings").click()
    expect(page.get_by_label("System prompt")).to_have_value("Be brief.")


def check_refusal_loses_nothing():
    page.get_by_label("System prompt").fill("Too long. " * 30_000)
    say("Kept Q")
    expect(page.get_by_role("alert")).to_contain_text("maximum context length")
    expect(page.get_by_label("Message")).to_have_value("Kept Q")
    button("Regenerate").click()
    expect(page.locator(".assistant:not(.busy)")).to_have_count(2)
    expect(page.locator(".user")).to_have_count(2)
    page.get_by_label("System prompt").fill("Be brief.")


def check_stop():
    """No script follows this letter, and the model then repeats one token without end."""
    speed = say("?").locator(".speed")
    expect(speed).to_contain_text("tokens/s")
    assert server.metrics(KEY)["requests"] == 1
    button("Stop").click()
    expect(speed).to_contain_text("stopped")
    wait_until(lambda: server.metrics(KEY)["requests"] == 0)
    button("New chat").click()


def titles():
    return page.locator("#list .title")


def check_choice_of_model():
    finished("First Q")
    page.get_by_label("Model").select_option("twin")
    finished("Second Q")
    assert last_request()["model"] == "twin" and len(last_request()["messages"]) == 4
    expect(page.locator(".author")).to_have_text(["reciter", "twin"])


def resend(index, text):
    button("Edit").nth(index).click()
    page.get_by_label("Edited turn").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".assistant:not(.busy)")).to_have_count(index + 1)
    expect(page.locator(".user").last).to_have_text(text)


def check_editing():
    saved = titles().count()
    button("Edit").last.click()
    page.keyboard.press("Escape")
    expect(page.locator(".user")).to_have_text(["First Q", "Second Q"])
    resend(1, "Other Q")
    assert [each["content"] for each in last_request()["messages"][1::2]] == ["First Q", "Other Q"]
    expect(titles()).to_have_count(saved)
    # An earlier turn starts a conversation of its own, and the first keeps its later turns.
    resend(0, "<b>Forked</b> Q")
    expect(titles()).to_have_count(saved + 1)
    button("First Q").click()
    expect(page.locator(".user")).to_have_text(["First Q", "Other Q"])


def check_saved_conversations():
    other = page.context.new_page()
    other.goto(server.url)
    button("First Q", other).click()
    expect(other.locator(".user")).to_have_text(["First Q", "Other Q"])
    expect(other.get_by_label("API key")).to_have_value("")
    finished("Third Q")
    expect(other.locator(".user")).to_have_count(3)
    other.close()

    saved = titles().count()
    page.once("dialog", lambda dialog: dialog.accept())
    button("Delete <b>Forked</b> Q").click()
    page.reload()
    expect(titles()).to_have_count(saved - 1)
    expect(page.locator(".user")).to_have_count(3)
    expect(page.get_by_label("Model")).to_have_value("twin")
    page.screenshot(path="wide.png")


def check_images():
    """A pasted picture reaches the model, is saved with its turn, and stays through an edit."""
    paste = """async (draft, data) => {
      const clipboardData = new DataTransfer();
      const bytes = Uint8Array.from(atob(data), (each) => each.charCodeAt(0));
      clipboardData.items.add(new File([bytes], "a.png", { type: "image/png" }));
      draft.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    data = base64.b64encode((scripted.FIXTURES / "images/wide.png").read_bytes()).decode()
    button("New chat").click()
    page.get_by_label("Message").evaluate(paste, data)
    expect(page.get_by_role("alert")).to_contain_text("takes no images")
    page.get_by_label("Model").select_option("sees")
    page.get_by_label("Message").evaluate(paste, data)
    expect(button("Remove the image")).to_have_count(1)
    finished("What?")
    page.reload()
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 61)
    expect(button("Image")).to_be_visible()
    resend(0, "Why?")
    image, text = last_request()["messages"][-1]["content"]
    assert (image["image_url"]["url"], text["text"]) == (f"data:image/png;base64,{data}", "Why?")
    page.screenshot(path="image.png")
    page.get_by_label("Model").select_option("twin")
    button("First Q").click()


def check_narrow():
    page.set_viewport_size({"width": 340, "height": 600})
    finished("W")
    for selector in "html", "#scroller":
        assert page.locator(selector).evaluate("node => node.scrollWidth") <= 340
    expect(button("Send")).to_be_in_viewport(ratio=1)
    page.screenshot(path="narrow.png")
    button("Chats").click()
    page.screenshot(path="narrow-chats.png")
    button("<u>Hi</u> A").click()
    expect(page.locator("#chats")).to_be_hidden()
    expect(page.locator(".user").first).to_have_text("<u>Hi</u> A")


export()
expect.set_options(timeout=TIMEOUT * 1000)
with (
    Server(
        "reciter.so",
        "twin.so",
        "bert.so",
        "sees.so",
        "--threads",
        1,
        "--kv-memory",
        "128MiB",
        "--api-key",
        "k",
    ) as server,
    sync_playwright() as playwright,
):
    # The browser can resolve no name, so nothing that it does leaves this machine.
    alone = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=alone)
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    page.set_default_timeout(TIMEOUT * 1000)
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "status of 40" in line.text or faults.append(line.text))
    page.goto(server.url)
    check_key()
    check_that_text_stays_text()
    check_markdown()
    check_settings_and_regenerate()
    check_refusal_loses_nothing()
    check_stop()
    check_choice_of_model()
    check_editing()
    check_saved_conversations()
    check_images()
    check_narrow()
    assert not faults, faults
    assert all(request.url.startswith((server.url + "/", "data:image/")) for request in requests)
