// Calls to the service, with this tab's key.

const ROLES = { write: ["agent", "admin"], analyse: ["analyst", "admin"], admin: ["admin"] };

export const session = { tenant: null, role: null };

export async function signIn(key) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not an API key.");
  Object.assign(session, await send("whoami", key, {}));
  sessionStorage.setItem("key", key);
}

/** Reloading leaves nothing of the tenant in the page. */
export function signOut(reason = "") {
  sessionStorage.clear();
  sessionStorage.setItem("reason", reason);
  location.reload();
}

export const can = (right) => session.role === "operator" || ROLES[right].includes(session.role);

export const needs = (right, what = "This") => `${what} needs an ${ROLES[right].join(" or ")} key.`;

export async function call(path, body = {}) {
  try {
    const request = { method: "POST", body: JSON.stringify(body) };
    return await send(path, sessionStorage.getItem("key"), request);
  } catch (error) {
    if (error.status === 401) signOut("The key is no longer valid. Sign in with another.");
    throw error;
  }
}

export async function* pages(path, body) {
  for (let offset = 0; offset !== null;) {
    const page = await call(`${path}?limit=1000&offset=${offset}`, body);
    yield page.items;
    offset = page.next_offset;
  }
}

export async function all(path, body) {
  const items = [];
  for await (const page of pages(path, body)) items.push(...page);
  return items;
}

async function send(path, key, request) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const reply = await fetch(`v1/${path}`, { ...request, headers }).catch(() => {
    throw new Error("Cannot reach the server.");
  });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => null); // a proxy's error is not JSON
  const message = body?.error?.message ?? `The server answered ${reply.status}.`;
  throw Object.assign(new Error(message), { status: reply.status });
}
