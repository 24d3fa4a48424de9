//! Seeded random rules: none panics, and every copy that one makes is a sound message.

use fastrand::Rng;

use super::{Selection, order, rule, select, sql};
use crate::Filter;
use crate::amqp::Message;
use crate::filter::{check_rule, like};

const OPERANDS: &str = "color quantity price rush note placed patience id blob absent sys.Label \
                        sys.TimeToLive 0 -1 2.5 1e308 9223372036854775807 '' '%é_' '1:2' NULL newid()";
const SCRAPS: &str = "( ) ' \" [ ] . , ; @ é \u{0} - e 1e NOT IS IN LIKE ESCAPE EXISTS sys. p( SET";

fn one_of(random: &mut Rng, words: &'static str) -> &'static str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn expression(random: &mut Rng, depth: u8) -> String {
    let inner = |random: &mut Rng| expression(random, depth + 1);
    match random.u8(depth..8) {
        0 | 1 => format!("{} {} {}", inner(random), one_of(random, "+ - * / %"), inner(random)),
        2 => format!("{}({})", one_of(random, "- + p"), inner(random)),
        _ => one_of(random, OPERANDS).to_owned(),
    }
}

fn predicate(random: &mut Rng, depth: u8) -> String {
    let inner = |random: &mut Rng| predicate(random, depth + 1);
    let [a, b, c] = [(); 3].map(|()| expression(random, 0));
    match random.u8(depth..8) {
        0 | 1 => format!("({} {} {})", inner(random), one_of(random, "AND OR"), inner(random)),
        2 => format!("NOT {}", inner(random)),
        3 => format!("{a} NOT IN ({b}, {c})"),
        4 => format!("{a} LIKE {b} ESCAPE ({c})"),
        _ => format!("{a} {} {b}", one_of(random, "= <> < >=")),
    }
}

fn damage(random: &mut Rng, text: &mut String) {
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let end = text.ceil_char_boundary(start + random.usize(..4));
    text.replace_range(start..end, one_of(random, SCRAPS));
}

#[test]
fn no_rule_panics() {
    let message = order();
    for seed in 0..10_000 {
        let random = &mut Rng::with_seed(seed);
        let target =
            one_of(random, "color quantity price rush id patience new sys.To sys.TimeToLive");
        let mut action = format!("SET {target} = {}", expression(random, 0));
        let mut filter = predicate(random, 0);
        let is_damaged = random.bool();
        if is_damaged {
            damage(random, &mut filter);
            damage(random, &mut action);
        }
        for rule in [sql(&filter), rule(Filter::True, Some(&action))] {
            if let Err(error) = check_rule(&rule) {
                assert!(is_damaged, "seed {seed}: {error}");
            } else if let Some(Selection::Changed(copy)) = select(rule, &message) {
                assert!(Message::read(&copy).is_ok(), "seed {seed}");
            }
        }
    }
}

#[test]
fn like_agrees_with_its_definition() {
    fn by_definition(text: &[char], pattern: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => (0..=text.len()).any(|at| by_definition(&text[at..], rest)),
            ([wanted, rest @ ..], [found, after @ ..]) => {
                (*wanted == '_' || wanted == found) && by_definition(after, rest)
            }
            (_, []) => false,
        }
    }
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let [text, pattern] = [&['a', 'é'][..], &['a', 'é', '%', '_']].map(|letters| {
            (0..random.usize(..7)).map(|_| *random.choice(letters).unwrap()).collect::<Vec<_>>()
        });
        let expected = by_definition(&text, &pattern);
        let [text, pattern] = [text, pattern].map(String::from_iter);
        assert_eq!(
            like::matches(&text, &pattern, None, &mut 10_000),
            Some(expected),
            "{text} LIKE {pattern}"
        );
    }
}
