//! Plugins at a URL, and the store. The registry rehearsal covers OCI.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::pinning::{lock_of, project, rebuilt, sha256};
use super::{bytes_of, fixture, read_request};
use crate::support::{Project, Signal, eventually};

const ID: &str = "formatter-frozen";

/// Gives every request the same answer, until it is told another.
struct Server {
    url: String,
    answer: Arc<Mutex<Vec<u8>>>,
    requests: Arc<AtomicUsize>,
}

impl Server {
    fn serving(body: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/download", listener.local_addr().unwrap());
        let server = Self { url, answer: Arc::default(), requests: Arc::default() };
        server.serve(body.len(), body);
        let (answer, requests) = (Arc::clone(&server.answer), Arc::clone(&server.requests));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                read_request(&stream);
                requests.fetch_add(1, Ordering::SeqCst);
                let _ = stream.write_all(&answer.lock().unwrap());
            }
        });
        server
    }

    fn serve(&self, announced: usize, body: &[u8]) {
        self.answer(&format!("200 OK\r\nContent-Length: {announced}"), body);
    }

    fn answer(&self, head: &str, body: &[u8]) {
        *self.answer.lock().unwrap() =
            [format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), body].concat();
    }
}

fn stored(project: &Project) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(project.outside("store")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// A project that pins the plugin at a URL, on a machine that has not downloaded it.
fn pinned_elsewhere() -> (Project, Server) {
    let (project, server) = (project(), Server::serving(&bytes_of(ID)));
    project.run(&["plugin", "add", &server.url]).exits(0);
    fs::remove_dir_all(project.outside("store")).unwrap();
    server.requests.store(0, Ordering::SeqCst);
    (project, server)
}

#[test]
fn a_locked_run_downloads_nothing_and_needs_nothing_after_fetch() {
    let (project, server) = pinned_elsewhere();
    assert_eq!(lock_of(&project)["plugins"][ID]["source"], server.url);
    for command in [&["--locked"][..], &["plugin", "verify"]] {
        project.run(command).exits(2).says("shakedown plugin fetch");
    }
    project.run(&["plugin", "fetch"]).exits(0).prints("downloaded");
    project.run(&["plugin", "fetch"]).exits(0).prints("already here");
    project.run(&["plugin", "lock"]).exits(0);
    project.run(&["--locked"]).exits(0);
    assert_eq!(server.requests.load(Ordering::SeqCst), 1);
}

#[test]
fn an_unlocked_run_downloads_what_is_pinned_and_nothing_else() {
    let (project, server) = pinned_elsewhere();
    server.serve(rebuilt().len(), &rebuilt());
    for command in [&["run"][..], &["plugin", "fetch"]] {
        project.run(command).exits(2).says(&sha256(&bytes_of(ID))).says(&sha256(&rebuilt()));
    }
    assert!(stored(&project).is_empty() && !project.has("ran"));
    server.serve(bytes_of(ID).len(), &bytes_of(ID));
    project.run(&[]).exits(0);
}

#[test]
fn a_download_replaces_a_pin_only_from_the_same_place_or_under_its_name() {
    let ((project, _first), other) = (pinned_elsewhere(), Server::serving(&rebuilt()));
    let lock = project.read("shakedown.lock");
    project.run(&["plugin", "add", &other.url]).exits(2).says(&format!("calls itself {ID}"));
    assert_eq!(project.read("shakedown.lock"), lock);
    project.run(&["plugin", "add", &format!("{}/{ID}.wasm", other.url)]).exits(0);
}

#[test]
fn a_damaged_store_is_refused_on_load_and_repaired_by_fetch() {
    let (project, _server) = pinned_elsewhere();
    project.run(&["plugin", "fetch"]).exits(0);
    fs::write(&stored(&project)[0], rebuilt()).unwrap();
    project.run(&["--locked"]).exits(2).says("plugin fetch").says(&sha256(&rebuilt()));
    project.run(&["plugin", "fetch"]).exits(0).prints("downloaded");
    project.run(&["--locked"]).exits(0);
}

#[test]
fn a_failed_download_leaves_the_lock_and_the_store_as_they_were() {
    let ((project, server), bytes) = (pinned_elsewhere(), rebuilt());
    let lock = project.read("shakedown.lock");
    let refused = |extra: &[&str], cause: &str| {
        project.run(&[&["plugin", "add", &server.url], extra].concat()).exits(2).says(cause);
        assert!(project.read("shakedown.lock") == lock && stored(&project).is_empty(), "{cause}");
    };
    refused(&["--sha256", &sha256(&bytes)], "has another hash");
    server.serve(bytes.len(), &bytes[..1000]);
    refused(&[], "broke off");
    server.serve(1 << 30, b"");
    refused(&[], "larger than the limit of 128");
    server.serve(6, b"<html>");
    refused(&[], "not WebAssembly");
    server.answer("404 Not Found", b"");
    refused(&[], "404");
    server.answer("302 Found\r\nLocation: /again\r\nConnection: close", b"");
    refused(&[], "too many redirects");
}

#[test]
fn a_killed_download_leaves_nothing() {
    let (project, listener) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let running =
        project.start(&["plugin", "add", &format!("http://{}/", listener.local_addr().unwrap())]);
    listener.set_nonblocking(true).unwrap();
    let mut accepted = None;
    eventually("it connected", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let head = b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n\0asm";
    accepted.as_mut().unwrap().0.write_all(head).unwrap();
    running.signal(Signal::KILL);
    running.wait();
    assert!(!project.has("shakedown.lock") && stored(&project).is_empty());
}

#[test]
fn commands_at_once_lose_no_pin_and_leave_whole_files() {
    let ids = ["probe-frozen", "runner-frozen", ID];
    let (project, servers) = (project(), ids.map(|id| Server::serving(&bytes_of(id))));
    let twice = servers.iter().chain(&servers);
    let running: Vec<_> =
        twice.map(|server| project.start(&["plugin", "add", &server.url])).collect();
    for each in running {
        each.wait().exits(0);
    }
    assert_eq!(lock_of(&project)["plugins"].as_object().unwrap().len(), 3);
    assert_eq!(stored(&project).len(), 3);
    project.run(&["plugin", "verify"]).exits(0);
}

#[test]
fn a_download_that_a_file_would_hide_is_refused() {
    let (project, server) = (project(), Server::serving(&rebuilt()));
    project.run(&["plugin", "add", &fixture(ID)]).exits(0);
    project.run(&["plugin", "add", &server.url]).exits(2).says("plugin remove formatter-frozen");
}
