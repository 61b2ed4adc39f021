-- Any bound on a rank gives a partial top-N.
SELECT * FROM (SELECT o_orderkey, row_number() OVER (PARTITION BY o_orderpriority ORDER BY o_totalprice DESC, o_orderkey) AS r FROM orders) x WHERE r IN (1, 2);
-- By hand:
SELECT * FROM (SELECT o_orderkey, row_number() OVER (PARTITION BY o_orderpriority ORDER BY o_totalprice DESC, o_orderkey) AS r FROM orders) x WHERE r <= 2;

-- An OR.
SELECT * FROM (SELECT l_orderkey, rank() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x WHERE r = 1 OR r BETWEEN 3 AND 5;
-- By hand:
SELECT * FROM (SELECT l_orderkey, rank() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x WHERE r <= 5;

-- The first dense rank.
SELECT * FROM (SELECT l_orderkey, dense_rank() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x WHERE r = 1;
-- By hand:
SELECT * FROM (SELECT l_orderkey, rank() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x WHERE r = 1;

-- A limit in its order.
SELECT * FROM (SELECT l_orderkey, row_number() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x ORDER BY r LIMIT 10;
-- By hand:
SELECT * FROM (SELECT l_orderkey, row_number() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC) AS r FROM lineitem) x WHERE r <= 10 ORDER BY r LIMIT 10;
