//! Tests of the whole program. They share one binary, since each would link hundreds of megabytes.

mod bad_input;
mod harness;
mod indexing;
mod scripted;
mod searching;
