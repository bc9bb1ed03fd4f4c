//! Tests of the whole program. They share one binary, since each would link hundreds of megabytes.

mod agent;
mod bad_input;
mod claims;
mod clones;
mod collections;
mod conclusions;
mod dialects;
mod embedding_order;
mod embedding_servers;
mod evaluation;
mod extraction;
#[cfg(unix)]
mod faults;
mod formats;
mod freshness;
mod generated;
mod globs;
mod harness;
mod indexing;
mod layers;
mod looking;
mod mail;
mod manual;
mod masking;
mod mcp;
mod misreadings;
mod model_services;
mod models;
mod navigating;
mod notes;
mod office;
mod other_formats;
mod providers;
mod public_api;
mod publishing;
mod quoting;
mod reading;
mod relations;
mod released;
mod resilience;
mod scans;
mod scripted;
mod searching;
mod spreadsheets;
mod streaming;
mod tables;
#[cfg(unix)]
mod terminal;
mod verify;
mod web;
mod web_messages;
mod web_state;
mod whole_answers;
#[cfg(windows)]
mod windows;
mod workflows;
