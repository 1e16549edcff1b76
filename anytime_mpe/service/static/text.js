// Numbers and lists as text.

const about = (isEstimate) => (isEstimate ? "≈ " : "");
const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

export const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
export const some = (texts, most = 3, separator = ", ") =>
  texts.slice(0, most).join(separator) +
  (texts.length > most ? ` and ${(texts.length - most).toLocaleString("en")} more` : "");
export const duration = (seconds) =>
  seconds < 1 ? `${Math.max(1, Math.round(1000 * seconds))} ms` : `${+seconds.toFixed(1)} s`;

/** `10 ** exponent`, even where a float can't hold it. */
export function powerOfTen(exponent) {
  if (Math.abs(exponent) < 4) return figure(10 ** exponent);
  let whole = Math.floor(exponent);
  let digits = +(10 ** (exponent - whole)).toFixed(1);
  if (digits === 10) [digits, whole] = [1, whole + 1];
  return `${digits}·10${String(whole)
    .replace("-", "⁻")
    .replace(/\d/g, (at) => SUPERSCRIPTS[at])}`;
}

const SMALL = 1e-5;

/** Of a percentage, as in `report/chances.py`: the wider the interval, the fewer. */
const decimalsOf = ([low, high]) =>
  Math.max(0, -Math.floor(Math.log10(Math.max(50 * (high - low), 0.001))));

function estimated(probability, decimals) {
  const whole = 100 * 10 ** decimals;
  const steps = Math.round(probability * whole);
  const shown = ((100 * Math.min(Math.max(steps, 1), whole - 1)) / whole).toFixed(decimals);
  return `${about(true)}${steps < 1 ? "<" : steps >= whole ? ">" : ""}${shown}%`;
}

/** The probability of a fault or a diagnosis, with as many digits as its interval allows. */
export function percentWithin({ probability, interval }, exactly = percent) {
  if (!interval || interval[0] === interval[1]) return exactly(probability);
  return interval[1] < SMALL ? chance(probability, true) : estimated(probability, decimalsOf(interval));
}

/** An estimate's 95% interval, rounded outward. An exact probability has none. */
export function intervalWords({ interval }) {
  if (!interval || interval[0] === interval[1]) return "";
  const [low, high] = interval;
  if (high < SMALL) return `under ${powerOfTen(Math.ceil(Math.log10(Math.max(high, 1e-300))))}`;
  const decimals = decimalsOf(interval);
  const whole = 100 * 10 ** decimals;
  const [first, last] = [Math.floor(low * whole + 1e-9), Math.ceil(high * whole - 1e-9)];
  const [start, end] = [first, last].map((steps) => ((100 * steps) / whole).toFixed(decimals));
  if (last >= whole) return first ? `over ${start}%` : "any value";
  return first ? `${start} to ${end}%` : `under ${end}%`;
}

/** Rounding never makes a probability look certain or impossible, and no estimate is either. */
export function percent(probability, isEstimate = false) {
  if (probability == null) return "–";
  if (isEstimate) return estimated(probability, 0);
  if (probability > 0 && probability < 1e-4) return "<0.01%";
  if (probability >= 0.9995 && probability < 1 - 1e-12) return ">99.9%";
  const digits = probability > 0 && probability < 0.001 ? 2 : 1;
  return `${(100 * probability).toFixed(digits).replace(/^(0|100)\.0$/, "$1")}%`;
}

/** With many faults every joint diagnosis is improbable, so small numbers keep their digits. */
export function chance(probability, isEstimate = false) {
  if (!(probability > 0 && probability < 1e-4)) return percent(probability, isEstimate);
  const shown = isEstimate ? +probability.toPrecision(1) : probability;
  return about(isEstimate) + powerOfTen(Math.log10(shown));
}

export const times = (factor, isEstimate) =>
  timesByBits(factor == null ? null : Math.log2(factor), isEstimate);

/** A factor by its log2, since a float may not hold the factor itself. */
export function timesByBits(bits, isEstimate = false) {
  if (bits == null) return "–";
  if (bits === -Infinity) return `↓ to ${about(isEstimate)}0`;
  const size = powerOfTen(Math.abs(bits) * Math.log10(2));
  if (size === "1") return `${about(isEstimate)}same`;
  return `${bits < 0 ? "↓" : "↑"} ${about(isEstimate)}${size}×`;
}

export function interval([low, high]) {
  if (low === high) return low === null ? "any value" : `${low}`;
  if (low === null) return `up to ${high}`;
  return high === null ? `from ${low}` : `${low} to ${high}`;
}
