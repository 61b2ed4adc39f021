-- A join on an OR of equalities is a union of hash joins.
SELECT count(*) FROM orders JOIN customer ON c_custkey = o_custkey OR c_custkey = o_orderkey;
-- By hand:
SELECT count(*) FROM (SELECT 1 FROM orders JOIN customer ON c_custkey = o_custkey UNION ALL SELECT 1 FROM orders JOIN customer ON c_custkey = o_orderkey AND c_custkey <> o_custkey) u;

-- A list of three.
SELECT count(*) FROM lineitem JOIN supplier ON s_suppkey IN (l_suppkey, l_partkey, l_orderkey);
-- By hand:
SELECT count(*) FROM (SELECT 1 FROM lineitem JOIN supplier ON s_suppkey = l_suppkey UNION ALL SELECT 1 FROM lineitem JOIN supplier ON s_suppkey = l_partkey AND s_suppkey <> l_suppkey UNION ALL SELECT 1 FROM lineitem JOIN supplier ON s_suppkey = l_orderkey AND s_suppkey <> l_suppkey AND s_suppkey <> l_partkey) u;

-- A left join.
SELECT count(*), max(c_name) FROM orders LEFT JOIN customer ON c_custkey = o_custkey OR c_custkey = o_orderkey;
-- By hand:
SELECT count(*), max(c_name) FROM (SELECT c_name FROM orders JOIN customer ON c_custkey = o_custkey UNION ALL SELECT c_name FROM orders JOIN customer ON c_custkey = o_orderkey AND c_custkey <> o_custkey UNION ALL SELECT NULL FROM orders WHERE NOT EXISTS (SELECT 1 FROM customer WHERE c_custkey = o_custkey) AND NOT EXISTS (SELECT 1 FROM customer WHERE c_custkey = o_orderkey)) u;

-- EXISTS.
SELECT count(*) FROM customer WHERE EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey OR o_orderkey = c_custkey);
-- By hand:
SELECT count(*) FROM customer WHERE c_custkey IN (SELECT o_custkey FROM orders) OR c_custkey IN (SELECT o_orderkey FROM orders);

-- NOT EXISTS.
SELECT count(*) FROM part WHERE NOT EXISTS (SELECT 1 FROM lineitem WHERE l_partkey = p_partkey OR (l_suppkey = p_partkey AND l_quantity > p_size));
-- By hand:
SELECT count(*) FROM part WHERE NOT EXISTS (SELECT 1 FROM lineitem WHERE l_partkey = p_partkey) AND NOT EXISTS (SELECT 1 FROM lineitem WHERE l_suppkey = p_partkey AND l_quantity > p_size);

-- Keys that can overflow.
SELECT count(*) FROM orders JOIN customer ON c_custkey = o_custkey OR c_custkey = o_custkey + 1;
-- By hand:
SELECT count(*) FROM (SELECT 1 FROM orders JOIN customer ON c_custkey = o_custkey UNION ALL SELECT 1 FROM orders JOIN customer ON c_custkey = o_custkey + 1) u;

-- Among other joins.
SELECT n_name, sum(o_totalprice) FROM orders, customer, nation WHERE (c_custkey = o_custkey OR c_name = o_clerk) AND n_nationkey = c_nationkey GROUP BY 1;
-- By hand:
SELECT n_name, sum(o_totalprice) FROM (SELECT c_nationkey, o_totalprice FROM orders JOIN customer ON c_custkey = o_custkey UNION ALL SELECT c_nationkey, o_totalprice FROM orders JOIN customer ON c_name = o_clerk AND c_custkey <> o_custkey) u JOIN nation ON n_nationkey = c_nationkey GROUP BY 1;
