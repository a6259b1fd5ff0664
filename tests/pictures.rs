//! `--plot`, `--html` and `--versus`, as far as they can be tested without a browser.
#![cfg(feature = "cli")]

mod program;

use std::{fs, path::Path};

use program::rollsim;
use serde_json::Value;

fn read(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(read(name)).unwrap()
}

#[test]
fn every_built_in_scenario_has_a_plot_and_a_page() {
    for name in rollsim("scenarios", "").ok().lines().filter_map(|line| line.split(' ').next()) {
        rollsim(&format!("simulate {name} --plot every.svg --html every.html -o watch"), "").ok();
        let page = text("every.html");
        let data = page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
        let data: Value = serde_json::from_str(data).unwrap();
        assert!(text("every.svg").contains(data["run"]["charts"][0]["name"].as_str().unwrap()), "{name}");
    }
}

#[test]
fn a_plot_shows_the_bounds_the_downtime_and_the_commands() {
    let scenario = "deployment = [{name = 'web', image = 'web:1', max_unavailable = 1}]\n\
                    step = [{at = '1s', run = 'kubectl rollout restart deploy/web'}]";
    rollsim("simulate - --plot down.svg", scenario).ok();
    for label in ["floor 0", "ceiling 2", "down 2s", "revision 2 (web:1)", "kubectl rollout restart deploy/web"] {
        assert!(text("down.svg").contains(&format!(">\n{label}\n</text>")), "{label}");
    }
    rollsim("simulate - --plot down.PNG", scenario).ok();
    let mut png = png::Decoder::new(std::io::Cursor::new(read("down.PNG"))).read_info().unwrap();
    let mut pixels = vec![0; png.output_buffer_size().unwrap()];
    png.next_frame(&mut pixels).unwrap();
    let (old, new, downtime) = ([0x00, 0x72, 0xb2], [0xe6, 0x9f, 0x00], [0xfb, 0xe3, 0xe1]);
    assert!([old, new, downtime].iter().all(|colour| pixels.chunks(3).filter(|it| it == colour).count() > 10_000));
}

#[test]
fn a_run_with_nothing_in_it_can_be_drawn() {
    for scenario in [
        "version = 1",
        "until = '0s'",
        "until = '1ms'",
        "until = '90years'\ndeployment = [{name = 'a', image = 'a', replicas = 0}]",
    ] {
        rollsim("simulate - --plot empty.svg --html empty.html", scenario).ok();
        assert!(text("empty.svg").contains("This run has no pods."));
    }
}

#[test]
fn a_user_s_text_stays_text() {
    rollsim("simulate - --plot markup.svg --html markup.html", r#"name = "</script> & \u0001""#).ok();
    assert!(text("markup.svg").contains(r"&lt;/script&gt; &amp; \u0001"));
    assert_eq!(text("markup.html").matches("</script>").count(), 2);
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    for (flags, cause) in [
        ("--plot picture.gif", "must end in .svg or .png"),
        ("--plot absent/picture.svg", "cannot write absent/picture.svg"),
        ("--versus maxSurge=1 --html page.html", "--html"),
        ("--versus maxSurge=1 -o watch", "--set"),
        ("--versus maxSruge=1", "did you mean `maxSurge`"),
        ("--versus maxUnavailable=200%", "100%"),
    ] {
        let run = rollsim(&format!("simulate rolling-update {flags}"), "");
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{flags}: {}", run.stderr);
    }
}

#[test]
fn versus_gives_what_the_two_runs_give_alone() {
    let scenario = rollsim("scenarios rounding", "").ok();
    let json = |flags: &str| {
        let run = rollsim(&format!("simulate - --seed 3 --set image.ready_in=1s..9s -o json {flags}"), &scenario);
        (run.code, serde_json::from_str::<Value>(&run.stdout).unwrap())
    };
    let ((code, both), first, second) =
        (json("--versus maxSurge=5 --plot both.svg"), json(""), json("--set maxSurge=5"));
    assert_eq!((code, first.0, second.0), (0, 0, 1), "only the first run's expectations count");
    for (run, alone) in both["runs"].as_array().unwrap().iter().zip([first.1, second.1]) {
        assert_eq!((&run["workloads"], &run["findings"]), (&alone["workloads"], &alone["findings"]));
    }
    assert_eq!(both["runs"][1]["label"], "maxSurge=5");
    assert!(text("both.svg").contains("ceiling 8") && text("both.svg").contains("ceiling 11"));
}

#[test]
fn versus_names_each_side_by_the_setting_that_differs() {
    let run =
        rollsim("simulate rolling-update --set replicas=6 --set maxSurge=1 --versus maxSurge=3 --plot named.svg", "");
    assert!(run.stderr.is_empty() && run.ok().starts_with("deployment/web      maxSurge=1  maxSurge=3\n"));
    assert!(text("named.svg").contains(", with replicas=6\n"));
}

#[test]
fn plan_versus_gives_what_the_two_plans_give_alone() {
    let manifest = |name: &str| {
        format!(
            "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  \
             selector: {{matchLabels: {{app: {name}}}}}\n  strategy: {{rollingUpdate: {{maxUnavailable: 1}}}}\n  \
             template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: app, image: app}}]}}}}\n"
        )
    };
    let plan =
        |flags: &str| rollsim(&format!("plan - --allow downtime {flags}"), &(manifest("web") + &manifest("api"))).ok();
    let json = |flags: &str| serde_json::from_str::<Value>(&plan(&format!("-o json {flags}"))).unwrap();
    let change = "deployment/web.maxUnavailable=0";
    let mut both = json(&format!("--versus {change}"));
    for (run, alone) in
        both["runs"].as_array_mut().unwrap().iter_mut().zip([json(""), json(&format!("--set {change}"))])
    {
        assert!(run.as_object_mut().unwrap().remove("label").is_some());
        assert_eq!(*run, alone);
    }
    let text = plan(&format!("--versus {change}"));
    let row = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)).unwrap().split_whitespace().collect::<Vec<_>>()
    };
    assert_eq!((row("  downtime"), row("  most pods")), (vec!["2s", "0s", "≠"], vec!["2", "2"]));
    assert!(text.contains("No difference: deployment/api.") && text.contains("Assumed (in both):"));
    assert!(plan(&format!("--versus {change} -o markdown")).contains("downtime | 2s | 0s | ≠ |"));
    let code = |flags: &str| rollsim(&format!("plan - {flags}"), &manifest("web")).code;
    let codes = ["--versus maxUnavailable=0", "--set maxUnavailable=0 --versus maxUnavailable=1", "--versus spec.x=1"]
        .map(code);
    assert_eq!(codes, [1, 0, 2], "only the first plan's findings count");
}
