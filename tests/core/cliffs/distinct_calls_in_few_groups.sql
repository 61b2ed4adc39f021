-- Several distinct calls spread over all workers.
SELECT l_returnflag, count(DISTINCT l_orderkey), count(DISTINCT l_partkey) FROM lineitem GROUP BY 1;
-- By hand:
SELECT a.f, a.n, b.n FROM (SELECT l_returnflag AS f, count(DISTINCT l_orderkey) AS n FROM lineitem GROUP BY 1) a JOIN (SELECT l_returnflag AS f, count(DISTINCT l_partkey) AS n FROM lineitem GROUP BY 1) b ON a.f = b.f;

-- Three of them, and a plain call.
SELECT o_orderstatus, count(DISTINCT o_custkey), count(DISTINCT o_clerk), count(DISTINCT o_totalprice), sum(o_totalprice) FROM orders GROUP BY 1;
-- By hand:
SELECT a.f, a.n, b.n, c.n, d.n FROM (SELECT o_orderstatus AS f, count(DISTINCT o_custkey) AS n FROM orders GROUP BY 1) a JOIN (SELECT o_orderstatus AS f, count(DISTINCT o_clerk) AS n FROM orders GROUP BY 1) b ON a.f = b.f JOIN (SELECT o_orderstatus AS f, count(DISTINCT o_totalprice) AS n FROM orders GROUP BY 1) c ON a.f = c.f JOIN (SELECT o_orderstatus AS f, sum(o_totalprice) AS n FROM orders GROUP BY 1) d ON a.f = d.f;

-- Over a join, and with a filter.
SELECT o_orderpriority, count(DISTINCT o_custkey), count(DISTINCT l_partkey) FILTER (WHERE l_tax > 0.02) FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1;
-- By hand:
SELECT a.f, a.n, b.n FROM (SELECT o_orderpriority AS f, count(DISTINCT o_custkey) AS n FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1) a JOIN (SELECT o_orderpriority AS f, count(DISTINCT CASE WHEN l_tax > 0.02 THEN l_partkey END) AS n FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1) b ON a.f = b.f;
