//! A dump of a real cluster as a starting state.

use std::collections::BTreeMap;

use crate::{
    api::{manifest::Manifest, source::Error, *},
    controllers::environment::ImageRule,
};

#[derive(Clone, Default)]
pub struct Dump {
    pub now: Option<Time>,
    pub objects: Vec<(Object, Option<Manifest>)>,
    pub notes: Vec<String>,
}

impl Dump {
    pub fn read(manifests: Vec<Manifest>, now: Option<Time>) -> Result<Self, Error> {
        let decode =
            |it: Manifest| Ok((Object::decode(it.json.clone()).map_err(|error| it.origin.error("", error))?, Some(it)));
        Ok(Self { now, objects: manifests.into_iter().map(decode).collect::<Result<_, Error>>()?, notes: Vec::new() })
    }

    pub fn habits(&self) -> Vec<ImageRule> {
        Vec::new()
    }

    pub fn implied_nodes(&self) -> BTreeMap<Text, Labels> {
        BTreeMap::new()
    }
}
