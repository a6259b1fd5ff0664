//! The course, taken as a student takes it.
#![cfg(feature = "cli")]

mod program;

use std::fs;

use program::{Run, rollsim};

/// The text of each lesson's page, with its number.
fn pages() -> Vec<(usize, String)> {
    let paths = glob::glob("docs/course/[0-9]*.md").unwrap();
    (1..).zip(paths.map(|path| fs::read_to_string(path.unwrap()).unwrap())).collect()
}

fn attempt(number: usize, lines: &str) -> Run {
    rollsim(&format!("learn {number} --task"), &format!("{lines}\ncheck\n"))
}

fn answer_in(page: &str) -> &str {
    page.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn every_page_is_a_lesson_and_is_listed() {
    let (list, index) = (rollsim("learn", "").ok(), fs::read_to_string("docs/course/README.md").unwrap());
    assert_eq!(list.lines().take_while(|line| !line.is_empty()).count(), pages().len());
    for ((number, page), line) in pages().iter().zip(list.lines()) {
        let title = page.lines().next().unwrap().strip_prefix(&format!("# {number}. ")).unwrap();
        assert!(line.ends_with(title) && index.contains(&format!("| {number}. [{title}]")), "{title}");
        assert!(page.contains(&format!("`rollsim learn {number}`")), "{title}");
        assert_eq!(page.matches("<summary>The answer</summary>").count(), 3, "{title}");
    }
}

#[test]
fn every_task_is_passed_by_its_answer() {
    for (number, page) in pages() {
        let run = attempt(number, answer_in(&page));
        assert!(run.code == 0 && run.stdout.contains("You have passed."), "{number}: {}{}", run.stdout, run.stderr);
        assert!(!run.stderr.to_lowercase().contains("error"), "{number}: {}", run.stderr);
    }
}

#[test]
fn no_task_is_passed_by_doing_nothing() {
    for (number, _) in pages() {
        let run = attempt(number, "run");
        assert!(
            run.code == 1 && run.stdout.contains('✗') && run.stdout.contains("Not yet."),
            "{number}: {}",
            run.stdout
        );
    }
}

#[test]
fn the_usual_mistake_fails_and_is_told_what_was_seen() {
    const UPDATE: &str = "kubectl set image deployment/web web=web:2";
    let lenient = r#"kubectl patch deploy/web -p '{"spec":{"template":{"spec":{"containers":[{"name":"web","livenessProbe":{"failureThreshold":9}}]}}}}'"#;
    let shorter_grace = r#"kubectl patch deploy/web -p '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":1,"containers":[{"name":"web","image":"web:2"}]}}}}'"#;
    let mistakes = [
        (1, UPDATE, "deployment/web at 0s: available was 5"),
        (2, UPDATE, "available was 0"),
        (3, shorter_grace, "the count was 7"),
        (4, "kubectl scale deployment/web --replicas=13", "it was stuck"),
        (5, "kubectl scale deployment/web --replicas=20", "available was 14"),
        (5, "kubectl rollout undo deployment/web\nkubectl scale deployment/web --replicas=15", "image was web:1"),
        (6, UPDATE, "was ProgressDeadlineExceeded"),
        (7, "kubectl rollout undo deployment/web\nkubectl rollout undo deploy/web --to-revision=1", "revision was 7"),
        (8, "kubectl scale deployment/web --replicas=6", "available was 3"),
        (9, "kubectl delete pods --all", "available was 0"),
        (10, "kubectl rollout undo deployment/web", "image was app:2"),
        (11, UPDATE, "failed_requests was"),
        (12, lenient, "failureThreshold was 9"),
    ];
    for (number, lines, seen) in mistakes {
        let run = attempt(number, lines);
        assert!(run.code == 1 && run.stdout.contains(seen), "{number}: {}{}", run.stdout, run.stderr);
    }
}

#[test]
fn a_lesson_asks_for_a_prediction_before_it_tells_the_answer() {
    assert!(!rollsim("learn rounding", "").stdout.contains("rounds"));
    let wrong = rollsim("learn 1", "eight\na\n");
    assert!(wrong.stderr.contains("type one of the letters") && wrong.stdout.contains("The answer is C, and not A."));
    let right = rollsim("learn 1", "C\nhint\nhint\nhint\nanswer\nfurther\n").stdout;
    for part in ["C is right.", "Hint 2 of 2", "no more hints", "    kubectl set image", "nothing could ever move"] {
        assert!(right.contains(part), "{part}: {right}");
    }
    assert!(!right.contains("<!--") && !right.contains("details>") && !right.contains("](") && !right.contains("**"));
    assert!(rollsim("learn 13", "").stderr.contains("numbered 1 to 12"));
}

#[test]
fn a_mistake_that_is_taken_back_does_not_count() {
    let answer = "kubectl rollout undo deployment/web";
    assert_eq!(attempt(4, &format!("kubectl delete pods --all\nrun\n{answer}")).code, 1);
    assert_eq!(attempt(4, &format!("kubectl delete pods --all\nrun\nrestart\n{answer}")).code, 0);
    assert_eq!(attempt(4, &format!("kubectl delete pods --all\nundo\n{answer}")).code, 0);
    assert!(attempt(4, "undo").stderr.contains("nothing to undo"));
}
