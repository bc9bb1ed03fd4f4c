//! Tests of the whole program. They share one binary, since each would link hundreds of megabytes.

mod agent;
mod bad_input;
mod claims;
mod clones;
mod dialects;
mod evaluation;
mod faults;
mod formats;
mod freshness;
mod generated;
mod globs;
mod harness;
mod indexing;
mod mcp;
mod model_services;
mod models;
mod providers;
mod public_api;
mod quoting;
mod released;
mod resilience;
mod scripted;
mod searching;
mod terminal;
mod verify;
mod web;
