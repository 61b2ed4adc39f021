use super::*;

fn error_of(text: &str) -> String {
    let mut rules = RuleSet::built_in();
    let known = rules.listing().len();
    let error = rules.add("mine.rules", text).unwrap_err();
    assert_eq!((error.kind(), rules.listing().len()), (ErrorKind::Rule, known));
    error.to_string()
}

#[test]
fn every_file_under_rules_is_built_in_and_every_rule_says_why_it_is_sound() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let names = folder.map(|entry| format!("rules/{}", entry.unwrap().file_name().display()));
    for name in names.filter(|name| name.ends_with(".rules")) {
        assert!(BUILT_IN.iter().any(|(file, _)| *file == name), "{name}");
    }
    for rule in RuleSet::built_in().listing() {
        assert!(rule.comment.ends_with('.'), "{}", rule.name);
    }
}

#[test]
fn the_manual_lists_every_operator_and_function() {
    let manual = include_str!("../../docs/rules.md");
    let operators = OpKind::ALL.iter().map(|kind| kind.name());
    for name in operators.chain(Function::ALL.iter().map(|function| function.name())) {
        assert!([' ', ')'].iter().any(|end| manual.contains(&format!("`({name}{end}"))), "{name}");
    }
}

#[test]
fn an_error_gives_the_file_the_line_the_column_and_the_source() {
    let text = "; Mine.\r\n(rule mine\r\n  (need ?any (fliter ?c ?input))\r\n  => ?input)";
    assert_eq!(
        error_of(text),
        "mine.rules:3:14: there is no operator `fliter`; did you mean `filter`?\n    \
         (need ?any (fliter ?c ?input))\n               ^"
    );
}

#[test]
fn each_kind_of_fault_is_named() {
    for (text, message) in [
        ("(rule a (filter ?c ?x) => ?x", "never closed"),
        ("(rule a (filter ?c ?x) => ?x))", "closes nothing"),
        ("(rule a (filter ?c ?x) ?x)", "expected `(rule NAME"),
        ("(rule a (filter ?c ?x) (if (empty none)) ?x)", "expected `=>`"),
        ("(rule a (filter ?c ?input) => ?inptu)", "did you mean `?input`?"),
        ("(rule a (filter ?c ?x) => (filter ?x ?c))", "expected a plan, but this is a condition"),
        ("(rule a (filter ?x) => ?x)", "`filter` takes a condition, then a plan"),
        ("(rule a (join sideways ?on ?l ?r) => ?l)", "not `sideways`"),
        ("(rule a (aggregate ?k ?c ?x) (if (mergable ?c)) => ?x)", "did you mean `mergeable`?"),
        ("(rule a (aggregate ?k ?c ?x) (let ?h (hash-keys ?k)) => ?x)", "bind it with `for`"),
        ("(rule a (aggregate ?k ?c ?x) (let ?k (plus ?k ?k)) => ?x)", "already bound"),
        ("(rule a (filter ?c ?x) => (exchange remote gather ?x))", "holds no `exchange`"),
        ("(rule a (need ?any ?x) => (exchange remote gather ?x))", "which need it meets"),
        ("(rule a (need (workers single) ?x) => (filter none ?x))", "`exchange` or a `sort`"),
        ("(rule a (need (streams single) ?x) => ?x)", "streams can be any, one, fixed"),
        (
            "(rule a (need ?n (filter ?c ?x)) => (filter ?c (need (workers paired) ?x)))",
            "of a join",
        ),
        ("(rule gather (filter ?c ?x) => ?x)", "already defined at rules/enforcer.rules:"),
        (&"(".repeat(33), "at most 32 deep"),
    ] {
        let error = error_of(text);
        assert!(error.starts_with("mine.rules:1:") && error.contains(message), "{text}\n{error}");
    }
}

#[test]
fn a_rule_may_bind_24_things() {
    // The matched plan is one of them.
    let rule = |things: usize| {
        let lets: String = (4..things).map(|n| format!("(let ?k{n} (plus ?k ?k))")).collect();
        format!("(rule a (aggregate ?k ?c ?x) {lets} => (aggregate ?k ?c ?x))")
    };
    RuleSet::built_in().add("mine.rules", &rule(24)).unwrap();
    assert!(error_of(&rule(25)).contains("at most 24 things"));
}

