//! Answering in a model's words from one search: the passages that fit its window are the evidence.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::data::{Filling, Form};
use super::draft::Draft;
use super::writer::{Author, Outcome, Progress, Writer};
use super::{Answer, AnswerMode, AnswerStatus, AskOptions, Confidence, Rejected, prompt, structured};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, ContextOverflow, Delta, Llm, Message, Reply, Request, Usage};
use crate::search::Found;

/// The share of the window's room that the first request may fill. The rest is for the repair, and
/// for the error in counting tokens without the model's tokenizer.
const FIRST_SHARE: f64 = 0.7;
const REPAIR_SHARE: f64 = 0.9;

/// One question's exchange with a model.
struct Exchange<'a> {
    llm: &'a Llm,
    system: String,
    schema: Option<Value>,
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
        let request =
            Request { system: &self.system, messages, schema: self.schema.as_ref(), ..Request::default() };
        self.llm.complete(&request, cancel, on_delta).inspect(|reply| self.usage += reply.usage)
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
/// whatever text `on_progress` has been given is then void. Quotes cannot stand in for data, so there it is an error.
pub fn generate(
    corpus: &Corpus,
    llm: &Llm,
    question: &str,
    options: &AskOptions,
    cancel: &CancellationToken,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Answer> {
    let form = options.form.as_deref();
    if form.is_none()
        && let Some(answer) = super::by_symbol::answer(corpus, question, options)?
    {
        return Ok(answer);
    }
    let found = &super::find(corpus, question, options)?;
    if found.ranked.is_empty() {
        let none = || Answer::new(question, AnswerMode::Generated, String::new(), Vec::new());
        return Ok(form.map_or_else(none, |form| Filling::new(form).answer(question)).after_search(found));
    }
    let mut on_progress = |progress: Progress| {
        match progress {
            Progress::Retry(text) => corpus.notifier.info(text),
            Progress::Warning(text) => corpus.notifier.warn(text),
            _ => {}
        }
        on_progress(progress);
    };
    let mut write_within = |room| {
        let fallback = form.is_none().then_some(options);
        write(llm, form, found, room, Writer::new(corpus, question, fallback, cancel, &mut on_progress))
    };
    let room = llm.prompt_budget(cancel);
    let mut answer = match write_within(room) {
        // The server may have named its window. If not, half is a guess that mostly fits.
        Err(error) if error.is::<ContextOverflow>() => {
            let sent =
                prompt::tokens(&prompt::message(question, &prompt::pack(question, &found.ranked, room)));
            write_within(Some(llm.prompt_budget(cancel)).filter(|&named| named < sent).unwrap_or(sent / 2))
        }
        outcome => outcome,
    }?;
    if options.sure && form.is_some() && answer.confidence == Some(Confidence::Low) {
        answer.partial_data = answer.data.take();
        (answer.status, answer.confidence) = (AnswerStatus::NotFound, None);
    }
    Ok(answer)
}

fn write(llm: &Llm, form: Option<&Form>, found: &Found, room: usize, mut writer: Writer) -> Result<Answer> {
    let Writer { corpus, question, cancel, .. } = writer;
    let question = match &found.query.context {
        Some(earlier) => format!("{question}\n(The user asked this before it: {})", earlier.text),
        None => question.to_owned(),
    };
    // The model knows neither today's date nor a note's, and would find no "last week" in the passages.
    let question = &match found.period {
        Some(period) => format!("{question}\n(All passages are from files of that time: {period}.)"),
        None => question,
    };
    let has_schema = llm.enforces_schema(cancel);
    let system = form.map_or_else(|| prompt::system(has_schema), Form::instructions);
    let share = |share: f64| ((room as f64 * share) as usize).saturating_sub(prompt::tokens(&system));
    let evidence = prompt::pack(question, &found.ranked, share(FIRST_SHARE));
    let (shown, all) = (evidence.chunk_count(), found.ranked.len());
    ensure!(
        shown > 0,
        "the window of {} has no room for a passage beside the question; raise the window, or lower --max-tokens",
        llm.name()
    );
    if shown < all {
        writer.warn(format!(
            "the evidence is cut to fit the model's window, which holds {shown} of the {all} best passages"
        ));
    }
    let asked = prompt::message(question, &evidence);
    let schema = has_schema
        .then(|| form.map_or_else(|| structured::schema(&evidence), |form| form.reply_schema(&evidence)));
    let word_repair = if form.is_some() { prompt::repair_data } else { prompt::repair };
    let room = share(REPAIR_SHARE).saturating_sub(prompt::tokens(&asked));
    let mut draft = Draft::new(corpus, &evidence, None);
    draft.filling = form.map(Filling::new);
    let mut exchange = Exchange {
        llm,
        system,
        schema,
        word_repair,
        asked,
        later: Vec::new(),
        room,
        usage: Usage::default(),
    };
    let Outcome::Answer(mut answer) = writer.write(&mut exchange, draft)? else {
        bail!("{} called a tool, though it was offered none", llm.name());
    };
    (answer.usage, answer.cost) = (exchange.usage, llm.cost(&exchange.usage));
    Ok(if answer.mode == AnswerMode::Generated { answer.after_search(found) } else { *answer })
}
