// Calls the service, with the admin's token.

const GIVE_UP_SECONDS = 15;
const TOKEN = /^[\x21-\x7e]+$/; // a header cannot carry more, and no token has more

export class Unauthorized extends Error {}

// `status` is 0 if no answer came.
const failure = (message, status) => Object.assign(new Error(message), { status });

export const token = () => sessionStorage.getItem("token") ?? "";
export const hasToken = () => TOKEN.test(token());
export const forgetToken = () => sessionStorage.removeItem("token");
export const banditPath = (name) => `bandits/${encodeURIComponent(name)}`;

export function setToken(token) {
  if (!TOKEN.test(token)) throw new Error("That is not a token: it may have only ASCII characters, without spaces.");
  sessionStorage.setItem("token", token);
}

export async function call(path, method = "GET", body = undefined) {
  const signedIn = hasToken();
  const headers = signedIn ? { Authorization: `Bearer ${token()}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const signal = AbortSignal.timeout(1000 * GIVE_UP_SECONDS);
  let response, answer;
  try {
    response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
    answer = await response.json();
  } catch {
    if (!response || response.ok) throw failure("The service is not answering.", 0);
  }
  if (response.ok) return answer;
  if (response.status === 401) throw new Unauthorized(signedIn ? "That token is wrong." : "");
  if (response.status === 403 && signedIn) throw new Unauthorized("That is not the admin token.");
  throw failure(answer?.detail ?? `The service is not answering (status ${response.status}).`, response.status);
}
