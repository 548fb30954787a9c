//! OCI registries, which hold a plugin in the CNCF layout for Wasm artifacts.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError as Lookup, DockerCredential};
use oci_client::annotations::{
    ORG_OPENCONTAINERS_IMAGE_DESCRIPTION, ORG_OPENCONTAINERS_IMAGE_TITLE,
    ORG_OPENCONTAINERS_IMAGE_VERSION,
};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::json;
use url::Url;

use super::binary::Interfaces;
use super::download::{self, PATIENCE, USER_AGENT};
use super::id::Id;
use super::location::is_loopback;
use crate::system::tls;

const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_MEDIA_TYPE: &str = "application/wasm";

/// A plugin, with what a registry shows about it.
#[derive(Debug)]
pub(crate) struct Artifact<'a> {
    pub(crate) id: &'a Id,
    pub(crate) version: &'a str,
    pub(crate) summary: &'a str,
    pub(crate) bytes: &'a [u8],
}

/// The plugin at `reference`, and the reference with its digest, which outlasts a moved tag.
pub(super) async fn pull(reference: &Reference) -> Result<(Vec<u8>, Reference)> {
    let (client, login) = (client(reference)?, login(reference)?);
    let explain = |error| explain(error, reference);
    let (manifest, digest) =
        client.pull_image_manifest(reference, &login).await.map_err(explain)?;
    let layer = match manifest.layers.as_slice() {
        [layer] if layer.media_type == LAYER_MEDIA_TYPE => layer,
        _ => bail!("it is no Wasm artifact, which has one layer of type {LAYER_MEDIA_TYPE}"),
    };
    let blob = client.pull_blob_stream(reference, layer).await.map_err(explain)?;
    let bytes = download::collect(blob.content_length, blob.stream).await?;
    let (registry, repository) = (reference.registry().into(), reference.repository().into());
    let exact = match reference.tag() {
        Some(tag) => Reference::with_tag_and_digest(registry, repository, tag.into(), digest),
        None => Reference::with_digest(registry, repository, digest),
    };
    Ok((bytes, exact))
}

pub(crate) async fn push(reference: &Reference, artifact: &Artifact<'_>) -> Result<()> {
    let Interfaces { imports, exports } = Interfaces::read(artifact.bytes)?;
    let title = BTreeMap::from([(ORG_OPENCONTAINERS_IMAGE_TITLE.into(), artifact.id.file_name())]);
    let layers = [ImageLayer::new(artifact.bytes.to_vec(), LAYER_MEDIA_TYPE.into(), Some(title))];
    // With no date in it, publishing the same bytes again gives the same digest.
    let config = json!({
        "created": jiff::Timestamp::UNIX_EPOCH,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layers[0].sha256_digest()],
        "component": { "imports": imports, "exports": exports },
    });
    let config = Config::new(config.to_string(), CONFIG_MEDIA_TYPE.into(), None);
    let annotations = BTreeMap::from([
        (ORG_OPENCONTAINERS_IMAGE_VERSION.into(), artifact.version.into()),
        (ORG_OPENCONTAINERS_IMAGE_DESCRIPTION.into(), artifact.summary.into()),
    ]);
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, Some(annotations))
    };
    let (client, login) = (client(reference)?, login(reference)?);
    let pushed = client.push(reference, &layers, config, &login, Some(manifest)).await;
    pushed.map(drop).map_err(|error| explain(error, reference))
}

/// Like Docker, it speaks plain HTTP to a registry on this machine only.
fn client(reference: &Reference) -> Result<Client> {
    tls::install_provider();
    let local = is_loopback(&Url::parse(&format!("https://{}", reference.registry()))?);
    let config = ClientConfig {
        protocol: if local { ClientProtocol::Http } else { ClientProtocol::Https },
        // Some large registries refuse chunked uploads.
        use_monolithic_push: true,
        connect_timeout: Some(PATIENCE),
        // This one also runs during an upload.
        read_timeout: Some(PATIENCE * 10),
        user_agent: USER_AGENT,
        ..ClientConfig::default()
    };
    Ok(config.try_into()?)
}

/// What `docker login` stored for the registry.
fn login(reference: &Reference) -> Result<RegistryAuth> {
    let server = match reference.registry() {
        "docker.io" => "https://index.docker.io/v1/",
        other => other,
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        // Registries that issue these take them as the password of a fixed user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic(uuid::Uuid::nil().to_string(), token))
        }
        Err(error @ (Lookup::CredentialDecodingError | Lookup::CredentialMismatchError)) => {
            Err(error).with_context(|| format!("run `docker login {server}` again"))
        }
        // A helper that holds nothing for the registry fails too, and public plugins need no login.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn explain(error: OciDistributionError, reference: &Reference) -> Error {
    match error {
        OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::ServerError { code: 401 | 403, .. } => {
            anyhow!("the registry refused access; run `docker login {}`", reference.registry())
        }
        OciDistributionError::RegistryError { envelope, .. } => {
            let causes: Vec<_> = envelope.errors.iter().map(|each| &*each.message).collect();
            anyhow!("the registry answered: {}", causes.join("; ").escape_debug())
        }
        other => other.into(),
    }
}
