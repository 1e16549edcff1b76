// Requests to the service's public routes.

import { keep, recall } from "./storage.js";
import { update } from "./store.js";

const IN_LINK = /[#?&]token=([^#&\s]*)/;

let token = recall("token");

/** `status` is 0 if the service could not be reached. */
class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get isPassing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export const lost = () => new Refusal(0, "The service can't be reached.");

/** `text` is the token, or the link that the service printed. */
export function useToken(text) {
  const linked = IN_LINK.exec(text)?.[1].replaceAll("+", "%2B");
  const given = linked ? new URLSearchParams(`token=${linked}`).get("token") : text.trim();
  token = given.replace(/[^!-~]/g, "?"); // a header takes only ASCII, as does a token
  keep("token", token);
}

/** Returns whether the page's address had a token. It is removed, lest it be bookmarked. */
export function takeTokenFromAddress() {
  if (!IN_LINK.test(location.href)) return false;
  useToken(location.href);
  history.replaceState(null, "", location.pathname);
  return true;
}

/** The path is taken from the page's own, so that a proxy may add a prefix. */
export async function send(method, path, body, signal) {
  const sent = token;
  const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
  if (body && !(body instanceof Blob)) body = JSON.stringify(body);
  const response = await fetch(`.${path}`, { method, headers, body, signal }).catch(() => {
    throw lost();
  });
  if (response.ok) return response;
  if (response.status === 401 && sent === token) update({ needsToken: sent ? "refused" : "none" });
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(response.status, refusal.detail ?? `The service answered ${response.status}.`);
}

export async function call(...request) {
  return (await send(...request)).json().catch(() => {
    throw lost();
  });
}

/** As `call`, but a service that stays silent for so many seconds counts as lost. */
export function callWithin(seconds, method, path, body) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * seconds);
  return call(method, path, body, patience.signal).finally(() => clearTimeout(timer));
}

/** A query's answers. `EventSource` could not send the token. */
export async function* answersOf(id, signal) {
  const response = await send("GET", `/queries/${id}/events`, undefined, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    const latest = lines.findLast((line) => line.startsWith("data: "));
    if (latest) yield JSON.parse(latest.slice("data: ".length));
  }
}
