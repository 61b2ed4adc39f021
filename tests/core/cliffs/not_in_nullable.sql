-- NOT IN can be hashed, if all workers learn whether the subquery is empty or has a NULL.
SELECT count(*) FROM orders WHERE nullif(o_orderkey, 5) NOT IN (SELECT nullif(l_orderkey, -7) FROM lineitem WHERE l_quantity > 5);
-- By hand:
SELECT count(*) FROM orders, (SELECT count(*) AS n, count(nullif(l_orderkey, -7)) AS known FROM lineitem WHERE l_quantity > 5) f WHERE (n = 0 OR (n = known AND o_orderkey <> 5)) AND NOT EXISTS (SELECT 1 FROM lineitem WHERE l_quantity > 5 AND nullif(l_orderkey, -7) = nullif(o_orderkey, 5));

-- As a value.
SELECT count(nullif(o_custkey, 5) IN (SELECT nullif(l_partkey, -7) FROM lineitem)) FROM orders;
-- By hand:
SELECT count(CASE WHEN nullif(o_custkey, 5) = k THEN true WHEN n = 0 OR (n = known AND o_custkey <> 5) THEN false END) FROM orders LEFT JOIN (SELECT DISTINCT nullif(l_partkey, -7) AS k FROM lineitem) d ON nullif(o_custkey, 5) = k, (SELECT count(*) AS n, count(nullif(l_partkey, -7)) AS known FROM lineitem) f;

-- Spelled with ALL, and only the subquery can be NULL.
SELECT count(*) FROM lineitem WHERE l_orderkey <> ALL (SELECT nullif(o_orderkey, 0) FROM orders);
-- By hand:
SELECT count(*) FROM lineitem WHERE NOT EXISTS (SELECT 1 FROM orders WHERE nullif(o_orderkey, 0) = l_orderkey) AND (SELECT count(*) - count(nullif(o_orderkey, 0)) FROM orders) < least(l_linenumber, 1);
