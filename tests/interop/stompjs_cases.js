// What a program on @stomp/stompjs may expect of the broker at STOMP_WEBSOCKET, whichever it is.
// Debian's ActiveMQ has no WebSocket, so without that setting a bridge leads to STOMP_PORT.
const assert = require("node:assert/strict");
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const net = require("node:net");
const { test } = require("node:test");
const { Client, Versions } = require("@stomp/stompjs");
const { WebSocket, WebSocketServer } = require("ws");

async function bridge(t) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket) => {
    const broker = net.connect(Number(process.env.STOMP_PORT), "127.0.0.1");
    socket.on("message", (bytes) => broker.write(bytes));
    socket.on("close", () => broker.end());
    broker.on("data", (bytes) => socket.send(bytes));
    broker.on("close", () => socket.close());
    broker.on("error", () => socket.terminate());
  });
  await once(server, "listening");
  t.after(() => server.close());
  return `ws://127.0.0.1:${server.address().port}`;
}

async function connect(t, options = {}) {
  const url = process.env.STOMP_WEBSOCKET || (await bridge(t));
  const client = new Client({
    webSocketFactory: () => new WebSocket(url, client.stompVersions.protocolVersions()),
    reconnectDelay: 0,
    ...options,
  });
  t.after(() => client.deactivate({ force: true }));
  await new Promise((resolve, reject) => {
    client.onConnect = resolve;
    client.onWebSocketError = reject;
    client.activate();
  });
  return client;
}

// Has `act` send a frame with a receipt, and waits for it.
function confirmed(client, act) {
  const receipt = randomUUID();
  return new Promise((resolve) => {
    client.watchForReceipt(receipt, resolve);
    act({ receipt });
  });
}

function send(client, destination, content, headers = {}) {
  const body = typeof content === "string" ? { body: content } : { binaryBody: content };
  return confirmed(client, (receipt) =>
    client.publish({ destination, ...body, headers: { ...headers, ...receipt } }),
  );
}

// Gives a function that waits for the next message.
async function subscribe(client, destination, headers = {}) {
  const arrived = [];
  const waiting = [];
  const deliver = (message) => (waiting.length ? waiting.shift()(message) : arrived.push(message));
  await confirmed(client, (receipt) =>
    client.subscribe(destination, deliver, { ...headers, ...receipt }),
  );
  return () => arrived.shift() ?? new Promise((resolve) => waiting.push(resolve));
}

const check = (name, body) => test(name, { timeout: 30000 }, body);

for (const version of ["1.0", "1.1", "1.2"]) {
  check(`${version} sends text and bytes, and acknowledges`, async (t) => {
    const client = await connect(t, { stompVersions: new Versions([version]) });
    const queue = `/queue/${randomUUID()}`;
    const bytes = Uint8Array.from({ length: 70000 }, (_, i) => i);
    assert.equal(client.connectedVersion, version);
    const next = await subscribe(client, queue, { ack: "client", "activemq.prefetchSize": "1" });
    await send(client, queue, "thé");
    await send(client, queue, bytes);
    const first = await next();
    assert.equal(first.body, "thé");
    first.ack();
    assert.deepEqual((await next()).binaryBody, bytes);
  });
}

check(
  "a colon, a newline and a backslash round-trip, in a frame that comes in pieces",
  async (t) => {
    const client = await connect(t, { splitLargeFrames: true, maxWebSocketChunkSize: 7 });
    const queue = `/queue/${randomUUID()}`;
    const next = await subscribe(client, queue);
    await send(client, queue, "x", { odd: "a:b\nc\\d" });
    assert.equal((await next()).headers.odd, "a:b\nc\\d");
  },
);

check("a topic has wildcards and a selector", async (t) => {
  const [reader, writer] = [await connect(t), await connect(t)];
  const topic = `/topic/${randomUUID()}`;
  const next = await subscribe(reader, `${topic}.*`, { selector: "price > 10.0" });
  for (const price of ["9", "10.50"]) await send(writer, `${topic}.tea`, price, { price });
  const { headers } = await next();
  assert.deepEqual([headers.price, headers.destination], ["10.50", `${topic}.tea`]);
});

check("only a committed transaction sends", async (t) => {
  const client = await connect(t);
  const queue = `/queue/${randomUUID()}`;
  const next = await subscribe(client, queue);
  for (const end of ["abort", "commit"]) {
    const transaction = client.begin();
    await send(client, queue, end, { transaction: transaction.id });
    transaction[end]();
  }
  assert.equal((await next()).body, "commit");
});

check("what a lost client held comes again", async (t) => {
  const [first, second] = [await connect(t), await connect(t)];
  const queue = `/queue/${randomUUID()}`;
  await send(first, queue, "job");
  await (
    await subscribe(first, queue, { ack: "client-individual" })
  )();
  first.forceDisconnect();
  const again = await (await subscribe(second, queue))();
  assert.deepEqual([again.body, again.headers.redelivered], ["job", "true"]);
});
