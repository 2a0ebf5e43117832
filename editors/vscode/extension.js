// Starts `tintype lsp` for .tin files, and opens them in the desktop app.

const { spawn } = require("node:child_process");
const { homedir } = require("node:os");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;
/** Restarts wait for each other. */
let restarting = Promise.resolve();

function program() {
  return vscode.workspace.getConfiguration("tintype").get("path", "") || "tintype";
}

/** @param {string} failure @param {unknown} cause */
async function report(failure, cause) {
  const detail = cause instanceof Error ? cause.message : String(cause);
  if (await vscode.window.showErrorMessage(`${failure}: ${detail}`, "Set the path of tintype")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "tintype.path");
  }
}

async function stop() {
  await client?.dispose().catch(() => {});
  client = undefined;
}

function restart() {
  restarting = restarting.then(async () => {
    await stop();
    // Windows looks for a program in the working folder first, which must then not be a stranger's project.
    const server = { command: program(), args: ["lsp"], options: { cwd: homedir() } };
    const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "tintype" }));
    client = new LanguageClient("tintype", "Tintype", server, { documentSelector });
    await client.start().catch((error) => void report(`Can't start \`${server.command} lsp\``, error));
  });
  return restarting;
}

/** @param {vscode.Uri} [uri] The file of the menu that ran the command. */
async function openInApp(uri) {
  const document = uri ? await vscode.workspace.openTextDocument(uri) : vscode.window.activeTextEditor?.document;
  if (!document) return;
  const saved = document.isUntitled || document.isDirty ? await vscode.workspace.save(document.uri) : document.uri;
  if (!saved) return;
  const failure = "Can't open the desktop app";
  const app = spawn(program(), [saved.fsPath], { cwd: homedir(), detached: true, stdio: ["ignore", "ignore", "pipe"] });
  let errors = "";
  app.stderr.on("data", (text) => (errors = (errors + text).slice(-2000)));
  app.on("error", (error) => report(failure, error));
  app.on("close", (status) => app.pid && status && report(failure, errors.trim()));
  app.unref();
}

/** @param {vscode.ExtensionContext} context */
function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("tintype.openInApp", openInApp),
    vscode.commands.registerCommand("tintype.restartServer", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tintype.path") && restart()),
  );
  return restart();
}

module.exports = { activate, deactivate: stop };
