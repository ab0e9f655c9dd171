// What the reader has chosen to see of a batch. It is kept in the address, so that Back, a reload
// and the way back from a run all come to the same rows. The fragment belongs to a run's page.

export const batchView = () => new URLSearchParams(location.search);

/** This address, with some choices changed. An empty one is dropped. @param {Record<string, string>} changes */
export function batchAddress(changes) {
  const view = batchView();
  for (const [name, value] of Object.entries(changes)) {
    if (value) view.set(name, value);
    else view.delete(name);
  }
  return `${location.pathname}${view.size ? `?${view}` : ''}`;
}

/** The names of up to two attempts. */
export const batchPicks = () => (batchView().get('pick') ?? '').split(' ').filter(Boolean).slice(-2);
