//! The `mongodb` probe.

mod bson;

use bson::Document;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::{Capability, Probe, Problems, Readiness, Result};
use shared::{Protocol, Scheme, Server, Trust};

const MONGODB: Protocol = Protocol {
    name: "MongoDB",
    answers_anyone: false,
    schemes: &[Scheme::plain("mongodb", 27017)],
};

const REQUEST_ID: [u8; 4] = 1_u32.to_le_bytes();
const OP_MSG: [u8; 4] = 2013_u32.to_le_bytes();
/// No flags, then the one section of a message: its document.
const PREAMBLE: [u8; 5] = [0; 5];
/// `{isMaster: 1, $db: "admin"}`, which needs no login. Its newer name `hello` is unknown to 4.2.
const IS_MASTER: &[u8] = b"\x22\0\0\0\x10isMaster\0\x01\0\0\0\x02$db\0\x06\0\0\0admin\0\0";
const HEADER_SIZE: u32 = 16;

/// Ready when MongoDB takes writes: standing alone, or in a replica set that has a primary.
#[derive(Deserialize, Serialize, JsonSchema)]
struct MongoDb {
    #[serde(flatten)]
    server: Server,
    #[serde(flatten)]
    trust: Trust,
}

impl Probe for MongoDb {
    const NAME: &str = "mongodb";
    const CAPABILITIES: &[Capability] = &[Capability::Network];

    fn validate(&self, problems: &mut Problems) {
        self.server.validate(&MONGODB, problems);
    }

    fn label(&self) -> String {
        self.server.label(&MONGODB)
    }

    fn attempt(&self) -> Result<Readiness> {
        let mut session = self.server.open(&MONGODB, &request(), self.trust)?;
        // The length alone gives away most other servers, some of which send less than a header.
        let length = u32::from_le_bytes(session.header()?).checked_sub(HEADER_SIZE);
        let length =
            length.filter(|length| *length < 1 << 20).ok_or_else(|| session.wrong_server())?;
        if !session.header::<12>()?.ends_with(&[REQUEST_ID, OP_MSG].concat()) {
            return Err(session.wrong_server());
        }
        let body = session.body(length)?;
        let reply = body.get(PREAMBLE.len()..).and_then(Document::parse);
        Ok(judge(&reply.ok_or_else(|| session.wrong_server())?))
    }
}

fn request() -> Vec<u8> {
    let rest = [&REQUEST_ID[..], &[0; 4], &OP_MSG, &PREAMBLE, IS_MASTER].concat();
    let length = u32::try_from(rest.len() + 4).unwrap_or(u32::MAX);
    [&length.to_le_bytes()[..], &rest].concat()
}

fn judge(reply: &Document) -> Readiness {
    if reply.is_true("ismaster") {
        return Readiness::Ready;
    }
    if let Some(message) = reply.text("errmsg") {
        return Readiness::not_yet(message);
    }
    let Some(set) = reply.text("setName") else {
        return Readiness::not_yet("its replica set has not been initiated");
    };
    match reply.text("primary") {
        None => Readiness::not_yet(format!("the replica set {set} has no primary")),
        primary if primary == reply.text("me") => {
            Readiness::not_yet("it has been elected primary, but takes no writes yet")
        }
        Some(_) => Readiness::when(
            reply.is_true("secondary") || reply.is_true("arbiterOnly"),
            format!("it is still catching up with the replica set {set}"),
        ),
    }
}

shakedown_sdk::export!(probe: MongoDb);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    /// The answer to a reply with these fields: `name` is true, and `name=x` a string.
    fn attempt(fields: &str) -> Readiness {
        let encode = |field: &str| match field.split_once('=') {
            Some((name, letter)) => format!("\x02{name}\0\x02\0\0\0{letter}\0"),
            None => format!("\x08{field}\0\x01"),
        };
        let fields: String = fields.split(' ').map(encode).collect();
        let sized =
            |rest: &[u8]| [&u32::try_from(rest.len() + 4).unwrap().to_le_bytes(), rest].concat();
        let document = sized(format!("{fields}\0").as_bytes());
        let reply = sized(&[&[9; 4][..], &REQUEST_ID, &OP_MSG, &PREAMBLE, &document].concat());
        Host::default().peer(reply).attempt::<MongoDb>(r#"{"url": "mongodb://db"}"#)
    }

    #[test]
    fn ready_takes_a_primary_that_accepts_writes() {
        assert_eq!(attempt("ismaster"), Readiness::Ready);
        assert_eq!(attempt("setName=s secondary me=a primary=b"), Readiness::Ready);
        for (fields, reason) in [
            ("isreplicaset", "its replica set has not been initiated"),
            ("setName=s secondary me=a", "the replica set s has no primary"),
            (
                "setName=s secondary me=a primary=a",
                "it has been elected primary, but takes no writes yet",
            ),
            ("setName=s me=a primary=b", "it is still catching up with the replica set s"),
        ] {
            assert_eq!(attempt(fields), Readiness::not_yet(reason));
        }
    }
}
