//! What no recording covers. The expected values are worked out from the upstream source.
#![cfg(feature = "cli")]

mod api_server;
mod deployment_config;
mod expectations;
mod image_triggers;
mod kubelet;
mod latency;
mod neighbours;
mod priority;
mod run;
mod settings;
mod watch;
