//! PriorityClasses at admission: a new pod gets the priority of its class, and keeps it for life.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{ApiError, Denial, DenialCause, Object, PodSpec, PreemptionPolicy, ReferenceKind, StatusReason, Text, text},
    apiserver::{ApiServer, edit_pod_spec},
};

#[derive(Clone, Debug, Default)]
pub struct PriorityClasses {
    by_name: BTreeMap<Text, Class>,
    /// The last spec that was given and what became of it. The pods of a set come one after another, and share it.
    last: Option<(Arc<PodSpec>, Arc<PodSpec>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Class {
    value: i32,
    policy: PreemptionPolicy,
    is_default: bool,
}

/// The value of a class that every cluster has.
pub fn system_priority(class: &str) -> Option<i32> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}

fn is_class(object: &Object) -> bool {
    object.group_kind() == ReferenceKind::PriorityClass.group_kind()
}

impl PriorityClasses {
    /// Follows a write to any object.
    pub fn follow(&mut self, object: &Object, is_gone: bool) {
        if !is_class(object) {
            return;
        }
        self.last = None;
        self.by_name.remove(object.name());
        if !is_gone {
            let class = Class {
                value: object.untyped("value").as_i64().unwrap_or(0) as i32,
                policy: serde_json::from_value(object.untyped("preemptionPolicy").clone()).unwrap_or_default(),
                is_default: object.untyped("globalDefault") == true,
            };
            self.by_name.insert(object.meta.name.clone(), class);
        }
    }

    /// A pod in a dump tells the value of its class, which the dump may lack.
    pub fn learn_from(&mut self, object: &Object) {
        if let Some(pod) = object.pod().filter(|pod| !pod.spec.priority_class_name.is_empty())
            && let Some(value) = pod.spec.priority
        {
            let class = Class { value, policy: pod.spec.preemption_policy.unwrap_or_default(), is_default: false };
            self.by_name.entry(pod.spec.priority_class_name.clone()).or_insert(class);
        }
    }

    fn named(&self, name: &str) -> Option<Class> {
        self.by_name.get(name).copied().or_else(|| Some(Class { value: system_priority(name)?, ..Class::default() }))
    }

    fn default_class(&self) -> Option<(&Text, &Class)> {
        self.by_name.iter().filter(|(_, it)| it.is_default).min_by_key(|(_, it)| it.value)
    }

    /// A class that is only assumed to exist gives no priority.
    pub fn admit(&mut self, object: &mut Object) -> Result<(), ApiError> {
        let Some(given) = object.pod().map(|pod| pod.spec.clone()) else { return self.admit_class(object) };
        let (name, class) = match (&given.priority_class_name, self.default_class()) {
            (name, Some((default, class))) if name.is_empty() => (default.clone(), *class),
            (name, _) if let Some(class) = self.named(name) => (name.clone(), class),
            _ => return Ok(()),
        };
        if let Some(own) = given.priority.filter(|&own| own != class.value) {
            let message = text!(
                "the integer value of priority ({own}) must not be provided in pod spec; priority admission controller \
                 computed {} from the given PriorityClass name",
                class.value
            );
            return Err(refusal(object, Denial { message, cause: DenialCause::Other }));
        }
        if let Some(own) = given.preemption_policy.filter(|&own| own != class.policy) {
            let message = text!(
                "the string value of PreemptionPolicy ({own:?}) must not be provided in pod spec; priority admission \
                 controller computed {:?} from the given PriorityClass name",
                class.policy
            );
            return Err(refusal(object, Denial { message, cause: DenialCause::Other }));
        }
        let spec = match &self.last {
            Some((last, spec)) if *last == given => spec.clone(),
            _ => edit_pod_spec(&given, |spec| {
                (spec["priorityClassName"], spec["priority"]) = (name.as_str().into(), class.value.into());
                spec["preemptionPolicy"] = format!("{:?}", class.policy).into();
            })
            .map_err(|problem| ApiError::new(StatusReason::BadRequest, problem))?,
        };
        object.set_pod_spec(spec.clone());
        self.last = Some((given, spec));
        Ok(())
    }

    fn admit_class(&self, object: &Object) -> Result<(), ApiError> {
        match self.default_class() {
            Some((other, _)) if is_class(object) && object.untyped("globalDefault") == true => {
                let message = text!("PriorityClass {other} is already marked as default. Only one default can exist");
                Err(refusal(object, Denial { message, cause: DenialCause::Other }))
            }
            _ => Ok(()),
        }
    }
}

/// A refusal that comes before a name is generated.
pub(super) fn refusal(object: &Object, denial: Denial) -> ApiError {
    let name = if object.meta.generate_name.is_empty() { &object.meta.name } else { &object.meta.generate_name };
    ApiError::forbidden(format!("{} {name:?} is forbidden: {}", object.resource(), denial.message), denial)
}

impl ApiServer {
    /// The value of a PriorityClass, if that is known.
    pub fn priority_of(&self, class: &str) -> Option<i32> {
        self.priority_classes.named(class).map(|it| it.value)
    }
}
