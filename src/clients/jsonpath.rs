//! The part of kubectl's JSONPath that people use: fields, indexes, wildcards, filters and `range`.

use std::str::FromStr;

use serde_json::Value;

/// More than any real expression has, and few enough that nothing can overflow the stack or take long.
const DEEPEST: usize = 8;

/// `.items[*].metadata.name`, with or without the braces and the first dot.
#[derive(Clone, Debug)]
pub struct Path(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Field(String),
    /// A negative index counts from the end.
    Index(i64),
    Every,
    /// `[?(@.type=="Ready")]`; or with no comparison, the items that have the field.
    Filter(Path, Option<(bool, String)>),
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a JSONPath of fields, [N], [*] and [?(@.field==\"value\")]");
        let inner = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(text);
        let mut rest = inner.trim().trim_start_matches(['$', '@']);
        let mut steps = Vec::new();
        while !rest.is_empty() && rest != "." {
            let (step, after) = match rest.strip_prefix('[') {
                Some(inside) => inside.split_once(']').and_then(|(inside, after)| Some((bracket(inside)?, after))),
                None => field(rest.strip_prefix('.').unwrap_or(rest)),
            }
            .ok_or_else(wrong)?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }
}

/// A name, in which `\.` is a dot, and what follows it.
fn field(text: &str) -> Option<(Step, &str)> {
    let end = text.match_indices(['.', '[']).map(|(at, _)| at).find(|&at| !text[..at].ends_with('\\'));
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    match name {
        "*" => Some((Step::Every, rest)),
        _ if name.is_empty() || name.contains([' ', '{', '}', '<', '>', '=']) => None,
        _ => Some((Step::Field(name.replace('\\', "")), rest)),
    }
}

fn bracket(inside: &str) -> Option<Step> {
    let unquoted = |text: &str| text.trim().trim_matches(['\'', '"']).to_string();
    let Some(test) = inside.strip_prefix("?(").and_then(|it| it.strip_suffix(')')) else {
        return match inside {
            "*" | ":" => Some(Step::Every),
            _ if inside.starts_with(['\'', '"']) => Some(Step::Field(unquoted(inside).replace('\\', ""))),
            _ => inside.parse().ok().map(Step::Index),
        };
    };
    let compared =
        [("==", true), ("!=", false)].into_iter().find_map(|(sign, equal)| Some((test.split_once(sign)?, equal)));
    Some(match compared {
        Some(((path, value), equal)) => Step::Filter(path.parse().ok()?, Some((equal, unquoted(value)))),
        None => Step::Filter(test.parse().ok()?, None),
    })
}

impl Path {
    pub fn select<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![root], |values, step| values.into_iter().flat_map(|it| step.apply(it)).collect())
    }
}

impl Step {
    fn apply<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        match self {
            Self::Field(name) => value.get(name).into_iter().collect(),
            Self::Index(index) => {
                let at = if *index < 0 { index + items.len() as i64 } else { *index };
                usize::try_from(at).ok().and_then(|at| items.get(at)).into_iter().collect()
            }
            Self::Every => items.iter().chain(value.as_object().into_iter().flat_map(|it| it.values())).collect(),
            Self::Filter(path, test) => {
                let passes = |found: &&Value| test.as_ref().is_none_or(|(equal, it)| (plain(found) == *it) == *equal);
                items.iter().filter(|item| path.select(item).first().is_some_and(passes)).collect()
            }
        }
    }
}

/// Text with `{expressions}` in it.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Values(Path),
    Range(Path, Template),
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        Self::read(&mut text, 0)
    }
}

impl Template {
    /// Reads up to the `{end}` of the range that it is in.
    fn read(rest: &mut &str, depth: usize) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((before, opened)) = rest.split_once('{') {
            let (action, after) = opened.split_once('}').ok_or("unclosed action")?;
            pieces.push(Piece::Text(before.into()));
            *rest = after;
            let action = action.trim();
            pieces.push(match action.strip_prefix("range ") {
                Some(_) if depth == DEEPEST => return Err("ranges are nested too deeply".into()),
                Some(path) => Piece::Range(path.parse()?, Self::read(rest, depth + 1)?),
                None if action == "end" && depth > 0 => return Ok(Self(pieces)),
                None if action == "end" => return Err("not in range, nothing to end".into()),
                None if action.starts_with(['"', '\'']) => {
                    Piece::Text(action.trim_matches(['"', '\'']).replace("\\n", "\n").replace("\\t", "\t"))
                }
                None => Piece::Values(action.parse()?),
            });
        }
        pieces.push(Piece::Text(std::mem::take(rest).into()));
        Ok(Self(pieces))
    }

    pub fn fill(&self, json: &Value) -> String {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Values(path) => path.select(json).into_iter().map(plain).collect::<Vec<_>>().join(" "),
            Piece::Range(path, body) => path.select(json).into_iter().map(|item| body.fill(item)).collect(),
        });
        filled.collect()
    }
}

/// A string without its quotes, null as nothing, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fills_templates() {
        let json = json!({"items": [{"a.b": 1, "type": "Ready"}, {"a.b": 2, "type": "Other"}]});
        let fill = |template: &str| template.parse::<Template>().map(|it| it.fill(&json));
        assert_eq!(fill(r"{.items[*].a\.b}").as_deref(), Ok("1 2"));
        assert_eq!(fill(r#"{.items[?(@.type=="Ready")]['a.b']}/{.items[-1].type}"#).as_deref(), Ok("1/Other"));
        assert_eq!(fill(r#"{range .items[*]}{.type}{"\n"}{end}!"#).as_deref(), Ok("Ready\nOther\n!"));
        for broken in ["{.items", "{end}", "{..type}", "{.items[0:1]}", "{.items[?(@.n>1)]}"] {
            assert!(fill(broken).is_err(), "{broken}");
        }
    }
}
