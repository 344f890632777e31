// The conversation and its controls. The tab keeps them, and the settings, through a reload.
import { Refusal, modelName, streamChat } from "./client.js";
import { copyButton, element, markdown } from "./markdown.js";

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
const fields = page.settings.elements;

const saved = JSON.parse(sessionStorage.getItem("ingot")) ?? { messages: [], settings: {} };
const { messages } = saved;
// There while a reply is being written.
let writing = null;

function save() {
  const settings = Object.fromEntries(new FormData(page.settings));
  sessionStorage.setItem("ingot", JSON.stringify({ messages, settings }));
}

function requestFor(history) {
  const system = fields.system.value ? [{ role: "system", content: fields.system.value }] : [];
  const request = { messages: [...system, ...history.map(({ role, content }) => ({ role, content }))] };
  for (const field of fields)
    if (field.type === "number" && field.value) request[field.name] = field.valueAsNumber;
  if (fields.reasoning.value)
    request.chat_template_kwargs = { enable_thinking: fields.reasoning.value === "on" };
  return request;
}

function showSettings(isOpen) {
  page.settings.hidden = !isOpen;
  page.toggle.ariaExpanded = isOpen;
}

function showProblem(error) {
  page.problem.hidden = !error;
  if (error?.status === 401) {
    page.problem.textContent = "This server needs its API key. Enter it in the settings.";
    showSettings(true);
    fields.key.focus();
  } else if (error) {
    const lead = error instanceof Refusal ? "The server says" : "The server cannot be reached";
    page.problem.textContent = `${lead}: ${error.message}`;
  }
}

function speedOf({ tokens, seconds, ending }) {
  const parts = tokens ? [tokens === 1 ? "1 token" : `${tokens} tokens`] : [];
  // The clock starts at the first token, so that the prompt's time is left out.
  if (seconds > 0) parts.push(`${((tokens - 1) / seconds).toFixed(1)} tokens/s`);
  return [...parts, ending].filter(Boolean).join(" · ");
}

// Adds a message to the page, and returns the function that shows its changes.
function show(message) {
  if (message.role === "user") {
    page.messages.append(element("article", { className: "user" }, message.content));
    return;
  }
  const summary = element("summary");
  const reasoning = element("div", { className: "reasoning" });
  const fold = element("details", {}, summary, reasoning);
  const answer = element("div", { className: "answer" });
  const speed = element("span", { className: "speed" });
  const again = element("button", { className: "quiet again", onclick: regenerate }, "Regenerate");
  const footer = element("footer", {}, speed, copyButton(() => message.content), again);
  const article = element("article", { className: "assistant" }, fold, answer, footer);
  page.messages.append(article);
  const update = () => {
    const { scrollHeight, scrollTop, clientHeight } = page.scroller;
    const isBusy = message.ending === undefined;
    article.classList.toggle("busy", isBusy);
    article.ariaBusy = isBusy;
    fold.hidden = !message.reasoning.trim();
    summary.textContent = isBusy && !message.content ? "Reasoning…" : "Reasoning";
    reasoning.textContent = message.reasoning.trim();
    answer.replaceChildren(...markdown(message.content));
    speed.textContent = speedOf(message);
    // A reader who has scrolled up stays there.
    if (scrollHeight - scrollTop - clientHeight < 40) scrollToEnd();
  };
  update();
  return update;
}

function scrollToEnd() {
  page.scroller.scrollTop = page.scroller.scrollHeight;
}

function dropLast() {
  page.messages.lastChild.remove();
  return messages.pop();
}

function setWriting(controller) {
  writing = controller;
  page.send.hidden = page.clear.disabled = Boolean(writing);
  page.stop.hidden = !writing;
}

async function receive(message, chunks, update) {
  let start;
  let frame = 0;
  let ending = "";
  for await (const { choices, usage } of chunks) {
    const { content, reasoning_content: reasoning } = choices[0]?.delta ?? {};
    if (content || reasoning) {
      message.content += content ?? "";
      message.reasoning += reasoning ?? "";
      message.tokens++;
      start ??= performance.now();
      message.seconds = message.tokens > 1 ? (performance.now() - start) / 1000 : 0;
    }
    if (usage) message.tokens = usage.completion_tokens;
    if (choices[0]?.finish_reason === "length") ending = "out of tokens";
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(update);
  }
  return ending;
}

// False if the server gave nothing, and then the conversation is as it was.
async function reply() {
  const request = requestFor(messages);
  const message = { role: "assistant", content: "", reasoning: "", tokens: 0, seconds: 0 };
  messages.push(message);
  const update = show(message);
  scrollToEnd();
  showProblem(null);
  setWriting(new AbortController());
  try {
    request.model = await modelName(fields.key.value);
    message.ending = await receive(message, streamChat(request, fields.key.value, writing.signal), update);
  } catch (error) {
    message.ending = writing.signal.aborted ? "stopped" : "failed";
    if (message.ending === "failed") showProblem(error);
  }
  setWriting(null);
  update();
  const hasReply = message.ending !== "failed" || message.tokens > 0;
  if (!hasReply) dropLast();
  return hasReply;
}

function hasValidSettings() {
  if (!page.settings.checkValidity()) showSettings(true);
  return page.settings.reportValidity();
}

async function regenerate() {
  if (writing || !hasValidSettings()) return;
  const earlier = dropLast();
  if (!(await reply())) {
    messages.push(earlier);
    show(earlier);
  }
  save();
}

function setDraft(text) {
  page.draft.value = text;
  fitDraft();
}

function fitDraft() {
  page.draft.style.height = "auto";
  page.draft.style.height = `${page.draft.scrollHeight}px`;
}

async function showModel() {
  try {
    page.model.textContent = await modelName(fields.key.value);
    document.title = `${page.model.textContent} · Ingot`;
    showProblem(null);
  } catch (error) {
    showProblem(error);
  }
}

page.composer.onsubmit = async (event) => {
  event.preventDefault();
  if (writing || !page.draft.value.trim() || !hasValidSettings()) return;
  messages.push({ role: "user", content: page.draft.value });
  show(messages.at(-1));
  setDraft("");
  page.draft.focus();
  if (!(await reply())) setDraft([dropLast().content, page.draft.value].filter(Boolean).join("\n"));
  save();
};
page.draft.oninput = fitDraft;
page.draft.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  page.composer.requestSubmit();
};
page.stop.onclick = () => writing.abort();
page.clear.onclick = () => {
  while (messages.length) dropLast();
  showProblem(null);
  save();
  page.draft.focus();
};
page.toggle.onclick = () => showSettings(page.settings.hidden);
page.settings.onchange = () => writing || save();
page.settings.onsubmit = (event) => event.preventDefault();
fields.key.onchange = showModel;

for (const [name, value] of Object.entries(saved.settings)) if (fields[name]) fields[name].value = value;
messages.forEach(show);
scrollToEnd();
showModel();
