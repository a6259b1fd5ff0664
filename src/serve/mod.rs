//! The Kubernetes API over HTTPS, in front of a simulation.
//!
//! Sockets and the wall clock stay in this folder. Each server has one thread, which owns its simulation and answers its
//! connections, so any number of servers can run side by side. A write goes in between two instants' work, as a step does.

mod backend;
mod body;
mod clock;
mod credentials;
mod discovery;
mod events;
mod format;
mod http;
#[cfg(unix)]
mod interrupts;
mod kubeconfig;
mod link;
mod list;
mod objects;
mod openapi;
#[cfg(unix)]
mod operator;
mod protobuf;

mod reviews;
mod routes;
mod selection;
mod status;
mod table;
mod watch;
mod watch_cache;

use std::{
    cell::RefCell,
    fmt,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    rc::Rc,
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use backend::{Backend, Notes};
pub use clock::Pace;
use credentials::Credentials;
#[cfg(unix)]
pub use interrupts::Interrupts;
pub use kubeconfig::write_kubeconfig;

#[cfg(unix)]
pub use operator::Operator;
use tokio::{
    runtime,
    sync::mpsc,
    task::{LocalSet, spawn_local},
};

use crate::{
    manifest::Error,
    scenario::file::{File, VERSION},
    simulation::{Scenario, Simulation},
};

/// A simulated cluster behind the real Kubernetes API, for testing a controller that uses any client library.
///
/// It listens on a free port of 127.0.0.1 until it is dropped. Its clock moves only when it is [told to](Self::advance).
///
/// ```
/// use std::time::Duration;
///
/// use rollsim::{Scenario, Server};
///
/// let server = Server::start(&Scenario::built_in("single-replica")?)?;
/// assert!(server.kubeconfig().contains("https://127.0.0.1:"));
/// server.advance(Duration::from_secs(600))?;
/// assert!(server.why("pod/wordpress@oldest")?.contains("Why it was deleted"));
/// # Ok::<(), rollsim::Error>(())
/// ```
pub struct Server {
    address: SocketAddr,
    kubeconfig: String,
    /// `None` once it is being dropped, which ends the thread.
    jobs: Option<mpsc::UnboundedSender<Job>>,
    thread: Option<JoinHandle<()>>,
}

type Job = Box<dyn FnOnce(&mut Backend) + Send>;

pub struct Options {
    /// Zero for any free one.
    pub port: u16,
    pub pace: Pace,
    /// Keep the clients' writes for [`Server::saved`].
    pub record: bool,
    pub notes: Notes,
}

impl Default for Options {
    fn default() -> Self {
        Self { port: 0, pace: Pace::Manual, record: false, notes: Box::new(|_| {}) }
    }
}

impl Server {
    /// Serves a scenario. Its steps and faults come at their times. Its `until` and its expectations are dropped.
    pub fn start(scenario: &Scenario) -> Result<Self, Error> {
        Self::with_options(scenario, Options::default())
    }

    pub(crate) fn with_options(scenario: &Scenario, options: Options) -> Result<Self, Error> {
        // Clients work out ages from their own clocks, so anything but a dump starts now.
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let now = scenario.compiled.start.dump.now.is_none().then_some(now);
        let recording = options.record.then(|| {
            let mut file = scenario.self_contained();
            open_up(&mut file, now.clone());
            file
        });
        let simulation = scenario.edited(|file| open_up(file, now))?.start()?;
        Self::launch(simulation, recording, options)
    }

    fn launch(simulation: Simulation, recording: Option<File>, options: Options) -> Result<Self, Error> {
        let Endpoint { runtime, listener, credentials, address } = Endpoint::open(options.port)?;
        let kubeconfig = credentials.kubeconfig(address);
        let (jobs, mut queue) = mpsc::unbounded_channel::<Job>();
        let serve = move || {
            let backend = Rc::new(RefCell::new(Backend::new(simulation, options.pace, recording, options.notes)));
            LocalSet::new().block_on(&runtime, async {
                spawn_local(backend::follow_clock(backend.clone()));
                spawn_local(http::listen(listener, credentials, backend.clone()));
                while let Some(job) = queue.recv().await {
                    job(&mut backend.borrow_mut());
                }
            });
        };
        // As much stack as a main thread has, on which the simulation runs otherwise.
        let thread = thread::Builder::new().name(format!("serve {address}")).stack_size(8 << 20).spawn(serve);
        Ok(Self { address, kubeconfig, jobs: Some(jobs), thread: Some(thread.map_err(Error::new)?) })
    }

    /// A kubeconfig in YAML, with the address, the certificate authority and the token.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// Moves the clock, and returns once the simulated controllers have done all that is due by then.
    ///
    /// # Errors
    /// If the cluster has gone past a limit on pods or work.
    pub fn advance(&self, duration: Duration) -> Result<(), Error> {
        let time = self.with(move |backend| backend.clock.now() + duration)?;
        while !self.with(move |backend| backend.skip_toward(time))? {}
        self.with(|backend| backend.simulation.within_limits())?
    }

    /// What `rollsim why` says about an object, such as `pod/web-5d4b` or `shop/deployment/web`.
    pub fn why(&self, object: &str) -> Result<String, Error> {
        let object = object.to_string();
        self.with(move |backend| backend.why(&object))?
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// The scenario that replays all that clients have written, if that is being recorded.
    pub(crate) fn saved(&self) -> Result<Option<String>, Error> {
        let Some(mut file) = self.with(|backend| backend.recording.clone())? else { return Ok(None) };
        file.hide_secrets();
        Ok(Some(file.to_toml()))
    }

    /// Does something on the server's thread, between two requests.
    fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Backend) -> T + Send + 'static) -> Result<T, Error> {
        let (sender, result) = std::sync::mpsc::channel();
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(Box::new(move |backend| drop(sender.send(work(backend)))));
        }
        result.recv().map_err(|_| Error::new("the server has stopped"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// It leaves out the kubeconfig, which holds the token.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

/// A port that is listened on, with what it takes to serve it.
struct Endpoint {
    runtime: runtime::Runtime,
    listener: tokio::net::TcpListener,
    credentials: Credentials,
    address: SocketAddr,
}

impl Endpoint {
    fn open(port: u16) -> Result<Self, Error> {
        let cannot_listen = |error| Error::new(format!("cannot listen on 127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot_listen)?;
        listener.set_nonblocking(true).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_listen)?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener).map_err(cannot_listen)?
        };
        let credentials =
            Credentials::generate().map_err(|it| Error::new(format!("cannot make a certificate: {it}")))?;
        Ok(Self { runtime, listener, credentials, address })
    }
}

/// Makes a scenario fit to be served: it has no end, and it takes less for granted.
fn open_up(file: &mut File, now: Option<String>) {
    let until = file.until.take();
    for step in file.step.iter_mut().filter(|step| step.every.is_some()) {
        step.until = step.until.or(until);
    }
    file.expect.clear();
    file.version = Some(VERSION);
    file.start.now = file.start.now.take().or(now);
    file.cluster.served = true;
}
