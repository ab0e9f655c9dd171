// The address's fragment, which holds what is shown, so that Back and a reload return to it.

export const addressed = (/** @type {string} */ name) =>
  new URLSearchParams(location.hash.slice(1)).get(name) ?? '';

export const addressOf = (/** @type {string} */ job) => `#${new URLSearchParams({ job })}`;

/** Adds no step to the history. An empty value is left out. @param {string} name @param {string} value */
export function amendAddress(name, value) {
  if (addressed(name) === value) return;
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (value) fragment.set(name, value);
  else fragment.delete(name);
  history.replaceState(null, '', `#${fragment}`);
}
