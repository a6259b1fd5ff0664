//! Input files, places in them, and errors that point at a line.

use std::{
    fmt,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{
    is_manifest_name,
    yaml::{self, Outline},
};

/// The largest file that is read. A dump of 10,000 pods is about 40 MB.
pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// Input that cannot be used, with the file, the line and the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, so that `?` in a test or in `main` prints something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The text of a file.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Where it is on disk, if it is.
    pub path: Option<PathBuf>,
    /// For a file written inside a scenario: the scenario's name, and the lines that come before the text.
    pub within: Option<(String, usize)>,
    outlines: OnceLock<Vec<Outline>>,
    /// The offsets of its line breaks.
    breaks: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let (outlines, breaks) = (OnceLock::new(), OnceLock::new());
        Self { name: name.into(), text: text.into(), path: None, within: None, outlines, breaks }
    }

    /// Reads a file, or standard input for `-`: UTF-8, or UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let from_input = path == Path::new("-");
        let name = if from_input { "standard input".into() } else { path.display().to_string() };
        // This also keeps the tables of every encoding out of the playground's module.
        if cfg!(all(target_family = "wasm", target_os = "unknown")) {
            return Err(Error(format!("cannot read {name}: a page has no disk")));
        }
        let mut bytes = Vec::new();
        let mut take = |reader: &mut dyn Read| reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
        if from_input {
            take(&mut std::io::stdin())
        } else {
            std::fs::File::open(path).and_then(|mut file| take(&mut file))
        }
        .map_err(|error| Error(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error(format!("{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) if !text.contains('\0') => {
                // Files that have been joined may each have brought a byte-order mark.
                let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
                Ok(Self { path: (!from_input).then(|| path.into()), ..Self::new(name, text) })
            }
            (text, ..) => {
                let line = text.split(['\0', '\u{fffd}']).next().unwrap_or_default().matches('\n').count() + 1;
                Err(Error(format!(
                    "{name}:{line}: this is neither UTF-8 nor UTF-16 with a byte-order mark: save it as UTF-8"
                )))
            }
        }
    }

    /// The file and line that a user would open to see a line of this text.
    pub fn place(&self, line: usize) -> (&str, usize) {
        self.within.as_ref().map_or((&self.name, line), |(name, before)| (name, before + line))
    }

    pub(super) fn outlines(&self) -> &[Outline] {
        self.outlines.get_or_init(|| yaml::outlines(&self.text))
    }

    /// Whether it is meant as Kubernetes objects, and not as a scenario. A scenario has them only in its `[files]`.
    pub fn looks_like_manifests(&self) -> bool {
        let is_toml = |line: &str| {
            let key = line.split_once('=').map_or("", |(key, _)| key.trim_end());
            line.starts_with("[files") || !key.is_empty() && key.chars().all(|it| it.is_ascii_lowercase() || it == '_')
        };
        let mut lines = self.text.lines().filter(|line| !line.starts_with('#'));
        lines.find(|line| is_toml(line) || line.contains("apiVersion")).is_some_and(|line| !is_toml(line))
    }

    /// Whether a Secret may be written in it, however wrongly. No line of such a file is ever quoted.
    pub fn mentions_secret(&self) -> bool {
        let mut words = self.text.split(|sign: char| !sign.is_ascii_alphanumeric());
        words.any(|word| {
            ["secret", "secrets", "secretList", "stringData"].iter().any(|it| it.eq_ignore_ascii_case(word))
        })
    }

    /// Besides a Secret's own file, that is any YAML which is no manifest, such as a chart's values, and a command's flags.
    fn may_hold_password(&self, line: &str) -> bool {
        const SIGNS: [&str; 7] = ["password", "token", "\"data", "/data", "--from-literal", "--set", "--param"];
        let line = line.to_lowercase();
        self.mentions_secret()
            || is_manifest_name(&self.name) && !self.text.contains("apiVersion")
            || SIGNS.iter().any(|sign| line.contains(sign))
    }

    pub fn line_of(&self, offset: usize) -> usize {
        let breaks = self.breaks.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        breaks.partition_point(|&at| at < offset) + 1
    }

    /// An error about a line, counted from 1.
    pub fn error_on(&self, line: usize, message: impl fmt::Display) -> Error {
        let start: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let text = self.text[start..].lines().next().unwrap_or_default();
        self.error_at(start + text.len() - text.trim_start().len()..start + text.len(), message)
    }

    /// An error about a range of bytes, with its first line quoted.
    pub fn error_at(&self, span: Range<usize>, message: impl fmt::Display) -> Error {
        const LONGEST_QUOTED: usize = 400;
        let from = self.text.floor_char_boundary(span.start);
        let start = self.text[..from].rfind('\n').map_or(0, |at| at + 1);
        let text = self.text[start..].split('\n').next().unwrap_or_default();
        let (name, line) = self.place(self.line_of(from));
        if text.len() > LONGEST_QUOTED || text.trim().is_empty() || self.may_hold_password(text) {
            return Error(format!("{message}\n --> {name}:{line}"));
        }
        let marked = from - start..text.floor_char_boundary(span.end.max(from) - start);
        let snippet =
            Snippet::source(text).line_start(line).path(name).annotation(AnnotationKind::Primary.span(marked));
        let report = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
        Error(format!("{message}\n{}", report.split_once('\n').map_or("", |(_, rest)| rest)))
    }
}

/// Finds the line of a field in a file that is not YAML.
type Finder = dyn Fn(&Source, &str) -> usize + Send + Sync;

/// Where an object was read.
#[derive(Clone)]
pub struct Origin {
    pub source: Arc<Source>,
    pub document: usize,
    /// The path to the object inside its document, as in `items[2].`.
    pub prefix: String,
    pub finder: Option<Arc<Finder>>,
}

impl Origin {
    /// For an object that a file describes in a form of its own.
    pub fn elsewhere(source: Arc<Source>, finder: impl Fn(&Source, &str) -> usize + Send + Sync + 'static) -> Self {
        Self { source, document: 0, prefix: String::new(), finder: Some(Arc::new(finder)) }
    }

    /// The line of a field such as `spec.containers[0].image`, or of the nearest enclosing one that is written out.
    pub fn line(&self, field: &str) -> usize {
        if let Some(finder) = &self.finder {
            return finder(&self.source, field);
        }
        self.source.outlines().get(self.document).map_or(1, |outline| outline.line(&format!("{}{field}", self.prefix)))
    }

    /// The same as `web.yaml:12`.
    pub fn place(&self, field: &str) -> String {
        let (name, line) = self.source.place(self.line(field));
        format!("{name}:{line}")
    }

    pub fn error(&self, field: &str, message: impl fmt::Display) -> Error {
        self.source.error_on(self.line(field), message)
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source.name)
    }
}
