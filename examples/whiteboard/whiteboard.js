// A board that every window shares, through one topic.
//
// The board is two sets that only grow: the figures that have been drawn, and the ids of those that
// have been erased. So news may come twice or in any order, and a window that joins or returns
// catches up by swapping all that it knows with the others.

import { connect } from "./stomp.js";

const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

const EVERYBODY = "whiteboard";
const ME = `whiteboard.${randomId()}`;
const IS_A_WINDOW = /^whiteboard\.[\d-]+$/; // so its name can go in a header as it is

const board = document.querySelector("svg");
const controls = document.querySelector("form").elements;
const drawn = new Map();
const erased = new Set();

const OUTLINES = {
  pen: (points) => `M${points[0]} L${points.join(" ")}`,
  rectangle: ([[x1, y1], [x2, y2]]) => `M${x1},${y1} H${x2} V${y2} H${x1} Z`,
  ellipse: ([[x1, y1], [x2, y2]]) => {
    const arc = `A${Math.abs(x2 - x1) / 2},${Math.abs(y2 - y1) / 2} 0 0 0`;
    const middle = (y1 + y2) / 2;
    return `M${x1},${middle} ${arc} ${x2},${middle} ${arc} ${x1},${middle}`;
  },
};

function paint({ id, shape, colour, points }) {
  const path = board.getElementById(id) ?? document.createElementNS(board.namespaceURI, "path");
  path.id = id;
  path.setAttribute("d", OUTLINES[shape](points));
  path.setAttribute("stroke", colour);
  board.append(path);
}

function learn(news) {
  for (const id of news.erased ?? []) {
    erased.add(id);
    if (drawn.delete(id)) board.getElementById(id).remove();
  }
  for (const figure of news.drawn ?? []) {
    if (erased.has(figure.id) || drawn.has(figure.id)) continue;
    paint(figure);
    drawn.set(figure.id, figure);
  }
}

const everything = () => ({ drawn: [...drawn.values()], erased: [...erased] });

const nodes = new URLSearchParams(location.search).getAll("node");
const urls = (nodes.length ? nodes : ["127.0.0.1:8080"]).map((node) => `ws://${node}/ws`);
const publish = connect(urls, [EVERYBODY, ME], {
  onReady() {
    controls.state.value = "Connected";
    publish(EVERYBODY, { ...everything(), newcomer: ME });
  },
  onMessage(news) {
    learn(news);
    if (IS_A_WINDOW.test(news.newcomer) && news.newcomer !== ME)
      publish(news.newcomer, everything());
  },
  onLost(cause) {
    controls.state.value = `Trying again: ${cause}`;
  },
});

function share(news) {
  learn(news);
  publish(EVERYBODY, news);
}

function pointOf({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(board.getScreenCTM().inverse());
  return [Math.round(x), Math.round(y)];
}

let sketch = null;

board.addEventListener("pointerdown", (event) => {
  if (sketch || event.button !== 0) return;
  const points = [pointOf(event), pointOf(event)];
  sketch = { id: randomId(), shape: controls.shape.value, colour: controls.colour.value, points };
  board.setPointerCapture(event.pointerId);
});

board.addEventListener("pointermove", (event) => {
  if (!board.hasPointerCapture(event.pointerId)) return;
  if (sketch.shape !== "pen") sketch.points.pop();
  sketch.points.push(pointOf(event));
  paint(sketch);
});

board.addEventListener("lostpointercapture", () => {
  share({ drawn: [sketch] });
  sketch = null;
});

controls.clear.addEventListener("click", () => share({ erased: [...drawn.keys()] }));
