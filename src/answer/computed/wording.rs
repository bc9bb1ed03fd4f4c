//! What was computed, in the asker's language, so that a wrong reading of the question is plain to see.

use chrono::NaiveDate;
use datafusion::logical_expr::Operator;
use serde_json::Value;

use super::plan::{Condition, Group, Operation, Statistic, Test};
use super::reading::Doubt;
use super::working::Working;
use crate::table::{Kind, Table, text_of, written_number};
use crate::text::{counted, is_unspaced, single_spaced};

/// A mean has no end of them.
const MOST_DECIMALS: usize = 4;

pub struct Wording<'a> {
    table: &'a Table,
    is_chinese: bool,
}

/// The English or the Chinese of a sentence, each as `format!` takes it.
macro_rules! say {
    ($wording:expr, $english:literal, $chinese:literal) => {
        if $wording.is_chinese { format!($chinese) } else { format!($english) }
    };
}

impl<'a> Wording<'a> {
    pub fn new(table: &'a Table, question: &str) -> Self {
        Self { table, is_chinese: question.contains(is_unspaced) }
    }

    fn name(&self, column: usize) -> &str {
        &self.table.columns[column].name
    }

    pub fn joined(&self, parts: impl IntoIterator<Item = String>) -> String {
        Vec::from_iter(parts).join(if self.is_chinese { "、" } else { ", " })
    }

    /// A value of a column, or one that is worked out from it.
    pub fn value(&self, value: &Value, column: Option<usize>) -> String {
        let Some(number) = value.as_f64() else {
            return if value.is_null() {
                say!(self, "(blank)", "（空）")
            } else {
                single_spaced(&text_of(value))
            };
        };
        let own = number.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let most = if number.abs() < 1.0 { MOST_DECIMALS } else { 2 };
        let decimals = if own > MOST_DECIMALS { most } else { own };
        match column.map(|column| &self.table.columns[column].kind) {
            Some(Kind::Money(currency)) => {
                let (amount, sign) = (
                    written_number(number.abs(), if own == 0 { 0 } else { decimals.max(2) }),
                    if number < 0.0 { "-" } else { "" },
                );
                let currency = currency.as_deref().unwrap_or_default();
                let gap = if currency.ends_with(char::is_alphabetic) { " " } else { "" };
                format!("{sign}{currency}{gap}{amount}")
            }
            Some(Kind::Number(unit)) if !unit.is_empty() => {
                format!("{}{}{unit}", written_number(number, decimals), if unit == "%" { "" } else { " " })
            }
            // It may be a year, or an order's number.
            _ if own == 0 && number.abs() < 1e4 => number.to_string(),
            _ => written_number(number, decimals),
        }
    }

    /// As in "the sum of Amount over 4 of 40 rows, where Person is Priya".
    pub fn calculation(&self, Working { plan, computation, .. }: &Working) -> String {
        let (used, of, conditions) = (computation.used, computation.of, self.conditions(&plan.conditions));
        let rows = self.rows(used, of);
        let extreme = |is_largest: bool| {
            if is_largest { say!(self, "largest", "最大") } else { say!(self, "smallest", "最小") }
        };
        let what = match plan.operation {
            Operation::Aggregate(Statistic::Count) => say!(self, "the count of {rows}", "行数，即{rows}"),
            Operation::Aggregate(Statistic::Sum(column)) | Operation::List(Some(column)) if used == 1 => {
                let name = self.name(column);
                say!(self, "the {name} of {rows}", "{name}，来自{rows}")
            }
            Operation::Aggregate(statistic) => {
                let statistic = self.statistic(statistic);
                say!(self, "the {statistic} over {rows}", "{statistic}，来自{rows}")
            }
            Operation::ForEach(group, statistic) => {
                let (group, statistic) = (self.group(group), self.statistic(statistic));
                say!(
                    self,
                    "the {statistic} for each {group}, over {rows}",
                    "各{group}的{statistic}，来自{rows}"
                )
            }
            Operation::TopGroups(group, statistic, top) => {
                let (group, statistic, extreme) =
                    (self.group(group), self.statistic(statistic), extreme(top.is_largest));
                say!(
                    self,
                    "the {group} with the {extreme} {statistic}, from {rows}",
                    "{statistic}{extreme}的{group}，来自{rows}"
                )
            }
            Operation::TopRows { shown, by, top } => {
                let (name, extreme) = (self.name(shown), extreme(top.is_largest));
                let end =
                    if top.is_largest { say!(self, "last", "最后") } else { say!(self, "first", "最前") };
                match by.map(|by| (by == shown, self.name(by), self.table.columns[by].kind == Kind::Date)) {
                    None => {
                        say!(self, "the {name} that comes {end}, in {rows}", "排在{end}的{name}，见{rows}")
                    }
                    Some((true, _, false)) => {
                        say!(self, "the {extreme} {name}, in {rows}", "{extreme}的{name}，见{rows}")
                    }
                    Some((_, by, true)) => say!(
                        self,
                        "the {name} that comes {end} by {by}, in {rows}",
                        "按{by}排在{end}的{name}，见{rows}"
                    ),
                    Some((_, by, false)) => say!(
                        self,
                        "the {name} with the {extreme} {by}, in {rows}",
                        "{by}{extreme}的{name}，见{rows}"
                    ),
                }
            }
            Operation::List(Some(column)) if !self.table.is_checklist() => {
                let name = self.name(column);
                say!(self, "the {name} of {rows}", "{name}，来自{rows}")
            }
            Operation::List(_) => rows,
        };
        what + &conditions
    }

