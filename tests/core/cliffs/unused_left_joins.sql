-- A left join on a key that nothing reads changes nothing.
SELECT sum(l_quantity) FROM lineitem LEFT JOIN orders ON o_orderkey = l_orderkey LEFT JOIN part ON p_partkey = l_partkey;
-- By hand:
SELECT sum(l_quantity) FROM lineitem;

-- A grouping, and a chain.
SELECT count(*) FROM orders LEFT JOIN (SELECT l_orderkey, sum(l_tax) AS t FROM lineitem GROUP BY 1) l ON l_orderkey = o_orderkey LEFT JOIN customer ON c_custkey = o_custkey LEFT JOIN nation ON n_nationkey = c_nationkey;
-- By hand:
SELECT count(*) FROM orders;

-- A right join whose repeats are dropped.
SELECT DISTINCT c_mktsegment FROM orders RIGHT JOIN customer ON c_custkey = o_custkey;
-- By hand:
SELECT DISTINCT c_mktsegment FROM customer;
