-- A HAVING that rejects NULL drops the sets without its key, and reaches the scan.
SELECT l_partkey, l_suppkey, sum(l_quantity) FROM lineitem GROUP BY ROLLUP (l_partkey, l_suppkey) HAVING l_partkey = 5;
-- By hand:
SELECT l_partkey, l_suppkey, sum(l_quantity) FROM lineitem WHERE l_partkey = 5 GROUP BY l_partkey, ROLLUP (l_suppkey);

-- A cube, filtered from outside.
SELECT * FROM (SELECT o_custkey, o_clerk, count(*) FROM orders GROUP BY CUBE (o_custkey, o_clerk)) c WHERE o_custkey IN (1, 2);
-- By hand:
SELECT o_custkey, o_clerk, count(*) FROM orders WHERE o_custkey IN (1, 2) GROUP BY o_custkey, ROLLUP (o_clerk);

-- By GROUPING.
SELECT l_returnflag, l_orderkey, count(*) FROM lineitem GROUP BY ROLLUP (l_returnflag, l_orderkey) HAVING grouping(l_orderkey) = 1;
-- By hand:
SELECT l_returnflag, NULL, count(*) FROM lineitem GROUP BY ROLLUP (l_returnflag);
