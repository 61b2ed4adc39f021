-- A join on a key gives at most one row for each group.
SELECT max(o_orderdate) FROM (SELECT max(o_orderkey) AS m FROM orders GROUP BY o_custkey) t JOIN orders ON o_orderkey = m;
-- By hand:
SELECT max(o_orderdate) FROM orders WHERE o_orderkey IN (SELECT max(o_orderkey) FROM orders GROUP BY o_custkey);

-- The least, of another table.
SELECT max(c_name) FROM (SELECT min(c_custkey) AS m FROM customer GROUP BY c_phone) t JOIN customer ON c_custkey = m;
-- By hand:
SELECT max(c_name) FROM customer WHERE c_custkey IN (SELECT min(c_custkey) FROM customer GROUP BY c_phone);
