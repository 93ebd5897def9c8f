// The service's description of itself, from which the forms and the API reference are drawn.

import { get } from "./api.js";

export const description = await get("/openapi.json");

export const referenceName = (schema) => schema.$ref?.split("/").pop();

/** The schema with its reference followed, and without the choice of null. */
export function resolve(schema) {
  const { $ref, ...own } = schema;
  if ($ref) return resolve({ ...description.components.schemas[referenceName(schema)], ...own });
  const { anyOf, ...rest } = own;
  if (!anyOf) return own;
  const choices = anyOf.filter((choice) => choice.type !== "null").map(resolve);
  return choices.length === 1 ? { ...choices[0], ...rest } : { ...rest, anyOf: choices };
}

export const namedSchema = (name) => resolve(description.components.schemas[name]);

export function bodySchema(path) {
  const { content } = description.paths[path].post.requestBody;
  return resolve(Object.values(content)[0].schema);
}

/** The members of a discriminated union, by the value of their tag. */
export function members({ oneOf, discriminator }) {
  const tagOf = (member) => member.properties[discriminator.propertyName].const;
  return new Map(oneOf.map(resolve).map((member) => [tagOf(member), member]));
}

/** The query parameters of a GET, as the schema of one object. */
export function querySchema(path) {
  const call = structuredClone(description.paths[path].get);
  const inQuery = call.parameters.filter((parameter) => parameter.in === "query");
  const properties = Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema]));
  return { description: call.description, properties };
}
