//! Answering in a model's words. The passages that fit its window are the evidence, and it may look for more.
//!
//! Each round is a new request with all the evidence so far, so there is no history to outgrow the window.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::data::{Filling, Form};
use super::draft::Draft;
use super::lookups::Lookups;
use super::question::Question;
use super::writer::{Author, Outcome, Progress, Writer};
use super::{Answer, AnswerMode, AnswerStatus, Confidence, Rejected, Request, gather, prompt, structured};
use crate::collection::Corpus;
use crate::llm::{self, CancellationToken, ContextOverflow, Delta, Llm, Message, Reply, ToolSpec, Usage};
use crate::remark::remark;
use crate::search::Found;
use crate::text::single_spaced;
use crate::tools::clip::shorten;

/// The share of the window's room that the first request may fill. The rest is for the repair, and
/// for the error in counting tokens without the model's tokenizer.
const FIRST_SHARE: f64 = 0.7;
const REPAIR_SHARE: f64 = 0.9;
const TABLES_SHARE: f64 = 0.35;
/// In tokens. In less room, the tools would only crowd out the evidence that they are to add to.
const LEAST_ROOM_TO_LOOK: usize = 2000;
/// A model that is shown fewer of the passages than this is likely to miss some that it needs.
const PASSAGES_NEEDED: usize = 8;
/// How many earlier questions a model is told of, and in how many characters each.
const EARLIER_QUESTIONS: usize = 3;
const LONGEST_EARLIER: usize = 800;

/// One round's exchange with a model.
struct Exchange<'a> {
    llm: &'a Llm,
    system: String,
    schema: Option<Value>,
    tools: Vec<ToolSpec>,
    /// The schema has lists that stand for the tools.
    looks_in_json: bool,
    word_repair: fn(&[Rejected], usize) -> String,
    /// The evidence and the question, which is the first message.
    asked: String,
    later: Vec<Message>,
    /// The tokens that are left for a repair.
    room: usize,
    usage: Usage,
}

impl Author for Exchange<'_> {
    fn reply(&mut self, cancel: &CancellationToken, on_delta: &mut dyn FnMut(Delta)) -> Result<Reply> {
        let messages = &[&[Message::user(&self.asked)], &self.later[..]].concat();
        let (system, tools, schema) = (&self.system, &self.tools, self.schema.as_ref());
        let mut reply =
            self.llm.complete(&llm::Request { system, messages, tools, schema }, cancel, on_delta)?;
        self.usage += reply.usage;
        if self.looks_in_json {
            reply.tool_calls.extend(Lookups::calls_in(&reply.text));
        }
        Ok(reply)
    }

    fn remember(&mut self, reply: Message) {
        self.later.push(reply);
    }

    /// In a small window, the first reply makes way for the request.
    fn ask_for_repair(&mut self, failed: &[Rejected]) -> Result<()> {
        let request = (self.word_repair)(failed, self.room);
        if self.later.iter().map(Message::estimate_tokens).sum::<usize>() + prompt::tokens(&request)
            <= self.room
        {
            self.later.push(Message::user(request));
        } else {
            self.later.clear();
            self.asked += &format!("\n\n{request}");
        }
        Ok(())
    }
}

