//! Reading Compose files without Compose, as far as choosing probes needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::{NonFiniteFloatPolicy, Tagged, UserMessageFormatter};

use super::service::words;
use super::variables::Variables;
use crate::system::path::RelativePath;
use crate::system::text;

pub(super) const SIZE_LIMIT: u64 = 1 << 20;
/// How many files `include` and `extends` may lead to, which also ends a cycle.
const MOST_READS: usize = 1_000;
const DEEPEST: usize = 16;
/// The names that Compose looks for, in its order. Any override goes with any main file.
const MAIN_FILES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDE_FILES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];

/// The keys of one service, after merging.
pub(super) type Definition = Map<String, Value>;
/// The keys of one service in one file, where `!reset` and `!override` matter.
type Layer = IndexMap<String, Tagged<Value>>;

/// A file may hold several, each laid over those before it.
#[derive(Deserialize)]
struct Document {
    include: Option<Vec<Value>>,
    services: Option<IndexMap<String, Option<Layer>>>,
}

/// The files that Compose would read in `root`: those of `COMPOSE_FILE`, else the main one and its
/// override.
pub(super) fn find(root: &Path, variables: &Variables) -> Result<Vec<RelativePath>> {
    if let Some(listed) = variables.get("COMPOSE_FILE") {
        let separator = variables.get("COMPOSE_PATH_SEPARATOR").unwrap_or(":");
        let file = |name| RelativePath::new(name).map_err(|why| anyhow!("COMPOSE_FILE {why}"));
        return listed.split(separator).map(file).collect();
    }
    let first = |names: [&'static str; 4]| {
        names.into_iter().find(|name| root.join(name).exists()).map(RelativePath::literal)
    };
    let main = first(MAIN_FILES).with_context(|| {
        format!(
            "{} has no compose.yaml or docker-compose.yml; name the file with --compose-file",
            root.display()
        )
    })?;
    Ok([main].into_iter().chain(first(OVERRIDE_FILES)).collect())
}

/// The services of `files`, each file laid over those before it.
pub(super) fn read(
    root: &Path,
    files: &[RelativePath],
    variables: &Variables,
) -> Result<IndexMap<String, Definition>> {
    let mut reader = Reader { root, variables, reads: 0 };
    let mut services = IndexMap::new();
    for file in files {
        reader.add(file, &mut services, 0)?;
    }
    let names: Vec<_> = files.iter().map(RelativePath::as_str).collect();
    ensure!(!services.is_empty(), "there is no service in {}", names.join(" or "));
    Ok(services)
}

struct Reader<'a> {
    root: &'a Path,
    variables: &'a Variables,
    reads: usize,
}

impl Reader<'_> {
    fn add(
        &mut self,
        path: &Path,
        services: &mut IndexMap<String, Definition>,
        depth: usize,
    ) -> Result<()> {
        for Document { include, services: layers } in self.parse(path, depth)? {
            for entry in include.iter().flatten() {
                for included in words(entry.get("path").unwrap_or(entry)) {
                    self.add(&self.beside(path, &included), services, depth + 1)?;
                }
            }
            let layers = layers.unwrap_or_default();
            for name in layers.keys() {
                self.apply(path, &layers, name, services.entry(name.clone()).or_default(), depth)?;
            }
        }
        Ok(())
    }

    /// Lays the service `name` of the file at `path`, and first what it extends, over `service`.
    fn apply(
        &mut self,
        path: &Path,
        layers: &IndexMap<String, Option<Layer>>,
        name: &str,
        service: &mut Definition,
        depth: usize,
    ) -> Result<()> {
        let file = path.display();
        ensure!(depth <= DEEPEST, "{file}: services.{name}.extends goes round in a circle");
        let layer =
            layers.get(name).with_context(|| format!("{file} has no service {name} to extend"))?;
        let layer = layer.clone().unwrap_or_default();
        if let Some(Tagged(extends, _)) = layer.get("extends") {
            let base = extends.get("service").unwrap_or(extends).as_str().unwrap_or_default();
            if let Some(other) = extends["file"].as_str() {
                let other = self.beside(path, other);
                let documents = self.parse(&other, depth)?.into_iter();
                let layers = documents.filter_map(|it| it.services).flatten().collect();
                self.apply(&other, &layers, base, service, depth + 1)?;
            } else {
                self.apply(path, layers, base, service, depth + 1)?;
            }
        }
        for (key, Tagged(value, tag)) in layer {
            let slot = service.entry(&key).or_insert(Value::Null);
            match (tag.as_deref(), &mut *slot, value) {
                (Some("!reset"), ..) => *slot = Value::Null,
                (None, Value::Object(old), Value::Object(new)) => old.extend(new),
                (None, Value::Array(old), Value::Array(new)) if key == "ports" => old.extend(new),
                (.., value) => *slot = value,
            }
        }
        Ok(())
    }

    fn beside(&self, file: &Path, other: &str) -> PathBuf {
        file.with_file_name(self.variables.expand(other).text)
    }

    fn parse(&mut self, path: &Path, depth: usize) -> Result<Vec<Document>> {
        let name = path.display();
        self.reads += 1;
        ensure!(
            depth <= DEEPEST && self.reads <= MOST_READS,
            "{name}: include and extends go round in a circle, or lead to more than {MOST_READS} files"
        );
        let yaml = text::read(&self.root.join(path), SIZE_LIMIT)
            .with_context(|| format!("cannot read {name}"))?;
        // A snippet of the file could show a password, and one anchor often serves every service.
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
        };
        serde_saphyr::from_multiple_with_options(&yaml, options).map_err(|error| {
            anyhow!(
                "{name} is not valid Compose YAML: {}",
                error.render_with_formatter(&UserMessageFormatter)
            )
        })
    }
}
