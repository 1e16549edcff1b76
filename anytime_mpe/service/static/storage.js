// The browser's storage: that of the tab, or the lasting one.

const VERSION = 1;
const place = (isLasting) => (isLasting ? localStorage : sessionStorage);

export function recall(key, isLasting = false) {
  try {
    const stored = JSON.parse(place(isLasting).getItem(`anytime-mpe ${key}`));
    return stored?.version === VERSION ? stored.value : null;
  } catch {
    return null;
  }
}

/** Returns whether the browser had room. */
export function keep(key, value, isLasting = false) {
  try {
    place(isLasting).removeItem(`anytime-mpe ${key}`); // what is outdated must not come back
    if (value === null) return true;
    place(isLasting).setItem(`anytime-mpe ${key}`, JSON.stringify({ version: VERSION, value }));
    return true;
  } catch {
    return false;
  }
}
