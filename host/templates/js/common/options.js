/**
 * @typedef {{ type: string, description: string, default?: unknown }} Rule
 * @typedef {{ type: "object", properties: Record<string, Rule>, required?: string[], additionalProperties: false }} Schema
 */

/**
 * Reads a config entry: fills in defaults, and refuses a missing key or a value of the wrong type.
 * @param {string} text
 * @param {Schema} schema
 * @returns {Record<string, any>}
 */
export function read(text, schema) {
  const given = JSON.parse(text);
  const problems = [];
  for (const [key, rule] of Object.entries(schema.properties)) {
    if (Object.hasOwn(given, key)) {
      if (typeOf(given[key]) !== rule.type) problems.push({ key, message: `must be of type ${rule.type}` });
    } else if (schema.required?.includes(key)) {
      problems.push({ key, message: "is required" });
    } else {
      given[key] = rule.default;
    }
  }
  // What a function throws is the error of its WIT result.
  if (problems.length > 0) throw problems;
  return given;
}

/** @param {unknown} value */
function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}
