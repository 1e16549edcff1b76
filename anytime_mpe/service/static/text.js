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

/** Rounding never makes an exact probability look certain or impossible. */
export function percent(probability, isEstimate = false) {
  if (probability == null) return "–";
  if (probability > 0 && probability < 1e-4) return isEstimate ? "≈ 0%" : "<0.01%";
  if (!isEstimate && probability >= 0.9995 && probability < 1 - 1e-12) return ">99.9%";
  const digits = probability > 0 && probability < 0.001 ? 2 : 1;
  return `${about(isEstimate)}${(100 * probability).toFixed(digits).replace(/^(0|100)\.0$/, "$1")}%`;
}

/** With many faults every joint diagnosis is improbable, so small numbers keep their digits. */
export function chance(probability, isEstimate = false) {
  if (!(probability > 0 && probability < 1e-4)) return percent(probability, isEstimate);
  return about(isEstimate) + powerOfTen(Math.log10(probability));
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
