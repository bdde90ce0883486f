// Converts between an object's JSON Schema and the editor's rows. Keywords that a row has no control for are carried along unchanged.

const SHAPES = {
  string: { type: "string" },
  number: { type: "number" },
  integer: { type: "integer" },
  boolean: { type: "boolean" },
  strings: { type: "array", items: { type: "string" } },
  numbers: { type: "array", items: { type: "number" } },
};

const isObject = (value) => value?.constructor === Object;
const splitChoices = (text) => [...new Set(text.split(/[,，]/).map((choice) => choice.trim()).filter(Boolean))];
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// The schema and its rows, or null where rows would misrepresent it.
export function parse(text) {
  if (!text.trim()) return { schema: {}, rows: [] };
  let schema;
  try {
    schema = JSON.parse(text);
  } catch {
    return null;
  }
  if (!isObject(schema) || (schema.type ?? "object") !== "object") return null;
  if (["$ref", "anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema)) return null;
  const { properties = {}, required = [] } = schema;
  if (!isObject(properties) || !Object.values(properties).every(isObject)) return null;
  if (!Array.isArray(required) || !required.every((name) => Object.hasOwn(properties, name))) return null;
  const rows = Object.entries(properties).map(([name, original]) => {
    const type = typeOf(original);
    const choices = type === "choice" ? original.enum.join(", ") : "";
    return { name, type, choices, description: original.description ?? "", required: required.includes(name), original };
  });
  return { schema, rows };
}

export function write(schema, rows) {
  const { type, properties, required, ...others } = schema;
  const used = rows.filter((row) => row.name.trim() || row.description.trim());
  if (!used.length && !Object.keys(others).length) return "";
  // Joined by hand: an object would move numeric names and drop a repeated one, which the server must see.
  const fields = used.map((row) => `    ${JSON.stringify(row.name.trim())}: ${JSON.stringify(fieldOf(row))}`);
  const needed = [...new Set(used.filter((row) => row.required).map((row) => row.name.trim()))];
  const rest = Object.entries({ ...(needed.length && { required: needed }), ...others });
  const lines = [
    '  "type": "object"',
    `  "properties": {\n${fields.join(",\n")}\n  }`,
    ...rest.map(([keyword, value]) => `  ${JSON.stringify(keyword)}: ${JSON.stringify(value)}`),
  ];
  return `{\n${lines.join(",\n")}\n}`;
}

function typeOf(field) {
  if ("enum" in field) {
    const fits = field.type === "string" && Array.isArray(field.enum);
    return fits && same(splitChoices(field.enum.join(",")), field.enum) ? "choice" : "other";
  }
  const matches = ([, shape]) => shape.type === field.type && same(shape.items, field.items);
  return Object.entries(SHAPES).find(matches)?.[0] ?? "other";
}

function fieldOf({ type, choices, description, original }) {
  // A keyword such as minimum or pattern belongs to the field's type, so it is dropped when the type changes.
  const field = { ...(original && typeOf(original) === type ? original : (SHAPES[type] ?? SHAPES.string)) };
  if (type === "choice") field.enum = splitChoices(choices);
  if (type === "choice" && !field.enum.length) delete field.enum;
  // A text input drops line breaks, which must not count as an edit.
  const untouched = original?.description?.replace?.(/[\r\n]/g, "") === description;
  field.description = untouched ? original.description : description.trim() || undefined;
  return field;
}
