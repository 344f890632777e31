// The saved conversations. Each has a key of its own in the browser's storage, so that two tabs do
// not overwrite each other's. One is { id, model, changed, messages }.
const PREFIX = "ingot.chat.";

export function newChat(model, messages = []) {
  const id = Date.now().toString(36) + Math.random().toString(36).slice(2);
  return { id, model, messages };
}

export const loadChat = (id) => JSON.parse(localStorage.getItem(PREFIX + id));

// The latest first.
export function allChats() {
  const ids = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return ids.map((key) => loadChat(key.slice(PREFIX.length))).sort((a, b) => b.changed - a.changed);
}

// Throws if the storage is full.
export function saveChat(chat) {
  if (chat.messages.length)
    localStorage.setItem(PREFIX + chat.id, JSON.stringify({ ...chat, changed: Date.now() }));
}

export const deleteChat = (id) => localStorage.removeItem(PREFIX + id);

// Calls back with the id of each that another tab saves or deletes.
export function watchChats(onChange) {
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && onChange(key.slice(PREFIX.length)));
}
