-- A total over all rows needs no gather of them.
SELECT o_orderkey, o_totalprice * 1e0 / sum(o_totalprice) OVER () AS s FROM orders ORDER BY s DESC, o_orderkey LIMIT 5;
-- By hand:
SELECT o_orderkey, o_totalprice * 1e0 / (SELECT sum(o_totalprice) FROM orders) AS s FROM orders ORDER BY s DESC, o_orderkey LIMIT 5;

-- Few partitions.
SELECT count(*) FROM (SELECT l_quantity, avg(l_quantity) OVER (PARTITION BY l_returnflag) AS a FROM lineitem) x WHERE l_quantity > a;
-- By hand:
SELECT count(*) FROM lineitem JOIN (SELECT l_returnflag AS f, avg(l_quantity) AS a FROM lineitem GROUP BY 1) x ON f = l_returnflag WHERE l_quantity > a;

-- Beside a rank.
SELECT * FROM (SELECT rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) AS r, count(*) OVER () AS n FROM orders) x WHERE r = 1 ORDER BY n LIMIT 3;
-- By hand:
SELECT * FROM (SELECT rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) AS r, (SELECT count(*) FROM orders) AS n FROM orders) x WHERE r = 1 ORDER BY n LIMIT 3;

-- Over groups.
SELECT l_orderkey, sum(l_quantity) / sum(sum(l_quantity)) OVER () AS s FROM lineitem GROUP BY 1 ORDER BY s LIMIT 5;
-- By hand:
SELECT l_orderkey, sum(l_quantity) / (SELECT sum(l_quantity) FROM lineitem) AS s FROM lineitem GROUP BY 1 ORDER BY s LIMIT 5;
