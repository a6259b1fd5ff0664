//! The security contexts of pods and containers.

use super::{
    field::{Field, Seen, list},
    formats,
};

fn id(field: Field) {
    field.between(0, i32::MAX.into());
}

pub fn pod(spec: Field) {
    let context = spec.at("securityContext");
    context.present(&["fsGroup", "runAsUser", "runAsGroup"]).for_each(|(_, field)| id(field));
    context.each("supplementalGroups").for_each(id);
    if spec.value["shareProcessNamespace"] == true && spec.value["hostPID"] == true {
        context
            .at("shareProcessNamespace")
            .invalid_as(true, "ShareProcessNamespace and HostPID cannot both be enabled");
    }
    sysctls(context, spec);
    context.optional_choice("fsGroupChangePolicy", &["Always", "OnRootMismatch"]);
    profiles(context);
    context.optional_choice("supplementalGroupsPolicy", &["Merge", "Strict"]);
    context.optional_choice("seLinuxChangePolicy", &["Recursive"]);
}

fn sysctls(context: Field, spec: Field) {
    const FORM: &str = "must have at most 253 characters and match regex \
                        ^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$";
    let mut names = Seen::new();
    for name in context.each("sysctls").filter_map(|sysctl| sysctl.at("name").required()) {
        if formats::subdomain(&name.text().replace('_', "-").replace('/', ".")).is_empty() {
            name.unique_among(&mut names);
        } else {
            name.invalid(FORM);
        }
        if spec.value["hostNetwork"] == true && name.text().starts_with("net.") {
            name.invalid("may not be specified when 'hostNetwork' is true");
        }
    }
}

pub fn container(context: Field) {
    context.present(&["runAsUser", "runAsGroup"]).for_each(|(_, field)| id(field));
    context.optional_choice("procMount", &["Default", "Unmasked"]);
    profiles(context);
    if context.value["allowPrivilegeEscalation"] == false {
        if context.value["privileged"] == true {
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
        }
        if list(&context.value["capabilities"]["add"]).iter().any(|it| it == "CAP_SYS_ADMIN") {
            context.invalid("cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN");
        }
    }
}

fn profiles(context: Field) {
    for (name, profile) in context.present(&["seccompProfile", "appArmorProfile"]) {
        let (kind, file) = (profile.at("type"), profile.at("localhostProfile"));
        let what = if name == "seccompProfile" { "seccomp" } else { "AppArmor" };
        match kind.text() {
            "" => kind.missing_because(format_args!("type is required when {name} is set")),
            _ => kind.one_of(&["Localhost", "RuntimeDefault", "Unconfined"]),
        }
        match (kind.text(), file.is_set()) {
            ("Localhost", true) if what == "seccomp" => file.must_be(formats::descending_path),
            ("Localhost", _) if file.text().is_empty() => {
                file.missing_because(format_args!("must be set when {what} type is Localhost"));
            }
            ("Localhost", _) | (_, false) => {}
            _ if what == "seccomp" => file.invalid_as(profile.value, "can only be set when seccomp type is Localhost"),
            ("RuntimeDefault" | "Unconfined", _) => file.invalid("can only be set when AppArmor type is Localhost"),
            _ => {}
        }
    }
}

/// A pod in a user namespace of its own shares none of the host's. Only such a pod may unmask `/proc`.
pub fn user_namespace(spec: Field) {
    if spec.value["hostUsers"] == false {
        for (field, name) in [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")] {
            if spec.has(field) {
                spec.at(name).forbidden("when `hostUsers` is false");
            }
        }
        return;
    }
    for container in spec.each("containers").chain(spec.each("initContainers")) {
        if container.value["securityContext"]["procMount"] == "Unmasked" {
            container.at("securityContext").at("procMount").invalid("`hostUsers` must be false to use `Unmasked`");
        }
    }
}

pub fn operating_system(os: Field, spec: Field) {
    const LINUX_ONLY: [&str; 15] = [
        "appArmorProfile",
        "seLinuxOptions",
        "seccompProfile",
        "fsGroup",
        "fsGroupChangePolicy",
        "sysctls",
        "capabilities",
        "readOnlyRootFilesystem",
        "privileged",
        "allowPrivilegeEscalation",
        "procMount",
        "runAsUser",
        "runAsGroup",
        "supplementalGroups",
        "supplementalGroupsPolicy",
    ];
    let (fields, why) = match os.at("name").text() {
        "linux" => (&["windowsOptions"][..], "windows options cannot be set for a linux pod"),
        "windows" => (&LINUX_ONLY[..], "cannot be set for a windows pod"),
        "" => return os.at("name").missing(),
        _ => return os.holding(&os.value["name"]).unsupported(&["linux", "windows"]),
    };
    for owner in [spec].into_iter().chain(spec.each("initContainers")).chain(spec.each("containers")) {
        for (_, field) in owner.at("securityContext").present(fields) {
            field.forbidden(why);
        }
    }
}
