// An editor in small: VS Code's own libraries for the protocol and for documents, on the binary that TINTYPE names.

import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { createMessageConnection, StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";
import { TextDocument } from "vscode-languageserver-textdocument";

/** @import * as lsp from "vscode-languageserver-protocol" */

export const TINTYPE = process.env.TINTYPE ?? "tintype";
/** Marks the cursor in a text. */
const CURSOR = "‸";

export class Editor {
  /** @type {Map<string, TextDocument>} */
  documents = new Map();
  /** @type {Map<string, (diagnostics: lsp.Diagnostic[]) => void>} */
  #waiting = new Map();
  #version = 0;

  /** @param {import("node:test").TestContext} test @param {Record<string, string>} files On disk. */
  constructor(test, files) {
    const top = realpathSync(mkdtempSync(join(tmpdir(), "tintype-")));
    this.folder = join(top, "é 𝓍 #1%");
    mkdirSync(this.folder);
    Object.entries(files).forEach(([name, text]) => this.save(name, text));
    this.server = spawn(TINTYPE, ["lsp", "--stdio"], { env: { ...process.env, XDG_CACHE_HOME: join(top, "cache") } });
    /** @type {Promise<number | null>} */
    this.status = new Promise((resolve) => this.server.on("exit", resolve));
    const { stdout, stdin } = this.server;
    this.connection = createMessageConnection(new StreamMessageReader(stdout), new StreamMessageWriter(stdin));
    this.connection.onNotification("textDocument/publishDiagnostics", (/** @type {lsp.PublishDiagnosticsParams} */ it) => {
      if (it.version === this.documents.get(it.uri)?.version) this.#waiting.get(it.uri)?.(it.diagnostics);
    });
    this.connection.onClose(() => this.connection.dispose());
    this.connection.listen();
    test.after(() => {
      this.server.kill();
      rmSync(top, { recursive: true });
    });
  }

  /** @param {import("node:test").TestContext} test @param {Record<string, string>} files */
  static async start(test, files = {}) {
    const editor = new Editor(test, files);
    await editor.request("initialize", { processId: null, rootUri: pathToFileURL(editor.folder).href, capabilities: {} });
    await editor.connection.sendNotification("initialized", {});
    return editor;
  }

  /** @param {string} method @param {object} [params] @returns {Promise<any>} */
  request(method, params) {
    return params ? this.connection.sendRequest(method, params) : this.connection.sendRequest(method);
  }

  /** @param {string} name */
  uri(name) {
    return pathToFileURL(join(this.folder, name)).href;
  }

  /** @param {string} name @param {string} text */
  save(name, text) {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), text);
  }

  /** The next ones for the file's latest text. @param {string} name @returns {Promise<lsp.Diagnostic[]>} */
  diagnostics(name) {
    return new Promise((resolve) => this.#waiting.set(this.uri(name), resolve));
  }

  /** Opens or changes a file, and gives the cursor's place in it. @param {string} marked */
  type(marked, name = "main.tin") {
    const [uri, text, version] = [this.uri(name), marked.replace(CURSOR, ""), ++this.#version];
    const document = TextDocument.create(uri, "tintype", version, text);
    const [method, params] = this.documents.has(uri)
      ? ["didChange", { textDocument: { uri, version }, contentChanges: [{ text }] }]
      : ["didOpen", { textDocument: { uri, languageId: "tintype", version, text } }];
    this.documents.set(uri, document);
    void this.connection.sendNotification(`textDocument/${method}`, params);
    return { textDocument: { uri }, position: document.positionAt(marked.indexOf(CURSOR)) };
  }

  /** @param {string} text */
  check(text, name = "main.tin") {
    this.type(text, name);
    return this.diagnostics(name);
  }

  /** @param {string} name */
  close(name) {
    this.documents.delete(this.uri(name));
    void this.connection.sendNotification("textDocument/didClose", { textDocument: { uri: this.uri(name) } });
  }

  /** @param {string} method @param {string} marked @param {object} more */
  ask(method, marked, more = {}, name = "main.tin") {
    return this.request(`textDocument/${method}`, { ...this.type(marked, name), ...more });
  }

  /** An open file, or else the one on disk. @param {string} uri */
  document(uri) {
    return this.documents.get(uri) ?? TextDocument.create(uri, "tintype", 0, readFileSync(fileURLToPath(uri), "utf8"));
  }

  /** @param {lsp.Range} range */
  text(range, uri = this.uri("main.tin")) {
    return this.document(uri).getText(range);
  }

  /** The text of each file that an edit changes, by its name. @param {lsp.WorkspaceEdit} edit */
  applied(edit) {
    const texts = Object.entries(edit.changes ?? {}).map(([uri, edits]) => [
      fileURLToPath(uri).slice(this.folder.length + 1),
      TextDocument.applyEdits(this.document(uri), edits),
    ]);
    return Object.fromEntries(texts);
  }
}