    fn rows(&self, used: usize, of: usize) -> String {
        match self.table.is_checklist() {
            true => {
                let tasks = counted(of, "task");
                say!(self, "{used} of {tasks}", "全部 {of} 项任务中的 {used} 项")
            }
            false => {
                let rows = counted(of, "row");
                say!(self, "{used} of {rows}", "全表 {of} 行中的 {used} 行")
            }
        }
    }

    fn statistic(&self, statistic: Statistic) -> String {
        let name = statistic.column().map_or("", |column| self.name(column));
        match statistic {
            Statistic::Count => say!(self, "number of rows", "行数"),
            Statistic::Distinct(_) => say!(self, "number of different values of {name}", "不同{name}的个数"),
            Statistic::Sum(_) => say!(self, "sum of {name}", "{name}之和"),
            Statistic::Mean(_) => say!(self, "mean of {name}", "{name}平均值"),
            Statistic::Median(_) => say!(self, "median of {name}", "{name}中位数"),
            Statistic::Largest(_) => say!(self, "largest {name}", "{name}最大值"),
            Statistic::Smallest(_) => say!(self, "smallest {name}", "{name}最小值"),
        }
    }

    fn group(&self, group: Group) -> String {
        let name = self.name(group.column());
        match group {
            Group::Cells(_) => name.to_owned(),
            Group::Month(_) => say!(self, "month of {name}", "{name}的月份"),
            Group::Quarter(_) => say!(self, "quarter of {name}", "{name}的季度"),
            Group::Year(_) => say!(self, "year of {name}", "{name}的年份"),
        }
    }

    fn conditions(&self, conditions: &[Condition]) -> String {
        let one = |Condition { tests, is_negated }: &Condition| {
            let tests: Vec<_> =
                tests.iter().map(|(column, test)| self.test(*column, test, *is_negated)).collect();
            tests.join(&if *is_negated { say!(self, " and ", "且") } else { say!(self, " or ", "或") })
        };
        let all = Vec::from_iter(conditions.iter().map(one)).join(&say!(self, " and ", "，且"));
        if all.is_empty() { all } else { say!(self, ", where {all}", "，条件是{all}") }
    }

    fn test(&self, column: usize, test: &Test, is_negated: bool) -> String {
        let name = self.name(column);
        let (is, has, not) = if is_negated { ("is not", "does not have", "不") } else { ("is", "has", "") };
        let (is, has) = if self.is_chinese { (not, not) } else { (is, has) };
        let either = |texts: &[String]| single_spaced(&texts.join(&say!(self, " or ", "或")));
        let figure = |figure: &f64| self.value(&(*figure).into(), Some(column));
        let (english, chinese) = match test {
            Test::Among(texts) => (either(texts), format!("为{}", either(texts))),
            Test::HasWords(words) => {
                let words = either(words);
                return say!(self, "{name} {has} \"{words}\"", "{name}{has}含“{words}”");
            }
            Test::Compare(operator, value) => {
                let (english, chinese) = match operator {
                    Operator::Gt => ("over ", "大于"),
                    Operator::GtEq => ("at least ", "大于等于"),
                    Operator::Lt => ("under ", "小于"),
                    Operator::LtEq => ("at most ", "小于等于"),
                    _ => ("", "等于"),
                };
                (format!("{english}{}", figure(value)), format!("{chinese} {}", figure(value)))
            }
            Test::Between(least, most) => {
                let (least, most) = (figure(least), figure(most));
                (format!("from {least} to {most}"), format!("在 {least} 到 {most} 之间"))
            }
            Test::During(period) => {
                let chinese = match (period.first, period.last) {
                    (NaiveDate::MIN, last) => format!("在 {last} 或之前"),
                    (first, NaiveDate::MAX) => format!("在 {first} 或之后"),
                    (first, last) => format!("在 {first} 到 {last} 之间"),
                };
                (period.to_string(), chinese)
            }
            Test::Yes if self.table.is_checklist() => {
                return say!(self, "the box {is} ticked", "{is}是已勾选的");
            }
            Test::Yes => ("yes".to_owned(), "为“是”".to_owned()),
            Test::Empty => ("blank or zero".to_owned(), "为空或为零".to_owned()),
        };
        let phrase = if self.is_chinese { chinese } else { english };
        say!(self, "{name} {is} {phrase}", "{name}{is}{phrase}")
    }

