-- An EXISTS that links two tables is a join on distinct keys.
SELECT count(*) FROM supplier, part WHERE EXISTS (SELECT 1 FROM partsupp WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey);
-- By hand:
SELECT count(*) FROM supplier, part, (SELECT DISTINCT ps_partkey, ps_suppkey FROM partsupp) d WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey;

-- Spelled with IN, on keys that repeat.
SELECT count(*) FROM supplier, part WHERE (s_suppkey, p_partkey) IN (SELECT l_suppkey, l_partkey FROM lineitem) AND p_size = 3;
-- By hand:
SELECT count(*) FROM supplier, part, (SELECT DISTINCT l_suppkey, l_partkey FROM lineitem) d WHERE s_suppkey = l_suppkey AND p_partkey = l_partkey AND p_size = 3;

-- Three tables.
SELECT count(*) FROM supplier, part, orders WHERE EXISTS (SELECT 1 FROM lineitem WHERE l_partkey = p_partkey AND l_suppkey = s_suppkey AND l_orderkey = o_orderkey);
-- By hand:
SELECT count(*) FROM supplier, part, orders, (SELECT DISTINCT l_partkey, l_suppkey, l_orderkey FROM lineitem) d WHERE l_partkey = p_partkey AND l_suppkey = s_suppkey AND l_orderkey = o_orderkey;

-- Tables that a weak key joins too.
SELECT count(*) FROM customer JOIN supplier ON c_nationkey = s_nationkey JOIN nation ON n_nationkey = s_nationkey WHERE EXISTS (SELECT 1 FROM orders JOIN lineitem ON l_orderkey = o_orderkey WHERE o_custkey = c_custkey AND l_suppkey = s_suppkey);
-- By hand:
SELECT count(*) FROM customer, supplier, nation, (SELECT DISTINCT o_custkey, l_suppkey FROM orders JOIN lineitem ON l_orderkey = o_orderkey) d WHERE c_nationkey = s_nationkey AND n_nationkey = s_nationkey AND o_custkey = c_custkey AND l_suppkey = s_suppkey;

-- With a further condition.
SELECT count(*) FROM supplier, part WHERE EXISTS (SELECT 1 FROM partsupp WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey AND ps_supplycost < p_retailprice);
-- By hand:
SELECT count(*) FROM supplier, part, (SELECT ps_partkey, ps_suppkey, min(ps_supplycost) AS m FROM partsupp GROUP BY 1, 2) d WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey AND m < p_retailprice;
