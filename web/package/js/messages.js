// Hands a run's warnings and prints to the caller's handlers.

import { TintypeError, wrap } from "./errors.js";

/** @import * as api from "./api.js" */

/**
 * As ../src/messages.rs writes it.
 * @typedef {object} Messages
 * @property {api.Diagnostic[]} warnings
 * @property {string[]} prints
 * @property {number} dropped
 * @property {api.Diagnostic[] | null} failure
 */

/**
 * Throws if the run failed, after the prints.
 * @param {Partial<Messages>} messages
 * @param {api.Handlers} handlers
 */
export function deliver({ warnings = [], prints = [], dropped, failure }, { onWarning, onPrint }) {
  try {
    for (const warning of warnings) onWarning ? onWarning(warning) : console.warn(warning.rendered);
    for (const line of prints) (onPrint ?? console.log)(line);
  } catch (error) {
    throw error instanceof TintypeError ? error : wrap("host_step", error);
  }
  if (dropped) console.warn(`${dropped} more printed lines were dropped`);
  if (failure) throw new TintypeError(failure);
}
