//! A reason as data: a rule and the numbers it used, turned into words only when shown.

use std::{fmt::Write, sync::Arc, time::Duration};

use super::ApiServer;
use crate::api::{ApiError, Id, Text, human_duration};

const SLOTS: usize = 6;

/// The rule behind a write, or the message of an event. Make one with [`why!`].
#[derive(Clone, Debug, Default)]
pub struct Why {
    rule: &'static str,
    values: [i32; SLOTS],
    forms: [Form; SLOTS],
    /// The arguments that are text, each ended by a NUL.
    words: Option<Arc<String>>,
    /// Why this object was picked and not another; empty if there was no choice.
    pub choice: &'static str,
    /// Chance decided the pick.
    pub tie: bool,
    /// Worth a line in the timeline, although the write changes only a status or an annotation.
    pub notable: bool,
    pub tag: Option<Tag>,
}

/// Marks the reasons that a finding looks for, so that none depends on their words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    DeadlineExceeded,
    /// A pod waits for a volume to be attached, or detached elsewhere.
    VolumeAttachment,
    /// Admission has refused what a controller tried to create.
    Denied,
    /// `nodeName` has put a pod on a node that is gone or that evicts it.
    Stranded,
    /// A CronJob's run is due, and an earlier one has not ended.
    Overrun,
    /// The scheduler deletes a pod to make room for one of higher priority.
    Preempted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Form {
    #[default]
    Unused,
    Number,
    Path,
    Name,
    /// Each has the place of the container.
    ContainerName(u8),
    ContainerImage(u8),
    Millis,
    Seconds,
    Words,
}

/// Shows an object by its bare name. An [`Id`] alone shows as `rs/web-5d4b`.
pub struct Named(pub Id);

/// A container of the pod with this id, by its place among all of them. It shows as its name.
pub struct ContainerName(pub Id, pub usize);

/// The same, shown as its image.
pub struct ContainerImage(pub Id, pub usize);

/// `why!("{} wants {} and has {}", set.id, 3, 2)`: like `format!` with up to six arguments, but lazy.
///
/// `{pod|pods}` is singular or plural, as the number before it is: `why!("it has {} {pod|pods}", 1)`.
///
/// Numbers, ids, [`Named`] ids and durations cost nothing. Text is copied, so keep it off hot paths.
macro_rules! why {
    ($rule:expr $(, $argument:expr)* $(,)?) => {
        $crate::apiserver::Why::new($rule)$(.with($argument))*
    };
}
pub(crate) use why;

impl Why {
    pub fn new(rule: &'static str) -> Self {
        Self { rule, ..Self::default() }
    }

    pub fn with(mut self, argument: impl Argument) -> Self {
        argument.add_to(&mut self);
        self
    }

    pub fn chosen(self, choice: &'static str, tie: bool) -> Self {
        Self { choice, tie, ..self }
    }

    pub fn tagged(self, tag: Tag) -> Self {
        Self { tag: Some(tag), ..self }
    }

    pub fn notable(self) -> Self {
        Self { notable: true, ..self }
    }

    fn push(&mut self, form: Form, value: i64) {
        let slot = self.forms.iter().position(|&form| form == Form::Unused);
        debug_assert!(slot.is_some(), "too many arguments for {:?}", self.rule);
        if let Some(slot) = slot {
            (self.forms[slot], self.values[slot]) = (form, value.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        }
    }

    /// The rule with its arguments filled in, without the [choice](Self::choice).
    pub fn words(&self, server: &ApiServer) -> String {
        let mut words = self.words.iter().flat_map(|words| words.split('\0'));
        let mut parts = self.rule.split("{}");
        let mut text = parts.next().unwrap_or_default().to_string();
        let mut is_one = false;
        for (part, (form, &value)) in parts.zip(self.forms.iter().zip(&self.values)) {
            let object = || server.known(Id(value as u32));
            let container = |place: u8| object()?.pod_spec()?.all_containers().nth(place.into());
            match form {
                Form::Number => drop(write!(text, "{value}")),
                Form::Path => text += &object().map(|object| object.short_path()).unwrap_or_default(),
                Form::Name => text += object().map_or("", |object| object.name()),
                Form::ContainerName(place) => text += container(*place).map_or("", |it| &it.name),
                Form::ContainerImage(place) => text += container(*place).map_or("", |it| &it.image),
                Form::Millis => text += &human_duration(Duration::from_millis(value as u64)),
                Form::Seconds => text += &human_duration(Duration::from_secs(value as u64)),
                Form::Words | Form::Unused => text += words.next().unwrap_or_default(),
            }
            if *form == Form::Number {
                is_one = value == 1;
            }
            push_inflected(&mut text, part, is_one);
        }
        text
    }

    /// The rule, and after it the choice if there was one.
    pub fn sentence(&self, server: &ApiServer) -> String {
        if self.choice.is_empty() { self.words(server) } else { format!("{}; {}", self.words(server), self.choice) }
    }
}

/// Appends a part of a rule, with each `{singular|plural}` in it resolved.
fn push_inflected(text: &mut String, mut part: &str, is_one: bool) {
    while let Some((before, rest)) = part.split_once('{')
        && let Some((forms, after)) = rest.split_once('}')
        && let Some((singular, plural)) = forms.split_once('|')
    {
        text.extend([before, if is_one { singular } else { plural }]);
        part = after;
    }
    text.push_str(part);
}

/// What can fill a `{}` in a rule.
pub trait Argument {
    fn add_to(self, why: &mut Why);
}

macro_rules! arguments {
    ($($type:ty => $form:ident, $value:expr;)*) => {$(
        impl Argument for $type {
            fn add_to(self, why: &mut Why) {
                let value: fn(Self) -> i64 = $value;
                why.push(Form::$form, value(self));
            }
        }
    )*};
}

arguments! {
    i64 => Number, |number| number;
    i32 => Number, i64::from;
    u32 => Number, i64::from;
    usize => Number, |number| number as i64;
    Id => Path, |id| id.0.into();
    Named => Name, |named| named.0.0.into();
}

impl Argument for Duration {
    fn add_to(self, why: &mut Why) {
        match i32::try_from(self.as_millis()) {
            Ok(millis) => why.push(Form::Millis, millis.into()),
            Err(_) => why.push(Form::Seconds, self.as_secs() as i64),
        }
    }
}

impl Argument for &str {
    fn add_to(self, why: &mut Why) {
        why.push(Form::Words, 0);
        Arc::make_mut(why.words.get_or_insert_default()).extend(self.split('\0').chain(["\0"]));
    }
}

impl Argument for String {
    fn add_to(self, why: &mut Why) {
        self.as_str().add_to(why);
    }
}

impl Argument for &Text {
    fn add_to(self, why: &mut Why) {
        self.as_str().add_to(why);
    }
}

impl Argument for &ApiError {
    fn add_to(self, why: &mut Why) {
        if self.denial().is_some() {
            why.tag = Some(Tag::Denied);
        }
        self.to_string().add_to(why);
    }
}

impl Argument for ContainerName {
    fn add_to(self, why: &mut Why) {
        why.push(Form::ContainerName(self.1 as u8), self.0.0.into());
    }
}

impl Argument for ContainerImage {
    fn add_to(self, why: &mut Why) {
        why.push(Form::ContainerImage(self.1 as u8), self.0.0.into());
    }
}
