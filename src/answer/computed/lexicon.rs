//! The words in which people ask for a calculation, in English and Chinese, and the words for what columns hold.

use std::ops::Range;
use std::sync::LazyLock;

use datafusion::logical_expr::Operator;
use regex::Regex;

use crate::text::{Analyzer, is_unspaced, normalize};

/// What a phrase does in a question, whatever table it is put to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cue {
    HowMany,
    /// It can only ask for a number of rows.
    HowOften,
    HowMuch,
    Total,
    Mean,
    Median,
    /// "Most" adds up each one's rows, where "largest" may pick one row.
    Extreme {
        is_largest: bool,
        adds_up: bool,
    },
    First,
    Last,
    Each,
    Which,
    List,
    Who,
    When,
    Where,
    Not,
    /// The same, after what it leaves out.
    Aside,

    Compare(Operator),
    /// The same, after its figure.
    OrBeyond(Operator),
    Distinct,
    Single,
    Open,
    Done,
    /// Open, of tasks. Of stock, it says nothing.
    Left,
    /// A word for a row of any table.
    Row,
    Month,
    Quarter,
    Year,
    /// The rest only join other words.
    And,
    Or,
    By,
    Preposition,
    Be,
    Filler,
}

use Cue::{Compare, Extreme, OrBeyond};

