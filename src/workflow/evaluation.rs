//! Where would a command line take text for code?
//!
//! Quoting keeps a value whole on its way in, but the shell evaluates what it finds in arithmetic, in a variable's
//! name and in a script. A value can get there through a variable, a pipe or a file, so a command that holds one may
//! have only its author's own words in such places.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Parser, Tree};

/// Stands for each value in the command that is examined.
pub const VALUE: &str = "kb__value";
/// Stands for a value that a program would take for an option.
pub const OPTION: &str = "kb__value_option";

/// They run the program that follows their own options.
const WRAPPERS: &str =
    "builtin busybox command doas env exec flock nice nohup setsid stdbuf sudo time timeout xargs";
/// A wrapper's options that take the next word, where that need not be a number.
const OPTIONS_WITH_A_WORD: &str =
    "doas-u env-C env-u exec-a sudo-g sudo-u sudo--user timeout-s timeout--signal xargs-a xargs-d xargs-E";
/// They take a line of shell after `-c`.
const TAKING_SHELL_BY_OPTION: &str = "flock runuser script sg";
/// They write to a file that their arguments name.
const WRITERS: &str = "cp install ln mv tee";
const SHELLS: &str = "ash bash dash ksh sh zsh";
const INTERPRETERS: &str = "awk gawk lua mawk node osascript perl php python ruby sed";
/// Their arguments are a line of shell.
const TAKING_SHELL: &str = "alias eval ssh su trap watch";
/// Their arguments are names of variables, whose subscripts are arithmetic.
const TAKING_NAMES: &str = "compgen getopts mapfile read readarray wait";
/// They take no option that does any harm.
const TAKING_TEXT: &str = "echo printf test";
/// Options after which an interpreter finds its program.
const PROGRAM_OPTIONS: &str = "-c -e -E -f --eval --expression";
/// The shell evaluates or runs what these are set to.
const EVALUATED_VARIABLES: &str = "BASH_ENV ENV HISTCMD OPTIND PROMPT_COMMAND PS4 RANDOM SECONDS SRANDOM";
/// The shell sets these from a command's data.
const IMPLICIT_VARIABLES: &str =
    "BASH_ARGV BASH_COMMAND BASH_EXECUTION_STRING BASH_REMATCH MAPFILE OPTARG REPLY";
const ARITHMETIC_TESTS: &str = "-eq -ne -lt -le -gt -ge";

/// The first part of the command in which text that its author did not write could run.
pub fn first_hazard(command: &str) -> Option<String> {
    Script { text: command, whole: command }.first_hazard()
}

/// The first program that may be given an [`OPTION`] where it reads its options.
pub fn first_to_take_option(command: &str) -> Option<String> {
    let (script, tree) = (Script { text: command, whole: command }, parse(command));
    let takes_option = |node: &Node| {
        let mut cursor = node.walk();
        let words = node.children_by_field_name("argument", &mut cursor);
        let mut words = words.map(|word| (word, script.literal(word))).take_while(|(_, text)| text != "--");
        words.any(|(word, text)| {
            text.starts_with(OPTION) || (text.starts_with('$') && script.is_variable(word))
        })
    };
    let commands =
        descendants(tree.root_node()).filter(|node| node.kind() == "command" && takes_option(node));
    let mut names = commands.filter_map(|node| Some(script.source(node.child_by_field_name("name")?)));
    names.find(|name| !is_among(name, TAKING_TEXT)).map(str::to_owned)
}

fn parse(script: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the library");
    parser.parse(script, None).expect("the parser has a language, and no time limit")
}

#[derive(Clone, Copy)]
struct Script<'a> {
    text: &'a str,
    /// The command that it is, or is quoted in.
    whole: &'a str,
}

impl<'a> Script<'a> {
    fn first_hazard(self) -> Option<String> {
        let tree = parse(self.text);
        let hazard = descendants(tree.root_node()).find(|node| self.evaluates(*node))?;
        Some(self.source(hazard).to_owned())
    }

