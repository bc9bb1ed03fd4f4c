//! A local-first knowledge assistant: search docs, notes and code, and get answers cited to the line.
//!
//! ```no_run
//! let kb = kb::Kb::open(".")?;
//! for hit in kb.search("refund window", &kb::SearchOptions::default())? {
//!     println!("{}:{} {}", hit.path, hit.start_line, hit.title);
//! }
//! let answer = kb.ask("How long do I have to ask for a refund?", &kb::AskOptions::default())?;
//! println!("{}", answer.answer);
//! # Ok::<(), kb::Error>(())
//! ```
//!
//! Every call blocks. From async code, make it on a blocking thread.
//!
//! kb sets `ORT_DISABLE_TELEMETRY=1` before it loads ONNX Runtime. Set that yourself before you start threads,
//! and kb will not write to the environment.

#![recursion_limit = "256"]

mod agent;
mod answer;
mod atomic;
mod bundle;
mod calendar;
mod chunk;
#[doc(hidden)]
pub mod cli;
mod collection;
mod confined;
mod eval;
mod extensions;
mod glob;
mod guard;
mod handle;
mod index;
mod journal;
mod llm;
mod location;
mod masking;
mod mcp;
mod models;
mod net;
mod notice;
mod ocr;
mod outline;
mod picture;
mod platform;
mod process;
mod publication;
mod remark;
mod search;
mod source;
mod store;
mod symbol;
mod table;
mod text;
mod tools;
mod web;
mod workflow;
mod workspace;

pub use anyhow::Error;

pub use answer::{
    Answer, AnswerEvent, AnswerMode, AnswerStatus, AskOptions, Cancellation, CheckedClaim, Citation,
    Computed, Confidence, Rejected, Segment, SegmentKind, Shape, SkippedFile, Verdict, Verification,
    VerifyOptions,
};
pub use collection::Edition;
pub use handle::Kb;
pub use index::{IndexOptions, IndexReport, Status, Watcher};
pub use llm::{LlmOptions, Usage};
pub use notice::Notice;
pub use remark::Remark;
pub use search::{Conditions, Hit, Mode, SearchOptions};
pub use source::Division;
pub use table::Lines;
pub use workspace::Prices;

/// Compiles the manual's Rust.
#[cfg(doctest)]
#[doc = include_str!("../docs/scripting.md")]
struct Manual;
