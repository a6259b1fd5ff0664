//! `explain`: the fields of a built-in kind, with what those that matter to a rollout mean.
//!
//! Each line of `explain.txt` is `TYPE.FIELD TEXT`, or `KIND TEXT`.

use clap::Args;

use crate::{
    apiserver::fields::{self, Field, Shape, Type},
    clients::{
        action::Action,
        call::{Call, Outcome, failure},
    },
    words::suggestion,
};

#[derive(Args)]
pub struct Explain {
    path: String,
    #[arg(long)]
    recursive: bool,
}

impl Action for Explain {
    fn run(&self, call: &mut Call) -> Outcome {
        let mut parts = self.path.trim_end_matches('.').split('.');
        let spelling = parts.next().unwrap_or_default();
        let resource = call.client.server().registry().by_spelling(spelling);
        let resource = resource.ok_or_else(|| failure!("the server doesn't have a resource type {spelling:?}"))?;
        let kind = fields::of(&resource.api_version, &resource.kind)
            .ok_or_else(|| failure!("rollsim has no description of the fields of a {}", resource.kind))?;
        let mut text = match resource.api_version.split_once('/') {
            Some((group, version)) => {
                format!("GROUP:      {group}\nKIND:       {}\nVERSION:    {version}\n\n", resource.kind)
            }
            None => format!("KIND:       {}\nVERSION:    {}\n\n", resource.kind, resource.api_version),
        };
        let (mut inner, mut meaning, mut heading) = (Some(kind), meaning_of(&resource.kind), String::new());
        for part in parts {
            let Some((owner, field)) = inner.and_then(|it| Some((it, it.field(part)?))) else {
                let known = inner.into_iter().flat_map(Type::fields).map(|it| it.name);
                return Err(failure!("field {part:?} does not exist{}", suggestion(part, known)));
            };
            heading = format!("FIELD: {part} <{}>\n\n", type_name(&field.shape));
            (inner, meaning) = (field.shape.object(), meaning_of_field(owner, field));
        }
        let meaning = meaning.unwrap_or("rollsim describes only the fields that matter to a rollout.");
        text += &format!("{heading}DESCRIPTION:\n{}", indented(meaning));
        if let Some(inner) = inner {
            text += "\nFIELDS:\n";
            self.list(&mut vec![inner], &mut text);
        }
        call.say(text.trim_end());
        Ok(())
    }
}

impl Explain {
    /// Lists the fields of the last of these types, each of which holds the next.
    fn list(&self, within: &mut Vec<&'static Type>, text: &mut String) {
        let owner = within[within.len() - 1];
        let mut fields: Vec<&Field> = owner.fields().iter().collect();
        fields.sort_by_key(|it| it.name);
        for field in fields {
            let required = if field.required { " -required-" } else { "" };
            *text += &format!("{}{}\t<{}>{required}\n", "  ".repeat(within.len()), field.name, type_name(&field.shape));
            if !self.recursive {
                *text += &meaning_of_field(owner, field).map(|it| indented(it) + "\n").unwrap_or_default();
            } else if let Some(inner) =
                field.shape.object().filter(|it| within.iter().all(|outer| outer.name != it.name))
            {
                within.push(inner);
                self.list(within, text);
                within.pop();
            }
        }
    }
}

fn meaning_of(key: &str) -> Option<&'static str> {
    include_str!("explain.txt").lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))
}

fn meaning_of_field(owner: &Type, field: &Field) -> Option<&'static str> {
    let of_any_kind = || meaning_of(&format!("*.{}", field.name)).filter(|_| owner.is_kind);
    meaning_of(&format!("{}.{}", owner.version_and_name().1, field.name)).or_else(of_any_kind)
}

fn indented(text: &str) -> String {
    textwrap::indent(&(textwrap::fill(text, 76) + "\n"), "    ")
}

fn type_name(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "boolean".into(),
        Shape::Int32 | Shape::Int64 => "integer".into(),
        Shape::Float => "number".into(),
        Shape::String(_) | Shape::Bytes | Shape::Time | Shape::MicroTime => "string".into(),
        Shape::Quantity => "Quantity".into(),
        Shape::IntOrString => "IntOrString".into(),
        Shape::Raw | Shape::Any => "Object".into(),
        Shape::Object(it) => it.version_and_name().1.into(),
        Shape::List(items) => format!("[]{}", type_name(items)),
        Shape::Map(items) => format!("map[string]{}", type_name(items)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_is_described_exists() {
        for key in include_str!("explain.txt").lines().filter_map(|line| line.split(' ').next()) {
            let (owner, field) = key.split_once('.').unwrap_or((key, "kind"));
            let fits = |it: &Type| (owner == "*" || it.version_and_name().1 == owner) && it.field(field).is_some();
            assert!(fields::types().iter().any(fits), "{key}");
        }
    }
}
