//! What the Tab key offers: verbs, kinds and the cluster's objects.

use super::{
    Frontend, Shell,
    verbs::{PROGRAMS, names},
};
use crate::{
    api::catalog::{self, CATALOG},
    clients,
    report::style::printable,
    simulation::Simulation,
};

pub struct Completion {
    has_task: bool,
    /// The kind and the name of each object, and whether it still exists.
    objects: Vec<(String, String, bool)>,
}

impl<F: Frontend> Shell<F> {
    pub fn completion(&self) -> Completion {
        Completion { has_task: self.attempt.is_some(), ..Completion::of(self.simulation()) }
    }
}

impl Completion {
    pub fn of(simulation: &Simulation) -> Self {
        let server = simulation.cluster.server();
        let objects = server
            .ever()
            .map(|it| (it.kind().into(), printable(it.name()).into(), server.store().get(it.id).is_some()));
        Self { has_task: false, objects: objects.collect() }
    }

    /// The words that may take the place of the last one in a line.
    pub fn last_word(&self, line: &str) -> Vec<String> {
        let (before, word) = line.rsplit_once(' ').unwrap_or(("", line));
        self.words(&before.split_whitespace().collect::<Vec<_>>(), word)
    }

    /// The words that may follow those `before`, and begin as `word` does.
    pub fn words(&self, before: &[&str], word: &str) -> Vec<String> {
        let names_of = |spelling: &str| {
            let kind = catalog::by_spelling(spelling).map(|entry| entry.name);
            let fits = move |it: &&(String, String, bool)| Some(it.0.as_str()) == kind && (it.2 || before[0] == "why");
            self.objects.iter().filter(fits).map(|(_, name, _)| format!("{name} "))
        };
        let mut words: Vec<String> = match (before, word.split_once('/')) {
            ([], _) => names(self.has_task).chain(PROGRAMS).map(|it| format!("{it} ")).collect(),
            (["k", typed @ ..], _) => return self.words(&[&["kubectl"], typed].concat(), word),
            (["step"], _) => PROGRAMS.map(|it| format!("{it} ")).into(),
            (["step", command @ ..], _) => return self.words(command, word),
            ([first, ..], _) if *first != "why" && !PROGRAMS.contains(first) => Vec::new(),
            (_, Some((kind, _))) => names_of(kind).map(|name| format!("{kind}/{name}")).collect(),
            (["why"], _) => self.objects.iter().map(|(kind, ..)| kind.to_lowercase() + "/").collect(),
            ([program, typed @ ..], _) => {
                let next = |verb: &str| {
                    Some(verb.split(' ').collect::<Vec<_>>().strip_prefix(typed)?.first()?.to_string() + " ")
                };
                let verbs: Vec<String> = clients::verbs(program).filter_map(next).collect();
                match typed.last() {
                    _ if !verbs.is_empty() || *program == "helm" => verbs,
                    Some(&"logs") => names_of("pod").collect(),
                    Some(kind) if catalog::by_spelling(kind).is_some() => names_of(kind).collect(),
                    _ => CATALOG.iter().map(|entry| entry.name.to_lowercase()).collect(),
                }
            }
        };
        words.retain(|it| it.starts_with(word));
        words.sort();
        words.dedup();
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::Scenario;

    #[test]
    fn each_place_in_a_line_has_its_own_words() {
        let completion = Completion::of(&Scenario::built_in("rolling-update").unwrap().run().unwrap());
        let offered = |line: &str| completion.last_word(line);
        assert_eq!(offered("w"), ["wait ", "why "]);
        assert_eq!(offered("kubectl rollout re"), ["restart ", "resume "]);
        assert_eq!(offered("step oc rollout re"), ["restart ", "resume ", "retry "]);
        assert_eq!(offered("kubectl get stateful"), ["statefulset"]);
        assert_eq!(offered("kubectl scale deploy/"), ["deploy/web "]);
        assert_eq!(offered("kubectl describe deployment w"), ["web "]);
        assert_eq!((offered("kubectl delete pod/").len(), offered("why pod/").len()), (10, 20));
    }
}