    fn evaluates(self, node: Node) -> bool {
        static EVALUATING_EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
            // Indirection, a prompt, or an offset that is more than digits.
            Regex::new(r"^\$\{(?:!\w+[^\[\w]|.*@P\}$|[\w@*]+(?:\[.*\])?:(?:[^-=+?].*)?[A-Za-z_$`])")
                .expect("the pattern is valid")
        });
        let source = self.source(node);
        let names_something = |text: &str| text.contains(|c: char| c.is_alphabetic() || "_$`".contains(c));
        let field = |name| node.child_by_field_name(name);
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        match node.kind() {
            "ERROR" | "c_style_for_statement" => true,
            "arithmetic_expansion" => names_something(source.trim_start_matches('$')),
            _ if node.child(0).is_some_and(|first| first.kind() == "((") => names_something(source),
            // The grammar does not see arithmetic in these.
            "heredoc_body" | "command_substitution" if source.contains("$((") || source.contains("$[") => {
                true
            }
            "subscript" => field("index").is_some_and(|index| names_something(self.source(index))),
            "array" => source.contains("]=") && self.is_variable(node),
            "expansion" => EVALUATING_EXPANSION.is_match(source),
            "variable_assignment" => {
                field("name").is_some_and(|name| is_among(self.source(name), EVALUATED_VARIABLES))
                    && self.is_variable(node)
            }
            "declaration_command" | "unset_command" => children.iter().any(|word| {
                let text = self.source(*word);
                let is_array_from_text = text.contains(['a', 'A']) && self.is_variable(node);
                (text.starts_with('-') && (text.contains(['i', 'n']) || is_array_from_text))
                    || (word.kind() != "variable_assignment" && self.is_variable(*word))
            }),
            "file_redirect" => source.contains(">&") && self.is_variable(node),
            "test_command" => self.test_evaluates(node, source.starts_with("[[")),
            "command" => {
                let words = children.into_iter().filter(|word| {
                    word.kind() != "variable_assignment" && !word.kind().ends_with("_redirect")
                });
                self.command_evaluates(node, &words.collect::<Vec<_>>())
            }
            _ => false,
        }
    }

    /// `[[` compares numbers by arithmetic. `[` does not, but an unquoted variable can bring its own `-v`.
    fn test_evaluates(self, test: Node, is_double: bool) -> bool {
        descendants(test).any(|node| {
            let is_split = !is_double
                && matches!(node.kind(), "simple_expansion" | "expansion" | "command_substitution")
                && node.parent().is_some_and(|parent| parent.kind() != "string");
            let word = self.source(node);
            let is_number = |operand: Option<Node>| {
                operand.is_none_or(|operand| {
                    let text = self.source(operand);
                    text == "$?" || text.parse::<i64>().is_ok()
                })
            };
            let compares_numbers = is_double && is_among(word, ARITHMETIC_TESTS);
            (is_split && self.is_variable(node))
                || (word == "-v" && node.next_sibling().is_some_and(|name| self.is_variable(name)))
                || (compares_numbers && !(is_number(node.prev_sibling()) && is_number(node.next_sibling())))
        })
    }

    fn command_evaluates(self, command: Node, words: &[Node]) -> bool {
        let Some((&first, arguments)) = words.split_first() else { return false };
        let program = self.literal(first);
        let name = file_name(&program);
        let any_variable = |words: &[Node]| words.iter().any(|word| self.is_variable(*word));
        match name {
            _ if self.is_variable(first) => true,
            _ if program.contains('/') && self.is_written(&program) => true,
            _ if is_among(name, TAKING_SHELL_BY_OPTION) && self.line_after_option_evaluates(arguments) => {
                true
            }
            "let" => true,
            "source" | "." => {
                arguments
                    .first()
                    .is_some_and(|file| self.is_variable(*file) || self.is_written(&self.literal(*file)))
                    || self.source(command).contains("/dev/")
            }
            "test" => self.test_evaluates(command, false),
            // The format may turn out to be `-vNAME`.
            "printf" => {
                let names_variable = arguments.first().is_some_and(|word| self.source(*word) == "-v");
                any_variable(&arguments[..arguments.len().min(if names_variable { 3 } else { 1 })])
            }
            "find" => arguments
                .split(|word| self.source(*word).starts_with("-exec"))
                .skip(1)
                .any(|words| self.command_evaluates(command, words)),
            _ if is_among(name, TAKING_NAMES) => any_variable(arguments),
            _ if is_among(name, TAKING_SHELL) => {
                let line: Vec<_> = arguments.iter().map(|word| self.literal(*word)).collect();
                any_variable(arguments) || self.quoted_script_evaluates(&line.join(" "))
            }
            _ if is_among(name, WRAPPERS) => self.wrapper_evaluates(command, name, arguments),
            _ if is_among(name, TAKING_TEXT) => false,
            _ => match interpreter(name) {
                Some(name) => self.interpreter_evaluates(command, name, arguments),
                // Any program may be a wrapper, as in `uv run python -c`.
                None => {
                    let gives_program = |word: &Node| short_options(self.source(*word)).ends_with(['c', 'e']);
                    let last = arguments.iter().rposition(gives_program).unwrap_or(0);
                    self.any_interpreter_evaluates(command, arguments, last)
                }
            },
        }
    }

    fn wrapper_evaluates(self, command: Node, name: &str, arguments: &[Node]) -> bool {
        let words: Vec<_> = arguments.iter().map(|word| self.literal(*word)).collect();
        let takes_a_word = |option: &str| {
            is_among(&format!("{name}{option}"), OPTIONS_WITH_A_WORD)
                || (name == "xargs" && short_options(option).ends_with(['I', 'J']))
        };
        let is_its_own = |&at: &usize| {
            words[at].starts_with(|c: char| c.is_ascii_digit() || "-{".contains(c))
                || words[at].split_once('=').is_some_and(|(name, _)| !name.contains(VALUE))
                || (at > 0 && takes_a_word(&words[at - 1]))
        };
        // flock's first word is its lock.
        let own =
            ((0..words.len()).take_while(is_its_own).count() + usize::from(name == "flock")).min(words.len());
        let input_evaluates = || {
            let line = Vec::from_iter(arguments[own..].iter().map(|word| self.source(*word))).join(" ");
            let line = match placeholder(&words[..own]) {
                Some(placeholder) => line.replace(placeholder, VALUE),
                None => format!("{line} {VALUE}"),
            };
            Script { text: &line, whole: self.whole }.first_hazard().is_some()
        };
        self.command_evaluates(command, &arguments[own..])
            // An option that kb does not know may have a word of its own.
            || self.any_interpreter_evaluates(command, arguments, arguments.len())
            || (name == "xargs" && own < words.len() && input_evaluates())
    }

    /// Takes each of the first `count` words for the start of a command.
    fn any_interpreter_evaluates(self, command: Node, words: &[Node], count: usize) -> bool {
        (0..count).any(|at| {
            interpreter(&self.literal(words[at]))
                .is_some_and(|name| self.interpreter_evaluates(command, name, &words[at + 1..]))
        })
    }

    fn line_after_option_evaluates(self, arguments: &[Node]) -> bool {
        arguments.windows(2).any(|pair| {
            let option = self.source(pair[0]);
            (option == "--command" || short_options(option).ends_with('c'))
                && (self.is_variable(pair[1]) || self.quoted_script_evaluates(&self.literal(pair[1])))
        })
    }

    /// Whether the command writes a file of this name, which may then hold a value.
    fn is_written(self, file: &str) -> bool {
        let (whole, tree) = (Script { text: self.whole, whole: self.whole }, parse(self.whole));
        descendants(tree.root_node()).any(|node| {
            let writes = match node.child_by_field_name("name") {
                Some(program) => is_among(file_name(whole.source(program)), WRITERS),
                None => node.kind() == "file_redirect" && whole.source(node).contains('>'),
            };
            writes
                && node
                    .named_children(&mut node.walk())
                    .any(|word| file_name(&whole.literal(word)) == file_name(file))
        })
    }

    /// Whether the program of a shell or an interpreter is anything but its author's text, or a file that they named.
    fn interpreter_evaluates(self, command: Node, name: &str, arguments: &[Node]) -> bool {
        let (mut programs, mut words) = (Vec::new(), arguments.iter().copied());
        while let Some(word) = words.next() {
            match self.source(word) {
                "-" | "-s" if name != "sed" => break,
                option if is_among(option, PROGRAM_OPTIONS) && !(name == "sed" && option == "-E") => {
                    programs.extend(words.clone().next().filter(|word| !self.source(*word).starts_with('-')));
                }
                "-v" | "-F" if name.ends_with("awk") => drop(words.next()),
                option if option.starts_with('-') => {
                    let is_awks_variable = name.ends_with("awk") && !option.starts_with("--");
                    programs.extend((!is_awks_variable && self.is_variable(word)).then_some(word));
                    if is_among(name, SHELLS) && option.ends_with('o') {
                        words.next();
                    }
                }
                // Only sed and perl take several, and in the others what follows is the program's own.
                _ if programs.contains(&word) && matches!(name, "sed" | "perl") => {}
                _ => {
                    programs.extend(programs.is_empty().then_some(word));
                    break;
                }
            }
        }
        if programs.is_empty() {
            // It reads its program from its input, which only a here-document shows.
            let statement = command.parent().filter(|parent| parent.kind() == "redirected_statement");
            let body = statement.into_iter().flat_map(descendants).find(|node| node.kind() == "heredoc_body");
            let Some(body) = body else { return true };
            programs.push(body);
        }
        programs.into_iter().any(|program| {
            let text = self.literal(program);
            self.is_variable(program)
                || text.starts_with("/dev/")
                || self.is_written(&text)
                || (is_among(name, SHELLS) && self.quoted_script_evaluates(&text))
        })
    }

    fn quoted_script_evaluates(self, text: &str) -> bool {
        text.len() >= self.text.len() || Script { text, whole: self.whole }.first_hazard().is_some()
    }

    /// Whether a word holds a value, or anything that one could have reached.
    fn is_variable(self, word: Node) -> bool {
        self.source(word).contains(VALUE)
            || descendants(word).any(|node| match node.kind() {
                "command_substitution" | "process_substitution" => true,
                "simple_expansion" | "expansion" => !self.is_inherited(self.source(node)),
                _ => false,
            })
    }

    /// Whether an expansion such as `$HOME` is of a variable that the command never sets.
    fn is_inherited(self, expansion: &str) -> bool {
        let name = expansion.trim_matches([' ', '$', '{', '}']);
        let is_only_read = |(at, _): (usize, &str)| self.whole[..at].trim_end_matches('{').ends_with('$');
        matches!(name, "?" | "#" | "")
            || (name.starts_with(|c: char| c.is_ascii_uppercase())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !is_among(name, IMPLICIT_VARIABLES)
                && self.whole.match_indices(name).all(is_only_read))
    }

    /// A word without its quotes.
    fn literal(self, word: Node) -> String {
        let source = self.source(word);
        match word.kind() {
            "heredoc_body" => source.to_owned(),
            "raw_string" => source.trim_matches('\'').to_owned(),
            "command_name" | "concatenation" => {
                word.children(&mut word.walk()).map(|part| self.literal(part)).collect()
            }
            "string" => source.get(1..source.len() - 1).unwrap_or_default().replace('\\', ""),
            _ => source.replace('\\', ""),
        }
    }

    fn source(self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }
}

/// The node, and all that is within it.
fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut waiting = vec![node];
    std::iter::from_fn(move || {
        let node = waiting.pop()?;
        let first = waiting.len();
        waiting.extend(node.children(&mut node.walk()));
        waiting[first..].reverse();
        Some(node)
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The name of a shell or an interpreter, without its folder and version.
fn interpreter(program: &str) -> Option<&str> {
    let name = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    (is_among(name, SHELLS) || is_among(name, INTERPRETERS)).then_some(name)
}

/// The letters of a word such as `-rI`.
fn short_options(word: &str) -> &str {
    word.strip_prefix('-').filter(|letters| !letters.starts_with('-')).unwrap_or_default()
}

/// What xargs replaces with its input, if these options tell it to.
fn placeholder(options: &[String]) -> Option<&str> {
    options.iter().enumerate().find_map(|(at, option)| {
        let given = match short_options(option).split_once(['I', 'J', 'i']) {
            Some((_, "")) if !option.ends_with('i') => options.get(at + 1)?.as_str(),
            Some((_, attached)) => attached,
            None => option.strip_prefix("--r")?.split_once('=').map_or("", |(_, attached)| attached),
        };
        Some(if given.is_empty() { "{}" } else { given })
    })
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
