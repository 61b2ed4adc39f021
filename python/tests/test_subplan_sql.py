"""The SQL of a whole query's last subplan must give as many rows as the query."""

import pyarrow
import pytest

import exchequer

TABLES = {
    "t": pyarrow.table(
        {
            "a": [1, 1, 2, 3, None, 5, 8],
            "b": [1.5, None, 2.0, 0.1, 7.0, 7.0, -1.0],
            "Order": ["x", "it's", "y", None, "x", "a''b", "a\\'b"],
            "at": pyarrow.array([n * 10**13 + n for n in range(7)], pyarrow.timestamp("ns")),
            "zoned": pyarrow.array(
                [n * 10**7 for n in range(7)], pyarrow.timestamp("ms", "-05:00")
            ),
            "items": [[1, 2], [], None, [3], [4], [5, 6, 7], []],
        }
    ),
    "u": pyarrow.table({"a": [1, 3, 3, 4, None], "c": [10, 20, 30, 40, 50]}),
}

QUERIES = r"""
select * from t where "Order" in ('x', 'it''s') or b > 0.1
select * from t where "Order" = 'a''''b' or "Order" = 'a\''b'
select * from t where (not (b > 1)) is null or ("Order" like 'x%') = (a is null) and -(-a) > 2
select * from t where extract(hour from zoned at time zone 'Asia/Tokyo') = 9
select * from t where zoned > timestamp '1970-01-01 01:00:00'
select * from t where cast(at as timestamp(3)) = timestamp '1970-01-01 02:46:40'
select a from u group by a having percentile_cont(0.5) within group (order by c desc) > 22
select * from t one, t two, u where one.a < two.a and two.a = u.a
select * from t left join u on t.a = u.a and c > 20 where c is null
select * from t full join u on t.a is not distinct from u.a
select * from t where exists (select 1 from u where u.a = t.a and c > b)
select * from t where not exists (select 1 from u where u.a = t.a)
select * from t where a not in (select a from u where c < 45)
select * from t where a not in (select a from u where c > b * 10)
select * from t where (a in (select a from u)) is null
select * from t where b > 5 or exists (select 1 from u where u.a = t.a)
select * from t where b < (select avg(c) / 10 from u)
select * from t where a = (select a from u where c = 20)
select a % 2 from t group by 1 having count(distinct b) filter (where b > 0) > 1
select a, "Order", count(*) from t group by cube (a, "Order") having count(*) = 1
select a, count(*) from t where b > 99 group by rollup (a)
select * from t qualify sum(a) over (order by b desc, a rows 1 preceding) > 4
select * from (select a from t order by b nulls first limit 4 offset 1) s join u on s.a = u.a
select a from t union select a from u union select 9
select * from t join (values (1, 'x'), (5, null)) v (a, d) on t.a = v.a and d is not null
select * from (select unnest(items) as item from t) s where item > 2
with w as (select a, random() as r from t) select * from w one join w two on one.r = two.r
"""


@pytest.fixture(scope="module")
def optimizer():
    # This strategy has no rewrites, which would add subplans after the whole query.
    return exchequer.Optimizer(tables=TABLES, workers=1, streams=1, strategy="greedy")


@pytest.mark.parametrize("sql", QUERIES.strip().splitlines())
def test_the_sql_of_a_query_gives_as_many_rows(optimizer, sql):
    def count(query):
        return pyarrow.table(optimizer.plan(query).run()).num_rows

    assert count(optimizer.subplans(sql)[-1].sql) == count(sql) > 0
