//! The operator's process, with all that it starts.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use tempfile::NamedTempFile;

/// Waits for its standard input to close, and then kills its process group. That happens when a [`Process`] is dropped,
/// and also when rollsim ends in any other way, so no signal needs to be caught.
const GUARD: &str = r#"read _; rm -f -- "$1"; kill -s KILL 0"#;
/// How many bytes of its latest output are kept.
const KEPT: usize = 2000;

pub struct Process {
    guard: Child,
    shell: Child,
    output: Arc<Mutex<VecDeque<u8>>>,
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
        Ok(Self { guard, shell, output, _kubeconfig: file })
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.shell.try_wait().ok().flatten()
    }

    pub fn last_output(&self) -> String {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(output.make_contiguous()).trim().into()
    }

    /// Whether one of its threads is running, or waits for a processor. On a loaded machine a process can be silent for
    /// long and not be done. Only Linux tells.
    pub fn is_busy(&self) -> bool {
        let group = self.guard.id().to_string();
        let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        // After the name come the state, the parent and the process group.
        let stat = |task: &std::path::Path, place: usize| {
            let stat = fs::read_to_string(task.join("stat")).ok()?;
            Some(stat.rsplit_once(')')?.1.split_whitespace().nth(place)?.to_string())
        };
        let members = entries("/proc".into()).filter(|process| stat(process, 2).as_ref() == Some(&group));
        let mut threads = members.flat_map(|process| entries(process.join("task")));
        threads.any(|thread| matches!(stat(&thread, 0).as_deref(), Some("R" | "D")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the guard's standard input first.
        let _ = self.guard.wait();
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
