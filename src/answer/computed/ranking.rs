//! "Who spent the most?", "the three cheapest", "the latest": which rows or groups come first, and by what?

use super::binding::{Phrase, Role};
use super::lexicon::Cue;
use super::operations::product;
use super::plan::{Group, Operation, Statistic, Top};
use super::reading::{Doubt, Parser};

const MOST_RANKED: usize = 100;

impl Parser<'_> {
    fn take_top(&mut self, is_largest: bool) -> Top {
        let count = (0..self.phrases.len()).find_map(|at| match &self.phrases[at].role {
            Role::Figure(figure)
                if !self.is_used[at] && self.may_be_count(at) && figure.value.fract() == 0.0 =>
            {
                // "The 2nd largest" asks for another row than "the 2 largest".
                let is_ordinal = self.phrases[at].text.ends_with(|c: char| c.is_ascii_alphabetic())
                    && self.phrases[at].text.starts_with(|c: char| c.is_ascii_digit());
                Some((at, figure.value as usize))
                    .filter(|(_, count)| !is_ordinal && (1..=MOST_RANKED).contains(count))
            }
            _ => None,
        });
        count.inspect(|&(at, _)| self.is_used[at] = true);
        // "The top 3 highest" says it twice.
        let again = self.find(|cue| matches!(cue, Cue::Extreme { is_largest: own, .. } if own == is_largest));
        again.filter(|_| count.is_some()).inspect(|&at| self.is_used[at] = true);
        Top { is_largest, count: count.map_or(1, |(_, count)| count) }
    }

    /// Whether it asks for "the total of the top 3", and not for "the top 3 by total".
    fn combines_ranked(&self, at: usize, top: Top) -> bool {
        let combines = |(own, phrase): (usize, &Phrase)| {
            let is_before_figure =
                matches!(self.phrases.get(own + 1), Some(next) if next.is_chinese() && next.is(Cue::HowMany));
            let is_of_them = own < at
                && self.phrases[own + 1..=at].iter().any(|later| later.lead == Some(Cue::Preposition));
            matches!(phrase.cue, Some(Cue::Total | Cue::Mean | Cue::Median))
                && (is_of_them || is_before_figure || own + 1 == self.phrases.len() && phrase.lead.is_none())
        };
        top.count > 1 && self.phrases.iter().enumerate().any(combines)
    }

    pub fn ranked(&mut self, at: usize, is_largest: bool, adds_up: bool, by: Vec<Group>) -> Vec<Operation> {
        let top = self.take_top(is_largest);
        let is_comparative = ["more", "less", "fewer", "higher", "lower", "larger", "smaller", "更"]
            .iter()
            .any(|word| self.phrases[at].text.starts_with(word));
        // "The largest number of visitors".
        let number_of = self.find(|cue| cue == Cue::HowMany).filter(|&own| own == at + 1);
        let (at, adds_up) = (number_of.unwrap_or(at), adds_up || number_of.is_some());
        self.is_used[at] = true;
        // With "for each", it would take a ranking within every group. "More" needs its choices.
        if !by.is_empty() || self.combines_ranked(at, top) || (is_comparative && self.offered().is_none()) {
            return Vec::new();
        }
        let noun = self
            .phrases
            .get(at + 1)
            .filter(|_| adds_up && top.count == 1)
            .map(|noun| (noun.role.clone(), noun.cue, noun.text.ends_with('s')));
        let is_named = (0..self.phrases.len())
            .any(|own| self.cue_before(own) != Some(Cue::Which) && !self.numbers_at(own).is_empty());
        let counts_rows = self.has(Cue::Row) && !is_named && adds_up
            || matches!(noun, Some((Role::Label | Role::Unknown | Role::Values(_), ..))) && !is_named;
        let may_count = matches!(noun, Some((Role::Columns { is_named: false, ref all }, _, true)) if self.columns.is_money(all[0]));
        let measures = if counts_rows { Vec::new() } else { self.take_measures(Some(at)) };
        let is_mean = self.take(Cue::Mean).is_some();
        let figure = self.take(Cue::HowMuch).or_else(|| {
            self.find(|cue| cue == Cue::HowMany)
                .filter(|&own| self.phrases[own].is_chinese())
                .inspect(|&own| self.is_used[own] = true)
        });
        let mut targets = if figure.is_some() { Vec::new() } else { self.take_targets() };
        // "The price of the item with most units" asks for another column of numbers.
        if let Some(other) = (0..at).find(|&own| {
            matches!(self.phrases[own].role, Role::Columns { is_named: true, .. })
                && self.phrases[own].cue.is_none()
                && !self.numbers_at(own).is_empty()
        }) {
            targets = self.numbers_at(other).into_iter().map(Group::Cells).collect();
            self.is_used[other] = true;
        }
        // "Which expense" and "the cheapest things" want names, where "the largest expense" wants a figure.
        let wants_name = |(own, phrase): (usize, &Phrase)| {
            (phrase.is(Cue::Row) && phrase.text.ends_with('s'))
                || (self.cue_before(own) == Some(Cue::Which) && phrase.is_attached && !self.is_used[own])
        };
        if targets.is_empty() && figure.is_none() && self.phrases.iter().enumerate().any(wants_name) {
            targets.extend(self.columns.naming().map(Group::Cells));
        }
        // "The most titles" counts each target's rows.
        let tallied =
            Some(at + 1).filter(|&noun| adds_up && !targets.is_empty() && !self.groups_at(noun).is_empty());
        if counts_rows || tallied.is_some() || (measures.is_empty() && adds_up) {
            tallied.inspect(|&noun| self.is_used[noun] = true);
            return product(&targets, &[Statistic::Count], |group, count| {
                Operation::TopGroups(group, count, top)
            });
        }
        self.doubts.extend(
            measures.first().filter(|&&measure| self.columns.is_serial(measure)).map(|_| Doubt::Order),
        );
        if targets.is_empty() {
            return measures
                .into_iter()
                .map(|by| Operation::TopRows { shown: by, by: Some(by), top })
                .collect();
        }

        let (is_total, is_single) = (adds_up || self.has(Cue::Total), self.has(Cue::Single));
        let is_plural = self.phrases.iter().any(|one| {
            one.is_chinese()
                || (one.text.ends_with('s')
                    && matches!(&one.role, Role::Columns { all, .. } if measures.contains(&all[0])))
        });
        let ways = |target: Group, measure: usize| {
            let of_rows = Operation::TopRows { shown: target.column(), by: Some(measure), top };
            let of_sums = Operation::TopGroups(target, Statistic::Sum(measure), top);
            let is_cells = matches!(target, Group::Cells(_));
            match () {
                () if is_mean => vec![Operation::TopGroups(target, Statistic::Mean(measure), top)],
                () if is_cells
                    && (is_single
                        || !self.columns.adds_up(measure)
                        || !self.columns.has_repeats(target.column())) =>
                {
                    vec![of_rows]
                }
                () if may_count => vec![of_sums, Operation::TopGroups(target, Statistic::Count, top)],
                () if is_total || !is_cells => vec![of_sums],
                () if is_plural => vec![of_sums, of_rows],
                () => vec![of_rows, of_sums],
            }
        };
        product(&targets, &measures, ways).into_iter().flatten().collect()
    }

    /// "First" goes by the table's dates, and may also mean its first row.
    pub fn in_order(&mut self, at: usize, is_last: bool) -> Vec<Operation> {
        self.is_used[at] = true;
        let top = self.take_top(is_last);
        if self.combines_ranked(at, top) {
            return Vec::new();
        }
        let mut shown: Vec<_> = self.take_targets().into_iter().map(Group::column).collect();
        if shown.is_empty() && (0..self.phrases.len()).any(|at| !self.numbers_at(at).is_empty()) {
            self.take(Cue::HowMuch);
            shown = self.take_measures(Some(at));
        }
        let times = self.columns.times();
        let is_numbered = (0..self.columns.names.len()).any(|column| self.columns.is_serial(column));
        self.doubts.extend((times.is_empty() && !is_numbered).then_some(Doubt::Order));
        let orders: Vec<_> =
            if times.is_empty() { vec![None] } else { times.into_iter().map(Some).collect() };
        product(&shown, &orders, |shown, by| Operation::TopRows { shown, by, top })
    }
}
