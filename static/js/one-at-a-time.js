/**
 * Wrap a function that loads a part of the page, so that calls made while it runs are merged into one more.
 * Each request is then built from the page's current state. htmx's own queue would send outdated parameters.
 */
export function oneAtATime(load) {
  let isLoading = false;
  let isStale = false;
  return async () => {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    try {
      while (isStale) {
        isStale = false;
        await load();
      }
    } finally {
      isLoading = false;
    }
  };
}
