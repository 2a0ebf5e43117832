//! A static file server on the loopback interface, for `tintype serve` and for xtask.
//!
//! It is a crate so that xtask can serve the site without building the compiler for this machine.

use std::future::ready;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use hyper::header::{CACHE_CONTROL, HeaderValue};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tower_http::services::ServeDir;
use tower_http::services::fs::{Backend, TokioBackend};
use tower_http::set_header::SetResponseHeader;

/// Serves the files of one folder, and no others.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    runtime: Runtime,
    /// A canonical path.
    folder: PathBuf,
}

impl Server {
    /// Port 0 picks a free one.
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
        let files = ServeDir::with_backend(&self.folder, Confined { folder: self.folder.clone() });
        let files = SetResponseHeader::overriding(files, CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        let service = TowerToHyperService::new(files);
        self.runtime.block_on(async {
            loop {
                let Ok((stream, _)) = self.listener.accept().await else {
                    // The process is out of file descriptors until a connection closes.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                // A connection fails only if its client has left or speaks no HTTP, so its error is dropped.
                let stream = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().half_close(true).serve_connection(stream, service.clone()));
            }
        })
    }
}

/// The files and folders inside `folder`. `ServeDir` alone would follow a symbolic link out of it.
#[derive(Clone)]
struct Confined {
    folder: PathBuf,
}

impl Confined {
    fn resolve(&self, path: PathBuf) -> io::Result<PathBuf> {
        let is_served = |real: &PathBuf| real.starts_with(&self.folder) && (real.is_file() || real.is_dir());
        path.canonicalize().ok().filter(is_served).ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Backend for Confined {
    type File = <TokioBackend as Backend>::File;
    type Metadata = <TokioBackend as Backend>::Metadata;
    type OpenFuture = <TokioBackend as Backend>::OpenFuture;
    type MetadataFuture = <TokioBackend as Backend>::MetadataFuture;

    fn open(&self, path: PathBuf) -> Self::OpenFuture {
        match self.resolve(path) {
            Ok(real) => TokioBackend.open(real),
            Err(error) => Box::pin(ready(Err(error))),
        }
    }

    fn metadata(&self, path: PathBuf) -> Self::MetadataFuture {
        match self.resolve(path) {
            Ok(real) => TokioBackend.metadata(real),
            Err(error) => Box::pin(ready(Err(error))),
        }
    }
}
