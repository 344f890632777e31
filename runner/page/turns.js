// The messages of a conversation, as the page shows them.
import { picture } from "./images.js";
import { copyButton, element, markdown } from "./markdown.js";

export function fitHeight(area) {
  area.style.height = "auto";
  area.style.height = `${area.scrollHeight}px`;
}

// Enter sends, and Shift-Enter starts a line.
export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

// `onEdit` gets the new text.
export function userTurn(message, onEdit) {
  const text = element("article", { className: "user" }, ...(message.images ?? []).map(picture), message.content);
  const edit = element("button", { className: "quiet edit" }, "Edit");
  const turn = element("div", { className: "turn" }, text, edit);
  edit.onclick = () => {
    const area = element("textarea", { value: message.content, rows: 1, ariaLabel: "Edited turn" });
    const cancel = element("button", { type: "button" }, "Cancel");
    const form = element("form", {}, area, cancel, element("button", { className: "primary" }, "Resend"));
    cancel.onclick = () => {
      turn.replaceChildren(text, edit);
      edit.focus();
    };
    area.oninput = () => fitHeight(area);
    area.onkeydown = (event) => (event.key === "Escape" ? cancel.click() : submitOnEnter(event));
    form.onsubmit = (event) => {
      event.preventDefault();
      if (area.value.trim()) onEdit(area.value);
    };
    turn.replaceChildren(form);
    fitHeight(area);
    area.focus();
  };
  return turn;
}

function speedOf({ tokens, seconds, ending }) {
  const parts = tokens ? [tokens === 1 ? "1 token" : `${tokens} tokens`] : [];
  // The clock starts at the first token, so that the prompt's time is left out.
  if (seconds > 0) parts.push(`${((tokens - 1) / seconds).toFixed(1)} tokens/s`);
  return [...parts, ending].filter(Boolean).join(" · ");
}

// Gives the node, and the function that shows the message's changes.
export function assistantTurn(message, onRegenerate) {
  const summary = element("summary");
  const reasoning = element("div", { className: "reasoning" });
  const fold = element("details", {}, summary, reasoning);
  const answer = element("div", { className: "answer" });
  const author = element("span", { className: "author" }, message.model ?? "");
  const speed = element("span", { className: "speed" });
  const again = element("button", { className: "quiet again", onclick: onRegenerate }, "Regenerate");
  const footer = element("footer", {}, author, speed, copyButton(() => message.content), again);
  const node = element("article", { className: "assistant" }, fold, answer, footer);
  const update = () => {
    const isBusy = message.ending === undefined;
    node.classList.toggle("busy", isBusy);
    node.ariaBusy = isBusy;
    fold.hidden = !message.reasoning.trim();
    summary.textContent = isBusy && !message.content ? "Reasoning…" : "Reasoning";
    reasoning.textContent = message.reasoning.trim();
    answer.replaceChildren(...markdown(message.content));
    speed.textContent = speedOf(message);
  };
  update();
  return { node, update };
}
