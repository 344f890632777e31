// The server's API. Addresses are relative, so the page works behind a proxy's prefix too.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(path, key, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(body?.error?.message ?? `HTTP status ${response.status}`, response.status);
}

// Those that write text.
export async function chatModels(key) {
  const { data } = await (await call("v1/models", key)).json();
  return data.filter(({ task }) => data.length === 1 || task === "generate");
}

// Yields the chunks of a reply as they arrive.
export async function* streamChat(request, key, signal) {
  const body = JSON.stringify({ ...request, stream: true, stream_options: { include_usage: true } });
  const response = await call("v1/chat/completions", key, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read; !(read = await reader.read()).done; ) {
    const events = (unfinished + read.value).split("\n\n");
    unfinished = events.pop();
    for (const event of events) {
      if (event === "data: [DONE]") return;
      if (event.startsWith(":")) continue; // A comment keeps a silent stream alive.
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.error) throw new Refusal(chunk.error.message);
      yield chunk;
    }
  }
  throw new Refusal("the reply broke off");
}
