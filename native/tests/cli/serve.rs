//! `tintype serve`, over a stand-in for the site.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::{ADD, Folder};

struct Server(Child, SocketAddr);

impl Server {
    fn start(folder: &Folder) -> Self {
        let mut child = folder.command("serve --port 0").stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self(child, line.split('/').nth(2).unwrap().parse().unwrap())
    }

    fn request(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.1).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn with_dist() -> Folder {
    let folder = Folder::new(ADD);
    fs::create_dir(folder.0.path().join("dist")).unwrap();
    folder.write("dist/index.html", "the page");
    folder
}

#[test]
fn it_serves_the_site_on_loopback_and_nothing_else() {
    let folder = with_dist();
    folder.write("dist/tintype_bg.wasm", "the module");
    #[cfg(unix)]
    std::os::unix::fs::symlink("../p.tin", folder.0.path().join("dist/way-out")).unwrap();
    let server = Server::start(&folder);
    assert!(server.1.ip().is_loopback());
    assert!(server.request("GET /?embed").ends_with("the page"));
    let module = server.request("GET /tintype_bg.wasm");
    // The page's progress bar needs the length.
    for header in ["content-type: application/wasm", "content-length: 10", "cache-control: no-cache"] {
        assert!(module.contains(header), "{module}");
    }
    let absolute = format!("/{}", folder.0.path().join("p.tin").display());
    for path in ["/p.tin", "/../p.tin", "/%2e%2e/p.tin", "/..\\p.tin", "/way-out", &absolute] {
        for method in ["GET", "HEAD"] {
            assert!(server.request(&format!("{method} {path}")).starts_with("HTTP/1.1 404"), "{method} {path}");
        }
    }
    assert!(server.request("PUT /index.html").starts_with("HTTP/1.1 405"));
    folder.fails(&format!("serve --port {}", server.1.port()), 1, &["can't listen", "--port"]);
}

#[test]
fn connections_that_open_at_once_and_stay_open_are_all_answered() {
    let folder = with_dist();
    folder.write("dist/tintype_bg.wasm", "the module");
    let server = Server::start(&folder);
    let streams: Vec<_> = (0..64).map(|_| TcpStream::connect(server.1).unwrap()).collect();
    for mut stream in streams.iter().rev() {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        write!(stream, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let mut status = String::new();
        BufReader::new(stream).read_line(&mut status).unwrap();
        assert_eq!(status, "HTTP/1.1 200 OK\r\n");
    }
}

#[test]
fn another_projects_dist_is_not_the_site() {
    with_dist().fails("serve --port 0", 1, &["site is not in", "dist", "cargo xtask web"]);
}
