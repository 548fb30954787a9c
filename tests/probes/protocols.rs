//! The dialogues are tested in each probe's crate, and against real servers by `rehearsals/probes`.

use serde_json::{Value, json};

use super::peer::{Peer, Turn, reply, response};
use super::{alone, waits_because};

const KINDS: [&str; 5] = ["postgres", "mysql", "redis", "mongodb", "amqp"];

fn probe(kind: &str, peer: &Peer) -> Value {
    json!({ "type": kind, "host": "127.0.0.1", "port": peer.port })
}

fn mongodb(is_master: u8) -> Turn {
    let header = b"\x25\0\0\0\x09\0\0\0\x01\0\0\0\xdd\x07\0\0\0\0\0\0\0";
    reply([&header[..], b"\x10\0\0\0\x08ismaster\0", &[is_master, 0]].concat())
}

#[test]
fn each_waits_through_a_dropped_connection_and_a_refusal() {
    let greet = |bytes: &[u8]| Turn::Greet(bytes.to_vec());
    for (kind, refusal, welcome, reason) in [
        (
            "postgres",
            reply(b"E\0\0\0\x16C57P03\0Mstarting\0\0"),
            reply(b"R\0\0\0\x08\0\0\0\x03"),
            "starting",
        ),
        (
            "mysql",
            greet(b"\x07\0\0\0\xff\x10\x04full"),
            greet(b"\x01\0\0\0\x0a\x03\0\0\x02\xff\x15\x04"),
            "full (error 1040)",
        ),
        ("redis", reply("-LOADING data\r\n"), reply("+PONG\r\n:0\r\n"), "LOADING data"),
        ("mongodb", mongodb(0), mongodb(1), "its replica set has not been initiated"),
        (
            "amqp",
            reply(b"\x01\0\0\0\0\0\x04\0\x0a\0\x32"),
            reply(b"\x01\0\0\0\0\0\x04\0\x0a\0\x0a"),
            "the broker turned the connection away",
        ),
    ] {
        let peer = Peer::new([Turn::HangUp, refusal, welcome]);
        let project =
            alone(json!({ "type": kind, "url": format!("{kind}://127.0.0.1:{}", peer.port) }));
        project.run(&["--verbose"]).exits(0).says("closed without an answer").says(reason);
    }
}

#[test]
fn each_fails_at_once_on_another_kind_of_server_and_says_what_it_got() {
    // Its silence is what the MySQL probe, which waits for a greeting, has to see through.
    let peer = Peer::new([response("400 Bad Request", "")]);
    for kind in KINDS {
        let got = r#"but the server speaks HTTP: "HTTP/1.1 400 Bad Request""#;
        alone(probe(kind, &peer))
            .run(&[])
            .exits(1)
            .says(&format!("at 127.0.0.1:{}, {got}", peer.port));
    }
}

#[test]
fn a_server_that_expects_the_client_to_speak_is_no_mysql() {
    let peer = Peer::new([Turn::Silence, Turn::HangUp]);
    waits_because(&alone(probe("mysql", &peer)), "where MySQL would answer");
}

#[test]
fn a_tls_scheme_checks_the_certificate_before_it_sends_the_password() {
    let peer = Peer::encrypted([reply("+OK\r\n+PONG\r\n:0\r\n")]);
    let mut probe =
        json!({ "type": "redis", "url": format!("rediss://:hunter22@localhost:{}", peer.port) });
    waits_because(&alone(probe.clone()), "certificate").never_says("hunter22");
    assert!(peer.heard().is_empty());

    probe["verifyCertificate"] = false.into();
    alone(probe).run(&[]).exits(0);
    assert_eq!(peer.heard(), ["*2\r\n$4\r\nAUTH\r\n$8\r\nhunter22\r\n"]);
}
