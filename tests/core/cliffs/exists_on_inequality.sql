-- EXISTS on one inequality needs only the extreme value.
SELECT count(*) FROM orders WHERE EXISTS (SELECT 1 FROM lineitem WHERE l_extendedprice > o_totalprice);
-- By hand:
SELECT count(*) FROM orders WHERE o_totalprice < (SELECT max(l_extendedprice) FROM lineitem);

-- NOT EXISTS, on computed values.
SELECT count(*) FROM customer WHERE NOT EXISTS (SELECT 1 FROM supplier WHERE s_acctbal * 2 <= c_acctbal + 1 AND s_nationkey = 3);
-- By hand:
SELECT count(*) FROM customer WHERE coalesce(c_acctbal + 1 < (SELECT min(s_acctbal * 2) FROM supplier WHERE s_nationkey = 3), true);

-- As a value.
SELECT count(CASE WHEN EXISTS (SELECT 1 FROM lineitem WHERE l_shipdate <> o_orderdate) THEN 1 END) FROM orders;
-- By hand:
SELECT count(CASE WHEN a <> o_orderdate OR b <> o_orderdate THEN 1 END) FROM orders, (SELECT min(l_shipdate) AS a, max(l_shipdate) AS b FROM lineitem) m;

-- Beside a key with few values.
SELECT count(*) FROM customer WHERE EXISTS (SELECT 1 FROM supplier WHERE s_nationkey = c_nationkey AND s_acctbal > c_acctbal);
-- By hand:
SELECT count(*) FROM customer JOIN (SELECT s_nationkey, max(s_acctbal) AS m FROM supplier GROUP BY 1) s ON s_nationkey = c_nationkey AND m > c_acctbal;

-- On values that can overflow.
SELECT count(*) FROM orders WHERE EXISTS (SELECT 1 FROM lineitem WHERE l_shipdate > o_orderdate + INTERVAL '30' DAY);
-- By hand:
SELECT count(*) FROM orders WHERE o_orderdate + INTERVAL '30' DAY < (SELECT max(l_shipdate) FROM lineitem);

-- The same within the subquery.
SELECT count(*) FROM orders WHERE EXISTS (SELECT 1 FROM lineitem WHERE l_partkey + 1 > o_custkey);
-- By hand:
SELECT count(*) FROM orders WHERE o_custkey < (SELECT max(l_partkey + 1) FROM lineitem);
