-- A filter on the merged key of a full join reaches both scans.
SELECT * FROM (SELECT o_orderkey AS k, o_totalprice FROM orders) a FULL JOIN (SELECT l_orderkey AS k, l_quantity FROM lineitem) b USING (k) WHERE k = 7;
-- By hand:
SELECT * FROM (SELECT o_orderkey AS k, o_totalprice FROM orders WHERE o_orderkey = 7) a FULL JOIN (SELECT l_orderkey AS k, l_quantity FROM lineitem WHERE l_orderkey = 7) b USING (k);

-- A range, over three tables.
SELECT * FROM (SELECT c_custkey AS k, c_name FROM customer) a FULL JOIN (SELECT o_custkey AS k, o_totalprice FROM orders) b USING (k) FULL JOIN (SELECT p_partkey AS k, p_name FROM part) c USING (k) WHERE k BETWEEN 5 AND 9;
-- By hand:
SELECT * FROM (SELECT c_custkey AS k, c_name FROM customer WHERE c_custkey BETWEEN 5 AND 9) a FULL JOIN (SELECT o_custkey AS k, o_totalprice FROM orders WHERE o_custkey BETWEEN 5 AND 9) b USING (k) FULL JOIN (SELECT p_partkey AS k, p_name FROM part WHERE p_partkey BETWEEN 5 AND 9) c USING (k);

-- Spelled out.
SELECT c_name, o_totalprice FROM customer FULL JOIN orders ON c_custkey = o_custkey WHERE coalesce(o_custkey, c_custkey) IN (7, 8);
-- By hand:
SELECT c_name, o_totalprice FROM (SELECT * FROM customer WHERE c_custkey IN (7, 8)) c FULL JOIN (SELECT * FROM orders WHERE o_custkey IN (7, 8)) o ON c_custkey = o_custkey;
