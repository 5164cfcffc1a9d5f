import { createHash } from "node:crypto";
import { type IExecuteFunctions, type INodeExecutionData, NodeOperationError } from "n8n-workflow";
import { fingerprintOf, type KeyPart, keyText } from "../../../src/core/index.js";
import { identifier } from "../../shared/keys.js";
import { fieldOf, parameter } from "../../shared/parameter.js";

/** Two ids that n8n has rounded to the same number would make two events one, so those are refused at any depth. */
function contentKey(content: unknown): string {
  const fingerprint = fingerprintOf(content);
  for (const values = [content]; values.length > 0; ) {
    const value = values.pop();
    if (Number.isInteger(value)) keyText(value as number);
    else if (isContainer(value)) for (const inner of Object.values(value)) values.push(inner);
  }
  return fingerprint;
}

const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !("toJSON" in value);

/** A webhook that received a file has the body {}. */
function isBlank(value: unknown): boolean {
  return value === null || value === "" || (isContainer(value) && Object.keys(value).length === 0);
}

/** Reads the part of each item's key that the user chose. */
export function keyReader(context: IExecuteFunctions): (index: number) => KeyPart | Promise<KeyPart> {
  const keyFrom = context.getNodeParameter("keyFrom", 0);
  if (keyFrom === "expression") return identifier(context, "key");
  const itemAt = (index: number): INodeExecutionData => context.getInputData()[index] as INodeExecutionData;
  const refuse = (message: string): never => {
    throw new NodeOperationError(context.getNode(), message);
  };

  if (keyFrom === "fields") {
    const fieldsAt = parameter<string | string[]>(context, "fields");
    return (index) => {
      const names = String(fieldsAt(index)).split(",");
      const fields = names.map((name) => name.trim()).filter(Boolean);
      const values = fields.map((name) => {
        const value = fieldOf(itemAt(index).json, name);
        return value === undefined ? refuse(`This item has no field "${name}"`) : value;
      });
      if (values.every(isBlank)) refuse("All the chosen fields are empty in this item");
      return contentKey(Object.fromEntries(fields.map((name, place) => [name, values[place]])));
    };
  }

  // Files are read one at a time, so that a thousand items do not hold a thousand files in memory.
  let reading: Promise<unknown> = Promise.resolve();
  return async (index) => {
    const { json, binary = {} } = itemAt(index);
    const files: Record<string, string> = {};
    for (const name of Object.keys(binary)) {
      const digest = reading.then(async () =>
        createHash("sha256")
          .update(await context.helpers.getBinaryDataBuffer(index, name))
          .digest("base64"),
      );
      reading = digest.catch(() => undefined);
      files[name] = await digest;
    }
    if (Object.keys(json).length + Object.keys(files).length === 0) refuse("This item is empty");
    return contentKey([json, files]);
  };
}
