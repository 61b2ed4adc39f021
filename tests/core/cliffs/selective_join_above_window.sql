-- A selective join on the partition key cuts the input of a window.
SELECT r, c_name FROM (SELECT o_custkey, rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) AS r FROM orders) x JOIN customer ON c_custkey = o_custkey WHERE c_name = 'Customer#000000007';
-- By hand:
SELECT rank() OVER (PARTITION BY o_custkey ORDER BY o_totalprice) AS r, c_name FROM orders JOIN customer ON c_custkey = o_custkey WHERE c_name = 'Customer#000000007';

-- Through a filter on the rank, and two windows.
SELECT p_name, r, s FROM (SELECT l_partkey, row_number() OVER (PARTITION BY l_partkey ORDER BY l_shipdate) AS r, sum(l_tax) OVER (PARTITION BY l_partkey, l_suppkey) AS s FROM lineitem) x JOIN part ON p_partkey = l_partkey WHERE r < 3 AND p_size = 1 AND p_brand = 'Brand#11';
-- By hand:
SELECT * FROM (SELECT p_name, row_number() OVER (PARTITION BY l_partkey ORDER BY l_shipdate) AS r, sum(l_tax) OVER (PARTITION BY l_partkey, l_suppkey) AS s FROM lineitem JOIN part ON p_partkey = l_partkey WHERE p_size = 1 AND p_brand = 'Brand#11') x WHERE r < 3;
