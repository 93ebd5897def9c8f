// Calls to the REST API. A failure is thrown as a Problem.

export class Problem extends Error {
  constructor({ detail, errors = [] }) {
    super(detail);
    this.errors = errors;
  }
}

const unreachable = () =>
  new Problem({ detail: "The service did not answer. Check that it is running, and try again." });

function refusal(url, status, problem) {
  if (status === 401 && url !== "/session") dispatchEvent(new Event("signedout"));
  return new Problem({ detail: `The service answered with status ${status}.`, ...problem });
}

/** A template tag that escapes each value: path`/v1/jobs/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(url, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${url}?${new URLSearchParams(given)}` : url;
}

export const get = (url, query = {}) => send("GET", withQuery(url, query));
export const post = (url, body) => send("POST", url, body);
export const remove = (url) => send("DELETE", url);

/** The items of every page of a list. */
export async function getAll(url, query = {}) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(url, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** A download that may be refused for a reason worth showing, which a link could not do. */
export async function getFile(url) {
  const answer = await fetch(url).catch(() => Promise.reject(unreachable()));
  if (!answer.ok) throw refusal(url, answer.status, await answer.json().catch(() => null));
  const [, name] = answer.headers.get("Content-Disposition").match(/([^"']+)"?$/);
  return new File([await answer.blob()], decodeURIComponent(name));
}

/** `body` is a FormData, or anything else to send as JSON. Unlike fetch, this reports progress. */
export function send(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    request.setRequestHeader("Accept", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      if (request.status < 400) return resolve(request.response);
      reject(refusal(url, request.status, request.response));
    };
    if (body === undefined || body instanceof FormData) return request.send(body);
    request.setRequestHeader("Content-Type", "application/json");
    request.send(JSON.stringify(body));
  });
}

/** Wraps an async function, so that a slow answer never arrives after that of a later call. */
export function latestOnly(ask) {
  let calls = 0;
  return (...values) => {
    const call = ++calls;
    return new Promise((resolve, reject) => {
      const ifLatest = (settle) => (outcome) => call === calls && settle(outcome);
      ask(...values).then(ifLatest(resolve), ifLatest(reject));
    });
  };
}
