// Moving between pages. Each has an address after the #, so that it can be kept or sent.

export function go(address) {
  if (location.hash === address) refresh();
  else location.hash = address;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** A page's `signal` aborts when it is left, which may be before it has been drawn. */
export function onLeaving(signal, stop) {
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop);
}
