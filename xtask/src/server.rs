//! A server of static files, on the loopback interface only.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow};
use tiny_http::{Header, Response, ResponseBox};

pub struct Server {
    http: tiny_http::Server,
    folder: PathBuf,
}

impl Server {
    pub fn bind(port: u16, folder: PathBuf) -> Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| anyhow!("cannot listen on port {port}: {error}; choose another with --port"))?;
        Ok(Self { http, folder })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.http.server_addr())
    }

    /// Answers requests until the process ends.
    pub fn run(self) {
        for request in self.http.incoming_requests() {
            let not_found = || Response::from_string("Not found").with_status_code(404).boxed();
            let response = self.file(request.url()).unwrap_or_else(not_found);
            // This fails only when the browser has left, and then there is nobody to tell.
            let _ = request.respond(response);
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
        let response = Response::from_file(File::open(&path).ok()?)
            .with_header(Header::from_bytes("Content-Type", content_type(&path)).ok()?)
            .with_header(Header::from_bytes("Cache-Control", "no-cache").ok()?);
        Some(response.boxed())
    }
}

fn content_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/plain; charset=utf-8",
    }
}
