//! Makes a history fit its room: old tool output goes first, then old turns are summarised.
//!
//! The first request, the latest request and the latest steps stay, and a call is never parted from its result.

use std::ops::Range;

use anyhow::Result;

use super::history::{HistoryEntry, Kind, latest_request, tokens};
use crate::llm::Message;
use crate::text::estimate_tokens;
use crate::tools::clip::{clip, shorten, start_within};

const DROPPED: &str = "[old output dropped to save context; call the tool again if you need it]";
const SUMMARY_HEADING: &str = "Summary of the earlier conversation:";

/// Writes a summary of a transcript in about so many tokens.
pub type Summarise<'a> = dyn FnMut(&str, usize) -> Result<String> + 'a;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Stop as soon as there is room to go on for a while.
    AsNeeded,
    /// Summarise all but the latest turn, as the user asked.
    Full,
}

pub fn compact(
    entries: &[HistoryEntry],
    room: usize,
    depth: Depth,
    summarise: &mut Summarise,
) -> Result<Vec<HistoryEntry>> {
    // Each compaction spoils the provider's cache, so one must free enough for several steps.
    let target = if depth == Depth::Full { 0 } else { room * 2 / 3 };
    let mut entries = entries.to_vec();

    let last_step = entries.iter().rposition(|entry| matches!(entry.message, Message::Assistant { .. }));
    let mut size = tokens(&entries);
    for entry in &mut entries[..last_step.unwrap_or(0)] {
        let saving = estimate_tokens(entry.text()).saturating_sub(estimate_tokens(DROPPED));
        if size > target && entry.is_tool_result() && saving > 0 {
            DROPPED.clone_into(entry.text_mut());
            size = size.saturating_sub(saving);
        }
    }

    if size > target {
        let recent = match depth {
            Depth::AsNeeded => recent_start(&entries, room / 4),
            Depth::Full => latest_request(&entries).unwrap_or(0),
        };
        entries = summarise_before(entries, recent, room, summarise)?;
    }
    clip_to_fit(&mut entries, room);
    if tokens(&entries) > room {
        // What is left is the model's own last message, such as a call that writes a long file.
        let end = entries.len();
        entries = summarise_before(entries, end, room, summarise)?;
        clip_to_fit(&mut entries, room);
    }
    Ok(entries)
}

/// Where the entries that are kept whole begin: the last step, and as many before it as fit in `budget`.
fn recent_start(entries: &[HistoryEntry], budget: usize) -> usize {
    let starts = (0..entries.len()).rev().filter(|&index| !entries[index].is_tool_result());
    let last = starts.clone().find(|&index| entries[index].kind != Kind::Note).unwrap_or(0);
    starts.take_while(|&index| tokens(&entries[index..]) <= budget).last().unwrap_or(last).min(last)
}

/// The latest request with the notes that came with it, such as a skill's instructions.
fn current_task(entries: &[HistoryEntry]) -> Range<usize> {
    latest_request(entries).map_or(0..0, |start| {
        start..start + 1 + entries[start + 1..].iter().take_while(|entry| entry.kind == Kind::Note).count()
    })
}

fn summarise_before(
    entries: Vec<HistoryEntry>,
    recent: usize,
    room: usize,
    summarise: &mut Summarise,
) -> Result<Vec<HistoryEntry>> {
    let first = entries.iter().position(|entry| entry.kind == Kind::Request);
    let task = current_task(&entries);
    let is_old = |index: usize| index < recent && Some(index) != first && !task.contains(&index);
    let Some(last_old) = (0..recent).rfind(|&index| is_old(index) && entries[index].kind != Kind::Summary)
    else {
        return Ok(entries);
    };

    // A history from a larger window may not fit one request, so it is read in parts.
    let length = room / 6;
    let transcript: String = (0..recent)
        .filter(|&index| is_old(index))
        .map(|index| transcribe(&entries[index], room / 3))
        .collect();
    let (mut summary, mut unread) = (String::new(), transcript.as_str());
    while let part = start_within(unread, room - length)
        && !part.is_empty()
    {
        summary = clip(summarise(&format!("{summary}\n\n{part}"), length)?.trim(), length).into_owned();
        unread = &unread[part.len()..];
    }

    let summary = HistoryEntry::user(Kind::Summary, format!("{SUMMARY_HEADING}\n{summary}"));
    let kept = entries.into_iter().enumerate().filter_map(|(index, entry)| match index {
        _ if index == last_old => Some(summary.clone()),
        _ => (!is_old(index)).then_some(entry),
    });
    Ok(kept.collect())
}

