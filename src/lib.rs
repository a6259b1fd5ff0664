#![allow(dead_code, unused_imports)]
mod api;
mod clients;
mod controllers;
mod engine;
mod math;
