//! `curl`: one write to the API, exactly as a client has sent it. `rollsim serve --save` writes these steps.

use clap::Args;
use serde_json::Value;

use super::{
    action::Action,
    call::{Call, Outcome},
};
use crate::apiserver::rest::{self, Method, Query, Target};

#[derive(Args, Clone)]
pub struct Curl {
    #[arg(short = 'X', long = "request", default_value = "POST")]
    method: Method,
    #[arg(short = 'A', long, default_value = "curl")]
    user_agent: String,
    #[arg(short = 'H', long = "header", value_parser = content_type, default_value = "Content-Type: application/json")]
    content_type: String,
    #[arg(short, long = "data", value_parser = json, default_value = "null")]
    data: Value,
    #[arg(value_parser = url)]
    url: String,
}

fn content_type(header: &str) -> Result<String, &'static str> {
    match header.split_once(':') {
        Some((name, value)) if name.eq_ignore_ascii_case("content-type") => Ok(value.trim().into()),
        _ => Err("the only header is Content-Type"),
    }
}

fn json(text: &str) -> Result<Value, serde_json::Error> {
    text.parse()
}

fn url(text: &str) -> Result<String, &'static str> {
    if text.starts_with("/api") { Ok(text.into()) } else { Err("give only a path, such as /api/v1/namespaces") }
}

impl Curl {
    /// The line that sends this write again.
    pub fn line_for(write: &rest::Write) -> String {
        let mut words = vec!["curl".into(), "-X".into(), write.method.to_string()];
        words.push(format!("--user-agent={}", write.agent));
        if write.method == Method::Patch {
            words.extend(["-H".into(), format!("Content-Type: {}", write.content_type)]);
        }
        words.push([write.target.path(), write.query.to_string()].join("?").trim_end_matches('?').into());
        if !write.body.is_null() {
            words.extend(["-d".into(), write.body.to_string()]);
        }
        words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }

    /// How it is shown. That leaves out the body, which may be a Secret.
    pub fn title(&self) -> String {
        rest::title(&self.user_agent, self.method, self.path())
    }

    fn path(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|sign| sign.is_ascii_alphanumeric() || "-_=/.,:".contains(sign));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

impl Action for Curl {
    fn writes_secret(&self) -> bool {
        let segments = rest::segments(self.path());
        matches!(&segments[..], [api, _, _, _, plural, ..] if api == "api" && plural == "secrets")
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let (path, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let write = rest::Write {
            method: self.method,
            target: Target::parse(call.client.server(), path)?,
            query: Query::parse(query),
            content_type: self.content_type.clone(),
            body: self.data.clone(),
            agent: self.user_agent.clone(),
        };
        for warning in write.send(call.client)?.warnings {
            call.warn(warning);
        }
        Ok(())
    }
}

/// The action of a step that only names what a client has already done.
pub struct Done;

impl Action for Done {
    fn run(&self, _: &mut Call) -> Outcome {
        Ok(())
    }
}
