// Finding variables and states by the words that are typed.

const STATES_OFFERED = 8;
const NUMBER = String.raw`[-+−–]?[.,]?\d[\d.,]*(?:\s\d{3}(?!\d)[\d.,]*)*(?:e[-+−]?\d+)?`;
// A name, a number, and perhaps a unit. With no blank before it, the number is part of the name.
const MEASUREMENT = new RegExp(
  String.raw`^(.*?)[\s=:]+(${NUMBER}(?:\s*[^\d\s.,][^\s]*(?:\s[cf])?)?)$`,
  "i",
);
const DENIAL = /^(no|not|none|absent|false|negative)$/;
const TAKEN = "\0"; // in a name, in place of what a typed word has matched

// What a typed word, and then all of them together, add to a rank.
const [INSIDE, START, WHOLE] = [1, 2, 4];
const DENIED = 3;
const MEASURED = 5; // "10" is a reading before it is "10 to 20", but not if a state has that name
const [EVERY_WORD, IN_FULL, LETTER_FOR_LETTER] = [0.75, 1.5, 1000];

const indexes = new WeakMap();

const wordsOf = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[−–]/g, "-")
    .split(/[\s_=*:;"“”]+|,(?!\d)/)
    .filter(Boolean);

/** A variable or a state has its own name and a display name. */
function spellings(...given) {
  const names = [...new Set(given)];
  return { names, texts: names.map((name) => wordsOf(name).join(" ")) };
}

function indexOf(model) {
  if (!indexes.has(model)) {
    const entry = (variable) => ({
      variable,
      ...spellings(variable.label, variable.name),
      states: variable.states.map((name, at) => spellings(variable.state_labels[at], name)),
    });
    indexes.set(model, [...model.variables.values()].map(entry));
  }
  return indexes.get(model);
}

/** How well `word` fits at this place in a name. A number never matches part of another. */
function fitAt(text, word, at) {
  const [before, after] = [text.slice(0, at), text.slice(at + word.length)];
  if (/^[.,]?\d/.test(word) && /(\d[.,]?|(^|[ ([])-)$/.test(before)) return 0;
  if (/\d$/.test(word) && /^[.,]?\d/.test(after)) return 0;
  if (/[\p{L}\p{N}\0]$/u.test(before)) return INSIDE;
  return /^[\p{L}\p{N}\0]/u.test(after) ? START : WHOLE;
}

/** -Infinity unless each word has a place of its own in the name. */
function fitText(words, text) {
  let [total, rest] = [0, text];
  for (const word of words) {
    let [best, place] = [0, 0];
    for (let at = rest.indexOf(word); at >= 0; at = rest.indexOf(word, at + 1)) {
      const quality = fitAt(rest, word, at);
      if (quality > best) [best, place] = [quality, at];
    }
    if (!best) return -Infinity;
    total += best;
    rest = rest.slice(0, place) + TAKEN + rest.slice(place + word.length);
  }
  if (words.join(" ") === text) return total + IN_FULL;
  return total + (rest.split(" ").every((word) => word.includes(TAKEN)) ? EVERY_WORD : 0);
}

const fit = (words, { texts }) =>
  words.length ? Math.max(...texts.map((text) => fitText(words, text))) : 0;

/** Before a variable, as in "no flow", a denial means one, and is not the start of "normal". */
function fitDenial(words, state) {
  if (state.texts.includes(words.join(" "))) return fit(words, state);
  return words.length === 1 && state.texts.some((text) => DENIAL.test(text)) ? DENIED : -Infinity;
}

/** Each way to read the words: the variable and then the state, or the other way round. */
function readings(words) {
  return words.flatMap((_, at) => {
    const [first, last] = [words.slice(0, at), words.slice(at)];
    const forward = { name: first, state: last, fitState: fit };
    const fitState = ["no", "not"].includes(words[0]) ? fitDenial : fit;
    return at ? [forward, { name: last, state: first, fitState }] : [forward];
  });
}

function isSpelledOut(typed, variable, state) {
  const follows = (rest) =>
    state.names.some(
      (name) => rest.endsWith(name) && /^[\s=:]+$/.test(rest.slice(0, -name.length)),
    );
  return variable.names.some((name) => typed.startsWith(name) && follows(typed.slice(name.length)));
}

/** A number within a state's name may be either end of a band, so it does not settle the state. */
const settles = (words, state) =>
  words.some((word) => /\p{L}/u.test(word)) || state.texts.includes(words.join(" "));

function stateOption(entry, at, typed, ways) {
  const state = entry.states[at];
  const option = { variable: entry.variable, state: entry.variable.states[at], rank: -Infinity };
  if (isSpelledOut(typed, entry, state))
    return { ...option, rank: LETTER_FOR_LETTER, isSure: true };
  for (const way of ways) {
    const rank = way.nameFit + way.fitState(way.state, state);
    if (rank > option.rank) Object.assign(option, { rank, isSure: settles(way.state, state) });
  }
  return option;
}

export function matchingVariables(model, typed) {
  const words = wordsOf(typed);
  return indexOf(model)
    .filter((entry) => fit(words, entry) > -Infinity)
    .map(({ variable }) => variable);
}

/**
 * `options`, best first: `{variable, state}`, `{variable, measured}`, or `{variable}` to choose.
 * `isClear` says whether the first is the only one that the words can mean.
 */
export function matchingFindings(model, text) {
  const [typed, index] = [text.trim(), indexOf(model)];
  const words = wordsOf(typed);
  const allWays = readings(words);
  const [, head = "", measured] = MEASUREMENT.exec(typed) ?? [];
  const headWords = wordsOf(head);
  // In "temp 2", the number may belong to the name "Temperature 2".
  const upToNumber = words.slice(0, headWords.length + 1);
  const isReading = headWords.length > 0 && index.every((entry) => fit(upToNumber, entry) < 0);
  const options = [];
  for (const entry of index) {
    const { variable, states } = entry;
    const ways = allWays
      .map((way) => ({ ...way, nameFit: fit(way.name, entry) }))
      .filter((way) => way.nameFit > -Infinity);
    const before = headWords.length ? fit(headWords, entry) : -Infinity;
    if (variable.intervals) {
      options.push({ variable, measured, rank: before + MEASURED * isReading, isSure: isReading });
    }
    // A variable that takes no number still offers its states.
    const named = Math.max(fit(words, entry), variable.intervals ? -Infinity : before);
    states.forEach((_, at) => {
      const option = stateOption(entry, at, typed, ways);
      if (option.rank > named) options.push(option);
      else if (states.length <= STATES_OFFERED) {
        options.push({ ...option, rank: named, isSure: false });
      }
    });
    if (states.length > 2 || variable.intervals) options.push({ variable, rank: named });
  }
  const found = options.filter(({ rank }) => rank > -Infinity);
  found.sort((one, other) => other.rank - one.rank);
  const [first, second] = found;
  const isClear = Boolean(first) && first.isSure !== false && !(second?.rank === first.rank);
  return { options: found, isClear };
}
