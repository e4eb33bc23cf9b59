// As much of STOMP 1.2 as the whiteboard needs: JSON on topics, over a WebSocket that reconnects.

const RETRY_MS = 500;

// The headers that are sent here have nothing in them to escape.
function frame(command, headers, body = "") {
  const lines = Object.entries(headers).map(([name, value]) => `${name}:${value}\n`);
  return `${command}\n${lines.join("")}\n${body}\0`;
}

// The node sends each frame as one WebSocket message.
function parse(text) {
  const end = text.indexOf("\n\n");
  const [command, ...headers] = text.slice(0, end).trim().split("\n");
  return { command, headers, body: text.slice(end + 2, text.lastIndexOf("\0")) };
}

// Subscribes to the topics at one address after another, until one serves. Returns a function that
// publishes, and that drops what it is given while there is no connection. `onReady` also follows
// a gap, as after a change of leader.
export function connect(urls, topics, { onReady, onMessage, onLost }) {
  let ready = null;

  function dial(attempt) {
    const url = urls[attempt % urls.length];
    const socket = new WebSocket(url, "v12.stomp");
    let cause = `${url} does not answer, or does not allow ${location.origin}`;

    socket.binaryType = "arraybuffer";
    socket.onopen = () =>
      socket.send(frame("CONNECT", { "accept-version": "1.2", host: "muster" }));
    socket.onmessage = ({ data }) => {
      const { command, headers, body } = parse(
        typeof data === "string" ? data : new TextDecoder().decode(data),
      );
      if (command === "CONNECTED") {
        topics.forEach((topic, id) =>
          socket.send(frame("SUBSCRIBE", { id, destination: `/topic/${topic}`, receipt: id })),
        );
      } else if (command === "RECEIPT" && headers.includes(`receipt-id:${topics.length - 1}`)) {
        ready = socket;
        onReady();
      } else if (command === "MESSAGE") {
        if (headers.some((header) => header.startsWith("muster-missed:"))) onReady();
        onMessage(JSON.parse(body));
      } else if (command === "ERROR") {
        cause = body;
      }
    };
    socket.onclose = () => {
      ready = null;
      onLost(cause);
      setTimeout(dial, RETRY_MS, attempt + 1);
    };
  }

  dial(0);
  return (topic, value) =>
    ready?.send(
      frame("SEND", { destination: `/topic/${topic}`, persistent: false }, JSON.stringify(value)),
    );
}
