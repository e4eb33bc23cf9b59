// The overview: figures, charts, and the spaces.

import { chart } from "./chart.js";
import { button, card, empty, field, form, h, heading, link, update } from "./dom.js";
import { live, table } from "./lists.js";
import { onStatus, status } from "./node.js";
import { bytes, count, duration, number, several, stored } from "./text.js";

const SPANS = [
  ["1m", 60000],
  ["5m", 300000],
  ["15m", 900000],
];
let spanMs = SPANS[0][1];

const tile = (label, value, ...detail) =>
  h("div.card.tile", h("dt", label), h("dd", h("strong", value), h("span", detail)));

function tiles(whole) {
  if (!whole)
    return ["Stored", "Clients", "Memory", "Disk"].map((label) => tile(label, "–", "\u00a0"));
  const limit = whole.max_memory_bytes;
  return [
    tile("Stored", number(whole.tuples), "tuples and messages"),
    tile("Clients", number(whole.connections), `with ${several(whole.waiting, "open wait")}`),
    tile("Memory", bytes(whole.memory_bytes), `of ${bytes(limit)}`),
    whole.durable
      ? tile("Disk", bytes(whole.disk_bytes), `after ${several(whole.syncs, "sync")}`)
      : tile("Disk", "None", "lost on a restart"),
  ];
}

const SPACE_COLUMNS = [
  ["Space", ({ name }) => link("search", { space: name }, stored(name)), "wide"],
  ["Ready", ({ ready }) => count(ready), "figure"],
  ["Held", ({ held }) => count(held), "figure"],
  ["Delayed", ({ delayed }) => count(delayed), "figure"],
  [
    "Dead",
    ({ name, dead }) => (dead ? link("dead", { space: name }, count(dead, "alarm")) : count(0)),
    "figure",
  ],
  ["Size", (space) => bytes(space.bytes), "figure"],
];

function spaceTable(rows) {
  if (!rows.length)
    return empty(
      "No tuples yet",
      "A space is listed while it has some.",
      "muster write job 17 kind=c",
    );
  return table(
    SPACE_COLUMNS,
    rows.sort((a, b) => a.name.localeCompare(b.name)),
  );
}

export function overviewPage(_, signal) {
  const about = h("span");
  const figures = h("dl.tiles");
  const charts = [
    chart("Per second", [
      ["writes", "Writes", "blue"],
      ["takes", "Takes", "green"],
      ["published", "Published", "violet"],
    ]),
    chart("Depth", [
      ["ready", "Ready", "blue"],
      ["held", "Held", "green"],
      ["delayed", "Delayed", "amber"],
      ["dead", "Dead", "red"],
    ]),
  ];
  const spans = SPANS.map(([label, ms]) => button(label, () => draw(ms)));

  function draw(ms) {
    const { node, whole, samples } = status;
    spanMs = ms;
    spans.forEach((each, i) => (each.ariaPressed = SPANS[i][1] === ms));
    about.textContent = node
      ? `Muster ${node.version}, up for ${duration(node.uptime_ms)}.`
      : "\u00a0";
    if (node?.nodes) about.append(" The figures are the leader’s.");
    update(figures, tiles(whole));
    charts.forEach((each) => each.show(samples, ms));
  }
  onStatus(signal, () => draw(spanMs));

  return [
    heading(
      "Overview",
      about,
      h("div.choice", { role: "group", "aria-label": "Time shown" }, spans),
    ),
    figures,
    h(
      "div.charts",
      charts.map(({ element }) => element),
    ),
    card("Spaces", null, live(signal, "spaces", {}, spaceTable)),
  ];
}

export function spacesPage({ filter }, signal) {
  const nothing = empty("No such space", "None that has tuples has this in its name.");
  return [
    heading("Spaces", "Each space that has tuples, and how they stand."),
    form("spaces", "Filter", field("Name contains", "filter", filter, "")),
    card(
      "Spaces",
      null,
      live(signal, "spaces", { filter }, (rows) =>
        filter && !rows.length ? nothing : spaceTable(rows),
      ),
    ),
  ];
}
