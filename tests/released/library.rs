//! The released library: every item, signature, trait impl and public field. If one changes, this does not compile.

use std::{
    fmt::{Debug, Display},
    hash::Hash,
    panic::{RefUnwindSafe, UnwindSafe},
    path::Path,
    process::ExitCode,
    str::FromStr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use proptest::strategy::Strategy;
use rollsim::{
    Amount, ApiError, Builder, Change, Check, Context, Controller, Counterexample, Counts, Error, Failure, FaultKind,
    Id, Object, Objects, Outcome, Queue, Report, Rollout, Scenario, Search, Simulation, Workload, strategies,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

macro_rules! implements {
    ($($($type:ty),+: [$($bounds:tt)+];)+) => {$(
        const _: () = {
            const fn has<T: $($bounds)+>() {}
            implements!(@each $($type),+);
        };
    )+};
    (@each $($type:ty),+) => { $(has::<$type>();)+ };
}

implements! {
    Amount, FaultKind, Outcome: [Copy + Debug + Eq + Serialize + DeserializeOwned];
    Rollout, Counts, Id: [Copy + Debug + Eq];
    Amount, FaultKind, Counts, Id: [Default];
    Amount: [FromStr<Err = String>];
    Id: [Ord + Hash];
    ApiError, Error: [std::error::Error];
    ApiError, Error, Failure, Object: [Clone + Debug + Eq];
    Workload: [Clone + Debug + PartialEq];
    Builder, Check, Scenario: [Clone + Debug + Send + Sync + Unpin];
    Counterexample, Report, Search: [Debug + Display + Send + Unpin];
    Amount, Failure, Outcome: [Display];
    Simulation: [Clone + Send + Unpin];
    Objects<'static>: [Copy];
    Context<'static>, Queue<'static>: [Send + Sync + Unpin + RefUnwindSafe];
    Amount, ApiError, Change<'static>, Counts, Error, Failure, FaultKind, Id, Object, Objects<'static>, Outcome,
        Rollout, Workload: [Send + Sync + Unpin + UnwindSafe + RefUnwindSafe];
}

macro_rules! signatures {
    ($($function:expr => $signature:ty;)+) => { $(const _: $signature = $function;)+ };
}

signatures! {
    rollsim::main => fn() -> ExitCode;

    ApiError::reason => fn(&ApiError) -> &str;
    ApiError::is_not_found => fn(&ApiError) -> bool;
    ApiError::is_already_exists => fn(&ApiError) -> bool;
    ApiError::is_conflict => fn(&ApiError) -> bool;
    ApiError::is_timeout => fn(&ApiError) -> bool;

    Builder::workload => fn(Builder, Workload) -> Builder;
    Builder::nodes => fn(Builder, u32) -> Builder;
    Builder::ready_in => fn(Builder, &str, Option<Duration>) -> Builder;
    Builder::invariants => fn(Builder) -> Builder;
    Builder::build => fn(Builder) -> Result<Scenario, Error>;

    Check::new => fn(&Scenario) -> Check;
    Check::seeds => fn(Check, u64) -> Check;
    Check::all_faults => fn(Check) -> Check;
    Check::shard => fn(Check, u64, u64) -> Check;
    Check::variation => fn(&Check, u64) -> Result<Scenario, Error>;
    Check::run => fn(&Check) -> Result<Report, Error>;
    Check::counterexample => fn(&Check) -> Result<Option<Counterexample>, Error>;
    Check::assert => fn(&Check);
    Check::search => fn(&Check, Option<u32>) -> Result<Search, Error>;

    Counterexample::seed => fn(&Counterexample) -> Option<u64>;
    Counterexample::property => fn(&Counterexample) -> &str;
    Counterexample::scenario => fn(&Counterexample) -> &Scenario;
    Counterexample::size => fn(&Counterexample) -> usize;

    Failure::time => fn(&Failure) -> Duration;
    Failure::property => fn(&Failure) -> Option<&str>;

    Object::to_json => fn(&Object) -> Value;
    Object::kind => fn(&Object) -> &str;
    Object::name => fn(&Object) -> &str;
    Object::replicas => fn(&Object) -> Option<i64>;
    Object::id => fn(&Object) -> Id;
    Object::namespace => fn(&Object) -> &str;
    Object::generation => fn(&Object) -> i64;
    Object::label => for<'a> fn(&'a Object, &str) -> Option<&'a str>;
    Object::annotation => for<'a> fn(&'a Object, &str) -> Option<&'a str>;
    Object::controller => fn(&Object) -> Option<Id>;
    Object::controller_reference => fn(&Object) -> Value;
    Object::is_deleting => fn(&Object) -> bool;
    Object::ready_since => fn(&Object) -> Option<SystemTime>;
    Object::image => fn(&Object) -> Option<&str>;

    Report::runs => fn(&Report) -> u64;
    Report::counterexample => fn(&Report) -> Option<&Counterexample>;

    Scenario::builder => fn() -> Builder;
    Scenario::to_builder => fn(&Scenario) -> Builder;
    Scenario::to_toml => fn(&Scenario) -> String;
    Scenario::start => fn(&Scenario) -> Result<Simulation, Error>;
    Scenario::run => fn(&Scenario) -> Result<Simulation, Error>;
    Scenario::from_toml => fn(&str) -> Result<Scenario, Error>;
    Scenario::built_in => fn(&str) -> Result<Scenario, Error>;
    Scenario::with_seed => fn(&Scenario, u64) -> Scenario;

    Search::interleavings => fn(&Search) -> f64;
    Search::is_complete => fn(&Search) -> bool;
    Search::counterexample => fn(&Search) -> Option<&Counterexample>;

    Simulation::timeline => fn(&Simulation) -> String;
    Simulation::run_until => fn(&mut Simulation, Duration) -> bool;
    Simulation::objects => fn(&Simulation) -> Objects<'_>;
    Simulation::counts => fn(&Simulation, &str) -> Option<Counts>;
    Simulation::outcome => fn(&Simulation, &str) -> Option<Outcome>;
    Simulation::downtime => fn(&Simulation, &str) -> Option<Duration>;
    Simulation::elapsed => fn(&Simulation) -> Duration;
    Simulation::failures => fn(&Simulation) -> &[Failure];
    Simulation::step => fn(&mut Simulation) -> bool;
    Simulation::within_limits => fn(&Simulation) -> Result<(), Error>;

    Workload::deployment => fn(&str, &str) -> Workload;
    Workload::deployment_config => fn(&str, &str) -> Workload;
    Workload::replicas => fn(Workload, u32) -> Workload;
    Workload::rollout => fn(Workload, Rollout) -> Workload;
    Workload::min_ready_seconds => fn(Workload, u32) -> Workload;

    Amount::Count => fn(i64) -> Amount;
    Amount::Percent => fn(i64) -> Amount;
    |max_surge, max_unavailable| Rollout::Rolling { max_surge, max_unavailable } => fn(Amount, Amount) -> Rollout;
    || Rollout::Recreate => fn() -> Rollout;
    |it| [it.wanted, it.pods, it.ready, it.available, it.terminating] => fn(Counts) -> [i64; 5];
}

