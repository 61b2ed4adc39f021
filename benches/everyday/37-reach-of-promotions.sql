-- Distinct buyers and suppliers of each polished promotional type.
select p_type, count(distinct o_custkey) as buyers, count(distinct l_suppkey) as suppliers
from part
join lineitem on l_partkey = p_partkey
join orders on o_orderkey = l_orderkey
where p_type like 'PROMO POLISHED%'
group by p_type
order by p_type;
