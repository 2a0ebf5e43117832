//! A server of one folder's files, on the loopback interface only. xtask compiles this file too.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Component, Path, PathBuf};

use tiny_http::{Header, Method, Request, Response, ResponseBox};

pub struct Server {
    http: tiny_http::Server,
    /// With no links in it.
    folder: PathBuf,
}

impl Server {
    pub fn bind(port: u16, folder: PathBuf) -> io::Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            io::Error::other(format!("can't listen on port {port}: {error}; choose another with --port"))
        })?;
        Ok(Self { http, folder: folder.canonicalize()? })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.http.server_addr())
    }

    /// Answers requests until the process ends.
    pub fn run(self) {
        for request in self.http.incoming_requests() {
            let response = self.answer(&request);
            // A slow reader mustn't hold up the rest. Sending fails only when it has left, with nobody to tell.
            std::thread::spawn(move || _ = request.respond(response));
        }
    }

    fn answer(&self, request: &Request) -> ResponseBox {
        let refusal = |status: u16, text| Response::from_string(text).with_status_code(status).boxed();
        match request.method() {
            Method::Get | Method::Head => self.file(request.url()).unwrap_or_else(|| refusal(404, "Not found")),
            _ => refusal(405, "Method not allowed"),
        }
    }

    fn file(&self, url: &str) -> Option<ResponseBox> {
        let relative = Path::new(url.split('?').next()?.strip_prefix('/')?);
        if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
            return None;
        }
        let mut path = self.folder.join(relative);
        if path.is_dir() {
            path.push("index.html");
        }
        let real = path.canonicalize().ok().filter(|real| real.starts_with(&self.folder) && real.is_file())?;
        // With a length, and not in chunks, the page can show how much has arrived.
        let response = Response::from_file(File::open(real).ok()?)
            .with_chunked_threshold(usize::MAX)
            .with_header(Header::from_bytes("Content-Type", content_type(&path)).ok()?)
            .with_header(Header::from_bytes("Cache-Control", "no-cache").ok()?);
        Some(response.boxed())
    }
}

fn content_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js" | "mjs") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("jpg") => "image/jpeg",
        Some("wasm") => "application/wasm",
        _ => "text/plain; charset=utf-8",
    }
}
