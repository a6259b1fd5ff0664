//! The operator's process, with all that it starts.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Read},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use rustc_hash::FxHashMap;
use tempfile::NamedTempFile;

/// Waits for its standard input to close, and then kills its process group. That happens when a [`Process`] is dropped,
/// and also when rollsim ends in any other way, so no signal needs to be caught.
const GUARD: &str = r#"read _; rm -f -- "$1"; kill -s KILL 0"#;
/// How many bytes of its latest output are kept.
const KEPT: usize = 2000;

/// Where [`stat`] has the process group, and the four times that it and its children have run for.
const GROUP: usize = 2;
const CPU_TIMES: usize = 11;
/// The unit of those times.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What a process and its children are doing.
#[derive(Clone, Copy, Default)]
pub struct Load {
    /// One of their threads is running, or waits for a processor or a disk.
    pub is_busy: bool,
    /// How long they have run since the last look.
    pub cpu: Duration,
}

pub struct Process {
    guard: Child,
    shell: Child,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// For each folder of `/proc`, whether it is of this process group. It saves reading them all at every look.
    is_member: FxHashMap<PathBuf, bool>,
    cpu: Duration,
    _kubeconfig: NamedTempFile,
}

impl Process {
    pub fn start(command: &str, kubeconfig: &str) -> io::Result<Self> {
        let file = tempfile::Builder::new().prefix("rollsim-").suffix(".kubeconfig").tempfile()?;
        fs::write(&file, kubeconfig)?;
        let mut guard = Command::new("sh");
        guard.args(["-c", GUARD, "sh"]).arg(file.path()).process_group(0);
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;

        let (mut reader, writer) = io::pipe()?;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).env("KUBECONFIG", file.path()).process_group(guard.id() as i32);
        let shell = shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;

        let output = Arc::new(Mutex::new(VecDeque::new()));
        let shared = output.clone();
        thread::spawn(move || {
            let mut buffer = [0; KEPT];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut output = shared.lock().unwrap_or_else(PoisonError::into_inner);
                output.extend(&buffer[..length]);
                let surplus = output.len().saturating_sub(KEPT);
                output.drain(..surplus);
            }
        });
        Ok(Self { guard, shell, output, is_member: FxHashMap::default(), cpu: Duration::ZERO, _kubeconfig: file })
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.shell.try_wait().ok().flatten()
    }

    pub fn last_output(&self) -> String {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(output.make_contiguous()).trim().into()
    }

    /// On a loaded machine a process can be silent for long and not be done. Only Linux tells.
    pub fn load(&mut self) -> Load {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let (known, group) = (std::mem::take(&mut self.is_member), self.guard.id().to_string());
        let (mut is_busy, mut cpu) = (false, Duration::ZERO);
        for process in entries(Path::new("/proc")) {
            let fields = if known.get(&process) == Some(&false) { Vec::new() } else { stat(&process) };
            let is_member = fields.get(GROUP) == Some(&group);
            if is_member {
                let ticks: u32 = fields.iter().skip(CPU_TIMES).take(4).filter_map(|it| it.parse::<u32>().ok()).sum();
                let is_running = |thread: PathBuf| stat(&thread).first().is_some_and(|it| it == "R" || it == "D");
                cpu += CLOCK_TICK * ticks;
                is_busy = is_busy || entries(&process.join("task")).any(is_running);
            }
            self.is_member.insert(process, is_member);
        }
        Load { is_busy, cpu: cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu)) }
    }
}

/// The fields of a process's or a thread's `stat` that follow its name. The first is its state.
fn stat(folder: &Path) -> Vec<String> {
    let text = fs::read_to_string(folder.join("stat")).unwrap_or_default();
    let fields = text.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace();
    fields.take(CPU_TIMES + 4).map(String::from).collect()
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the guard's standard input first.
        let _ = self.guard.wait();
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
