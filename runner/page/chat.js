// The conversation and its controls. The browser keeps the conversations. Only the tab keeps the
// settings, since the API key is among them.
import { Refusal, chatModels, streamChat } from "./client.js";
import { addressOf, contentOf, picture } from "./images.js";
import { element } from "./markdown.js";
import { allChats, deleteChat, loadChat, newChat, saveChat, watchChats } from "./store.js";
import { assistantTurn, fitHeight, submitOnEnter, userTurn } from "./turns.js";

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
const fields = page.settings.elements;
const tab = JSON.parse(sessionStorage.getItem("ingot")) ?? { settings: {} };
// A tab of an earlier release has the messages themselves.
let chat = loadChat(tab.chat) ?? newChat(tab.model, tab.messages);
// There while a reply is being written.
let writing = null;
// The pictures of the next turn.
let attached = [];
// The names of the models that take pictures.
let sighted = [];

function saveTab() {
  const settings = Object.fromEntries(new FormData(page.settings));
  sessionStorage.setItem("ingot", JSON.stringify({ chat: chat.id, model: chat.model, settings }));
}

function save() {
  saveTab();
  try {
    saveChat(chat);
  } catch {
    showText("This conversation is not saved, since the browser's storage is full. Delete some others.");
  }
  showList();
}

