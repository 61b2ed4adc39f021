-- Margin on jumbo containers sent by air.
select p_container, sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity) as margin
from lineitem
join partsupp on ps_partkey = l_partkey and ps_suppkey = l_suppkey
join part on p_partkey = l_partkey
where p_container like 'JUMBO%' and l_shipmode in ('AIR', 'REG AIR')
group by p_container
order by margin desc, p_container;
