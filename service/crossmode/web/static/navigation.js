// Moving between pages. Each has an address after the #, so that it can be kept or sent.

export function go(address) {
  if (location.hash === address) refresh();
  else location.hash = address;
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