function requestFor(history) {
  const system = fields.system.value ? [{ role: "system", content: fields.system.value }] : [];
  const request = { messages: [...system, ...history.map((each) => ({ role: each.role, content: contentOf(each) }))] };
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

function showChats(isOpen) {
  page.chats.hidden = !isOpen;
  page.history.ariaExpanded = isOpen;
}

const isNarrow = () => matchMedia("(max-width: 50rem)").matches;

function showText(problem) {
  page.problem.hidden = !problem;
  page.problem.textContent = problem;
}

function showProblem(error) {
  if (error?.status === 401) {
    showText("This server needs its API key. Enter it in the settings.");
    showSettings(true);
    fields.key.focus();
  } else {
    const lead = error instanceof Refusal ? "The server says" : "The server cannot be reached";
    showText(error ? `${lead}: ${error.message}` : "");
  }
}

function scrollToEnd() {
  page.scroller.scrollTop = page.scroller.scrollHeight;
}

// Adds a message to the page. For a reply, it returns the function that shows its changes.
function show(message, index) {
  if (message.role === "user") {
    page.messages.append(userTurn(message, (text) => edit(index, text)));
    return;
  }
  const { node, update } = assistantTurn(message, regenerate);
  page.messages.append(node);
  return () => {
    const { scrollHeight, scrollTop, clientHeight } = page.scroller;
    update();
    // A reader who has scrolled up stays there.
    if (scrollHeight - scrollTop - clientHeight < 40) scrollToEnd();
  };
}

function showList() {
  const items = allChats().map(({ id, messages }) => {
    const title = messages[0].content.trim().slice(0, 80) || "Image";
    const link = element("button", { className: "title", title, ariaCurrent: id === chat.id }, title);
    const remove = element("button", { className: "quiet", ariaLabel: `Delete ${title}` }, "×");
    link.onclick = () => {
      open(loadChat(id));
      if (isNarrow()) showChats(false);
    };
    remove.onclick = () => {
      if (!confirm(`Delete “${title}”?`)) return;
      deleteChat(id);
      open(id === chat.id ? newChat(chat.model) : chat);
    };
    return element("li", {}, link, remove);
  });
  page.list.replaceChildren(...items);
}

// The conversation keeps its model if the server has that, and otherwise takes the one on show.
function showModel() {
  if ([...page.choice.options].some(({ value }) => value === chat.model)) page.choice.value = chat.model;
  chat.model = page.choice.value || chat.model;
  page.attach.hidden = !sighted.includes(chat.model);
  page.model.textContent = page.choice.value || "Ingot";
  document.title = page.choice.value ? `${page.choice.value} · Ingot` : "Ingot";
}

function open(other) {
  chat = other;
  page.messages.replaceChildren();
  chat.messages.forEach(show);
  scrollToEnd();
  showModel();
  showList();
  saveTab();
}

async function findModels() {
  const models = await chatModels(fields.key.value);
  const names = models.map(({ id }) => id);
  sighted = models.filter(({ images }) => images).map(({ id }) => id);
  if (!names.length) throw new Refusal("none of its models writes text");
  page.choice.replaceChildren(...names.map((name) => element("option", { value: name }, name)));
  page.choice.hidden = names.length < 2;
  document.body.classList.toggle("several", names.length > 1);
  showModel();
}

function setWriting(controller) {
  writing = controller;
  page.send.hidden = page.clear.disabled = page.choice.disabled = page.chats.inert = Boolean(writing);
  page.stop.hidden = !writing;
  document.body.classList.toggle("writing", Boolean(writing));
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

// Shows `next`, with a reply to its messages. If the server gives nothing, the conversation is as it
// was, and the result is false.
async function reply(next) {
  const earlier = chat;
  const request = requestFor(next.messages);
  const message = { role: "assistant", content: "", reasoning: "", tokens: 0, seconds: 0, model: next.model };
  open(next);
  const update = show(message);
  scrollToEnd();
  showProblem(null);
  setWriting(new AbortController());
  try {
    if (!page.choice.value) await findModels();
    request.model = chat.model;
    message.ending = await receive(message, streamChat(request, fields.key.value, writing.signal), update);
  } catch (error) {
    message.ending = writing.signal.aborted ? "stopped" : "failed";
    if (message.ending === "failed") showProblem(error);
  }
  setWriting(null);
  if (message.ending === "failed" && message.tokens === 0) {
    open(earlier);
    return false;
  }
  update();
  chat.messages.push(message);
  save();
  return true;
}

function isReady() {
  if (!page.settings.checkValidity()) showSettings(true);
  return !writing && page.settings.reportValidity();
}

function regenerate() {
  if (isReady()) reply({ ...chat, messages: chat.messages.slice(0, -1) });
}

// What the server would not take goes back into the box, before what has been typed since.
async function send(next) {
  const { content, images = [] } = next.messages.at(-1);
  if (await reply(next)) return;
  setDraft([content, page.draft.value].filter(Boolean).join("\n"));
  setAttached([...images, ...attached]);
}

// A turn before the last starts a conversation of its own, so that the later ones are not lost.
function edit(index, content) {
  if (!isReady()) return;
  const messages = [...chat.messages.slice(0, index), { ...chat.messages[index], content }];
  const isLast = chat.messages.findLastIndex(({ role }) => role === "user") === index;
  send(isLast ? { ...chat, messages } : newChat(chat.model, messages));
}

function setDraft(text) {
  page.draft.value = text;
  fitHeight(page.draft);
}

function setAttached(images) {
  attached = images;
  const remover = (src, index) => {
    const onclick = () => setAttached(attached.toSpliced(index, 1));
    return element("button", { type: "button", title: "Remove", ariaLabel: "Remove the image", onclick }, picture(src));
  };
  page.attached.replaceChildren(...attached.map(remover));
}

async function attach(files) {
  showText(page.attach.hidden ? "This model takes no images." : "");
  for (const file of page.attach.hidden ? [] : [...files]) {
    try {
      const address = await addressOf(file);
      setAttached([...attached, address]);
    } catch {
      showText(`${file.name} is no picture that this browser can read.`);
    }
  }
}

page.composer.onsubmit = (event) => {
  event.preventDefault();
  const content = page.draft.value;
  if (!(content.trim() || attached.length) || !isReady()) return;
  const turn = { role: "user", content, ...(attached.length && { images: attached }) };
  setDraft("");
  setAttached([]);
  page.draft.focus();
  send({ ...chat, messages: [...chat.messages, turn] });
};
// Text that is copied from a document comes with a picture of itself, which is not wanted.
page.draft.onpaste = ({ clipboardData: { files, types } }) =>
  void (files.length && !types.includes("text/plain") && attach(files));
document.ondragover = (event) => void (event.dataTransfer.types.includes("Files") && event.preventDefault());
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach(event.dataTransfer.files);
};
page.attach.onclick = () => page.files.click();
page.files.onchange = () => attach(page.files.files).then(() => (page.files.value = ""));
page.draft.oninput = () => fitHeight(page.draft);
page.draft.onkeydown = submitOnEnter;
page.stop.onclick = () => writing.abort();
page.clear.onclick = () => {
  open(newChat(chat.model));
  showProblem(null);
  if (isNarrow()) showChats(false);
  page.draft.focus();
};
page.choice.onchange = () => {
  chat.model = page.choice.value;
  showModel();
  save();
};
// On a narrow screen each of the two panels covers the conversation.
page.history.onclick = () => {
  showChats(page.chats.hidden);
  if (isNarrow()) showSettings(false);
};
page.toggle.onclick = () => {
  showSettings(page.settings.hidden);
  if (isNarrow()) showChats(false);
};
matchMedia("(max-width: 50rem)").onchange = ({ matches }) => showChats(!matches);
page.settings.onchange = saveTab;
page.settings.onsubmit = (event) => event.preventDefault();
fields.key.onchange = () => findModels().then(() => showProblem(null), showProblem);
watchChats((id) => (id === chat.id && !writing ? open(loadChat(id) ?? chat) : showList()));

for (const [name, value] of Object.entries(tab.settings)) if (fields[name]) fields[name].value = value;
showChats(!isNarrow());
open(chat);
if (tab.messages) save();
fields.key.onchange();
