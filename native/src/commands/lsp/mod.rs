//! `tintype lsp`: a language server on the standard streams.

mod diagnostics;
mod files;
mod lines;
mod paths;
mod requests;
mod transport;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::channel;

use clap::Args;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, TextDocumentItem,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use crate::console;
use crate::failure::Failure;
use crate::process::{compiler_thread, panics};
use diagnostics::Checker;
use files::{Document, Files};
use lines::Lines;
use requests::{Answer, Refusal};

#[derive(Args)]
pub struct LspOptions {
    /// Talk on standard input and output, as it always does
    #[arg(long)]
    stdio: bool,
    /// Some clients add this. The server ends with its input.
    #[arg(long = "clientProcessId", value_name = "PID", hide = true)]
    client: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Running,
    ShutDown,
}

struct Server {
    state: State,
    files: Files,
    /// `None` after `shutdown`.
    checker: Option<Checker>,
    /// Whether the client can be asked to report changes on disk.
    can_watch: bool,
}

/// Serves until `exit`, or the end of the input. Returns whether the client had asked it to shut down.
pub fn serve() -> Result<bool, Failure> {
    let (messages, received) = channel();
    let read = move || {
        let mut input = std::io::stdin().lock();
        _ = std::iter::from_fn(|| transport::receive(&mut input)).try_for_each(|message| messages.send(message));
    };
    compiler_thread().spawn(read).map_err(Failure::no_thread)?;
    let mut server =
        Server { state: State::New, files: Files::default(), checker: Some(Checker::start()?), can_watch: false };
    let mut waiting = VecDeque::new();
    while let Some(message) = waiting.pop_front().or_else(|| received.recv().ok()) {
        waiting.extend(received.try_iter());
        match message {
            Message::Request(Request { id, method, params }) => {
                let cancels = |message: &Message| matches!(message, Message::Notification(it) if it.method == "$/cancelRequest" && it.params["id"] == json!(id));
                let answer = if waiting.iter().any(cancels) {
                    Ok(Err((ErrorCode::RequestCanceled, "cancelled".into())))
                } else {
                    catch_unwind(AssertUnwindSafe(|| server.answer(&method, params)))
                };
                transport::send(
                    match answer.unwrap_or_else(|_| Err((ErrorCode::InternalError, panics::uncaught().to_string()))) {
                        Ok(result) => Response::new_ok(id, result),
                        Err((code, message)) => Response::new_err(id, code as i32, message),
                    },
                );
            }
            Message::Notification(Notification { method, .. }) if method == "exit" => break,
            Message::Notification(Notification { method, params }) if server.state == State::Running => {
                if let Err(error) = server.hear(&method, params) {
                    console::eprintln(&format!("warning: ignored a malformed `{method}`: {error}"));
                }
            }
            Message::Notification(_) | Message::Response(_) => {}
        }
    }
    Ok(server.state == State::ShutDown)
}

impl Server {
    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        match (self.state, method) {
            (State::New, "initialize") => Ok(self.initialize(&params)),
            (State::New, _) => Err((ErrorCode::ServerNotInitialized, "`initialize` comes first".into())),
            (State::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server has shut down".into())),
            (_, "initialize") => Err((ErrorCode::InvalidRequest, "the server is initialized already".into())),
            (_, "shutdown") => {
                self.state = State::ShutDown;
                self.checker.take().into_iter().for_each(Checker::finish);
                Ok(Value::Null)
            }
            (_, "textDocument/codeAction") => self.call(requests::code_actions, params),
            (_, "textDocument/completion") => self.call(requests::completion, params),
            (_, "textDocument/definition") => self.call(requests::definition, params),
            (_, "textDocument/formatting") => self.call(requests::formatting, params),
            (_, "textDocument/hover") => self.call(requests::hover, params),
            (_, "textDocument/prepareRename") => self.call(requests::prepare_rename, params),
            (_, "textDocument/references") => self.call(requests::references, params),
            (_, "textDocument/rename") => self.call(requests::rename, params),
            _ => Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    fn call<P: DeserializeOwned, R: Serialize>(
        &self,
        handler: fn(&Files, P) -> Answer<R>,
        params: Value,
    ) -> Result<Value, Refusal> {
        let params = from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
        handler(&self.files, params).map(|result| json!(result))
    }

    /// Takes only what it needs of the params, so that nothing else in them can be refused.
    fn initialize(&mut self, params: &Value) -> Value {
        let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let roots = folders.chain([&params["rootUri"]]).filter_map(|uri| uri.as_str()?.parse().ok());
        self.files.roots = roots.map(|uri| paths::key(&uri)).collect();
        self.files.roots.sort();
        self.files.roots.dedup();
        self.can_watch = params["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true;
        self.state = State::Running;
        json!({
            "serverInfo": {"name": "tintype", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                // Whole texts, so that a message which is lost spoils nothing after it.
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "codeActionProvider": {"codeActionKinds": ["quickfix"]},
                "completionProvider": {"triggerCharacters": ["."]},
                "definitionProvider": true,
                "documentFormattingProvider": true,
                "hoverProvider": true,
                "referencesProvider": true,
                "renameProvider": {"prepareProvider": true},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    fn hear(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        let (Files { open, roots }, mut opened) = (&mut self.files, None);
        match method {
            "initialized" if self.can_watch => {
                let options = json!({"watchers": [{"globPattern": "**/*.tin"}]});
                let watch =
                    json!({"id": "files", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
                transport::send(Request::new(
                    0.into(),
                    "client/registerCapability".into(),
                    json!({"registrations": [watch]}),
                ));
            }
            "textDocument/didOpen" => {
                let TextDocumentItem { uri, version, text, .. } =
                    from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                let document = Document { uri: uri.as_str().into(), version, text: text.into() };
                open.insert(opened.insert(paths::key(&uri)).clone(), document);
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, content_changes } = from_value(params)?;
                let Some(document) = open.get_mut(&paths::key(&text_document.uri)) else { return Ok(()) };
                document.version = text_document.version;
                for change in content_changes {
                    let (old, range) = (&*document.text, change.range);
                    let [start, end] =
                        range.map_or([0, old.len()], |it| [it.start, it.end].map(|at| Lines::new(old).offset(at)));
                    document.text = [&old[..start], &change.text, &old[end.max(start)..]].concat().into();
                }
            }
            "textDocument/didClose" => {
                open.remove(&paths::key(&from_value::<DidCloseTextDocumentParams>(params)?.text_document.uri));
            }
            "workspace/didChangeWorkspaceFolders" => {
                let event = from_value::<DidChangeWorkspaceFoldersParams>(params)?.event;
                roots.retain(|root| event.removed.iter().all(|folder| paths::key(&folder.uri) != *root));
                roots.extend(event.added.iter().map(|folder| paths::key(&folder.uri)));
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {}
            _ => return Ok(()),
        }
        if let Some(checker) = &self.checker {
            checker.update(&self.files, opened);
        }
        Ok(())
    }
}
