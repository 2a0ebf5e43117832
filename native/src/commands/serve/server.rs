//! A server of one folder's files, on the loopback interface only. xtask compiles this file too.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, future, io};

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

type Answer = Response<Full<Bytes>>;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    runtime: Runtime,
    /// With no links in it.
    folder: PathBuf,
}

impl Server {
    pub fn bind(port: u16, folder: PathBuf) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port))).map_err(|error| {
            io::Error::other(format!("can't listen on port {port}: {error}; choose another with --port"))
        })?;
        Ok(Self { address: listener.local_addr()?, listener, runtime, folder: folder.canonicalize()? })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Answers requests until the process ends.
    pub fn run(self) {
        self.runtime.block_on(async {
            loop {
                let Ok((stream, _)) = self.listener.accept().await else {
                    // The process is out of file descriptors until a connection closes.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let folder = self.folder.clone();
                let service = service_fn(move |request| future::ready(Ok::<_, Infallible>(answer(&folder, &request))));
                // A connection fails only when its reader has left or speaks no HTTP, with nobody to tell.
                tokio::spawn(http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

fn answer(folder: &Path, request: &Request<Incoming>) -> Answer {
    match *request.method() {
        Method::GET | Method::HEAD => {
            file(folder, request.uri().path()).unwrap_or_else(|| refusal(StatusCode::NOT_FOUND))
        }
        _ => refusal(StatusCode::METHOD_NOT_ALLOWED),
    }
}

fn refusal(status: StatusCode) -> Answer {
    let mut response = Response::new(status.to_string().into());
    *response.status_mut() = status;
    response
}

fn file(folder: &Path, url_path: &str) -> Option<Answer> {
    let relative = Path::new(url_path.strip_prefix('/')?);
    if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    let mut path = folder.join(relative);
    if path.is_dir() {
        path.push("index.html");
    }
    let real = path.canonicalize().ok().filter(|real| real.starts_with(folder) && real.is_file())?;
    // Sent whole it has a length, from which the page shows how much has arrived.
    let mut response = Response::new(fs::read(real).ok()?.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type(&path)));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    Some(response)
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
