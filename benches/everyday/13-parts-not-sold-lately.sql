-- Copper parts that were not shipped in the summer of 1998.
select p_partkey from part where p_type like '%COPPER'
except
select l_partkey from lineitem where l_shipdate between date '1998-06-01' and date '1998-08-31'
order by 1
limit 100;
