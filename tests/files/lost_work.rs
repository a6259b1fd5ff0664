//! No output replaces an input, a failed write is a failed exit, and Ctrl-C keeps what has been found.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use crate::folder::{Folder, WEB};

const SCENARIO: &str = "\
start = { files = ['k8s'] }
step = [{ at = '5s', run = 'kubectl set image deployment/web web=web:2' }]
";

fn folder(name: &str) -> Folder {
    let failing = format!("{SCENARIO}expect = [{{ when = 'always', object = 'deploy/web', that = 'available >= 1' }}]");
    Folder::with(name, &[("k8s/web.yaml", WEB), ("k8s/README", ""), ("s.toml", SCENARIO), ("fails.toml", &failing)])
}

#[test]
fn no_output_replaces_an_input() {
    let folder = folder("inputs");
    folder.write("other.yaml", WEB);
    symlink("k8s/web.yaml", folder.0.join("link.svg")).unwrap();
    fs::hard_link(folder.0.join("s.toml"), folder.0.join("twin.toml")).unwrap();
    for line in [
        "rollsim simulate s.toml --html s.toml",
        "rollsim simulate s.toml --html twin.toml",
        "rollsim simulate - --html s.toml < s.toml",
        "rollsim simulate s.toml --plot link.svg",
        "rollsim check s.toml --seed 1 --save k8s/../k8s/web.yaml",
        "echo 'save k8s/web.yaml' | rollsim shell s.toml",
        "printf 'kubectl apply -f other.yaml\\nundo\\nsave other.yaml' | rollsim shell",
    ] {
        folder.expect(line, 2, &["which is an input"]);
        assert_eq!(["s.toml", "k8s/web.yaml", "other.yaml"].map(|name| folder.read(name)), [SCENARIO, WEB, WEB]);
    }
    folder.expect("rollsim simulate s.toml --plot both.svg --html both.svg", 2, &["the same file"]);
}

#[test]
fn a_stream_is_added_to() {
    let folder = folder("streams");
    for save in ["/dev/stdout >> log", "/dev/stderr >> log 2>&1", "/dev/fd/3 >> log 3>> log", "log >> log"] {
        folder.write("log", "old\n");
        folder.expect(&format!("rollsim check fails.toml --seeds 2 --save {save}"), 1, &[]);
        let log = folder.read("log");
        assert!(log.starts_with("old\n") && log.contains("[[step]]") && log.contains("2 runs failed"), "{save}: {log}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let folder = folder("modes");
    for (line, mode) in [
        ("echo 'save out' | rollsim shell s.toml", 0o600),
        ("rollsim check s.toml --seed 1 --save out", 0o640),
        ("rollsim simulate s.toml --html out", 0o666),
    ] {
        folder.write("out", "");
        fs::set_permissions(folder.0.join("out"), fs::Permissions::from_mode(mode)).unwrap();
        folder.expect(line, 0, &[]);
        assert!(folder.read("out").contains("web:2"));
        assert_eq!(fs::metadata(folder.0.join("out")).unwrap().permissions().mode() & 0o777, mode, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_is_a_failed_exit() {
    let folder = folder("full");
    for line in [
        "echo 'save /dev/full' | rollsim shell s.toml",
        "printf 'save absent/s.toml\\nwait 1s\\nexit' | rollsim shell s.toml",
        "echo 'kubectl get pods' | rollsim shell s.toml > /dev/full",
        "rollsim simulate s.toml --output watch > /dev/full",
        "rollsim --help > /dev/full",
    ] {
        folder.expect(line, 2, &["cannot write"]);
    }
}

/// Sends Ctrl-C to a long check. Returns its exit code, and what it printed.
fn interrupted(folder: &Folder, scenario: &str) -> (Option<i32>, String) {
    let line = format!("exec rollsim check {scenario} --seeds 100000000000");
    let mut child = folder.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The note on the README comes when the scenario has been read, and the first runs follow at once.
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    folder.expect(&format!("sleep 3; kill -INT {}", child.id()), 0, &[]);
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn an_interrupted_check_reports_what_it_has_found() {
    let folder = folder("interrupted");
    let (code, printed) = interrupted(&folder, "fails.toml");
    assert!(code == Some(1) && printed.contains("interrupted after") && printed.contains("Saved."), "{printed}");
    folder.expect("rollsim simulate counterexample.toml", 1, &["available >= 1"]);
    let (code, printed) = interrupted(&folder, "s.toml");
    assert!(code == Some(130) && printed.contains("No counterexample in"), "{printed}");
}

/// `script` gives the shell a terminal.
#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_line_leaves_the_session_as_it_was() {
    use std::io::{Read, Write};

    let folder = folder("terminal");
    let mut command =
        folder.command("TERM=dumb exec timeout 300 script -qec 'exec rollsim shell playground' /dev/null");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).bytes());
    let mut type_until = |typed: &str, wanted: &str| {
        keys.write_all(typed.as_bytes()).unwrap();
        let mut shown = Vec::new();
        while !shown.ends_with(wanted.as_bytes()) {
            let next = screen.next().unwrap_or_else(|| panic!("no {wanted:?} in {}", String::from_utf8_lossy(&shown)));
            shown.push(next.unwrap());
        }
    };
    type_until("", "0s> ");
    type_until("kubectl set image deployment/web web=web:crash\n", "0s> ");
    type_until("wait 876000h\n", "876000h");
    std::thread::sleep(std::time::Duration::from_secs(1));
    type_until("\x03", "as they were before this line");
    type_until("", "\n0s> ");
    type_until("save out.toml\nexit\n", "saved 1 step");
    assert!(child.wait().unwrap().success() && folder.read("out.toml").contains("web:crash"));
}
