//! Office's equations, written on one line.

use super::marks::{Script, escaped, fraction, root, script};
use super::xml::Element;

pub fn markdown(element: &Element) -> String {
    let part = |name| element.child(name).map(markdown).unwrap_or_default();
    let parts = |name| element.all(name).map(markdown).collect::<Vec<_>>();
    let setting = |name, default| {
        escaped(
            element.child(&format!("{}Pr", element.name)).and_then(|set| set.value(name)).unwrap_or(default),
        )
    };
    let scripts = || script(Script::Sub, &part("sub")) + &script(Script::Super, &part("sup"));
    match element.name.as_str() {
        "t" => escaped(&element.text).into_owned(),
        "del" => String::new(),
        // Stacked without a bar, as in a binomial coefficient.
        "f" if setting("type", "") == "noBar" => format!("{}; {}", part("num"), part("den")),
        "f" => fraction(&part("num"), &part("den")),
        "sSub" | "sSup" | "sSubSup" => part("e") + &scripts() + " ",
        "sPre" => format!(" {} {}", scripts(), part("e")),
        "rad" => root(&part("deg"), &part("e")),
        "d" => format!(
            "{}{}{}",
            setting("begChr", "("),
            parts("e").join(&setting("sepChr", "|")),
            setting("endChr", ")")
        ),
        "nary" => format!("{}{} {}", setting("chr", "∫"), scripts(), part("e")),
        "func" => format!("{} {}", part("fName"), part("e")),
        "limLow" => part("e") + &script(Script::Sub, &part("lim")),
        "limUpp" => part("e") + &script(Script::Super, &part("lim")),
        "acc" => part("e") + &setting("chr", "\u{302}"),
        "bar" => part("e") + "\u{305}",
        "m" => parts("mr").join("; "),
        "mr" => parts("e").join(", "),
        "eqArr" => parts("e").join("; "),
        "oMathPara" => parts("oMath").join("; "),
        _ => element.children.iter().map(markdown).collect(),
    }
}