const CUES: &[(Cue, &str)] = &[
    (
        Cue::HowMany,
        "how many,number of,count,多少,几,多少个,多少位,多少名,多少家,多少张,多少份,多少项,个数,人数",
    ),
    (
        Cue::HowOften,
        "how many times,how often,number of times,多少次,几次,多少条,几条,多少笔,几笔,多少行,几行",
    ),
    (Cue::HowMuch, "how much"),
    (
        Cue::Total,
        "total,totals,sum,altogether,in all,overall,combined,together,add up,总,共,一共,总共,合计,总计,总和,汇总,累计,加起来",
    ),
    (Cue::Mean, "average,avg,the mean,mean of,平均,平均值,均值"),
    (Cue::Median, "median,中位数"),
    (Extreme { is_largest: true, adds_up: true }, "most,more,top,best,最多,更多,前,最好"),
    (
        Extreme { is_largest: true, adds_up: false },
        "highest,largest,biggest,greatest,maximum,max,higher,larger,最高,最大,更高",
    ),
    (Extreme { is_largest: false, adds_up: true }, "least,fewest,less,fewer,bottom,worst,最少,更少,最差"),
    (
        Extreme { is_largest: false, adds_up: false },
        "lowest,smallest,minimum,min,lower,smaller,最低,最小,更低",
    ),
    (Cue::First, "first,earliest,最早,第一"),
    (Cue::Last, "last,latest,newest,most recent,most recently,最晚,最近,最新,最后"),
    (Cue::Each, "each,every,per,broken down by,grouped by,每,各,按"),
    (Cue::Which, "which,what,哪,哪些,哪一,什么,啥"),
    (Cue::List, "list,show,give me,列出,列举"),
    (Cue::Who, "who,whom,whose,谁"),
    (Cue::When, "when,什么时候,何时,哪天,哪一天"),
    (Cue::Where, "where,哪里,哪儿"),
    (
        Cue::Not,
        "not,no,never,non,without,except,excluding,besides,other than,apart from,aside from,outside,outside of,leaving out,ignoring,不,没,没有,未,非,除,除了,不含,不包括",
    ),
    (
        Compare(Operator::Gt),
        "over,above,more than,greater than,higher than,larger than,bigger than,longer than,exceed,exceeds,exceeded,exceeding,>,超过,超出,大于,高于,多于",
    ),
    (Compare(Operator::GtEq), "at least,no less than,no fewer than,≥,>=,至少,不低于,不少于,不小于"),
    (
        Compare(Operator::Lt),
        "under,below,less than,fewer than,lower than,smaller than,shorter than,<,低于,少于,小于,不到,不足",
    ),
    (Compare(Operator::LtEq), "at most,no more than,up to,≤,<=,不超过,至多,不高于,不大于"),
    (Compare(Operator::Eq), "exactly,equal to,equals,=,等于"),
    (OrBeyond(Operator::GtEq), "or more,or above,or higher,or over,and above,and over,以上,及以上"),
    (OrBeyond(Operator::LtEq), "or less,or fewer,or below,or lower,or under,and under,以下,及以下,以内"),
    (Cue::Aside, "以外,之外"),
    (Cue::Distinct, "different,distinct,unique,不同,种"),
    (Cue::Single, "single,individual,单笔,单次,一笔,那笔,哪笔"),
    (
        Cue::Open,
        "open,outstanding,pending,unfinished,incomplete,undone,unticked,unchecked,unresolved,unpaid,to do,to dos,todo,todos,to be done,待办,要做,待完成,没付,未付,没付款",
    ),
    (
        Cue::Done,
        "done,finished,finish,completed,complete,closed,resolved,ticked,ticked off,checked off,完成,做完",
    ),
    (Cue::Left, "left,remaining,remain,remains,剩,剩下,剩余"),
    (
        Cue::Row,
        "row,rows,record,records,entry,entries,item,items,thing,things,line,lines,transaction,transactions,common,frequent,frequently,often,记录,条目,次数,笔数,常见",
    ),
    (Cue::Month, "month,months,月,月份"),
    (Cue::Quarter, "quarter,quarters,季度"),
    (Cue::Year, "year,years,年,年份"),
    (Cue::And, "and,和,与,及,且,并且,而且,到,至"),
    (Cue::Or, "or,或,或者,还是"),
    (Cue::By, "by"),
    (
        Cue::Preposition,
        "of,in,on,at,for,from,to,with,as,into,through,via,across,among,during,between,in the,在,从,给,于",
    ),
    (Cue::Be, "is,are,was,were,be,been,是,为"),
    (
        Cue::Filler,
        "a,an,the,s,i,we,me,us,my,our,you,there,that,this,all,any,one,ones,do,does,did,have,has,had,need,needs,\
        get,got,make,made,take,took,come,came,go,went,work,worked,logged,log,recorded,listed,shown,still,yet,so far,\
        already,ever,now,currently,please,can you,tell,give,find,calculate,table,chart,sheet,spreadsheet,file,data,\
        break down,breakdown,only,everyone,everybody,he,she,his,her,they,their,comes,ve,re,up,use,put",
    ),
    (
        Cue::Filler,
        "的,了,过,有,被,这,那,份,排,我,我们,们,个,位,名,家,项,张,条,笔,得,吗,呢,吧,啊,请,请问,还,都,已,已经,所有,全部,目前,现在,\
        上,中,里,之间,一下,分别,需要,表,表格,数据,帮,统计,计算,算,查",
    ),
];

/// Words that say two things at once.
const REWORDINGS: [(&str, &str); 12] = [
    (r"(?i)\bsince the (?:start|beginning) of\b", "since"),
    (r"(?i)\bout of stock\b", "stock = 0"),
    (r"(?i)^mean\b", "average"),
    (r"n['’]t\b", " not"),
    (r"(?i)\bcheapest\b", "lowest price"),
    (r"(?i)\b(?:most expensive|priciest|dearest)\b", "highest cost"),
    (r"(?i)\bleast expensive\b", "lowest cost"),
    (r"(?i)\bolder than\b", "age over"),
    (r"(?i)\byounger than\b", "age under"),
    (r"(?i)\bheadcount\b", "number of people"),
    ("最便宜", "价格最低"),
    ("最贵", "价格最高"),
];

/// Something that columns hold: the words by which a question speaks of it, and the other words that name such a column.
pub struct Concept {
    said: &'static str,
    named: &'static str,
}