#[test]
fn there_may_be_10000_rules() {
    let mut rules = RuleSet::built_in();
    let rule = |n| format!("(rule r{n} (filter ?c ?x) => (filter ?c ?x))\n");
    let text: String = (rules.listing().len()..10_000).map(rule).collect();
    rules.add("many.rules", &text).unwrap();
    let error = rules.add("last.rules", &rule(10_000)).unwrap_err();
    assert!(error.to_string().contains("at most 10000 rules"), "{error}");
}

#[test]
fn faults_come_in_one_batch() {
    let error = error_of("(rule a (filter ?c ?x) => ?y)\n(rule b (filter ?c ?x) => ?x)\n(rule c)");
    assert!(error.contains("mine.rules:1:27") && error.contains("mine.rules:3:1"), "{error}");
}

#[test]
fn only_a_known_rule_can_be_disabled() {
    let error = RuleSet::built_in().disable("split-agregate").unwrap_err();
    assert!(error.to_string().ends_with("did you mean `split-aggregate`?"), "{error}");
}

#[test]
fn the_first_releases_names_stay_and_later_ones_give_way_to_a_hosts() {
    let mut rules = RuleSet::built_in();
    for (sort, name) in
        include_str!("reserved.txt").lines().skip(1).flat_map(|it| it.split_once(' '))
    {
        let is_function = name == "one-of" || Function::ALL.iter().any(|it| it.name() == name);
        assert!(
            if sort == "rule" { rules.clone().disable(name).is_ok() } else { is_function },
            "{name}"
        );
    }
    let own = "(rule filter-left-input (filter none ?input) (if (sifts ?input)) => ?input)";
    rules.add_guard("sifts", |_| true).unwrap();
    rules.add("own.rules", own).unwrap();
    let listing = rules.listing();
    let files = listing.iter().filter(|it| it.name == "filter-left-input").map(|it| it.file);
    assert_eq!(Vec::from_iter(files), ["own.rules"]);
    assert!(rules.add("again.rules", own).is_err());
    assert!(rules.add_guard("narrows", |_| true).is_err());
}

#[test]
fn a_file_of_the_first_version_always_loads() {
    let mut rules = RuleSet { rules: Vec::new(), built_in: 0, words: Words::default() };
    rules.add("old.rules", include_str!("fixtures/version-1.rules")).unwrap();
    let listed: Vec<_> = rules.listing().iter().map(|rule| (rule.kind, rule.line)).collect();
    assert_eq!(listed, [("logical", 2), ("implementation", 10), ("enforcer", 16)]);
}

/// The same rule in other white space, comments and letter case.
fn retyped(rule: &RuleListing, random: &mut fastrand::Rng) -> String {
    let code: Vec<_> = rule.text.lines().filter_map(|line| line.split(';').next()).collect();
    let code = code.join(" ").replace('(', " ( ").replace(')', " ) ");
    let words = code.split_whitespace().enumerate().map(|(at, word)| {
        let is_name = at == 2 || word.starts_with('?');
        let word = if !is_name && random.bool() { word.to_uppercase() } else { word.to_owned() };
        word + random.choice([" ", "\t", "\r\n", "\u{a0}", "; (é\n"]).unwrap()
    });
    words.collect()
}

#[test]
fn listed_rules_load_again_however_they_are_typed() {
    let meanings = |rules: &RuleSet| {
        let meaning = |(rule, _): &(Arc<Rule>, bool)| {
            format!("{rule:?}").replace(&format!("{:?}", rule.source), "")
        };
        rules.rules.iter().map(meaning).collect::<Vec<_>>()
    };
    let built_in = RuleSet::built_in();
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: String = built_in.listing().iter().map(|r| retyped(r, &mut random)).collect();
        let mut again = RuleSet { rules: Vec::new(), built_in: 0, words: Words::default() };
        again.add("again.rules", &text).unwrap();
        assert_eq!(meanings(&again), meanings(&built_in), "seed {seed}");
    }
}
