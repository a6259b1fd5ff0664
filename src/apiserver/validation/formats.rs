//! The forms that names and other texts must have, with the server's words for what is wrong with one.

/// Gives what is wrong with a text.
pub type Format = fn(&str) -> Vec<String>;

const DNS_LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must \
    start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const SERVICE_NAME: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an \
    alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for \
    validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', \
    and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const QUALIFIED_NAME: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
    alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
    '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', \
    and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for \
    validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
const CONFIG_KEY: &str = "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  \
    or 'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')";
const HEADER_NAME: &str = "a valid HTTP header must consist of alphanumeric characters or '-' (e.g. 'X-Header-Name', \
    regex used for validation is '[-A-Za-z0-9]+')";
const PERCENT: &str = "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or '93%', \
    regex used for validation is '[0-9]+%')";

/// The messages of the rules that are broken.
fn broken<const N: usize>(rules: [(bool, &str); N]) -> Vec<String> {
    rules.into_iter().filter(|(is_broken, _)| *is_broken).map(|(_, message)| message.into()).collect()
}

fn is_lower(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn is_made_of(text: &str, others: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

fn is_label(text: &str) -> bool {
    text.bytes().all(|byte| is_lower(byte) || byte == b'-') && is_name(text)
}

fn is_subdomain(text: &str) -> bool {
    text.split('.').all(is_label)
}

fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    is_made_of(text, b"-_.") && text.starts_with(is_plain) && text.ends_with(is_plain)
}

pub fn any(_: &str) -> Vec<String> {
    Vec::new()
}

pub fn dns_label(text: &str) -> Vec<String> {
    let form = if !is_label(text) && is_subdomain(text) { "must not contain dots" } else { DNS_LABEL };
    broken([(text.len() > 63, "must be no more than 63 characters"), (!is_label(text), form)])
}

pub fn service_name(text: &str) -> Vec<String> {
    let is_valid = is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase());
    broken([(text.len() > 63, "must be no more than 63 characters"), (!is_valid, SERVICE_NAME)])
}

pub fn subdomain(text: &str) -> Vec<String> {
    broken([(text.len() > 253, "must be no more than 253 characters"), (!is_subdomain(text), SUBDOMAIN)])
}

/// A name that only has to fit in a URL.
pub fn path_segment(text: &str) -> Vec<String> {
    broken([
        (text == ".", "may not be '.'"),
        (text == "..", "may not be '..'"),
        (text.contains('/'), "may not contain '/'"),
        (text.contains('%'), "may not contain '%'"),
    ])
}

/// The key of a label: `app`, or `example.com/app`.
pub fn qualified_name(text: &str) -> Vec<String> {
    let (mut faults, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {QUALIFIED_NAME} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
            )];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".into()], name),
        Some((prefix, name)) => (subdomain(prefix).iter().map(|fault| format!("prefix part {fault}")).collect(), name),
    };
    let length = [(name.is_empty(), "must be non-empty"), (name.len() > 63, "must be no more than 63 characters")];
    for fault in broken([length[0], length[1], (!is_name(name), QUALIFIED_NAME)]) {
        faults.push(format!("name part {fault}"));
    }
    faults
}

pub fn label_value(text: &str) -> Vec<String> {
    broken([(text.len() > 63, "must be no more than 63 characters"), (!text.is_empty() && !is_name(text), LABEL_VALUE)])
}

pub fn port_name(text: &str) -> Vec<String> {
    broken([
        (text.len() > 15, "must be no more than 15 characters"),
        (
            text.is_empty() || !text.bytes().all(|byte| is_lower(byte) || byte == b'-'),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (!text.bytes().any(|byte| byte.is_ascii_lowercase()), "must contain at least one letter (a-z)"),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (text.starts_with('-') || text.ends_with('-'), "must not begin or end with a hyphen"),
    ])
}

/// A key of a ConfigMap or a Secret, which may become the name of a file.
pub fn config_key(text: &str) -> Vec<String> {
    broken([
        (text.len() > 253, "must be no more than 253 characters"),
        (!is_made_of(text, b"-_."), CONFIG_KEY),
        (text == ".", "must not be '.'"),
        (text == "..", "must not be '..'"),
        (text != ".." && text.starts_with(".."), "must not start with '..'"),
    ])
}

pub fn variable_name(text: &str) -> Vec<String> {
    broken([(
        text.chars().any(|c| c == '=' || !(' '..='~').contains(&c)),
        "a valid environment variable name must consist only of printable ASCII characters other than '='",
    )])
}

pub fn header_name(text: &str) -> Vec<String> {
    broken([(!is_made_of(text, b"-"), HEADER_NAME)])
}

pub fn percent(text: &str) -> Vec<String> {
    let digits = text.strip_suffix('%').unwrap_or_default();
    broken([(digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()), PERCENT)])
}

/// IPv4 addresses may have leading zeros, which the standard library refuses.
fn is_ip(text: &str) -> bool {
    let is_byte = |part: &str| !part.starts_with('+') && part.parse::<u8>().is_ok();
    text.split('.').count() == 4 && text.split('.').all(is_byte) || text.parse::<std::net::Ipv6Addr>().is_ok()
}

pub fn ip(text: &str) -> Vec<String> {
    broken([(!is_ip(text), "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")])
}

pub fn cidr(text: &str) -> Vec<String> {
    let (address, bits) = text.split_once('/').unwrap_or_default();
    let most = if address.contains(':') { 128 } else { 32 };
    let is_valid = is_ip(address) && bits.parse::<u8>().is_ok_and(|bits| bits <= most);
    broken([(!is_valid, "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)")])
}

pub fn no_backsteps(text: &str) -> Vec<String> {
    broken([(text.split('/').any(|part| part == ".."), "must not contain '..'")])
}

/// A path that stays inside the folder that it starts in.
pub fn descending_path(text: &str) -> Vec<String> {
    [broken([(text.starts_with('/'), "must be a relative path")]), no_backsteps(text)].concat()
}

/// The path of a file that the kubelet writes. It keeps names that start with `..` for itself.
pub fn file_path(text: &str) -> Vec<String> {
    let is_reserved = text.starts_with("..") && !text.starts_with("../");
    [descending_path(text), broken([(is_reserved, "must not start with '..'")])].concat()
}

/// A domain in a resolver's search list, whose labels may have underscores.
pub fn search_domain(text: &str) -> Vec<String> {
    const FORM: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or \
        '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
        '_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?(\\._?[a-z0-9]([-_a-z0-9]*[a-z0-9])?)*')";
    let is_valid = text.split('.').all(|label| is_label(&label.strip_prefix('_').unwrap_or(label).replace('_', "-")));
    broken([(text.len() > 253, "must be no more than 253 characters"), (!is_valid, FORM)])
}
