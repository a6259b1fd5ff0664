//! Labels, annotations and the selectors that match them.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{List, Text};

/// A small sorted map of strings, shared until it is changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(List<(Text, Text)>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// A value that holds a count or a revision. Kubernetes keeps those in 32 bits.
    pub fn number(&self, key: &str) -> Option<i64> {
        self.get(key)?.parse::<i32>().ok().map(i64::from)
    }

    pub fn set(&mut self, key: &str, value: impl AsRef<str>) {
        let value = value.as_ref();
        if self.get(key) != Some(value) {
            let mut pairs = self.0.to_vec();
            match pairs.binary_search_by(|(own, _)| own.as_str().cmp(key)) {
                Ok(at) => pairs[at].1 = value.into(),
                Err(at) => pairs.insert(at, (key.into(), value.into())),
            }
            self.0 = pairs.into();
        }
    }

    pub fn with(&self, key: &str, value: impl AsRef<str>) -> Self {
        let mut copy = self.clone();
        copy.set(key, value);
        copy
    }

    pub fn remove(&mut self, key: &str) {
        if self.has(key) {
            self.0 = self.0.iter().filter(|(own, _)| own != key).cloned().collect();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every pair here is in `other` too.
    pub fn within(&self, other: &Self) -> bool {
        self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<Text, Text> = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self(sorted.into_iter().collect())
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
    }
}

/// Empty labels are written as null, which is then left out.
impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_empty() { serializer.serialize_none() } else { serializer.collect_map(self.iter()) }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(BTreeMap::<Text, Text>::deserialize(deserializer)?.into_iter().collect())
    }
}

/// A label selector. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Requirement {
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|own| own == value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(has, limit)| has > limit),
            Operator::Lt => numbers().is_some_and(|(has, limit)| has < limit),
        }
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.unmet(labels).is_none()
    }

    /// A key for which the labels do not have what it asks.
    pub fn unmet(&self, labels: &Labels) -> Option<&str> {
        let differs = self.match_labels.iter().find(|(key, value)| labels.get(key) != Some(value)).map(|it| it.0);
        differs.or_else(|| Some(&self.match_expressions.iter().find(|it| !it.accepts(labels.get(&it.key)))?.key))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

impl From<Labels> for Selector {
    fn from(match_labels: Labels) -> Self {
        Self { match_labels, match_expressions: Vec::new() }
    }
}

/// Reads what `-l` takes: `app=web,tier!=db,env in (a,b),!canary`.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut depth = 0;
        let terms = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let parsed = terms.filter(|_| !text.trim().is_empty()).map(|term| {
            requirement(term.trim()).ok_or_else(|| format!("unable to parse requirement {term:?} of selector {text:?}"))
        });
        Ok(Self { match_labels: Labels::default(), match_expressions: parsed.collect::<Result<_, _>>()? })
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let bare = term.strip_prefix('!').map_or(term, str::trim_start);
    let (key, rest) = bare.split_at(bare.find(|c| !is_word(c)).unwrap_or(bare.len()));
    let rest = rest.trim();
    let one = |sign: &str| Some(vec![rest.strip_prefix(sign)?.trim()]);
    let list = |word: &str| {
        let inside = rest.strip_prefix(word)?.trim().strip_prefix('(')?.strip_suffix(')')?;
        Some(inside.split(',').map(str::trim).collect())
    };
    let (operator, values) = match rest {
        "" if bare == term => (Operator::Exists, Vec::new()),
        "" => (Operator::DoesNotExist, Vec::new()),
        _ if bare != term => return None,
        _ if let Some(limit) = one(">").filter(|it| it[0].parse::<i64>().is_ok()) => (Operator::Gt, limit),
        _ if let Some(limit) = one("<").filter(|it| it[0].parse::<i64>().is_ok()) => (Operator::Lt, limit),
        _ => (one("==").or_else(|| one("=")).or_else(|| list("in")).map(|values| (Operator::In, values)))
            .or_else(|| one("!=").or_else(|| list("notin")).map(|values| (Operator::NotIn, values)))?,
    };
    let is_key = key.split('/').count() <= 2 && !key.split('/').any(str::is_empty);
    (is_key && values.iter().all(|value| value.chars().all(is_word))).then(|| Requirement {
        key: key.into(),
        operator,
        values: values.into_iter().map(Text::from).collect(),
    })
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let rules = self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            let values = values.join(",");
            match operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key.to_string(),
                Operator::DoesNotExist => format!("!{key}"),
                Operator::Gt => format!("{key}>{values}"),
                Operator::Lt => format!("{key}<{values}"),
            }
        });
        f.write_str(&pairs.chain(rules).collect::<Vec<_>>().join(","))
    }
}
