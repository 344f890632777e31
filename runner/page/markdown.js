// The Markdown that models write, as DOM nodes. Text only ever becomes text nodes: nothing here
// parses HTML, so a reply cannot add an element, a script or a request of its own.

// Deeper quotes, lists and emphasis stay as they were written.
const MAX_DEPTH = 8;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) node.append(child);
  return node;
}

export function copyButton(text) {
  const button = element("button", { type: "button", className: "quiet" }, "Copy");
  // Browsers offer the clipboard only to localhost and to HTTPS.
  button.hidden = !navigator.clipboard;
  button.onclick = async () => {
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  return button;
}

// Each span is bounded, so that marks which never close cost little.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[*_`|])/,
    /(?<!`)(?<ticks>`{1,4})(?<code>[^`].{0,999}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]{1,300})\]\((?<address>https?:\/\/(?:[^\s()]|\([^\s()]*\)){1,2000})\)/,
    /\*\*(?<strong>[^\s].{0,999}?)(?<!\s)\*\*(?!\*)/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,999}?)(?<![\s*_])\k<mark>(?![\w*])/,
    /~~(?<del>\S.{0,999}?)~~/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

function span({ escaped, code, label, address, strong, em, del }, depth) {
  if (escaped) return escaped;
  if (code) return element("code", {}, code);
  if (address) {
    const link = { href: address, title: address, target: "_blank", rel: "noopener noreferrer" };
    return element("a", link, inline(label, depth + 1));
  }
  return element(strong ? "strong" : em ? "em" : "del", {}, inline(strong ?? em ?? del, depth + 1));
}

function inline(text, depth = 0) {
  const nodes = [];
  let done = 0;
  for (const match of depth < MAX_DEPTH ? text.matchAll(INLINE) : []) {
    nodes.push(text.slice(done, match.index), span(match.groups, depth));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

const FENCE = /^( *)(`{3,}(?!.*`)|~{3,})\s*(\S*)/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;

const indentOf = (line) => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(indentOf(line), width));
const isBlank = (line) => !line.trim();
const cellsOf = (line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
const isTableRule = (line = "") =>
  line.includes("|") && cellsOf(line).every((cell) => /^:?-+:?$/.test(cell.trim()));

// Reads blocks from the lines, each method taking those that belong to its block.
class Blocks {
  constructor(lines, depth) {
    Object.assign(this, { lines, depth, at: 0 });
  }

  all() {
    const nodes = [];
    for (this.take(isBlank); this.at < this.lines.length; this.take(isBlank))
      nodes.push((this.reader() ?? this.paragraph).call(this));
    return nodes;
  }

  take(belongs) {
    const first = this.at;
    while (this.at < this.lines.length && belongs(this.lines[this.at])) this.at++;
    return this.lines.slice(first, this.at);
  }

  // For the block that starts here, unless that is a paragraph.
  reader() {
    const line = this.lines[this.at];
    if (FENCE.test(line)) return this.code;
    if (HEADING.test(line)) return this.heading;
    if (RULE.test(line)) return this.rule;
    if (this.depth < MAX_DEPTH && QUOTE.test(line)) return this.quote;
    if (this.depth < MAX_DEPTH && ITEM.test(line)) return this.list;
    if (line.includes("|") && isTableRule(this.lines[this.at + 1])) return this.table;
  }

  nested(lines) {
    return new Blocks(lines, this.depth + 1).all();
  }

  paragraph() {
    return element("p", {}, inline(this.take((line) => !isBlank(line) && !this.reader()).join("\n")));
  }

  code() {
    const [, indent, fence, language] = this.lines[this.at++].match(FENCE);
    const closing = new RegExp(`^ {0,${indent.length + 3}}${fence}+\\s*$`);
    const lines = this.take((line) => !closing.test(line));
    this.at++;
    const text = lines.map((line) => outdent(line, indent.length)).join("\n");
    const bar = element("div", {}, element("span", {}, language), copyButton(() => text));
    return element("div", { className: "code" }, bar, element("pre", {}, element("code", {}, text)));
  }

  heading() {
    const [, marks, text] = this.lines[this.at++].match(HEADING);
    return element(`h${Math.min(marks.length + 1, 6)}`, {}, inline(text));
  }

  rule() {
    this.at++;
    return element("hr");
  }

  quote() {
    const lines = this.take((line) => QUOTE.test(line));
    return element("blockquote", {}, this.nested(lines.map((line) => line.replace(QUOTE, ""))));
  }

  list() {
    const [, indent, start] = this.lines[this.at].match(ITEM);
    const list = start ? element("ol", { start }) : element("ul");
    for (let item; (item = this.lines[this.at]?.match(ITEM)) && !item[2] === !start; ) {
      const first = this.lines[this.at++].slice(item[0].length);
      const rest = this.take((line) => isBlank(line) || indentOf(line) > indent.length + 1);
      const lines = [first, ...rest.map((line) => outdent(line, item[0].length))];
      list.append(element("li", {}, this.nested(lines)));
    }
    return list;
  }

  table() {
    const row = (line, tag) =>
      element("tr", {}, cellsOf(line).map((cell) => element(tag, {}, inline(cell.trim()))));
    const [head, , ...body] = this.take((line) => line.includes("|"));
    const table = element("table", {}, row(head, "th"), body.map((line) => row(line, "td")));
    return element("div", { className: "table" }, table);
  }
}

export function markdown(text) {
  return new Blocks(text.split(/\r?\n/), 0).all();
}
