-- A measure is summed before the join, though the key is computed from the other side.
SELECT extract(year FROM o_orderdate), sum(l_extendedprice * (1 - l_discount)) FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1;
-- By hand:
SELECT extract(year FROM o_orderdate), sum(r) FROM orders JOIN (SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS r FROM lineitem GROUP BY 1) l ON l_orderkey = o_orderkey GROUP BY 1;