/// The functions that are generic. Each is used with no more than its released bounds, and for any lifetime.
#[expect(dead_code, reason = "it only has to compile")]
mod generic {
    use super::*;

    type Written = Result<Arc<Object>, ApiError>;

    fn yields<T>(_: impl Iterator<Item = T>) {}

    fn builder<D: Display, S: Serialize, T: Into<String>>() {
        let _: fn(D) -> ApiError = ApiError::other;
        let _: fn(Builder, D) -> Builder = Builder::manifest;
        let _: fn(Builder, &str, &str, &str, S) -> Builder = Builder::resource;
        let _: fn(Builder, &str, D) -> Builder = Builder::file;
        let _: fn(Builder, Duration, T) -> Builder = Builder::step;
    }

    fn scenario<C: Controller, F: Fn(&Simulation) -> bool + Send + Sync + 'static, P: AsRef<Path>>() {
        let _: fn(Scenario, C) -> Scenario = Scenario::with_controller::<C>;
        let _: [fn(Scenario, &str, F) -> Scenario; 3] = [Scenario::always, Scenario::eventually, Scenario::sometimes];
        let _: fn(P) -> Result<Scenario, Error> = Scenario::load;
    }

    fn check<'a, K: IntoIterator<Item = FaultKind>>(report: &'a Report) {
        let _: fn(Check, K) -> Check = Check::faults;
        yields::<(u64, &'a str)>(report.failures());
        yields::<&'a str>(report.unreached());
    }

    fn objects<'a, T: DeserializeOwned>(objects: Objects<'a>, kind: &'a str) {
        let _: fn(&Object) -> Result<T, ApiError> = Object::spec::<T>;
        let _: fn(&Object) -> Result<T, ApiError> = Object::status::<T>;
        let _: fn(Objects<'a>, Id) -> Option<&'a Object> = Objects::get;
        let _: fn(Objects<'a>, &str, &str, &str) -> Option<&'a Object> = Objects::find;
        yields::<&'a Object>(objects.list(kind));
        yields::<&'a Object>(objects.controlled_by(Id::default(), kind));
    }

    fn context<'a, D: Display, S: Serialize>(_: &Context<'a>) {
        let _: fn(&Context<'a>) -> Objects<'a> = Context::cache;
        let _: for<'b> fn(&'b Context<'a>) -> Objects<'b> = Context::live;
        let _: fn(&Context<'a>) -> SystemTime = Context::time;
        let _: [fn(&mut Context<'a>, Duration); 2] = [Context::requeue_after, Context::requeue_periodically];
        let _: fn(&mut Context<'a>, S, D) -> Written = Context::create;
        let _: fn(&mut Context<'a>, &Object, S, D) -> Written = Context::update;
        let _: fn(&mut Context<'a>, &Object, S, D) -> Written = Context::update_status;
        let _: fn(&mut Context<'a>, &Object, i64, D) -> Written = Context::scale;
        let _: fn(&mut Context<'a>, Id, D) -> Result<(), ApiError> = Context::delete;
    }

    fn queue<'a, 'c>(_: &Queue<'a>, _: &Change<'c>) {
        let _: fn(&Change<'c>) -> &'c Object = Change::object;
        let _: fn(&Change<'c>) -> Option<&'c Object> = Change::before;
        let _: fn(&Change<'c>) -> bool = Change::is_removal;
        let _: fn(&Queue<'a>) -> Objects<'a> = Queue::cache;
        let _: fn(&mut Queue<'a>, Id) = Queue::wake;
        let _: fn(&mut Queue<'a>, Id, Duration) = Queue::wake_after;
        let _: fn(&mut Queue<'a>, &Change<'_>, &str) = Queue::wake_self_or_controller;
    }

    fn generators(name: &str) {
        fn generates<T>(_: impl Strategy<Value = T> + 'static) {}
        generates::<String>(strategies::action(name));
        generates::<Workload>(strategies::deployment(name));
        generates::<Workload>(strategies::deployment_config(name));
        generates::<Rollout>(strategies::rollout());
        generates::<Scenario>(strategies::scenario());
    }

    fn any_controller<C: Controller>(controller: &C) -> impl Send + 'static {
        let _: fn(&mut C, &Change<'_>, &mut Queue<'_>) = C::observe;
        controller.clone()
    }

    /// A controller needs no more than three methods, and need not be `Sync`.
    #[derive(Clone)]
    struct Least(std::cell::Cell<u8>);

    impl Controller for Least {
        fn name(&self) -> &'static str {
            "least"
        }

        fn watches(&self) -> &'static [&'static str] {
            &[]
        }

        fn reconcile(&mut self, _: Id, _: &mut Context<'_>) -> Result<(), ApiError> {
            Ok(())
        }
    }
}

/// Asserts each variant's serialized name and its discriminant, which `as` shows.
macro_rules! assert_variants {
    ($type:ident: $($variant:ident $name:literal),+) => {
        for (place, (variant, name)) in [$(($type::$variant, $name)),+].into_iter().enumerate() {
            assert_eq!((variant as usize, serde_json::to_value(variant).unwrap()), (place, name.into()));
            assert_eq!(serde_json::from_value::<$type>(name.into()).unwrap(), variant);
        }
    };
}

#[test]
fn enums_keep_their_variants_and_serialized_forms() {
    assert_variants!(Outcome: Complete "complete", Progressing "progressing", Paused "paused", Stuck "stuck",
        Failed "failed", Deleted "deleted");
    assert_variants!(FaultKind: Stop "stop", StaleCache "stale-cache", Reorder "reorder", MissedEvents "missed-events",
        Conflict "conflict", WriteFailure "write-failure", LostReply "lost-reply", Restart "restart", Flap "flap",
        KillPod "kill-pod", NodeFailure "node-failure");
    assert_eq!(serde_json::to_string(&[Amount::Count(2), Amount::Percent(25)]).unwrap(), r#"[2,"25%"]"#);
}