const fn concept(said: &'static str, named: &'static str) -> Concept {
    Concept { said, named }
}

pub const MONEY: Concept =
    concept("money,amount,value,worth,dollars,euros,pounds,yuan,钱,金额,额,款,元,块", "total,sum,net,gross");
pub const PRICE: Concept = concept("price,priced,cost,价格,价,单价,售价", "rate");
/// Money for one purpose is not money for another, so "earn" cannot be put to a column of costs.
pub const PURPOSES: [Concept; 4] = [
    concept(
        "spend,spent,spender,cost,pay,paid,expense,expenditure,claim,charge,bill,payment,fee,buy,bought,purchase,花,花费,花销,支出,费用,开支,开销,报销,消费,支付,付",
        "debit,outgoings",
    ),
    concept(
        "sell,sold,seller,sale,revenue,turnover,income,earn,bring in,brought in,卖,销售,销售额,营收,收入,营业额,业绩,赚",
        "credit,takings",
    ),
    concept("salary,wage,earn,earner,pay,paid,工资,薪资,薪水,月薪,年薪", "compensation"),
    PRICE,
];
pub const QUANTITY: Concept =
    concept("quantity,units,pieces,stock,on hand,inventory,数量,件,台,库存,销量", "qty");
pub const HOURS: Concept = concept("hours,time,小时,工时", "hrs,duration,时长");
pub const PERSON: Concept = concept(
    "person,people,人",
    "name,who,employee,staff,member,owner,assignee,assigned,worker,rep,salesperson,seller,agent,manager,consultant,\
     customer,client,student,author,player,driver,rider,winner,姓名,员工,客户,学生,销售员",
);
pub const PLACE: Concept = concept(
    "place,location,地方,地点",
    "city,town,country,region,site,venue,office,branch,store,shop,depot,warehouse,城市,地区,门店,仓库",
);
pub const CATEGORY: Concept = concept("category,kind,type,类,类别,类型,种类", "class,group,分类");
pub const DAY: Concept = concept("day,date,天,日期", "");
pub const TASK: Concept = concept("task,action item,action,chore,checklist,thing,任务,事项,事,事情", "");
/// A status that leaves nothing to do, in a good way and in a bad one.
pub const SETTLED: Concept =
    concept("", "done,finished,complete,closed,resolved,paid,settled,完成,已付,已支付,已关闭,已解决");
pub const DROPPED: Concept = concept("", "cancelled,canceled,rejected,void,dropped,取消,作废");
/// Columns whose sum means nothing.
pub const RATE: Concept = concept(
    "",
    "price,unit cost,each,rate,per,%,percent,ratio,average,avg,mean,age,score,rating,limit,max,maximum,min,minimum,default,balance,价,单位成本,率,年龄,平均,余额,上限",
);
/// Columns that count in more than ones.
pub const SCALED: Concept = concept("", "thousand,million,billion,000,k,m,bn,万,亿,千");
/// Columns that number the rows. Their smallest is their best.
pub const SERIAL: Concept = concept(
    "",
    "id,no,#,nr,rank,pos,position,place,year,season,week,round,code,zip,序号,编号,排名,名次,年份",
);

/// Words that relate rows to each other or to a rule. No plan does what they ask for.
const RELATIONS: &str = "after before since until including included than next previous same other second third half difference percentage share why how \
    should can could must may will would if 占 比 差 倍 率 成 也";

pub fn is_relation(word: &str) -> bool {
    RELATIONS.split(' ').any(|one| one.eq_ignore_ascii_case(word))
}

/// A word, a sign, or one Chinese character.
pub struct Word {
    pub span: Range<usize>,
    pub lower: String,
    pub stem: String,
}

