//! What is to be worked out over the rows? Each function gives the ways to read its kind of question, the likeliest first.

use super::binding::{Evidence, Phrase, Role};
use super::lexicon::{Cue, MONEY, PERSON, PLACE, QUANTITY};
use super::plan::{Group, Operation, Statistic, Test};
use super::reading::{Doubt, Parser};
use crate::table::{Kind, currency};

impl Parser<'_> {
    pub fn take_operations(&mut self) -> Vec<Operation> {
        let groups = self.take_grouping();
        let ranking = self.find(|cue| matches!(cue, Cue::Extreme { .. } | Cue::First | Cue::Last));
        let statistics = match ranking.map(|at| (at, self.phrases[at].cue)) {
            Some((at, Some(Cue::Extreme { is_largest, adds_up }))) => {
                self.is_used[at] = true;
                if groups.is_empty()
                    || adds_up
                    || self
                        .find(|cue| matches!(cue, Cue::Which | Cue::Who))
                        .is_some_and(|at| self.is_target(at))
                {
                    return self.ranked(at, is_largest, adds_up, groups);
                }
                let extreme = if is_largest { Statistic::Largest } else { Statistic::Smallest };
                self.take_measures(Some(at)).into_iter().map(extreme).collect()
            }
            Some((at, cue)) if groups.is_empty() => return self.in_order(at, cue == Some(Cue::Last)),
            _ => match self.statistics(!groups.is_empty()) {
                Some(statistics) => statistics,
                None => return self.listed(),
            },
        };
        match groups.is_empty() {
            true => statistics.into_iter().map(Operation::Aggregate).collect(),
            false => product(&groups, &statistics, Operation::ForEach),
        }
    }

    /// The first unused phrase with such a cue.
    pub fn find(&self, is_wanted: impl Fn(Cue) -> bool) -> Option<usize> {
        let is_one = |at: &usize| !self.is_used[*at] && matches!(self.phrases[*at].role, Role::Cue);
        (0..self.phrases.len()).filter(is_one).find(|&at| self.phrases[at].cue.is_some_and(&is_wanted))
    }

    pub fn take(&mut self, wanted: Cue) -> Option<usize> {
        self.find(|cue| cue == wanted).inspect(|&at| self.is_used[at] = true)
    }

    pub fn has(&self, wanted: Cue) -> bool {
        self.phrases.iter().any(|phrase| phrase.cue == Some(wanted))
    }

    fn is_target(&self, at: usize) -> bool {
        self.phrases[at].is(Cue::Who) || self.phrases.get(at + 1).is_some_and(|next| next.is_attached)
    }

    /// What a phrase would group rows by.
    pub fn groups_at(&self, at: usize) -> Vec<Group> {
        let of_dates = |group: fn(usize) -> Group| self.columns.dates().into_iter().map(group).collect();
        match self.phrases.get(at).filter(|_| !self.is_used[at]).map(|phrase| (&phrase.role, phrase.cue)) {
            Some((Role::Cue, Some(Cue::Month))) => of_dates(Group::Month),
            Some((Role::Cue, Some(Cue::Quarter))) => of_dates(Group::Quarter),
            Some((Role::Cue, Some(Cue::Year))) => of_dates(Group::Year),
            _ => {
                let is_label = |&column: &usize| {
                    !self.columns.kind(column).is_numeric() || self.columns.is_serial(column)
                };
                self.columns_at(at).into_iter().filter(is_label).map(Group::Cells).collect()
            }
        }
    }

    /// "For each person", "by month".
    fn take_grouping(&mut self) -> Vec<Group> {
        for at in 0..self.phrases.len() {
            let (is_each, groups) = (at > 0 && self.phrases[at - 1].is(Cue::Each), self.groups_at(at));
            if (is_each || self.phrases[at].lead == Some(Cue::By)) && !groups.is_empty() {
                // "The average per month" may be one mean of the months' totals.
                let is_rate = is_each
                    && self.has(Cue::Mean)
                    && (!matches!(groups[0], Group::Cells(_)) || self.cue_before(at - 1) == Some(Cue::Mean));
                self.doubts.extend(is_rate.then_some(Doubt::Readings));
                self.is_used[at - usize::from(is_each)..=at].fill(true);
                return groups;
            }
        }
        // "Priya and Tom each".
        let offered = self.offered().filter(|_| self.take(Cue::Each).is_some());
        Vec::from_iter(offered)
    }

    /// The column of which the question names several cells.
    pub fn offered(&self) -> Option<Group> {
        let mut tests = self.conditions.iter().filter(|ways| !ways[0].is_negated).map(|ways| &ways[0].tests);
        let is_choice = |tests: &&Vec<(usize, Test)>| {
            tests.len() > 1
                && tests.iter().all(|(column, test)| *column == tests[0].0 && matches!(test, Test::Among(_)))
        };
        tests.find(is_choice).map(|tests| Group::Cells(tests[0].0))
    }

    /// The columns of numbers that the question speaks of. A name wins over a hint, and the one `near` a cue over others.
    pub fn take_measures(&mut self, near: Option<usize>) -> Vec<usize> {
        let mut mentions: Vec<_> =
            (0..self.phrases.len()).filter(|&at| !self.numbers_at(at).is_empty()).collect();
        // "Which year" asks for a label.
        mentions.retain(|&at| self.cue_before(at) != Some(Cue::Which) || self.groups_at(at).is_empty());
        mentions.sort_by_key(|&at| {
            let Phrase { role, cue, evidence, .. } = &self.phrases[at];
            let is_asked_for = near.is_some() && self.cue_before(at) == Some(Cue::Which);
            let is_hint = matches!(role, Role::Columns { is_named: false, .. });
            // In "total wins", a column called Total is not what is meant.
            let is_counted = self.cue_before(at) == Some(Cue::HowMany) && self.phrases[at].is_attached;
            (
                is_asked_for,
                *cue == Some(Cue::Total),
                !is_counted,
                is_hint,
                near.map(|near| near.abs_diff(at)),
                *evidence,
            )
        });
        let Some(&first) = mentions.first() else {
            let compared = self.conditions.iter().flat_map(|ways| &ways[0].tests);
            let mut compared =
                compared.filter(|(_, test)| matches!(test, Test::Compare(..) | Test::Between(..)));
            let all = self.columns.measures();
            return compared
                .find(|(column, _)| all.contains(column))
                .map_or(all.clone(), |(column, _)| vec![*column]);
        };
        let mut measures = self.numbers_at(first);
        self.is_used[first] = true;
        // "How much money did we spend?" speaks twice of one column.
        for at in mentions.into_iter().skip(1) {
            let also = self.numbers_at(at);
            if measures.iter().any(|column| also.contains(column)) {
                measures.retain(|column| also.contains(column));
                self.is_used[at] = true;
            }
        }
        measures
    }

    /// Nothing if the question asks for no figure.
    fn statistics(&mut self, is_grouped: bool) -> Option<Vec<Statistic>> {
        for (cue, statistic) in
            [(Cue::Mean, Statistic::Mean as fn(usize) -> Statistic), (Cue::Median, Statistic::Median)]
        {
            if self.take(cue).is_some() {
                self.take(Cue::HowMuch).or_else(|| self.take(Cue::HowMany));
                return Some(self.take_measures(None).into_iter().map(statistic).collect());
            }
        }
        if self.take(Cue::HowOften).is_some() {
            return Some(vec![Statistic::Count]);
        }
        let how_many = self.take(Cue::HowMany);
        if let Some(counted) = how_many.and_then(|at| self.counted(at)) {
            return Some(counted);
        }
        let is_asked = how_many.is_some() || self.take(Cue::HowMuch).is_some() || self.has(Cue::Total);
        // "Software costs in March" names a measure and its rows, and nothing else.
        let has_measure = (0..self.phrases.len()).any(|at| !self.numbers_at(at).is_empty());
        let asks_for_rows = (0..self.phrases.len()).any(|at| {
            let Phrase { cue, .. } = self.phrases[at];
            matches!(cue, Some(Cue::List | Cue::Who | Cue::When | Cue::Where))
                || (cue == Some(Cue::Which) && self.is_target(at))
        });
        let is_implied =
            (has_measure || is_grouped) && !asks_for_rows && (is_grouped || !self.conditions.is_empty());
        (is_asked || is_implied).then(|| self.take_measures(None).into_iter().map(Statistic::Sum).collect())
    }

    /// "How many" counts rows, different cells or a column's numbers, as its noun says. Nothing if it is the last.
    fn counted(&mut self, at: usize) -> Option<Vec<Statistic>> {
        let is_chinese = self.phrases[at].is_chinese();
        let is_adjective = |phrase: &Phrase| {
            matches!(phrase.cue, Some(Cue::Distinct | Cue::Total)) && matches!(phrase.role, Role::Cue)
        };
        let after = (at + 1..self.phrases.len()).find(|&noun| !is_adjective(&self.phrases[noun]));
        // Chinese may put the noun first: "订单有几个".
        let Some(noun) = after.or(at.checked_sub(1).filter(|_| self.phrases[at].text != "多少")) else {
            return (!is_chinese).then(|| vec![Statistic::Count]);
        };
        let (columns, Phrase { role, text, evidence, .. }) = (self.columns_at(noun), &self.phrases[noun]);
        let (is_value, is_named) = (matches!(role, Role::Values(_)), *evidence == Evidence::ColumnName);
        let is_plain =
            !matches!(evidence, Evidence::PartOfColumnName | Evidence::PartOfRateName) && columns.len() == 1;
        match columns.first() {
            Some(&column) if self.columns.kind(column).is_numeric() && !self.columns.is_serial(column) => {
                // A column called Episode numbers the episodes, and one called Goal may count goals.
                if is_named
                    && text.ends_with('s')
                    && !self.columns.is_money(column)
                    && !self.columns.table.columns[column].key().contains(&text.to_lowercase())
                {
                    self.is_used[noun] = true;
                    return Some(vec![Statistic::Sum(column), Statistic::Count]);
                }
                let is_coin =
                    currency(text).is_some() || MONEY.all_words().split(',').any(|word| word == text);
                let is_event = self.columns.is_money(column)
                    && !is_coin
                    && !is_chinese
                    && !text.eq_ignore_ascii_case("total");
                // A column called Sales may hold money, or how many there were.
                let may_be_tally = is_named && !matches!(self.columns.kind(column), Kind::Money(_));
                is_event.then(|| {
                    self.is_used[noun] = true;
                    may_be_tally
                        .then_some(Statistic::Sum(column))
                        .into_iter()
                        .chain([Statistic::Count])
                        .collect()
                })
            }
            Some(&column) => {
                self.is_used[noun] = true;
                let is_person =
                    is_plain && self.columns.holding(&PERSON, false, self.analyzer).contains(&column);
                // In "how many fullback positions", the column only says what kind of thing the value is.
                let is_fixed =
                    self.conditions.iter().flat_map(|ways| &ways[0].tests).any(|(own, _)| *own == column);
                Some(match () {
                    () if self.has(Cue::Distinct) || is_person => vec![Statistic::Distinct(column)],
                    () if is_fixed || self.columns.table.is_checklist() => vec![Statistic::Count],
                    () => vec![Statistic::Distinct(column), Statistic::Count],
                })
            }
            None => {
                // Three rows of hinges are not three hinges.
                let quantities = self.columns.holding(&QUANTITY, true, self.analyzer);
                let has_own_noun = self
                    .phrases
                    .get(noun + 1)
                    .is_some_and(|next| next.is_attached && !matches!(next.role, Role::Period(..)));
                let is_goods = is_value && !has_own_noun && !quantities.is_empty();
                // Rows can be counted, but not the different things that no column names.
                if self.has(Cue::Distinct) {
                    return Some(Vec::new());
                }
                let is_anchored = self.columns.is_of_records() || !self.conditions.is_empty();
                self.doubts.extend((!is_anchored).then_some(Doubt::Unanchored));
                Some(if is_goods {
                    quantities.into_iter().map(Statistic::Sum).collect()
                } else {
                    vec![Statistic::Count]
                })
            }
        }
    }

    /// The columns that "which", "who", "when" or "where" asks for.
    pub fn take_targets(&mut self) -> Vec<Group> {
        let asks = |at: &usize| self.cue_before(*at) == Some(Cue::Which) && !self.groups_at(*at).is_empty();
        let places = || 0..self.phrases.len();
        let named = places().find(asks).or_else(|| places().find(|&at| !self.groups_at(at).is_empty()));
        let pronoun = self.find(|cue| matches!(cue, Cue::Who | Cue::When | Cue::Where));
        let is_named_outright = pronoun.is_some() || places().any(|at| asks(&at));
        let mut targets =
            match (named.filter(|&named| pronoun.is_none_or(|pronoun| named < pronoun)), pronoun) {
                (Some(at), _) => self.groups_at(at),
                (None, Some(at)) => {
                    let columns = match self.phrases[at].cue {
                        Some(Cue::When) => self.columns.times(),
                        Some(Cue::Who) => self.columns.holding(&PERSON, false, self.analyzer),
                        _ => self.columns.holding(&PLACE, false, self.analyzer),
                    };
                    columns.into_iter().map(Group::Cells).collect()
                }
                (None, None) => Vec::new(),
            };
        // "Tom or Wen" offers the choices, and "Tom" alone leaves none.
        let tests = || self.conditions.iter().filter(|ways| !ways[0].is_negated).map(|ways| &ways[0].tests);
        let is_pinned = |column: usize| {
            tests().any(|tests| matches!(&tests[..], [(own, Test::Among(texts))] if *own == column && texts.len() == 1))
        };
        targets.retain(|target| !is_pinned(target.column()));
        if let Some(offered) = self
            .offered()
            .filter(|offered| !is_named_outright || targets.is_empty() || targets.contains(offered))
        {
            targets = vec![offered];
        }
        if let Some(at) = named.filter(|&named| pronoun.is_none_or(|pronoun| named < pronoun)).or(pronoun) {
            self.is_used[at] |= !targets.is_empty();
        }
        targets
    }

    /// "Which tasks are open?"
    fn listed(&mut self) -> Vec<Operation> {
        let is_asked = self
            .phrases
            .iter()
            .any(|one| matches!(one.cue, Some(Cue::Which | Cue::List | Cue::Who | Cue::When | Cue::Where)));
        // "Items with under 50 in stock" has no verb.
        let is_asked = is_asked
            || (!self.phrases.is_empty()
                && !self.groups_at(0).is_empty()
                && self.phrases[0].text.ends_with('s'));
        let targets = self.take_targets();
        match () {
            () if self.columns.table.is_checklist() => vec![Operation::List(Some(0))],
            // "Who spent over $600 in total?" would take a condition on each one's sum.
            () if !is_asked || self.conditions.is_empty() || self.has(Cue::Total) => Vec::new(),
            () if targets.is_empty() => vec![Operation::List(None)],
            () => targets.into_iter().map(|target| Operation::List(Some(target.column()))).collect(),
        }
    }
}

pub fn product<A: Copy, B: Copy, T>(ones: &[A], others: &[B], join: impl Fn(A, B) -> T) -> Vec<T> {
    ones.iter()
        .flat_map(|&one| others.iter().map(move |&other| (one, other)))
        .map(|(one, other)| join(one, other))
        .collect()
}
