-- Without NULLs, NOT IN is NOT EXISTS.
SELECT count(*) FROM lineitem WHERE (l_partkey, l_suppkey) NOT IN (SELECT ps_partkey, ps_suppkey FROM partsupp);
-- By hand:
SELECT count(*) FROM lineitem WHERE NOT EXISTS (SELECT 1 FROM partsupp WHERE ps_partkey = l_partkey AND ps_suppkey = l_suppkey);

-- With NOT outside, and one column that can be NULL.
SELECT count(*) FROM lineitem WHERE NOT ((l_partkey, nullif(l_suppkey, 3)) IN (SELECT ps_partkey, ps_suppkey FROM partsupp));
-- By hand:
SELECT count(*) FROM lineitem WHERE NOT EXISTS (SELECT 1 FROM partsupp WHERE ps_partkey = l_partkey AND (ps_suppkey = l_suppkey OR l_suppkey = 3));
