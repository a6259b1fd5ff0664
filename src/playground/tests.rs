use serde_json::{Value, json};

use super::Playground;

/// Plays the page's part.
struct Page {
    playground: Playground,
    log: Value,
    now: Value,
}

fn ask(playground: &mut Playground, request: Value) -> Value {
    let mut reply: Value = serde_json::from_str(&playground.answer(&request.to_string())).unwrap();
    assert_eq!(reply["error"], Value::Null);
    reply["ok"].take()
}

impl Page {
    fn sandbox() -> Self {
        Self { playground: Playground::default(), log: json!({"origin": {"kind": "sandbox"}}), now: at(0, 0) }
    }

    fn enter_with(&mut self, line: &str, files: Value) -> Value {
        let entry = json!({"at": self.now, "line": line, "files": files});
        let reply = ask(&mut self.playground, json!({"ask": "enter", "log": self.log, "entry": entry, "columns": 200}));
        if let Some(change) = reply.get("change") {
            (self.log, self.now) = (change["log"].clone(), change["now"].clone());
        }
        reply
    }

    fn enter(&mut self, line: &str) -> String {
        self.enter_with(line, json!({}))["output"].as_str().unwrap().into()
    }

    fn lines(&self) -> Vec<&str> {
        self.log["entries"].as_array().unwrap().iter().map(|entry| entry["line"].as_str().unwrap()).collect()
    }
}

fn at(millis: u64, writes: u32) -> Value {
    json!({"millis": millis, "writes": writes})
}

fn opened(log: &Value) -> Value {
    ask(&mut Playground::default(), json!({"ask": "open", "log": log, "columns": 200}))
}

#[test]
fn a_log_restores_the_run_and_the_screen() {
    let mut page = Page::sandbox();
    let mut screen = page.enter("kubectl set image deployment/web web=web:2");
    page.now = at(3300, u32::MAX);
    screen += &page.enter("k get pods");
    let last = page.enter_with("kubectl rollout undo deployment/web", json!({}));
    let restored = opened(&page.log);
    assert_eq!(restored["output"], screen + last["output"].as_str().unwrap());
    assert_eq!((&restored["run"], &restored["now"]), (&last["change"]["run"], &page.now));
    assert_eq!(page.now["millis"], 3300);
}

#[test]
fn a_change_in_the_past_takes_back_later_lines_and_a_look_does_not() {
    let mut page = Page::sandbox();
    for line in ["kubectl set image deployment/web web=web:2", "wait 60s", "kubectl scale deployment/web --replicas=1"]
    {
        page.enter(line);
    }
    page.now = at(1000, u32::MAX);
    assert_eq!(page.enter("kubectl get pods").matches("ContainerCreating").count(), 3);
    assert_eq!(page.lines().len(), 3);
    page.enter("kubectl rollout pause deployment/web");
    assert_eq!(page.lines(), ["kubectl set image deployment/web web=web:2", "kubectl rollout pause deployment/web"]);
}

#[test]
fn a_moment_may_lie_between_two_decisions_of_one_instant() {
    let mut page = Page::sandbox();
    page.now = at(5000, u32::MAX);
    let reply = page.enter_with("kubectl set image deployment/web web=web:2", json!({}));
    let decisions = reply["change"]["run"]["decisions"].as_array().unwrap();
    let new_pods_after = |page: &mut Page, decision: &Value| {
        page.now = json!({"millis": 5000, "writes": decision["writes"]});
        page.enter("kubectl get pods").lines().count() - 8
    };
    let creation = decisions.iter().position(|it| it["subject"].as_str().unwrap().contains("new pods")).unwrap();
    assert_eq!(new_pods_after(&mut page, &decisions[creation - 1]), 0);
    assert_eq!(new_pods_after(&mut page, &decisions[creation]), 2);
}

#[test]
fn a_link_holds_no_value_of_a_secret_and_gives_the_same_pods() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\nstringData: {key: hunter2}\n";
    let mut page = Page::sandbox();
    page.enter("k create secret generic a --from-literal=key=hunter2");
    page.enter("step kubectl patch secret a -p '{\"stringData\":{\"key\":\"hunter2!\"}}'");
    page.enter("kubectl create secret generic a --from-litteral=key=hunter2");
    page.enter("kubctl create secret generic a --from-literal=key=hunter2");
    page.enter_with("kubectl apply -f b.yaml", json!({"b.yaml": secret}));
    page.enter_with("kubectl create secret generic c --from-file=key.txt", json!({"key.txt": "hunter2"}));
    page.enter("kubectl rollout restart deployment/web");
    let files = json!({"b.yaml": secret, "key.txt": "hunter2", "broken.yaml": format!("{secret} [")});
    let shared = ask(&mut page.playground, json!({"ask": "withoutSecrets", "log": page.log, "files": files}));
    assert!(!shared.to_string().contains("hunter2"), "{shared}");
    let (original, restored) = (opened(&page.log), opened(&shared["log"]));
    assert_eq!((&original["now"], &original["run"]["objects"]), (&restored["now"], &restored["run"]["objects"]));
    for kind in ["plan", "dump"] {
        let log = json!({"origin": {"kind": kind, "files": {"b.yaml": secret}, "from": {"b.yaml": secret}}});
        let shared = ask(&mut page.playground, json!({"ask": "withoutSecrets", "log": log, "files": {}}));
        assert!(shared.to_string().contains("hidden-1") && !shared.to_string().contains("hunter2"), "{shared}");
    }
}

#[test]
fn the_run_reaches_as_far_as_the_clock() {
    let mut page = Page::sandbox();
    page.enter("kubectl set image deployment/web web=web:crash");
    let reply = page.enter_with("wait 3h", json!({}));
    assert!(reply["change"]["run"]["length"].as_f64() >= Some(10_800.0));
}

#[test]
fn a_request_that_cannot_be_read_is_an_error() {
    assert!(Playground::default().answer(r#"{"ask": "open", "log": 1}"#).starts_with(r#"{"error":"cannot read"#));
}