    pub fn sentence(&self, value: &str, calculation: &str) -> String {
        say!(self, "{value}: {calculation}.", "{value}：{calculation}。")
    }

    /// What stands above a list.
    pub fn opening(&self, calculation: &str) -> String {
        let mut letters = calculation.chars();
        let capitalised: String =
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        say!(self, "{capitalised}:", "{capitalised}：")
    }

    pub fn doubt(&self, doubt: &Doubt) -> String {
        match doubt {
            Doubt::Ignored(words) => {
                say!(self, "The table has nothing for \"{words}\".", "表中没有与“{words}”对应的内容。")
            }
            Doubt::PartOfCells(words) => {
                say!(self, "\"{words}\" is only a part of those cells.", "“{words}”只是这些单元格的一部分。")
            }
            Doubt::Year(words) => {
                say!(self, "The table has \"{words}\" in several years.", "表中不止一年有“{words}”。")
            }
            Doubt::Readings => say!(
                self,
                "Read in another way, the question has another answer.",
                "换一种理解，答案会不同。"
            ),
            Doubt::Tables => say!(self, "Several tables fit the question.", "有多张表符合这个问题。"),
            Doubt::Unread(column, count) => {
                let (name, cells) = (self.name(*column), counted(*count, "cell"));
                say!(
                    self,
                    "That leaves out {cells} of {name} that could not be read.",
                    "{name}有 {count} 个单元格无法识别，未计入。"
                )
            }
            Doubt::Currencies => say!(self, "The amounts are in several currencies.", "这些金额的币种不同。"),
            Doubt::Order => {
                say!(self, "The table does not say which end is the first.", "表中没有说明先后顺序。")
            }
            Doubt::Unanchored => {
                say!(self, "Its rows may not be what is asked about.", "表中的行未必是问题所指的对象。")
            }
            Doubt::Tie => {
                say!(self, "Another row ties for the last of these places.", "另有一行与最后一名并列。")
            }
            Doubt::Recognised => say!(
                self,
                "The rows were read from a scan, so a digit may be wrong.",
                "这些行识别自扫描件，数字可能有误。"
            ),
            Doubt::Total => say!(
                self,
                "The last row is called a total, but is not the others' sum, so it is counted.",
                "最后一行名为合计，却不等于其余各行之和，因此计入了结果。"
            ),
            Doubt::Longer(words) => say!(
                self,
                "Other cells have \"{words}\" and more, and are not taken for it.",
                "另有单元格含有“{words}”及其他文字，未按它处理。"
            ),
            Doubt::Scale(column) => {
                let name = self.name(*column);
                say!(
                    self,
                    "The figure is compared with the cells of {name} as they are written.",
                    "比较时用的是{name}中写出的数字，未换算单位。"
                )
            }
            Doubt::NoRows => say!(self, "No row fits.", "没有符合条件的行。"),
        }
    }

    pub fn shown(&self, shown: usize, of: usize) -> String {
        let rows = counted(of, "row");
        say!(self, "This shows {shown} of {rows}.", "以上是 {of} 行中的 {shown} 行。")
    }

    pub fn cited(&self, cited: usize) -> String {
        say!(self, "The first {cited} are cited.", "仅引用其中前 {cited} 行。")
    }

    /// Why rows stand in for a value.
    pub fn not_computed(&self, unbound: &[String]) -> String {
        let ambiguous = self.table.columns.iter().filter_map(|column| {
            let (name, Kind::Ambiguous(reason)) = (&column.name, &column.kind) else { return None };
            Some(say!(self, " {name} is ambiguous: {reason}.", "{name}一列有不止一种读法。"))
        });
        let words = self.joined(unbound.iter().map(|words| say!(self, "\"{words}\"", "“{words}”")));
        let reason = match unbound {
            [] => say!(
                self,
                "kb has worked nothing out, since it cannot tell what to.",
                "无法确定要计算什么，因此没有计算。"
            ),
            _ => say!(
                self,
                "kb has worked nothing out, since it found no column for {words}.",
                "表中没有与{words}对应的列，因此没有计算。"
            ),
        };
        reason + &ambiguous.collect::<String>()
    }
}
