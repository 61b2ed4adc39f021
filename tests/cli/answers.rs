//! `bench --save-rows` and `--answers`.

use crate::sandbox::{Sandbox, assert_has};

const BENCH: &str = "bench suite --data shop --repeat 1";

fn with_suite() -> Sandbox {
    let sandbox = Sandbox::with_shop();
    let totals = "select name, cast(sum(amount) as decimal(9, 2)) as total \
                  from sales left join stores on store = stores.id group by 1";
    sandbox.write("suite/totals.sql", totals);
    sandbox.write("suite/first.sql", "select id from sales order by id limit 3");
    sandbox
}

#[test]
fn a_changed_answer_fails_its_query_with_the_first_row_that_differs() {
    let sandbox = with_suite();
    sandbox.ok(&format!("{BENCH} --save-rows saved"));
    assert_eq!(sandbox.read("saved/first.csv"), "id\n1\n2\n3\n");
    let checked = format!("{BENCH} --answers saved");
    assert_has(&sandbox.ok(&format!("{checked} --strategy greedy")), "2 with the known answer");
    for (answer, cause) in [
        (
            "id\n1\n7\n3\n",
            "row 2 of the answer is (7), which the result lacks; row 2 of the result",
        ),
        ("id\n1\n2\n", "row 3 of the result is (3), which the answer lacks; the number of rows"),
        ("id\n2\n1\n3\n", "row 1 is (1), and not (2)"),
        ("id,more\n1,1\n", "the number of columns is 1"),
    ] {
        sandbox.write("saved/first.csv", answer);
        let outcome = sandbox.fails(1, &format!("{checked} --only first"), cause);
        assert_has(&outcome.stderr, "1 query failed: first");
    }
    sandbox.fails(2, &format!("{BENCH} --answers shop"), "has no answer");
    sandbox.fails(2, &format!("{checked} --save-rows saved"), "would overwrite");
}

#[test]
fn an_answer_from_another_system_compares_by_value_and_in_any_open_order() {
    let sandbox = with_suite();
    let answer = "n|t\nNULL|5050\nPune|5000.0\nOslo|5100.000\nLima|4950\n";
    sandbox.write("theirs/totals.csv", answer);
    let checked = format!("{BENCH} --answers theirs");
    assert_has(
        &sandbox.fails(0, &checked, "no answer for first").stdout,
        "1 with the known answer",
    );
    sandbox.write("theirs/totals.csv", answer.replace("4950", "4950.01"));
    sandbox.fails(1, &checked, "row 4 of the answer is (Lima, 4950.01)");
}
