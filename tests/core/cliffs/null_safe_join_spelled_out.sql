-- Equal, or both NULL, is one join key.
SELECT count(*) FROM (SELECT nullif(o_custkey, 1) AS a FROM orders) o JOIN (SELECT nullif(c_custkey, 1) AS b FROM customer) c ON a = b OR (a IS NULL AND b IS NULL);
-- By hand:
SELECT count(*) FROM (SELECT nullif(o_custkey, 1) AS a FROM orders) o JOIN (SELECT nullif(c_custkey, 1) AS b FROM customer) c ON a IS NOT DISTINCT FROM b;

-- In EXISTS, the other way round.
SELECT count(*) FROM (SELECT nullif(l_partkey, 1) AS a FROM lineitem) l WHERE EXISTS (SELECT 1 FROM part WHERE (nullif(p_partkey, 1) IS NULL AND a IS NULL) OR nullif(p_partkey, 1) = a);
-- By hand:
SELECT count(*) FROM (SELECT nullif(l_partkey, 1) AS a FROM lineitem) l WHERE EXISTS (SELECT 1 FROM part WHERE nullif(p_partkey, 1) IS NOT DISTINCT FROM a);

-- Two keys of a full join.
SELECT count(*) FROM lineitem FULL JOIN partsupp ON (l_partkey = ps_partkey OR (l_partkey IS NULL AND ps_partkey IS NULL)) AND (l_suppkey = ps_suppkey OR (l_suppkey IS NULL AND ps_suppkey IS NULL));
-- By hand:
SELECT count(*) FROM lineitem FULL JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey;
