//! A folder of its own for each test.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A Deployment of one pod that goes down in a rollout.
pub const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - {name: web, image: 'web:1'}
";

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn with(name: &str, files: &[(&str, &str)]) -> Self {
        let folder = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join("files").join(name));
        let _ = fs::remove_dir_all(&folder.0);
        fs::create_dir_all(&folder.0).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    /// A line for `sh` in this folder, where `rollsim` is the program.
    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_rollsim")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(&self.0).env("PATH", path).env_remove("COLUMNS");
        command
    }

    pub fn run(&self, line: &str) -> Run {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a line, which must end with this code and print each of the words.
    #[track_caller]
    pub fn expect(&self, line: &str, code: i32, words: &[&str]) -> String {
        let run = self.run(line);
        let printed = run.stdout + &run.stderr;
        assert!(run.code == code && words.iter().all(|it| printed.contains(it)), "{line}: {}\n{printed}", run.code);
        printed
    }
}