pub fn reworded(question: &str) -> String {
    static PATTERNS: LazyLock<[(Regex, &str); REWORDINGS.len()]> = LazyLock::new(|| {
        REWORDINGS.map(|(pattern, words)| (Regex::new(pattern).expect("the pattern is valid"), words))
    });
    let reword =
        |text: String, (pattern, words): &(Regex, &str)| pattern.replace_all(&text, *words).into_owned();
    PATTERNS.iter().fold(normalize(question).into_owned(), reword)
}

/// The spans count in the text as it is given.
pub fn words(text: &str, analyzer: &mut Analyzer) -> Vec<Word> {
    let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let (mut words, mut end) = (Vec::new(), 0);
    for (start, first) in text.char_indices() {
        if start < end || !(first.is_alphanumeric() || "<>=≥≤%#".contains(first)) {
            continue;
        }
        end = match is_letter(first) {
            true => text[start..].find(|c| !is_letter(c)).map_or(text.len(), |length| start + length),
            false => start + first.len_utf8(),
        };
        let lower = text[start..end].to_lowercase();
        let stem = is_letter(first).then(|| analyzer.words(&lower).into_iter().next()).flatten();
        words.push(Word { span: start..end, stem: stem.unwrap_or_else(|| lower.clone()), lower });
    }
    words
}

/// Every cue in the words, also where they overlap.
pub fn cues(text: &[Word]) -> Vec<(Range<usize>, Cue)> {
    static PHRASES: LazyLock<Vec<(Cue, Vec<Word>)>> = LazyLock::new(|| {
        let mut analyzer = Analyzer::default();
        let phrases = CUES.iter().flat_map(|(cue, phrases)| phrases.split(',').map(|phrase| (*cue, phrase)));
        phrases.map(|(cue, phrase)| (cue, words(phrase, &mut analyzer))).collect()
    });
    let found = PHRASES.iter().flat_map(|(cue, phrase)| {
        places(text, phrase, |one, other| one.lower == other.lower).map(move |place| (place, *cue))
    });
    found.collect()
}

/// Where a phrase stands in a text, in any form of its words.
pub fn occurrences<'a>(text: &'a [Word], phrase: &'a [Word]) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_same = |one: &Word, other: &Word| {
        one.stem == other.stem
            || [one, other].iter().all(|word| ["no", "nr", "#", "number"].contains(&&*word.stem))
    };
    places(text, phrase, is_same)
}

fn places<'a>(
    text: &'a [Word],
    phrase: &'a [Word],
    is_same: fn(&Word, &Word) -> bool,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let runs = text.windows(phrase.len().max(1)).enumerate().filter(|_| !phrase.is_empty());
    let found = runs.filter(move |(_, run)| run.iter().zip(phrase).all(|(one, other)| is_same(one, other)));
    found.map(|(start, run)| start..start + run.len())
}

impl Cue {
    pub fn only_joins(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::By | Self::Preposition | Self::Be | Self::Filler)
    }

    /// Whether it asks for a value that no single cell need hold.
    pub fn calculates(self) -> bool {
        matches!(
            self,
            Self::HowMany
                | Self::HowOften
                | Self::HowMuch
                | Self::Total
                | Self::Mean
                | Self::Median
                | Extreme { .. }
        )
    }
}

impl Concept {
    pub fn said_in(&self, text: &[Word], analyzer: &mut Analyzer) -> Vec<Range<usize>> {
        let phrases = self.said.split(',').map(|phrase| words(phrase, analyzer));
        phrases.flat_map(|phrase| Vec::from_iter(occurrences(text, &phrase))).collect()
    }

    /// Whether a column, a table or a status that is called so holds it.
    pub fn is_in(&self, name: &[Word], analyzer: &mut Analyzer) -> bool {
        let mut phrases = self.said.split(',').chain(self.named.split(','));
        phrases.any(|phrase| occurrences(name, &words(phrase, analyzer)).next().is_some())
    }

    /// For a search that is to find the tables which hold it.
    pub fn all_words(&self) -> &'static str {
        self.said
    }
}
