"use strict";
const PAGE = 15;
const byId = (id) => document.getElementById(id);
const sentences = JSON.parse(byId("data").textContent);
const controls = byId("controls").elements;
const metricNames = [...controls.metric.options].map((option) => option.text);
let matches = [];
let first = 0;

// Strings become text nodes, so nothing in the data is ever read as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shaded(node, [, , colour]) {
  node.style.background = colour;
  return node;
}

const result = (sentence) => sentence.metrics[controls.metric.value];
const mark = (sentence, i) => (sentence.labels ? (sentence.labels[i] ? " ✓" : " ✗") : "");
const valueText = ([text, margin]) => `${text} ${margin}`.trim();

// The numbers of the edits that are of the chosen type.
const chosen = (sentence) =>
  [...sentence.edits.keys()].filter((i) => ["", sentence.edits[i][2]].includes(controls.type.value));
const read = (sentence) => chosen(sentence).filter((i) => !result(sentence).cut[i]);
const values = (sentence) => read(sentence).map((i) => result(sentence).values[i]);

const filters = {
  all: () => true,
  edited: (s) => s.edits.length > 0,
  lowers: (s) => values(s).some((value) => value < 0),
  raises: (s) => values(s).some((value) => value > 0),
  disputed: (s) => read(s).some((i) => result(s).values[i] > 0 !== s.labels[i]),
  opposed: (s) => read(s).some((i) => s.metrics.some((other) => other.values[i] * result(s).values[i] < 0)),
  cut: (s) => chosen(s).some((i) => result(s).cut[i]),
  sampled: (s) => result(s).method === "sampling",
};

const orders = {
  row: (s) => s.row,
  gain: (s) => -result(s).delta,
  loss: (s) => result(s).delta,
  best: (s) => -Math.max(-Number.MAX_VALUE, ...values(s)),
  worst: (s) => Math.min(Number.MAX_VALUE, ...values(s)),
  edits: (s) => -chosen(s).length,
};

function editChip(sentence, i) {
  const [original, correction, type] = sentence.edits[i];
  const shown = result(sentence).shown[i];
  const sides = element("span", {});
  if (original) sides.append(element("del", {}, original));
  if (correction) sides.append(element("ins", {}, correction));
  const className = type === controls.type.value ? "edit chosen" : "edit";
  const value = element("small", {}, valueText(shown) + mark(sentence, i));
  return shaded(element("span", { className, title: type }, sides, value), shown);
}

function details(sentence) {
  const number = { className: "number" };
  const head = element("tr", {},
    ...["Original", "Correction", "Type"].map((name) => element("th", {}, name)),
    ...metricNames.map((name) => element("th", number, name)));
  const rows = sentence.edits.map((edit, i) => element("tr", {},
    ...edit.map((text) => element("td", {}, text || "∅")),
    ...sentence.metrics.map(({ shown }) => shaded(element("td", number, valueText(shown[i])), shown[i]))));
  const lines = [
    `Source: ${sentence.source}`,
    `Correction: ${sentence.correction}`,
    ...sentence.metrics.flatMap(({ scores, pairs }, m) =>
      [scores, ...pairs.map((pair) => `interaction ${pair}`)].map((line) => `${metricNames[m]}: ${line}`)),
  ];
  return element("details", {},
    element("summary", {}, "Details"),
    ...lines.map((line) => element("p", {}, line)),
    rows.length ? element("table", {}, head, ...rows) : "");
}

function card(sentence) {
  const parts = sentence.segments.map((part) => (typeof part === "string" ? part : editChip(sentence, part)));
  return element("article", { className: "sentence" },
    element("header", {},
      element("b", {}, `ΔM ${result(sentence).shownDelta}`),
      element("span", { className: "soft" }, sentence.system),
      element("span", { className: "soft" }, sentence.id ? `id ${sentence.id}` : `row ${sentence.row}`)),
    element("div", { className: "text", dir: "auto" }, ...parts),
    details(sentence));
}

function draw() {
  const page = matches.slice(first, first + PAGE);
  const count = (n) => n.toLocaleString("en");
  byId("list").replaceChildren(...page.map(card));
  byId("count").textContent = page.length
    ? `${count(first + 1)}–${count(first + page.length)} of ${count(matches.length)}`
    : "No sentence matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matches.length;
}

function update() {
  const text = controls.text.value.trim().toLowerCase();
  matches = sentences
    .filter((s) => ["", s.system].includes(controls.system.value))
    .filter((s) => !controls.type.value || chosen(s).length)
    .filter((s) => `${s.source}\n${s.correction}`.toLowerCase().includes(text))
    .filter(filters[controls.show.value])
    .map((s) => [orders[controls.order.value](s), s])
    .sort(([a], [b]) => a - b)
    .map(([, s]) => s);
  first = 0;
  draw();
}

function turn(pages) {
  first += pages * PAGE;
  draw();
  byId("controls").scrollIntoView();
}

byId("controls").addEventListener("input", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
update();
