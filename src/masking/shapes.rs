//! What a credential looks like. In each pattern, the one group is the part that must stay secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::announced;

/// Tokens that their issuers mark with a prefix, so that scanners can find them.
const ISSUED: &[&str] = &[
    // GitHub, GitLab and package registries
    r"gh[pousr]\\?_([[:alnum:]]{20,})",
    r"github\\?_pat\\?_((?:\w|\\_){22,})",
    r"gl(?:pat|oas|dt|rt|rtr|cbt|ptt|ft|imt|agent|soat|ffct)-([\w-]{20,}(?:\.[\w-]+)*)",
    r"GR1348941([\w-]{20,})",
    r"AKCp([[:alnum:]]{60,})",
    r"npm_([[:alnum:]]{36,})",
    r"pypi-(AgE[\w-]{50,})",
    r"rubygems_([[:xdigit:]]{48,})",
    r"dckr_(?:pat|oat)_([\w-]{27,})",
    // Models: Anthropic, OpenAI, Hugging Face, Groq, xAI, Replicate and Perplexity
    r"sk-(?:ant-[a-z]+\d\d|proj|svcacct|admin)-([\w-]{20,})",
    r"(?:hf_|api_org_|gsk_|xai-|r8_|pplx-)([[:alnum:]]{30,})",
    // Clouds: AWS, Google, Azure, Alibaba, Tencent and DigitalOcean
    r"(?:AKIA|ASIA|ABIA|ACCA)([A-Z0-9]{16})\b",
    r"ABSK([[:alnum:]+/]{60,}=*)",
    r"[\w~.]{3}\dQ~([\w~.-]{31,34})",
    r"AIza([\w-]{35,})",
    r"(?:GOCSPX-|ya29\.)([\w-]{24,}(?:\.[\w-]+)*)",
    r"(?:Account|SharedAccess)Key=([[:alnum:]+/]{40,}=*)",
    r"(?:LTAI|AKID)([[:alnum:]]{16,})",
    r"do[opr]_v1_([[:xdigit:]]{64})",
    // Hosting: Heroku, Fly, OpenShift, Terraform, Pulumi and PlanetScale
    r"HRKU-(AA[\w-]{50,})",
    r"fo1_([\w-]{43,})",
    r"fm(?:1[ar]|2)_([[:alnum:]+/]{100,}=*)",
    r"sha256~([\w-]{43,})",
    r"[[:alnum:]]{14}\.atlasv1\.([\w=-]{60,})",
    r"pul-([[:xdigit:]]{40})",
    r"pscale_(?:tkn|oauth|pw)_([\w=.-]{31,}[\w=])",
    // Chat: Slack, Discord and Telegram
    r"(?:xox[abeoprs]|xapp)-(\d+-[[:alnum:]-]{10,})",
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([[:alnum:]/]{30,})",
    r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,})",
    r"(?:bot)?\d{8,10}:(AA[\w-]{33})",
    // Stripe, Shopify, SendGrid, Atlassian, Linear, Notion, Grafana, Sentry and Databricks
    r"(?:[rs]k_(?:live|test|prod)|whsec)_([[:alnum:]]{20,})",
    r"shp(?:at|ca|pa|ss)_([[:xdigit:]]{32})",
    r"SG\.([\w-]{22}\.[\w-]{43})",
    r"ATATT3([\w=-]{50,})",
    r"(?:lin_api|ntn|glsa|glc|sntry[su])_([\w+/=]{32,})",
    r"dapi([[:xdigit:]]{32})",
    r"eyJrIjoi([[:alnum:]+/]{50,}=*)",
    // Postman and Brevo
    r"PMAK-([[:xdigit:]]{24}-[[:xdigit:]]{34})",
    r"xkeysib-([[:xdigit:]]{64}-[[:alnum:]]{16})",
    // 1Password, Doppler, Vault, Tailscale and age
    r"ops_(eyJ[\w+/-]{100,}=*)",
    r"dp\.pt\.([[:alnum:]]{40,})",
    r"hv[bsr]\.([\w-]{24,})",
    r"tskey-[a-z]+-([[:alnum:]-]{20,})",
    r"AGE-SECRET-KEY-1([A-Z0-9]{58})",
    // A JSON Web Token, which need not be whole: the end of a long one may be in the next chunk.
    r"eyJ[\w-]{8,}\.(eyJ[\w-]{8,}(?:\.[\w-]+)?)",
];