fn transcribe(entry: &HistoryEntry, most_tokens: usize) -> String {
    let text = clip(entry.text(), most_tokens);
    match &entry.message {
        Message::User { .. } if entry.kind == Kind::Request => format!("User: {text}\n"),
        Message::User { .. } => format!("{text}\n"),
        Message::ToolResult { .. } if text == DROPPED => String::new(),
        Message::ToolResult { .. } => format!("Result: {text}\n"),
        Message::Assistant { tool_calls, .. } => {
            let calls =
                tool_calls.iter().map(|call| format!(" {}({})", call.name, shorten(&call.arguments, 200)));
            format!("Assistant: {text}{}\n", calls.collect::<String>())
        }
    }
}

/// Halves the longest text until all fits. The latest request and the model's own messages stay whole.
fn clip_to_fit(entries: &mut [HistoryEntry], room: usize) {
    /// Clipping text shorter than this would gain nothing.
    const SHORTEST: usize = 60;
    let request = latest_request(entries);
    while let excess @ 1.. = tokens(entries).saturating_sub(room) {
        let longest = (entries.iter_mut().enumerate())
            .filter(|(index, entry)| {
                Some(*index) != request && !matches!(entry.message, Message::Assistant { .. })
            })
            .map(|(_, entry)| (estimate_tokens(entry.text()), entry))
            .max_by_key(|(size, _)| *size);
        let Some((size @ SHORTEST.., entry)) = longest else { return };
        *entry.text_mut() = clip(entry.text(), size.saturating_sub(excess + 5).max(size / 2)).into_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::ToolCall;

    fn random_history(random: &mut fastrand::Rng) -> Vec<HistoryEntry> {
        let words = |random: &mut fastrand::Rng, most| "word 字 ".repeat(random.usize(1..most));
        let mut entries = Vec::new();
        for turn in 0..random.usize(1..8) {
            entries.push(HistoryEntry::user(Kind::Request, format!("request {turn}")));
            entries.push(HistoryEntry::user(Kind::Note, words(random, 500)));
            for step in 0..random.usize(..4) {
                let ids =
                    (0..random.usize(1..4)).map(|call| format!("{turn}-{step}-{call}")).collect::<Vec<_>>();
                let tool_calls = (ids.iter().cloned())
                    .map(|id| ToolCall {
                        id,
                        name: "write".into(),
                        arguments: words(random, 300),
                        fault: None,
                    })
                    .collect();
                let message = Message::Assistant { text: String::new(), tool_calls, native: None };
                entries.push(HistoryEntry { kind: Kind::Step, message });
                for call_id in ids {
                    let message = Message::ToolResult { call_id, text: words(random, 900), is_error: false };
                    entries.push(HistoryEntry { kind: Kind::Step, message });
                }
            }
        }
        entries
    }

    #[test]
    fn any_history_ends_up_fitting_with_its_requests_and_whole_steps() {
        const ROOM: usize = 1_500;
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..60 {
            let before = random_history(&mut random);
            let after = compact(&before, ROOM, Depth::AsNeeded, &mut |transcript, _| {
                assert!(estimate_tokens(transcript) <= ROOM + 5);
                Ok(transcript.to_owned())
            })
            .unwrap();

            assert!(tokens(&after) <= ROOM);
            assert_eq!(after[0].text(), "request 0");
            let latest =
                |entries: &[HistoryEntry]| entries[latest_request(entries).unwrap()].text().to_owned();
            assert_eq!(latest(&after), latest(&before));
            let mut waiting = Vec::new();
            for entry in &after {
                match &entry.message {
                    Message::ToolResult { call_id, .. } => assert_eq!(waiting.remove(0), call_id),
                    _ if !waiting.is_empty() => panic!("a call lost its result"),
                    Message::Assistant { tool_calls, .. } => {
                        waiting.extend(tool_calls.iter().map(|call| &call.id))
                    }
                    Message::User { .. } => {}
                }
            }
            assert!(waiting.is_empty());
        }
    }
}
