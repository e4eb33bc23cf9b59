// Asking the node, and keeping what it has lately said about itself.

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;
const KEPT_MS = 15 * 60 * 1000;

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

// The page's own address may have a password in it, which fetch would refuse.
export async function request(path, parameters, options) {
  const url = new URL(`api/${path}${query(parameters)}`, location.origin + location.pathname);
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The node does not answer.");
  });
  if (answer.ok) return answer;
  throw Object.assign(new Error((await answer.text()).trim()), { status: answer.status });
}

export const ask = async (path, parameters = {}, options = {}) =>
  (await request(path, parameters, options)).json();

export const change = (path, parameters) => ask(path, parameters, { method: "POST" });

export const pause = (ms = EVERY_MS) => new Promise((done) => setTimeout(done, ms));

// Runs `work` once a second, never twice at once, while the page is in sight.
export async function repeat(signal, work) {
  for (let first = true; !signal.aborted; first = false) {
    const rested = pause();
    if (first || !document.hidden) await work();
    await rested;
  }
}

// `node` has this node's statistics, and `whole` the leader's, or null while there is none.
export const status = { node: null, whole: null, failure: null, samples: [] };

const changes = new EventTarget();

export function onStatus(signal, listener) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

let previous = null;

// A counter starts anew with its node, so a rate needs two readings from the same run.
function sample(whole) {
  const time = Date.now();
  const seconds = previous && whole ? (whole.uptime_ms - previous.uptime_ms) / 1000 : 0;
  const joined = seconds > 0 && whole.epoch === previous.epoch;
  const rate = (name) => (joined ? (whole[name] - previous[name]) / seconds : null);

  status.samples.push({
    time,
    writes: rate("writes"),
    takes: rate("takes"),
    published: rate("published"),
    ready: whole?.ready,
    held: whole?.held,
    delayed: whole?.delayed,
    dead: whole?.dead,
  });
  status.samples = status.samples.filter((each) => each.time > time - KEPT_MS);
  previous = whole;
}

export async function followStatus() {
  for (;;) {
    const rested = pause();
    try {
      const { node, leader } = await ask(
        "status",
        {},
        { signal: AbortSignal.timeout(PATIENCE_MS) },
      );
      const serves = node.role === "single" || node.role === "leader";
      Object.assign(status, { node, whole: leader ?? (serves ? node : null), failure: null });
    } catch (failure) {
      Object.assign(status, { whole: null, failure });
    }
    sample(status.whole);
    changes.dispatchEvent(new Event("change"));
    await rested;
  }
}
