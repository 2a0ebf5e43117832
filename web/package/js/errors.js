// The package's one class of error.

/** @import * as api from "./api.js" */

export class TintypeError extends Error {
  /** @param {api.Diagnostic[]} diagnostics */
  constructor(diagnostics) {
    const errors = diagnostics.filter(({ severity }) => severity === "error");
    super(errors.map(({ rendered }) => rendered).join("\n\n"));
    this.name = "TintypeError";
    /** @type {api.Kind} */
    this.kind = errors[0]?.kind ?? "internal";
    this.diagnostics = diagnostics;
  }
}

/**
 * What the Rust half throws.
 * @param {string} json Diagnostics.
 */
export function errorFromJson(json) {
  return new TintypeError(JSON.parse(json));
}

/**
 * Makes whatever was thrown into a `TintypeError`, and shows it to the handler.
 * @param {any} thrown Without a `kind`, it is a trap or some other bug.
 * @param {api.Handlers} handlers
 */
export function fail(thrown, { onError }) {
  const error = thrown instanceof TintypeError ? thrown : wrap(thrown?.kind ?? "internal", thrown);
  onError?.(error);
  return error;
}

/**
 * @param {api.Kind} kind
 * @param {unknown} cause
 */
export function wrap(kind, cause) {
  const message = cause instanceof Error ? cause.message : String(cause);
  const rendered = `error: ${message}`;
  const nowhere = { file: null, line: null, column: null };
  const error = new TintypeError([{ severity: "error", kind, message, ...nowhere, hints: [], rendered }]);
  return Object.assign(error, { cause });
}

/** @param {string} message */
export function badArgument(message) {
  return wrap("argument", new TypeError(message));
}
