// From what a user typed in a node to a key: ["workflow", id, key], or ["shared", name, key]. A test run puts "test" first.
import { type IExecuteFunctions, NodeOperationError } from "n8n-workflow";
import { type KeyPart, keyText } from "../../src/core/index.js";
import { isTestRun, type NodeContext } from "./engine.js";
import { parameter, piecesOf, plainPiece } from "./parameter.js";

export interface ScopeOptions {
  sharedName?: string;
  productionKeysInTests?: boolean;
}

/** How long a test run's keys are remembered: long enough to see a duplicate, not so long that it gets in the way. */
export const TEST_KEEP = "1m";

export function usesTestKeys(context: IExecuteFunctions, { productionKeysInTests }: ScopeOptions): boolean {
  return !productionKeysInTests && isTestRun(context);
}

export function hintAtTestKeys(context: IExecuteFunctions, options: ScopeOptions, more = ""): void {
  if (!usesTestKeys(context, options)) return;
  const message = `This test run uses keys of its own, and leaves those of the published workflow alone. ${more}`;
  context.addExecutionHints({ message: message.trim(), type: "info", location: "outputPane" });
}

export function scopeOf(context: NodeContext, { sharedName }: ScopeOptions, test = false): string[] {
  // A name that is present but empty is refused with the key, since falling back would silently stop the sharing.
  if (sharedName !== undefined && !String(sharedName ?? "").trim()) {
    throw new NodeOperationError(context.getNode(), 'The option "Share Under Name" is empty');
  }
  const scope = sharedName === undefined ? ["workflow", String(context.getWorkflow().id)] : ["shared", sharedName];
  return test ? ["test", ...scope] : scope;
}

/** What JavaScript writes for a missing field when an expression joins it to other text. */
const JOINED_BLANK = /undefined|\bnull\b|\[object Object\]/;

/** Reads a parameter that identifies work, and refuses it if any part of it is missing. */
export function identifier(context: IExecuteFunctions, name: string): (index: number) => KeyPart {
  const read = parameter<KeyPart>(context, name);
  const raw = String(context.getNodeParameter(name, 0, "", { rawExpressions: true }));
  const parts = piecesOf(raw).filter((_, place) => place % 2 === 1);
  // n8n turns a missing field into no text, so "order-{{ $json.id }}" would give one key to all items that lack it.
  const blanks = raw === `=${parts[0]}` ? [] : parts.map((part) => [part, plainPiece(context, part)] as const);
  const joins = parts.some((part) => /[+`]/.test(part));

  return (index) => {
    for (const [part, readPlain] of blanks) {
      const value = readPlain(index) ?? context.evaluateExpression(part, index);
      if (value === undefined || value === null || value === "") {
        throw new NodeOperationError(context.getNode(), `${part} is empty for this item. Is its field missing?`);
      }
      if (typeof value === "number" || typeof value === "object") keyText(plain(value));
    }
    const value = plain(read(index));
    const blank = JOINED_BLANK.exec(keyText(value))?.[0];
    if (joins && blank) {
      throw new NodeOperationError(
        context.getNode(),
        `The key contains "${blank}". Is its field missing from the event?`,
        {
          description:
            "If that text belongs in the key, give each field its own {{ }} instead of joining them inside one.",
        },
      );
    }
    return value;
  };
}

/** Expressions give dates as objects. An array would pass for a key of several parts, so it is made one part. */
function plain(value: unknown): KeyPart {
  if (Array.isArray(value)) return keyText(value);
  return ((value as { toJSON?(): unknown } | undefined)?.toJSON?.() ?? value) as KeyPart;
}