/// Shapes that names and ordinary words have too, so that they count only if they look random.
const AMBIGUOUS: &str = r"\bsk-([\w-]{20,})|://([[:alnum:]]{20,})(?::|:x-oauth-basic)?@";

/// The password of an address, and then its host. People leave `@`, `#` and `/` in a password unescaped.
const ADDRESS: &str =
    r#"://[^\s:/?#"'<>\[]*:((?:[^\s@/"<>]/?)+(?:@(?:[^\s@/"<>]/?)*[^\s@/"<>])*)@([\w.-]+|\[)"#;

/// Words and numbers have shorter runs of letters and digits mixed.
pub const SHORTEST_RANDOM_RUN: usize = 12;

/// In order, and apart from each other. None holds a line end.
pub fn credentials_in(text: &str) -> Vec<Range<usize>> {
    static SHAPES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        // A Markdown writer's `_` is no part of a word, and neither is the `\n` of a string or the `%3D` of an address.
        let issued = format!(r"(?:\b|_|\\n|%[[:xdigit:]]{{2}})(?:{})", ISSUED.join("|"));
        let any_token =
            format!("{issued}|{AMBIGUOUS}|(?:{})[!-~]{{{SHORTEST_RANDOM_RUN}}}", announced::pattern());
        [&any_token, &issued, AMBIGUOUS, ADDRESS].map(ascii_regex)
    });
    let [any_token, issued, ambiguous, address] = &*SHAPES;
    // Nearly every text has none, and one pass tells that in a quarter of the time.
    if !any_token.is_match(text.as_bytes()) && !address.is_match(text.as_bytes()) {
        return Vec::new();
    }
    let [issued, ambiguous, address] = [issued, ambiguous, address].map(|shape| {
        shape.captures_iter(text.as_bytes()).filter_map(|found| {
            let mut groups = found.iter().skip(1).flatten().map(|group| group.range());
            Some((groups.next()?, groups.next().map_or("", |host| &text[host])))
        })
    });
    let ambiguous = ambiguous.filter(|(secret, _)| looks_random(&text[secret.clone()]));
    let address = address
        .filter(|(password, host)| is_password(&text[..password.start], &text[password.clone()], host));
    let mut secrets: Vec<_> = issued.chain(ambiguous).chain(address).map(|(secret, _)| secret).collect();
    secrets.extend(announced::values_in(text).chain(aws_secrets_in(text)));
    secrets.retain(|secret| !is_placeholder(&text[secret.clone()]));
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|next, earlier| {
        let overlaps = next.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(next.end) } else { earlier.end };
        overlaps
    });
    secrets
}

/// AWS's secret has no mark of its own, but often stands on one line with its key's id.
fn aws_secrets_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    static SHAPES: LazyLock<[Regex; 2]> =
        LazyLock::new(|| [r".*\bA[KS]IA[A-Z0-9]{16}\b.*", r"[[:alnum:]+/]{40,}"].map(ascii_regex));
    let [line_with_id, run] = &*SHAPES;
    line_with_id.find_iter(text.as_bytes()).flat_map(move |line| {
        // A commit's hash is as long, but has one case.
        let secrets =
            run.find_iter(line.as_bytes()).filter(|run| run.len() == 40 && has_both_cases(run.as_bytes()));
        secrets.map(move |secret| line.start() + secret.start()..line.start() + secret.end())
    })
}

pub fn has_both_cases(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase)
}

/// Without Unicode's classes a pattern compiles in a fraction of the time, and searches faster.
pub fn ascii_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

