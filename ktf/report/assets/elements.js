// Building blocks. Text only ever enters the page as a text node or an attribute's value, never as markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child !== false) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function put(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

// Isolated, so that a name written right to left does not reorder the sentence around it.
const named = (name) => html("bdi", {}, name);
const link = (name, click) => html("button", { class: "link", title: name, click }, named(name));
const joined = (parts) => parts.map((part, i) => [i > 0 && ", ", part]);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const textCell = (...children) => html("td", {}, children);
const numberCell = (...children) => html("td", { class: "number" }, children);

function masteryChip(cell, tag = "span", attributes = {}) {
  const level = [30, WEAK_BELOW, 75].filter((edge) => cell.mastery >= edge).length;
  return html(tag, { class: `cell level${level}`, ...attributes }, `${cell.mastery}${isJudged(cell) ? "%" : "?"}`);
}

// Steps through `things` a page at a time. It calls `changed` after each step, and `shown()` gives the present page.
function pager(things, size, noun, changed, first = 0) {
  const node = html("div", { class: "pager" });
  let start = first - (first % size);

  function button(label, by) {
    const click = () => {
      start += by;
      update();
      changed();
    };
    return html("button", { "aria-label": `${label} ${noun}`, click }, label);
  }

  const [previous, next, place] = [button("Previous", -size), button("Next", size), html("span", {})];

  function update() {
    previous.disabled = start === 0;
    next.disabled = start + size >= things.length;
    place.textContent = `${number(start + 1)}–${number(Math.min(start + size, things.length))} of ${number(things.length)} ${noun}`;
  }

  if (things.length > size) node.append(previous, next, place);
  update();
  return { node, shown: () => things.slice(start, start + size) };
}

// A heading that starts with "#" is over a column of numbers.
function pagedTable(headings, things, row, size, noun, first = 0) {
  const heading = (text) => html("th", { class: text.startsWith("#") && "number" }, text.replace(/^#/, ""));
  const body = html("tbody", {});
  const draw = () => put(body, pages.shown().map(row));
  const pages = pager(things, size, noun, draw, first);
  draw();
  return things.length
    ? [html("table", { class: "list" }, html("thead", {}, html("tr", {}, headings.map(heading))), body), pages.node]
    : [];
}
