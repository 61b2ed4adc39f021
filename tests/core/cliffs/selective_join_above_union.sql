-- The same through a union of groupings.
SELECT k, t FROM (SELECT o_custkey AS k, sum(o_totalprice) AS t FROM orders GROUP BY 1 UNION ALL SELECT l_partkey, sum(l_quantity) FROM lineitem GROUP BY 1) x JOIN customer ON c_custkey = k WHERE c_name = 'Customer#000000007';
-- By hand:
WITH c AS (SELECT c_custkey FROM customer WHERE c_name = 'Customer#000000007') SELECT o_custkey AS k, sum(o_totalprice) AS t FROM orders JOIN c ON c_custkey = o_custkey GROUP BY 1 UNION ALL SELECT l_partkey, sum(l_quantity) FROM lineitem JOIN c ON c_custkey = l_partkey GROUP BY 1;

-- A union without duplicates, and a left join.
SELECT s_name, k FROM supplier LEFT JOIN (SELECT l_orderkey AS k FROM lineitem UNION SELECT o_orderkey FROM orders) x ON s_suppkey = k WHERE s_name = 'Supplier#000000007';
-- By hand:
WITH s AS (SELECT s_name, s_suppkey FROM supplier WHERE s_name = 'Supplier#000000007') SELECT s_name, k FROM s LEFT JOIN (SELECT l_orderkey AS k FROM lineitem JOIN s ON s_suppkey = l_orderkey UNION SELECT o_orderkey FROM orders JOIN s ON s_suppkey = o_orderkey) x ON s_suppkey = k;

-- IN, and three branches.
SELECT * FROM (SELECT o_custkey AS k, count(*) FROM orders GROUP BY 1 UNION ALL SELECT l_partkey, count(*) FROM lineitem GROUP BY 1 UNION ALL SELECT ps_partkey, count(*) FROM partsupp GROUP BY 1) x WHERE k IN (SELECT n_nationkey FROM nation);
-- By hand:
SELECT o_custkey, count(*) FROM orders JOIN nation ON n_nationkey = o_custkey GROUP BY 1 UNION ALL SELECT l_partkey, count(*) FROM lineitem JOIN nation ON n_nationkey = l_partkey GROUP BY 1 UNION ALL SELECT ps_partkey, count(*) FROM partsupp JOIN nation ON n_nationkey = ps_partkey GROUP BY 1;