pub fn looks_random(secret: &str) -> bool {
    secret.split(['-', '_', '.']).any(|run| {
        run.len() >= SHORTEST_RANDOM_RUN
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// As manuals write where the reader's own key goes.
fn is_placeholder(secret: &str) -> bool {
    secret.contains("EXAMPLE") || secret.chars().all(|c| "xX*.…-_".contains(c))
}

/// It is not if it is a port, a variable, or the very word in a manual's example.
fn is_password(before: &str, password: &str, host: &str) -> bool {
    static OTHERS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"^\d+[/?#]",
            r"^(?:(?i:port)[/?#]|(?:\d+|(?i:port))[,;)\]\x80-\xFF]|[$#%]?[{(\[].*[})\]](?:/|s?$)|\$[A-Z_]+(?:/|$)|%s$)",
            r"(?i)^(?:my|your)?[_-]?(?:pass(?:wd|word)?|pwd?|secret|token)$",
            r"(?i)(?:^|\.)(?:localhost|127\.0\.0\.1|host(?:name)?|example(?:\.[a-z]+)?)\.?$",
        ]
        .map(ascii_regex)
    });
    let [port_and_path, port_or_variable, the_word, example_host] = &*OTHERS;
    let is_example = the_word.is_match(password.as_bytes()) && example_host.is_match(host.as_bytes());
    // Only on the web does a path often hold an `@`.
    let scheme = before.rsplit_once("://").map_or("", |(scheme, _)| scheme);
    let is_web = ["http", "https", "HTTP", "HTTPS"].iter().any(|web| scheme.ends_with(web));
    let is_port = is_web && port_and_path.is_match(password.as_bytes());
    !is_example && !is_port && !port_or_variable.is_match(password.as_bytes())
}

#[cfg(test)]
mod tests {
    use crate::masking::{MASK, masked};

    /// Made here, so that no scanner takes this file for a leak.
    fn random(length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(length as u64);
        format!("a1{}", String::from_iter((2..length).map(|_| random.alphanumeric())))
    }

    #[test]
    fn the_secret_part_of_each_shape_is_masked_once() {
        for (before, secret, after) in [
            ("令牌是ghp_", random(36), "。"),
            (r"_ghp\_", random(36), "_"),
            ("glpat-", random(20), "."),
            (r#""a\nsk-ant-api03-"#, random(90), "\""),
            ("sk-", random(32), ""),
            ("AKIA", random(16).to_uppercase(), ","),
            ("aws_secret_access_key = ", format!("{}/+{}", random(20), random(18)), "\n"),
            ("**API key:** `", random(32), "`"),
            ("password：", random(16), ""),
            ("Authorization: Bearer ", format!("eyJ{0}.eyJ{0}.{0}", random(30)), ""),
            ("xoxb-", format!("1234-5678-{}", random(24)), ""),
            ("postgres://user:", "password".into(), "@db.internal:5432/shop"),
            ("redis://:", "p@s#s/w0rd".into(), "@localhost/@all"),
            ("http://a:80/,ftp://me@a.org:", "密码".into(), "@[::1]"),
        ] {
            let expected = format!("{before}{MASK}{after}");
            assert_eq!(masked(&format!("{before}{secret}{after}")), expected);
            assert_eq!(masked(&expected), expected);
        }
    }

    #[test]
    fn talk_of_credentials_is_left_alone() {
        for text in [
            "sk-hynix-reports-record-profit-in-2024",
            "api_key = settings.getDefaultApiKeyForUser",
            "$secret://vault/1/jack/auth-key",
            "AKIAIOSFODNN7EXAMPLE",
            &format!("ghp_{}", "x".repeat(36)),
            &format!("commit {}, task-{}", random(40), random(24)),
            "http://username:password@localhost:8030",
            "postgres://app:${DB_PASSWORD}@db postgres://app:****@db postgres://app:<password>@db",
            "https://mastodon.social:443/@alice http://a:8080，联系li@b.cn ssh://git@github.com:22/a",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