/// Has `llm` write the answer. If that fails, the answer is a quoted one, with a note that says why;
/// whatever `on_progress` has been given is then void. Quotes cannot stand in for data, so there it is an error.
pub fn answer(
    corpus: &Corpus,
    llm: &Llm,
    request: &Request,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Answer> {
    let Request { question, options, ref cancel, .. } = *request;
    let form = options.form.as_deref();
    let asked = Question::read(corpus, question, &options.history)?;
    let found = &gather::for_model(corpus, request, &asked)?;
    let first = found.ranked.iter().map(|passage| (passage.path.clone(), passage.chunk.clone())).collect();
    let lookups = Lookups::new(corpus, request, first)?;
    if found.ranked.is_empty() && !lookups.has_tables() {
        let none = || Answer::none(question, AnswerMode::Generated);
        return Ok(form.map_or_else(none, |form| Filling::new(form).answer(question)).after_search(found));
    }
    // With `sure`, nothing is shown until it is known to stand.
    let mut held = Vec::new();
    let mut forward = |progress: Progress| {
        match progress {
            Progress::Retry(text) => corpus.notifier.info(text),
            Progress::Warning(text) => corpus.notifier.warn(text),
            Progress::Segment(segment) if options.sure => return held.push(segment.clone()),
            Progress::Restart => held.clear(),
            _ => {}
        }
        on_progress(progress);
    };
    let mut rounds = Rounds {
        corpus,
        llm,
        form,
        cancel,
        question: as_put(request, &asked, found),
        lookups,
        usage: Usage::default(),
        sent: 0,
    };
    let mut writer = Writer::new(corpus, request, form.is_none(), &mut forward);
    let mut answer = match rounds.write(&mut writer, llm.prompt_budget(cancel)) {
        // The server may have named its window. If not, half is a guess that mostly fits.
        Err(error) if error.is::<ContextOverflow>() => {
            let named = Some(llm.prompt_budget(cancel)).filter(|&named| named < rounds.sent);
            rounds.write(&mut writer, named.unwrap_or(rounds.sent / 2))
        }
        outcome => outcome,
    }?;
    (answer.usage, answer.cost) = (rounds.usage, llm.cost(&rounds.usage));
    if answer.mode == AnswerMode::Quoted {
        return Ok(answer);
    }
    if options.sure && answer.confidence == Some(Confidence::Low) {
        answer = unless_sure(answer, form.is_some());
    } else {
        held.iter().for_each(|segment| on_progress(Progress::Segment(segment)));
    }
    Ok(answer.after_search(found))
}

/// The question with what the model cannot know of it.
fn as_put(request: &Request, asked: &Question, found: &Found) -> String {
    let (question, history) = (request.question, &request.options.history);
    let recent = history[history.len().saturating_sub(EARLIER_QUESTIONS)..].iter();
    let earlier = recent.map(|(earlier, answer)| {
        let said = if asked.asks_for_more { format!(" You answered: {answer}") } else { String::new() };
        format!(
            "\n(The user asked this before it: {})",
            shorten(&single_spaced(&format!("{earlier}{said}")), LONGEST_EARLIER)
        )
    });
    // The model knows neither today's date nor a note's, and would find no "last week" in the passages.
    let period = found
        .period
        .filter(|_| !found.ranked.is_empty())
        .map(|period| format!("\n(All passages are from files of that time: {period}.)"));
    question.to_owned() + &earlier.chain(period).collect::<String>()
}

fn unless_sure(answer: Answer, is_data: bool) -> Answer {
    if is_data {
        let (status, partial_data) = (AnswerStatus::NotFound, answer.data.clone());
        return Answer { status, confidence: None, data: None, partial_data, ..answer };
    }
    let Answer { question, rejected, usage, cost, warnings, .. } = answer;
    let note = Some(remark!("kb is not sure that the model's answer is whole"));
    Answer { note, rejected, usage, cost, warnings, ..Answer::none(&question, AnswerMode::Generated) }
}

struct Rounds<'a> {
    corpus: &'a Corpus,
    llm: &'a Llm,
    form: Option<&'a Form>,
    cancel: &'a CancellationToken,
    question: String,
    lookups: Lookups<'a>,
    usage: Usage,
    /// The tokens of the last request's evidence and question.
    sent: usize,
}

impl Rounds<'_> {
    fn write(&mut self, writer: &mut Writer, room: usize) -> Result<Answer> {
        loop {
            let may_look = self.lookups.may_go_on() && room >= LEAST_ROOM_TO_LOOK;
            match self.round(writer, room, may_look)? {
                Outcome::Answer(answer) => return Ok(*answer),
                Outcome::Calls(calls) if may_look => {
                    writer.restart();
                    self.lookups.run(&calls);
                }
                Outcome::Calls(_) => return writer.give_up(remark!("the model kept asking for tools")),
            }
        }
    }

    fn round(&mut self, writer: &mut Writer, room: usize, may_look: bool) -> Result<Outcome> {
        let Self { llm, form, .. } = *self;
        let has_schema = llm.enforces_schema(self.cancel);
        let system = form.map_or_else(
            || prompt::system(has_schema, may_look, self.lookups.has_tables()),
            Form::instructions,
        );
        let tools = if may_look && !has_schema { self.lookups.specs() } else { Vec::new() };
        let fixed = prompt::tokens(&system) + tools.iter().map(ToolSpec::estimate_tokens).sum::<usize>();
        let share = |share: f64| ((room as f64 * share) as usize).saturating_sub(fixed);

        let (question, chunks) = (self.question.clone() + &self.lookups.report(), self.lookups.chunks());
        let mut first = self.lookups.of_tables.clone();
        // Columns are of use only to a model that can query them, and must leave room for passages.
        let mut left = if may_look { share(TABLES_SHARE) } else { 0 };
        first
            .tables
            .retain(|table| left.checked_sub(prompt::tokens(table)).inspect(|rest| left = *rest).is_some());
        let evidence = prompt::pack(&question, &first, &chunks, share(FIRST_SHARE));
        let (shown, needed) = (evidence.chunk_count(), chunks.len().min(PASSAGES_NEEDED));
        ensure!(
            shown > 0 || chunks.is_empty(),
            "the window of {} has no room for a passage beside the question; raise the window, or lower --max-tokens",
            llm.name()
        );
        if shown < needed {
            writer.warn(remark!("the evidence is cut to fit the model's window, which holds {shown} of the {needed} best passages", shown, needed));
        }
        let asked = prompt::message(&question, &evidence);
        self.sent = prompt::tokens(&asked);
        let lists = if may_look { self.lookups.names() } else { Vec::new() };
        let schema = has_schema.then(|| {
            form.map_or_else(|| structured::schema(&evidence, &lists), |form| form.reply_schema(&evidence))
        });
        let mut draft = Draft::new(self.corpus, &evidence, None);
        draft.filling = form.map(Filling::new);
        let mut exchange = Exchange {
            llm,
            system,
            schema,
            tools,
            looks_in_json: may_look && has_schema,
            word_repair: if form.is_some() { prompt::repair_data } else { prompt::repair },
            room: share(REPAIR_SHARE).saturating_sub(self.sent),
            asked,
            later: Vec::new(),
            usage: Usage::default(),
        };
        let outcome = writer.write(&mut exchange, draft);
        self.usage += exchange.usage;
        outcome
    }
}
